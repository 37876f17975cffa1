"""Looks a table over before it is fitted: for outliers, replicates, and columns that want a logarithm."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._arguments.tables import Floats
from ..._model.report import OutlierWarning
from ..options import Options
from ..training.model import FEW_OUTPUTS
from ..training.team import Team
from .logarithms import Logarithms
from .outliers import find_fills, find_mistyped_inputs, find_wild_outputs
from .pilot import LEAST_ROWS, Pilot
from .replicates import find_replicates, group_replicates
from .table import Indices, TrainingTable

_SPOILT = (3, 0.25)  # a row with so many outliers among its outputs, and such a share, is left out whole
_MOST_NAMED = 5


class Survey(NamedTuple):
    table: TrainingTable  # without the outliers
    replicates: Indices
    logarithms: Logarithms  # those that would predict better
    noise: Floats | None  # roughly, as a share of each output's spread
    outliers: tuple[int, ...]


def survey(table: TrainingTable, options: Options, team: Team, rng: np.random.Generator) -> Survey:
    doubted = dict[int, str]()  # by position, the first cell of each such row
    if options.finds_outliers:
        rows, columns = find_fills(table.x, negatives=True)
        table = _without_inputs(table, rows[table.numeric[columns]], columns[table.numeric[columns]], doubted)
        table = _without_outputs(table, *find_fills(table.y, negatives=False), doubted)
        table = _without_inputs(table, *find_mistyped_inputs(table), doubted)
    equal, near, are_distinct = find_replicates(table)
    replicates = near if options.is_free and are_distinct else equal
    if table.groups is None or are_distinct:
        table = group_replicates(table, near)
    logarithms, noise, m = Logarithms.none(table), None, table.outputs.width
    if options.finds_outliers or options.finds_logarithms or (options.may_use_soap and m > FEW_OUTPUTS):
        possible = Logarithms.all(table) if options.finds_logarithms else logarithms
        noise, wild, logarithms = _ask_pilots(possible.lift(table), replicates, options, team, rng)
        positions, table = table.positions, _without_outputs(table, *wild, doubted)
        replicates = replicates[np.isin(positions, table.positions)]
        logarithms.offsets[:] = possible.offsets * logarithms.inputs
        logarithms.outputs[:] &= np.fmin.reduce(logarithms.lift(table).y) > 0
    if doubted:
        named = [f"row {position} ({cell})" for position, cell in sorted(doubted.items())[:_MOST_NAMED]]
        more = f" and {len(doubted) - _MOST_NAMED:,} more" if len(doubted) > _MOST_NAMED else ""
        warnings.warn(
            OutlierWarning(
                f"fit left out as outliers: {', '.join(named)}{more}. Rows count from 0, and net.report.outliers has "
                "them all; outliers=False believes every row"
            ),
            stacklevel=4,
        )
    return Survey(table, replicates, logarithms, noise, tuple(sorted(doubted)))


def _ask_pilots(
    table: TrainingTable, replicates: Indices, options: Options, team: Team, rng: np.random.Generator
) -> tuple[Floats, tuple[Indices, Indices], Logarithms]:
    m, order = table.outputs.width, rng.permutation(table.n)
    distinct = order[np.sort(np.unique(replicates[order], return_index=True)[1])]
    noise, logarithms, nothing = np.zeros(m), Logarithms.none(table), np.empty(0, np.intp)

    def ask(outputs: slice) -> tuple[Floats, Indices, Indices]:
        measured = ~np.isnan(table.y[:, outputs]).all(axis=1)
        sample = distinct[measured[distinct]]
        sample = sample if len(sample) >= LEAST_ROWS else order[measured[order]]
        savings, rows, columns = np.zeros(table.x.shape[1]), nothing, nothing
        if len(sample) >= LEAST_ROWS:
            pilot = Pilot(table, outputs, sample[:1000], team.checkpoint)
            if options.finds_logarithms:
                savings, logarithms.outputs[outputs] = pilot.choose_logarithms()
            errors, gross, noise[outputs] = pilot.judge()
            if options.finds_outliers:
                rows, columns = find_wild_outputs(table.y[:, outputs], errors, gross, replicates, pilot.views)
        return savings, rows, columns + outputs.start

    runs = [slice(j, j + 1) for j in range(m)] if m <= FEW_OUTPUTS else [slice(0, m)]
    savings, rows, columns = zip(*team.map(ask, runs), strict=True)
    logarithms.inputs[:] = np.sum(savings, axis=0) > 0
    return noise, (np.concatenate(rows), np.concatenate(columns)), logarithms


def _note(table: TrainingTable, of_inputs: bool, rows: Indices, columns: Indices, doubted: dict[int, str]) -> None:
    values, labels = (table.x, table.inputs.labels) if of_inputs else (table.y, table.outputs.labels)
    rows, first = np.unique(rows, return_index=True)
    for row, column in zip(rows, columns[first], strict=True):
        doubted.setdefault(int(table.positions[row]), f"{labels[column]} = {values[row, column]:g}")


def _without_inputs(table: TrainingTable, rows: Indices, columns: Indices, doubted: dict[int, str]) -> TrainingTable:
    kept = np.bincount(rows, minlength=table.n) == 0
    if kept.all() or not _can_spare(table, kept):
        return table
    _note(table, True, rows, columns, doubted)
    return table.keep(kept)


def _without_outputs(table: TrainingTable, rows: Indices, columns: Indices, doubted: dict[int, str]) -> TrainingTable:
    """A row's other outputs are still believed, unless many are outliers too."""
    if not len(rows):
        return table
    counts, measured = np.bincount(rows, minlength=table.n), np.count_nonzero(~np.isnan(table.y), axis=1)
    kept = (counts < measured) & ((counts < _SPOILT[0]) | (counts < _SPOILT[1] * measured))
    if not _can_spare(table, kept):
        return table
    _note(table, False, rows, columns, doubted)
    table = table.keep(kept)
    y = table.y.copy() if kept.all() else table.y
    y[(np.cumsum(kept) - 1)[rows[kept[rows]]], columns[kept[rows]]] = np.nan
    return replace(table, y=y)


def _can_spare(table: TrainingTable, kept: np.ndarray) -> bool:
    """Whether every output would still be measured."""
    return bool((~np.isnan(table.y)).any(axis=0, where=kept[:, None]).all())

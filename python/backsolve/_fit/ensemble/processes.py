"""Gaussian processes as a member of the blend. Each fold finds its own settings, and those are averaged over."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..._arguments.tables import Floats
from ..data.table import Indices
from ..folds import Fold, HeldOut
from ..session import Session
from ..training.model import FEW_OUTPUTS, Rows
from ..training.process import Posterior, Process, evaluation_work, takes_power
from .blend import Member

_MOST_ROWS, _MOST_INPUTS = 1500, 60
_MOST_SEARCHED, _LEAST_SEARCHED = 250, 60  # rows on which the settings are sought
_OWN_COMPONENTS = 5  # of compressed outputs, those that get settings of their own
_STEPS = 48
_DISSENT = 0.3  # of the spread
_KEYSTONE = 5.0  # the most that one miss counts for, over the others' root mean square
_PLAUSIBLE = 3.0  # settings whose loss is within this of the least are averaged over


def cross_validate_processes(session: Session, rows: Rows, folds: Sequence[Fold], work: float) -> list[Member]:
    """One member, or none if the table does not suit it."""
    blocks = _share_settings(rows)
    if rows.n > _MOST_ROWS or rows.x.shape[1] > _MOST_INPUTS or not blocks:
        return []
    coding = session.coding
    x, y = coding.unscaled_inputs(rows.x), coding.unscaled_outputs(rows.y)
    measured = [np.flatnonzero(~np.isnan(y[:, block[0]])) for block in blocks]
    if min(np.isin(fold.seen, known).sum() for fold in folds for known in measured) < 3:
        return []

    def task(k: int) -> tuple[list[Posterior], Floats, float]:
        own, known = y[np.ix_(measured[k], blocks[k])], measured[k]
        powered = np.append(takes_power(x), takes_power(own).all() and not rows.alike)
        groups = None if rows.groups is None else rows.groups[known]
        process = Process(x[known], own, rows.root_weights[known] ** 2, groups, powered)
        places = np.full(rows.n, -1)
        places[known] = np.arange(len(known))
        return _cross_validate(session, process, folds, places, work / len(blocks))

    posteriors, predicted, spent = zip(*session.team.map(task, range(len(blocks))), strict=True)
    session.work += sum(spent)

    def predict(k: int, points: Floats) -> Floats:
        unscaled = coding.unscaled_inputs(points)
        return coding.rescaled_outputs(np.hstack([own[k % len(own)].predict(unscaled) for own in posteriors]))

    models = [partial(predict, k) for k in range(max(map(len, posteriors)))]
    held = np.concatenate([fold.held for fold in folds])
    held_out = HeldOut(held, coding.rescaled_outputs(np.hstack(predicted)))
    return [Member("process", models, _spare_keystone(held_out, rows) if len(folds) == rows.n else held_out)]


def _spare_keystone(held_out: HeldOut, rows: Rows) -> HeldOut:
    """A design's centre alone shows the curvature, so its miss says little of a fit that has seen it."""
    misses = np.nan_to_num(held_out.predicted - rows.y[held_out.which])
    limits = _KEYSTONE * np.sqrt(np.sort(misses**2, axis=0)[:-1].sum(axis=0) / (rows.counts - 1))
    return held_out._replace(predicted=held_out.predicted - misses + np.clip(misses, -limits, limits))


def _share_settings(rows: Rows) -> list[Indices]:
    """Runs of outputs that share a process, which must have been measured in the same rows."""
    outputs = np.arange(rows.y.shape[1])
    if rows.alike:
        return np.split(outputs, range(1, min(_OWN_COMPONENTS + 1, len(outputs))))
    if len(outputs) <= FEW_OUTPUTS:
        return np.split(outputs, len(outputs))
    return [outputs] if rows.complete else []


def _cross_validate(
    session: Session, process: Process, folds: Sequence[Fold], places: Indices, work: float
) -> tuple[list[Posterior], Floats, float]:
    """`places` are those of the table's rows among the process's, or -1. Also returns the work done."""
    checkpoint, (n, p) = session.team.checkpoint, process.x.shape
    seen = [places[fold.seen][places[fold.seen] >= 0] for fold in folds]
    spent = 2.3 * _STEPS * (len(folds) + 1) * evaluation_work(n, p)
    if spent < work or n <= _LEAST_SEARCHED:
        points = [process.take(own).search(_STEPS, checkpoint)[0] for own in seen]
        posteriors = [Posterior(process, process.settings(point)) for point in points]
        found = [process.search(_STEPS // 4, checkpoint, point) for point in points] + [
            process.search(_STEPS, checkpoint)
        ]
        least = min(loss for _, loss in found)
        averaged = [Posterior(process, process.settings(point)) for point, loss in found if loss < least + _PLAUSIBLE]
        averaged = _without_dissenters(averaged, process.x)
    else:  # so many rows leave little doubt of the settings, which hardly tell of any one row
        count = int(
            np.clip(
                _MOST_SEARCHED * (work / 2 / _STEPS / evaluation_work(_MOST_SEARCHED, p)) ** 0.4,
                _LEAST_SEARCHED,
                _MOST_SEARCHED,
            )
        )
        point = process.take(seen[0][:count]).search(_STEPS, checkpoint)[0]
        posteriors = [Posterior(process, process.settings(point))] * len(folds)
        averaged = posteriors[:1]
        if n <= _MOST_SEARCHED:
            averaged = [Posterior(process, process.settings(process.search(_STEPS // 3, checkpoint, point)[0]))]
        spent = 2.3 * _STEPS * evaluation_work(min(count, n), p) + evaluation_work(n, p)
    parts = []
    for fold, posterior in zip(folds, posteriors, strict=True):
        held = places[fold.held]
        parts.append(np.tile(process.y[0], (len(held), 1)))  # rows that lack the output count for nothing
        if (held >= 0).any():
            parts[-1][held >= 0] = posterior.predict_left_out(held[held >= 0])
    return averaged, np.concatenate(parts), spent


def _without_dissenters(posteriors: Sequence[Posterior], x: Floats) -> list[Posterior]:
    """Few rows can also be met by a spike at each. Between the rows, such a process is far from most others."""
    between = np.vstack([(x + np.roll(x, shift, axis=0)) / 2 for shift in (1, len(x) // 2)])
    values = np.array([posteriors[0].outputs(posterior.predict(between)) for posterior in posteriors])
    distances = np.sqrt(np.mean((values - np.median(values, axis=0)) ** 2, axis=(1, 2)))
    limit = max(_DISSENT, 2 * float(np.median(distances)))
    return [posterior for posterior, distance in zip(posteriors, distances, strict=True) if distance <= limit]

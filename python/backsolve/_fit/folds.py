"""Holding rows out, a whole group at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arguments.tables import Floats
from .data.table import Indices
from .training.model import Rows

_MOST_HELD_OUT = 5000


class HeldOut(NamedTuple):
    """Rows, and what was predicted for each by a model that had not seen it."""

    which: Indices
    predicted: Floats

    @classmethod
    def join(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rmse(self, rows: Rows) -> Floats:
        held = rows.take(self.which)
        return held.rmse(np.square(held.misses(self.predicted)).sum(axis=0))

    def inflated(self, rows: Rows, factors: Floats | float) -> "HeldOut":
        misses = np.nan_to_num(self.predicted - rows.y[self.which])
        return self._replace(predicted=self.predicted + (factors - 1) * misses)


class Fold(NamedTuple):
    seen: Indices  # in random order
    held: Indices

    def split(self, rows: Rows) -> tuple[Rows, Rows]:
        return rows.take(self.seen), rows.take(self.held)


def count_groups(rows: Rows) -> int:
    return rows.n if rows.groups is None else len(np.unique(rows.groups))


def draw_folds(rows: Rows, count: int, rng: np.random.Generator, most: int | None = None) -> list[Fold]:
    """The first few of `count` folds; of fewer if groups are few, and of more if they would be needlessly long."""
    groups = np.arange(rows.n) if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1]
    n_groups = groups.max() + 1
    count = min(max(count, rows.n // _MOST_HELD_OUT), n_groups)
    order = rng.permutation(rows.n)
    folds = (rng.permutation(n_groups) % count)[groups[order]]
    return [Fold(order[folds != k], order[folds == k]) for k in range(min(count, most or count))]

"""Choosing the rows to learn from, and what their columns' values say about how they were planned."""

import numpy as np
from numpy.typing import NDArray

from ..._arguments.tables import Floats

Mask = NDArray[np.bool_]

_NEAR = 0.03  # standard deviations in each column, within which a row is a copy of another
_BLOCK = 256
_WIDE_GAP, _MOSTLY_GAPS = 0.02, 0.9  # as shares of a column's range


def some(n: int, most: int) -> NDArray[np.intp]:
    """Sorted positions of at most `most` of `n` rows. They are random, since a stride could keep step with a grid."""
    return np.arange(n) if n <= most else np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def spread_of(values: Floats) -> Floats:
    """The standard deviations of columns of any size. That of a constant is exactly 0."""
    centred = values - values[0]
    size = abs(centred).max(axis=0)
    spread: Floats = size * (centred / np.where(size > 0, size, 1)).std(axis=0)
    return spread


def without_copies(rows: Floats) -> Floats:
    """Replicates would vouch for each other in a cross-validation, and make a cluster of one row."""
    spread = spread_of(rows)
    z = (rows - rows[0])[:, spread > 0] / spread[spread > 0]
    p = z.shape[1]
    if p > 32:  # a random projection keeps distances well enough
        z = z @ np.random.default_rng(0).normal(size=(p, 32)) / np.sqrt(32)
    reach, squares = p * (_NEAR * min(p / 3, 1)) ** 2, np.square(z).sum(axis=1)  # in few dimensions all rows are close
    is_first = np.empty(len(z), bool)
    for start in range(0, len(z), _BLOCK):
        block, earlier = slice(start, start + _BLOCK), slice(start + _BLOCK)
        near = squares[earlier] - 2 * z[block] @ z[earlier].T <= reach - squares[block, None]
        is_first[block] = near.argmax(axis=1) == np.arange(len(z))[block]
    return rows[is_first]


def level_gaps(rows: Floats) -> Floats:
    """For each value of a column that is set at a few levels, the wider gap beside its level. Other columns have 0.

    A gap that dwarfs all others, with several levels on each side, is a hole in the plan and does not count.
    """
    ordered = np.sort(rows, axis=0)
    steps, ranges = np.diff(ordered, axis=0), ordered[-1] - ordered[0]
    wide = steps > _WIDE_GAP * ranges
    few = ((steps * wide).sum(axis=0) > _MOSTLY_GAPS * ranges) & (wide.sum(axis=0) < 0.5 * len(rows))
    result = np.zeros_like(rows)
    for j in np.flatnonzero(few):
        gaps = steps[wide[:, j], j]
        if 2 <= (widest := gaps.argmax()) < len(gaps) - 2 and gaps[widest] > 3 * np.sort(gaps)[-2]:
            gaps[widest] = 0
        levels = np.searchsorted(ordered[:-1][wide[:, j], j], rows[:, j])
        result[:, j] = np.maximum(np.r_[0, gaps], np.r_[gaps, 0])[levels]
    return result

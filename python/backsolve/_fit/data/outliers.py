"""Values that cannot be believed. Each test leaves alone what a peak, a step or a heavy tail would also give."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc, chdtrc

from ..._arguments.tables import Floats
from .table import Indices, Mask, TrainingTable

_FILL = re.compile(r"-?9{2,}(\.(0|9+|25))?|-(7{4,}|8{4,})\.0|-?3276[78]\.0|65535\.0|-?214748364[78]\.0|4294967295\.0")
_HUGE = 1e20  # from here on any value may be a fill, as NetCDF's 9.97e36 is
_MOST_FILLED = 0.4  # of a column's rows
_MOST_MISTYPED = 0.03, 0.06  # distinct values, and the rows that hold them, as shares of the same
_LEAST_LEVELS = 6  # with fewer distinct values, a column says nothing of which are unusual
_LEAST_RUNS = 4  # at one level of a design
_TAIL, _TAIL_ODDS = 20, 8.0  # values that show how heavy a tail is; and how far past it a gap must be
_FAR, _VERY_FAR = 6.0, 30.0  # an error, over the one that a fifth of the rows exceed
_STEEPEST = 10.0  # of an output that runs away: its last rise over the two before
_NEIGHBOURS = np.array([1, 2, 4, 8])
_BY_CHANCE = 0.02  # that the errors near any suspect lie together as they do, in any view
_MOST_PAIRED = (8, 20_000)  # inputs and rows


def _count_beyond_tail(sizes: Floats, most: int | np.intp, ratio: float) -> int:
    """How many of these sizes, which fall, a wide gap parts from the rest.

    In a tail as heavy as a power's, the terms j log(size[j] / size[j + 1]) are alike (Hill, 1975).
    """
    logs = np.log(sizes[: most + _TAIL + 1] + 1e-300)
    gaps = logs[:-1] - logs[1:]
    for j in np.flatnonzero(gaps[:most] > np.log(ratio))[::-1]:
        rest = gaps[j + 1 : j + 1 + min(_TAIL, (len(sizes) - j) // 2)]
        if len(rest) >= 2 and (j + 1) * gaps[j] > _TAIL_ODDS * np.mean(rest * np.arange(1, len(rest) + 1)):
            return int(j + 1)
    return 0


def _far_values(column: Floats) -> Mask:
    """A few values that are several times further from the middle than any other."""
    levels, counts = np.unique(column, return_counts=True)
    if len(levels) < _LEAST_LEVELS:  # a design, in which only a value that occurs once is unusual
        usual = levels[counts >= _LEAST_RUNS]
        if len(usual) < 2 or len(levels) - len(usual) != 1 or counts.min() > 1:
            return np.zeros(len(column), bool)
        return np.asarray(abs(column / 2 - np.median(usual) / 2) > 4 * (usual[-1] / 2 - usual[0] / 2))
    distances = abs(column / 2 - levels[len(levels) // 2] / 2)
    sizes = np.sort(abs(levels / 2 - levels[len(levels) // 2] / 2))[::-1]
    n_values, n_rows = (max(int(share * len(column)), 1) for share in _MOST_MISTYPED)
    count = _count_beyond_tail(sizes, np.count_nonzero(sizes[:n_values] > np.sort(distances)[-n_rows - 1]), ratio=4)
    return np.asarray(distances > sizes[count])


def find_fills(values: Any, negatives: bool) -> tuple[Indices, Indices]:
    """The rows and columns of codes for "no value", such as -999, that lie apart from their column's other values.

    With `negatives`, any negative whole number in a column that has no other is such a code.
    """
    rows, columns = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    for j, ends in enumerate(zip(np.fmin.reduce(values).tolist(), np.fmax.reduce(values).tolist(), strict=True)):
        if any(_is_code(end) or (negatives and end < 0 and end.is_integer()) for end in ends):
            rows.append(np.flatnonzero(_fills_in(values[:, j], negatives)))
            columns.append(np.full(len(rows[-1]), j))
    return np.concatenate(rows), np.concatenate(columns)


def _is_code(value: float) -> bool:
    return abs(value) >= _HUGE or bool(_FILL.fullmatch(repr(round(value, 3))))


def _fills_in(column: Any, negatives: bool) -> Mask:
    levels, counts = np.unique(column[~np.isnan(column)].astype(float), return_counts=True)
    is_balanced = len(levels) >= 3 and counts.min() >= 2 and np.ptp(counts) <= 1  # as a design's levels are
    if len(levels) < 3 or is_balanced:
        return np.zeros(len(column), bool)
    ends = {*levels[:2].tolist(), *levels[-2:].tolist()}  # a table may use several codes
    codes = [end for end in ends if _is_code(end)]
    if negatives and len(levels) > _LEAST_LEVELS and levels[0] < 0 <= levels[1] and levels[0].is_integer():
        codes.append(levels[0])
    rest = levels[~np.isin(levels, codes)]
    if len(rest) < 2 or abs(rest).max() >= _HUGE:
        return np.zeros(len(column), bool)
    common = levels[counts > 3 * counts[np.isin(levels, rest)].max()]
    filled = np.isin(column, [code for code in codes if _lies_apart(code, rest, code in common)])
    return np.asarray(filled & (filled.sum() <= _MOST_FILLED * len(column)))


def _lies_apart(code: float, rest: Floats, is_common: bool) -> bool:
    """The more a code looks like an ordinary reading, as 99 and -20 do, the further out it must lie."""
    half = rest / 2  # so that no difference overflows
    gap, reach = max(half[0] - code / 2, code / 2 - half[-1]), half[-1] - half[0]
    if abs(code) >= _HUGE:
        return bool(gap / 1e3 > reach)
    if (_is_code(code) and not 0 < code < 100) or is_common or -10 < code < 0:
        return bool(gap > (0.1 if code < 0 else 1) * reach and (_is_code(code) or gap / 2 > np.diff(half).max()))
    return bool(gap / 4 > reach)


def find_mistyped_inputs(table: TrainingTable) -> tuple[Indices, Indices]:
    """Inputs far from all others in rows whose outputs are nothing special. A real remote run shows in its outputs."""
    rows, columns = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    for j in np.flatnonzero(table.numeric):
        if (far := _far_values(table.x[:, j])).any():
            low, high = (f.reduce(table.y, where=~far[:, None], initial=np.nan) for f in (np.fmin, np.fmax))
            beyond = np.maximum(low - table.y[far], table.y[far] - high) > (high - low) / 4
            rows.append(np.flatnonzero(far)[~beyond.any(axis=1)])
            columns.append(np.full(len(rows[-1]), j))
    return np.concatenate(rows), np.concatenate(columns)


def find_wild_outputs(
    y: Any, errors: Any, gross: Mask, replicates: Indices, views: Callable[[], Floats]
) -> tuple[Indices, Indices]:
    """Outputs whose errors are gross, apart from the other rows' errors, and not borne out by rows nearby."""
    neighbours = _Neighbours(views)
    rows, columns = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    sample = abs(errors[:: len(errors) // 1000 + 1])
    sample = np.sort(sample, axis=0)  # NaN goes last
    counts = np.count_nonzero(~np.isnan(sample), axis=0)
    medians = np.take_along_axis(sample, counts[None] // 2, axis=0)[0]
    ordinary = np.count_nonzero(sample <= 50 * medians, axis=0)
    usual = np.take_along_axis(sample, 4 * ordinary[None] // 5, axis=0)[0]
    largest = np.maximum(np.fmax.reduce(errors), -np.fmin.reduce(errors))
    for j in np.flatnonzero(gross.any(axis=0) & (largest > _FAR * usual)):
        known = np.flatnonzero(~np.isnan(errors[:, j]))
        sizes = abs(errors[known, j]).astype(float)
        suspects = gross[known, j] & (sizes > _FAR * usual[j])
        if suspects.any():
            falling = -np.sort(-sizes)
            count = _count_beyond_tail(falling, np.count_nonzero(sizes > _FAR * usual[j]), ratio=2)
            suspects &= sizes > min(falling[count], _VERY_FAR * usual[j])
        if suspects.any():
            found = np.flatnonzero(suspects)
            near = neighbours.find(known, found)
            believed = _are_borne_out(found, near, y[known, j], errors[known, j], 2 * usual[j])
            believed |= _lie_to_one_side(found, neighbours.points[0][known], y[known, j])
            readings, doubted = (
                np.bincount(replicates[known[some]])[replicates[known[found]]] for some in (..., found)
            )
            believed |= (readings > 1) & (doubted == readings)  # they bear each other out
            rows.append(known[found[~believed]])
            columns.append(np.full(len(rows[-1]), j))
    return np.concatenate(rows), np.concatenate(columns)


def _are_borne_out(suspects: Indices, near: Sequence[Indices], y: Any, errors: Any, ordinary: float) -> Mask:
    """`near` holds the suspects' neighbours in each view, of which the first is that of all inputs."""
    sizes = abs(errors)
    least = np.maximum(sizes[suspects] / 15, ordinary)[:, None]  # an error that counts as of the same kind
    n_alike = np.maximum(len(sizes) - 1 - np.searchsorted(np.sort(sizes), least), 0)
    ranks = _NEIGHBOURS[near[0].shape[1] >= _NEIGHBOURS]
    believed = np.zeros(len(suspects), bool)
    for others in near:
        counts = np.cumsum(sizes[others] >= least, axis=1)[:, ranks - 1]
        # The binomial tail, with each of the others counted as a little less likely than the one before.
        chances = bdtrc(counts - 1, ranks, np.clip((n_alike - (counts - 1) / 2) / (len(sizes) - 1), 0, 1))
        together = chances.min(axis=1) < _BY_CHANCE / len(suspects) / (1 if others is near[0] else len(near))
        believed |= together | np.isin(others[:, :4], suspects[together]).any(axis=1)
    # Beside a step, an ordinary row on its other side has much the same value.
    ordinary_y = np.where(np.isin(near[0], suspects), np.nan, y[near[0]])
    low, high = np.fmin.reduce(ordinary_y, axis=1), np.fmax.reduce(ordinary_y, axis=1)
    within: Mask = np.maximum(low - y[suspects], y[suspects] - high) <= 0.15 * (high - low)
    return believed | within


def _lie_to_one_side(suspects: Indices, x: Floats, y: Any) -> Mask:
    """Past a step or a kink at any angle; or at the very end of an input along which the output runs away."""
    axes = np.linalg.qr(x - x.mean(axis=0))[0] * np.sqrt(len(x))
    centre = axes[suspects].mean(axis=0)
    unlikely = chdtrc(len(centre), len(suspects) * centre @ centre / (1 - len(suspects) / len(x))) < _BY_CHANCE
    beyond: Mask = (unlikely and len(suspects) > 2) & (axes[suspects] @ centre > centre @ centre / 4)
    for extremes in (np.argsort(y)[:4], np.argsort(-y)[:4]):
        if abs(y[extremes[0]] - y[extremes[1]]) > _STEEPEST * abs(y[extremes[1]] - y[extremes[-1]]):
            continue
        for ends in (*np.argsort(x, axis=0)[:3].T, *np.argsort(-x, axis=0)[:3].T):
            beyond |= (suspects == ends[0]) & (ends[0] == extremes[0]) & np.isin(ends, extremes).all()
    return beyond


class _Neighbours:
    """In all inputs together, and in each one and each pair, since a narrow ridge may run right across the rest."""

    def __init__(self, views: Callable[[], Floats]) -> None:
        self._views = views

    @cached_property
    def points(self) -> list[Floats]:
        points = self._views()
        n, p = points.shape
        pairs = combinations(range(min(p, _MOST_PAIRED[0])), 2) if n <= _MOST_PAIRED[1] else ()
        return [points, *(points[:, some] for some in (*combinations(range(p), 1), *pairs) if len(some) < p)]

    @cached_property
    def _trees(self) -> list[KDTree]:
        return [KDTree(points, balanced_tree=False) for points in self.points]

    def find(self, among: Indices, chosen: Indices) -> list[Indices]:
        """For each view, the nearest others to among[chosen], as places in `among`."""
        whole, count = len(among) == len(self.points[0]), min(_NEIGHBOURS[-1], len(among) - 1)
        trees = self._trees if whole else [KDTree(points[among], balanced_tree=False) for points in self.points]
        found = []
        for tree in trees:
            nearest = np.asarray(tree.query(tree.data[chosen], count + 1)[1])
            last_if_itself = np.argsort(nearest == chosen[:, None], axis=1, kind="stable")
            found.append(np.take_along_axis(nearest, last_if_itself, axis=1)[:, :count])
        return found

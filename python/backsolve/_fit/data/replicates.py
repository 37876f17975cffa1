"""Repeated runs of one recipe share part of their noise. Left apart they would vouch for each other, in the evidence
and across the folds, so each set of them becomes one row.
"""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..._arguments.tables import Floats
from .logarithms import take_logarithms
from .scaling import standardise
from .table import Indices, TrainingTable, blocks

_PROBES, _MOST_READINGS, _MOST_COLUMNS = 200, 40, 12
_CLOSE, _MOST_RANGE = 0.25, 0.6  # in standard deviations: between replicates on average, and in any one column
_LEAST_GAP, _ODDS = 2.0, 60  # the ratio of the next distance to a set's own, and how seldom chance may give it
_LEAST_SHARE = 0.12  # of the rows; fewer lie in such sets by chance
_PLATEAU = 0.25
_MOST_IN_A_TRUTH_TABLE = 32
_SHARED_NOISE = 0.5  # the share that is assumed, which is never far wrong


class Replicates(NamedTuple):
    """Labels for the rows, from 0 up in the table's order."""

    equal: Indices  # shared by equal inputs
    near: Indices  # by nearly equal ones too
    are_distinct: bool  # whether those sets lie so far apart that each may stand as its mean


def find_replicates(table: TrainingTable) -> Replicates:
    if any(len(np.unique(column)) == table.n for column in table.x.T[:3]):
        first = labels = np.arange(table.n)
    else:
        x = np.add(table.x, 0.0, order="C")  # which has no -0
        _, first, labels = np.unique(x.view(f"V{x[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    near, are_distinct = _find_near(table.x[first]) if len(first) > 5 else (np.arange(len(first)), True)
    return Replicates(_in_order(labels), _in_order(near[labels]), are_distinct)


def _in_order(labels: Indices) -> Indices:
    _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[labels]


def _find_near(x: Floats) -> tuple[Indices, bool]:
    """Sets of rows that are much nearer to each other than to the next row, if the table has many such."""
    n, p = x.shape
    least = x.min(axis=0)
    x = take_logarithms(x, (least > 0) & (np.median(x[:: n // 1000 + 1], axis=0) < x.max(axis=0) / 8))  # decades
    z, rng = standardise(x, np.ones(n)).scale(x), np.random.default_rng(0)
    sketch = z if p <= _MOST_COLUMNS else z @ rng.normal(0, _MOST_COLUMNS**-0.5, (p, _MOST_COLUMNS))
    tree, count = KDTree(sketch, balanced_tree=False), min(_MOST_READINGS, n // 3)
    distances = np.asarray(tree.query(sketch[rng.permutation(n)[:_PROBES]], count + 1)[0])[:, 1:] + 1e-300
    # At random in two dimensions, the k nearest rows lie g times nearer than the next with the probability g^(-2k).
    needed = np.maximum(_ODDS ** (1 / (min(p, 2) * np.arange(1, count))), _LEAST_GAP)
    gaps = distances[:, 1:] / distances[:, :-1] / needed * (distances[:, :-1] < _CLOSE * np.sqrt(p))
    tight = np.flatnonzero(gaps.max(axis=1) > 1)
    if len(tight) < max(_LEAST_SHARE * (4 if p == 1 else 1) * len(gaps), 4 + 4 / p):
        return np.arange(n), True
    ends = gaps[tight].argmax(axis=1)
    within, between = distances[tight, ends], distances[tight, ends + 1]
    reach = min(2.5 * np.median(within), 0.6 * np.median(between))
    labels, looser = _link(tree, reach), _link(tree, 1.8 * reach)
    count, fewer = labels.max() + 1, looser.max() + 1
    are_distinct = count - fewer <= _PLATEAU * min(count, n - count)  # such sets stay the same over a range of reaches
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    ranges = (np.maximum.reduceat(z[order], starts) - np.minimum.reduceat(z[order], starts)).max(axis=1)
    return np.where(ranges[labels] < _MOST_RANGE, labels, n + np.arange(n)), bool(are_distinct)


def _link(tree: KDTree, reach: float) -> Indices:
    """The sets that steps of up to `reach` join."""
    near = np.concatenate(
        [tree.query(tree.data[some], 12, distance_upper_bound=reach)[1] for some in blocks(tree.n, 32)]
    )
    return _connect(np.nonzero(near < tree.n)[0], near[near < tree.n], tree.n)


def _connect(first: Indices, second: Indices, n: int) -> Indices:
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(n, n))
    return connected_components(links, directed=False)[1].astype(np.intp)


def group_replicates(table: TrainingTable, labels: Indices) -> TrainingTable:
    """Replicates join their groups into one."""
    if len(np.unique(labels)) == table.n:
        return table
    if table.groups is None:
        return replace(table, groups=labels)
    offset = labels.max() + 1
    groups = _connect(labels, offset + table.groups, offset + table.groups.max() + 1)[labels]
    if groups.min() == groups.max():
        warnings.warn("all groups share inputs, so rows are held out by their inputs and not by group", stacklevel=4)
        groups = labels
    return replace(table, groups=groups)


def merge_replicates(table: TrainingTable, labels: Indices) -> TrainingTable:
    """Each set as its mean. Its weight grows with the readings, but less than if their noise were independent."""
    _, first, labels, counts = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    if len(first) == table.n or table.groups is None:
        return table
    if len(first) <= _MOST_IN_A_TRUTH_TABLE and np.array_equal(table.y, table.y[first[labels]]):
        return table  # here the repeats do show that there is no noise
    weights = table.weights / table.weights.max()
    sums = coo_array((weights, (labels, np.arange(table.n)))).tocsr()

    def average(values: np.ndarray) -> Floats:
        means = np.empty((len(first), values.shape[1]))
        for some in blocks(values.shape[1], table.n):
            known, anchors = ~np.isnan(values[:, some]), np.nan_to_num(values[first, some]).astype(float)
            totals = sums @ known  # measured from one of them, equal values stay exactly what they are
            offsets = sums @ np.where(known, values[:, some] - anchors[labels], 0)
            means[:, some] = anchors + offsets / np.where(totals > 0, totals, np.nan)
        return means

    groups = table.groups[first]
    return replace(
        table,
        x=average(table.x),
        y=average(table.y),
        weights=np.bincount(labels, weights) / (1 + (counts - 1) * _SHARED_NOISE),
        groups=None if len(np.unique(groups)) == len(groups) else groups,
        positions=table.positions[first],
    )

"""Which columns have a shape that one ellipsoid would miss. A hole is far easier to see in those alone."""

import numpy as np
from numpy.typing import NDArray

from ..._arguments.tables import Floats

_MOST_TESTED = 96
_FALSE_ALARMS = 0.05  # only cost time, since cross-validation has the last word
_FEW_COLUMNS = 4  # have their most dependent pair tried, whatever the test says
_SIDE = 8  # values on each side of a gap, whose spacing it is compared with


def shaped_columns(z: Floats, gaps: Floats) -> NDArray[np.intp]:
    """Those with a gap, and those that depend on another."""
    varying = np.flatnonzero(np.ptp(z, axis=0) > 0)
    chances = np.array([_chance_of_gap(z[:, j], gaps[:, j]) for j in varying])
    tested = np.argsort(chances, kind="stable")[:_MOST_TESTED]
    p, shaped = len(tested), chances * len(chances) < _FALSE_ALARMS
    if p > 1:
        pairs = _chances_of_dependence(z[:, varying[tested]]).min(axis=0)
        shaped[tested] |= pairs * p * (p - 1) / 2 < _FALSE_ALARMS
        if p <= _FEW_COLUMNS and not shaped.any() and not gaps.any(axis=0).all():
            shaped[tested[np.argsort(pairs, kind="stable")[:2]]] = True
    return np.compress(shaped, varying)


def _chance_of_gap(column: Floats, gaps: Floats) -> float:
    """That evenly scattered values would leave so wide a gap, beside their spacing round it."""
    if gaps.any():  # between levels, only a gap that was not counted as theirs is one
        return float(np.diff(np.sort(column)).max() <= gaps.max())
    values = np.unique(column)
    side = min(_SIDE, (len(values) - 2) // 4)
    if side < 2:
        return 1.0
    widths = np.diff(values)[side:-side]
    spans = values[2 * side + 1 :] - values[: -2 * side - 1]
    return float(len(widths) * (1 - np.max(widths / spans)) ** (2 * side))


def _chances_of_dependence(z: Floats) -> Floats:
    """For each pair of columns, by the G-test on their quantiles."""
    from scipy.special import chdtrc, xlogy  # slow to import, and loading a network needs none of it

    n, p = z.shape
    g = int(np.clip(np.sqrt(n / 6), 3, 6))
    edges = np.quantile(z, np.arange(1, g) / g, axis=0)
    bins = (z > edges[:, None]).sum(axis=0) + (z >= edges[:, None]).sum(axis=0)  # tied values get a bin to themselves
    bins = np.column_stack([np.unique(column, return_inverse=True)[1] for column in ((bins + 1) // 2).T])
    members = (bins[:, :, None] == np.arange(g)).reshape(n, p * g).astype(float)
    counts, totals = members.T @ members, members.sum(axis=0)
    terms = xlogy(counts, counts * n / np.maximum(np.outer(totals, totals), 1))
    freedom = np.maximum(bins.max(axis=0), 1)
    chances: Floats = chdtrc(np.outer(freedom, freedom), np.maximum(2 * terms.reshape(p, g, p, g).sum(axis=(1, 3)), 0))
    np.fill_diagonal(chances, 1)
    return chances

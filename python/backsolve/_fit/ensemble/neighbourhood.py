"""Points that resemble the training rows."""

from collections.abc import Sequence

import numpy as np

from ..._arguments.tables import Floats
from ..data.table import Indices
from ..training.model import Rows

_ANCHORS = 3000  # most rows to spread points around
_NEIGHBOURS = 24
_ON_A_LINE = 0.5  # the share of points near a row; the others change one column, which suits designed experiments
_BEYOND = 0.3  # how far a line reaches back past its row
_BLOCK = 128


def draw_near(rows: Rows, count: int, share: float, one_hot: Sequence[Indices], rng: np.random.Generator) -> Floats:
    """Points that take a row some way towards a neighbour; but a `share` lie anywhere in the columns' ranges."""
    x = rows.sample(_ANCHORS, rng).x
    (n, p), neighbours = x.shape, _nearest(x)
    origins = rng.integers(n, size=count)
    others = neighbours[origins, rng.integers(neighbours.shape[1], size=count)]
    towards = x[others] - x[origins]
    changed = np.argmax((towards != 0) * rng.random(towards.shape), axis=1)
    one_column = np.arange(p) == changed[:, None]
    shares = np.where(rng.random((count, 1)) < _ON_A_LINE, rng.uniform(-_BEYOND, 1, (count, 1)), one_column)
    points: Floats = x[origins] + shares * towards
    anywhere = rng.random(count) < share
    points[anywhere] = np.column_stack([_draw_column(column, anywhere.sum(), rng) for column in x.T])
    for columns in one_hot:
        labelled = np.where(shares[:, columns].max(axis=1) > 0.5, others, origins)
        points[:, columns] = x[np.ix_(np.where(anywhere, rng.integers(n, size=count), labelled), columns)]
    return points


def _draw_column(values: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Between neighbouring values, and as far past the ends as further rows would be likely to lie."""
    levels = np.unique(values)
    margin = np.ptp(levels) / len(values)
    knots = np.concatenate([[levels[0] - margin], levels, [levels[-1] + margin]])
    shares = np.concatenate([[0], np.linspace(1, len(values), len(levels)), [len(values) + 1]])
    return np.asarray(np.interp(rng.uniform(0, len(values) + 1, count), shares, knots))


def _nearest(x: Floats) -> Indices:
    """The rows nearest to each, itself among them."""
    count, squares = min(_NEIGHBOURS + 1, len(x)), np.square(x).sum(axis=1)
    nearest = [
        np.sort(np.argpartition(squares - 2 * block @ x.T, count - 1, axis=1)[:, :count], axis=1)
        for block in np.split(x, range(_BLOCK, len(x), _BLOCK))
    ]
    return np.concatenate(nearest)

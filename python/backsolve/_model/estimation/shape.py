"""The shape of the training inputs: one ellipsoid round all columns, and a mixture in those that need one.

The novelty is the greater of the two distances, each in its own unit.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..._arguments.tables import Floats
from ..builder import build, trace
from ..domain import EDGE
from ..graph import Graph
from .ellipsoid import Ellipsoid, choose_scaling, fit_ellipsoid
from .mixture import LEAST_ROWS, Mixture, fit_mixture
from .rows import level_gaps, some, spread_of
from .structure import shaped_columns

_MOST_ROWS, _MOST_MEASURED, _MOST_VALUES = 2000, 20_000, 1 << 21
_MOST_COORDINATES = 10
_SHARP_LABELS = 0.25  # a label's blur, over a level's
_OUTSIDE = 0.003  # the share of new rows that each distance may put beyond the edge


class Unit(NamedTuple):
    one: float  # the distance at which the novelty is 1
    edge: float  # and how far new rows reach. Rows that were fitted lie nearer, the more so the fewer they are.

    def measure(self, distance: Any) -> Any:
        ratio, reach = distance / self.one, self.edge / self.one
        return ratio if reach <= EDGE else np.minimum(ratio, 1 + (ratio - 1) * ((EDGE - 1) / (reach - 1)))


@dataclass(frozen=True, eq=False)
class Shape:
    ellipsoid: Ellipsoid
    mixture: Mixture | None = None
    basis: Any = None  # (p, q): the mixture's coordinates are z @ basis
    units: tuple[Unit, ...] = ()

    def scaled(self, x: Any) -> Any:
        return self.ellipsoid.scaling.forward(x)

    def distances(self, z: Any) -> list[Any]:
        squares = [self.ellipsoid.squared_distance(z)]
        if self.mixture:
            squares.append(self.mixture.squared_distance(z @ self.basis))
        return [np.sqrt(square) for square in squares]

    def novelty(self, z: Any) -> Any:
        return reduce(np.maximum, map(Unit.measure, self.units, self.distances(z)))

    def sampler(self) -> Graph:
        p = len(self.ellipsoid.axes)
        draws: Any = trace(p + bool(self.mixture))
        w = draws[:, :p]
        if self.mixture:
            axes = self.ellipsoid.colour(self.basis.T)  # orthonormal
            normals = w @ axes.T
            w = w + (self.mixture.draw(normals, draws[:, p:]) - normals) @ axes
        return build(self.ellipsoid.scaling.backward(self.ellipsoid.colour(w)))


def fit_shape(rows: Floats, lower: Floats, upper: Floats, categories: list[int]) -> Shape:
    sample = _sample(rows, lower, upper)
    scaling, z = choose_scaling(sample, lower)
    gaps = level_gaps(z)
    widest = gaps.max(axis=0)
    widest[categories] = np.ptp(z[:, categories], axis=0)  # labels have no order, so any two are neighbours
    ellipsoid, left_out = fit_ellipsoid(scaling, z, widest, rows)
    shape, edges = Shape(ellipsoid), [_reach(left_out)]
    if _is_design(z, gaps):
        corner = np.where(abs(z.min(axis=0)) > z.max(axis=0), z.min(axis=0), z.max(axis=0))
        edges[0] = max(edges[0], 1.05 * np.sqrt(ellipsoid.squared_distance(corner[None])[0]))
    if len(z) >= 3 * LEAST_ROWS and len(columns := shaped_columns(z, gaps)):
        basis, plain = _coordinates(ellipsoid, z, columns)
        for j in categories:  # nothing lies between labels, so each may have its own shape, if it has the rows
            if np.unique(z[:, j], return_counts=True)[1].min() >= 2 * LEAST_ROWS:
                gaps[:, j] *= _SHARP_LABELS
        blur = np.einsum("nj,jq,jr->nqr", gaps[:, columns] ** 2 / 4, basis[columns], basis[columns], optimize=True)
        if found := fit_mixture(z @ basis, blur, plain):
            shape = Shape(ellipsoid, found[0], basis)
            edges.append(_reach(found[1]))

    measured = rows[some(len(rows), min(_MOST_MEASURED, _MOST_VALUES // rows.shape[1]))]
    parts = np.array_split(measured, -(-len(measured) // _MOST_ROWS))
    distances = np.hstack([shape.distances(shape.scaled(part)) for part in parts])
    ones = np.quantile(distances, 0.95, axis=1)
    ones[ones < 1e-6] = 1  # nearly all rows are one point
    ones *= max(np.quantile((distances / ones[:, None]).max(axis=0), 0.95), 1)
    return replace(shape, units=tuple(map(Unit, ones, edges)))


def _sample(rows: Floats, lower: Floats, upper: Floats) -> Floats:
    """Some rows, in which every column varies that varies at all."""
    chosen = some(len(rows), min(_MOST_ROWS, _MOST_VALUES // rows.shape[1]))
    missed = np.flatnonzero((spread_of(rows[chosen]) == 0) & (lower < upper))
    return rows[np.union1d(chosen, np.array([np.argmax(rows[:, j] != rows[chosen[0], j]) for j in missed], int))]


def _is_design(z: Floats, gaps: Floats) -> bool:
    """Whether columns are set at levels, independently and several at a time. Such a plan speaks for its whole box."""
    varies = np.ptp(z, axis=0) > 0
    if not 1 < varies.sum() < len(z) or not gaps[:, varies].any(axis=0).all():
        return False
    z = z[:, varies]
    is_moved = abs(z - np.median(z, axis=0)) > 0.1
    return bool(abs(np.corrcoef(z.T) - np.eye(z.shape[1])).max() < 0.2 and np.median(is_moved.sum(axis=1)) >= 2)


def _coordinates(ellipsoid: Ellipsoid, z: Floats, columns: Any) -> tuple[Floats, Floats]:
    """The leading principal components of some columns: a basis that whitens them, and the rows before that."""
    picked = (columns[:, None] == np.arange(z.shape[1])).astype(float)
    if len(columns) > 4 * _MOST_COORDINATES:  # a few steps of subspace iteration spare a large decomposition
        sketch = np.random.default_rng(0).normal(size=(len(columns), 2 * _MOST_COORDINATES))
        for _ in range(3):
            sketch = np.linalg.qr(z[:, columns].T @ (z[:, columns] @ sketch))[0]
        picked = sketch.T @ picked
    axes, spreads, _ = np.linalg.svd(ellipsoid.colour(picked), full_matrices=False)
    count = min(int(np.sum(spreads > 1e-4 * spreads[0])), _MOST_COORDINATES)
    directions = picked.T @ axes[:, :count]
    return directions / spreads[:count], z @ directions


def _reach(distances: Floats) -> float:
    """What few new rows will exceed, by an exponential tail through the greatest held-out distances."""
    n = len(distances)
    count = min(max(n // 20, 8), n - 1)
    if count < 1:
        return 0.0
    threshold, *tail = np.sort(distances)[-count - 1 :]
    excess = min(np.mean(tail) - threshold, 2 * (np.median(tail) - threshold))  # a wild row does not set the pace
    return float(threshold + excess * np.log(count / n / _OUTSIDE))

"""Cliffs: where the data jump, a network draws a steep ramp, and takes values on it that the real system never does.

Lines between rows are scanned for ramps. One is a cliff unless the rows that lie on it are predicted well. Slopes are
per standard deviation of the inputs, and of the logarithm for an exponential output.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._arguments.tables import Floats
from ..builder import apply
from ..compiling import compile_graph, evaluate
from ..domain import EDGE
from ..graph import Graph
from .rows import Mask, some
from .shape import Shape

_LINES, _STEPS = 200, 32
_LEAST_CROSSINGS = 4
_MANY_TIMES = 8  # a height, over the usual error
_STEEP = 3  # a slope, over the one that four rows in five stay under
_FOLLOWED = 0.07  # of its height: the mean miss on a ramp that the rows bear out
_MOST_DIRECTIONS, _MOST_SLOPES = 4, 1 << 21
_STEP = 1e-4  # of the finite differences, in standard deviations


class _Cliff(NamedTuple):
    output: int
    height: float
    steepest: float
    limit: float  # the slope at which it begins
    normals: Floats  # whitened, one at each crossing


@dataclass(frozen=True, eq=False)
class Terrain:
    """A few of a network's outputs, as functions of the scaled inputs."""

    graph: Graph
    relative: Mask
    shape: Shape
    moving: Mask  # the inputs that have values between their values

    def heights(self, z: Any) -> Any:
        x = self.shape.ellipsoid.scaling.backward(z)
        y = evaluate(self.graph, x) if isinstance(x, np.ndarray) else apply(self.graph, x).copy()
        if self.relative.any():
            y[:, self.relative] = np.log(y[:, self.relative])
        return y

    def gradients(self, z: Floats, output: int) -> Floats:
        """By the whitened inputs."""
        scaling = self.shape.ellipsoid.scaling
        x, jacobians = scaling.backward(z), np.empty((len(z), self.graph.n_outputs, z.shape[1]))
        compile_graph(self.graph).jacobian(np.ascontiguousarray(x), jacobians)
        slopes = jacobians[:, output] * np.where(scaling.logged, x, 1) * (scaling.scale * self.moving)
        if self.relative[output]:
            slopes /= evaluate(self.graph, x)[:, output, None]
        return np.asarray(np.nan_to_num(self.shape.ellipsoid.colour(slopes), posinf=0, neginf=0))


@dataclass(frozen=True, eq=False)
class Cliffs:
    terrain: Terrain
    found: list[_Cliff]
    directions: Floats  # in z, that cross them

    @property
    def outputs(self) -> list[int]:
        return [cliff.output for cliff in self.found]

    def slopes(self, z: Any) -> Any:
        """Over each cliff's limit."""
        probes = z[:, None] + np.vstack([np.zeros(z.shape[1]), _STEP * self.directions])
        heights = self.terrain.heights(probes.reshape(-1, z.shape[1]))[:, self.outputs].reshape(*probes.shape[:2], -1)
        steps = (heights[:, 1:] - heights[:, :1]) / (_STEP * np.array([cliff.limit for cliff in self.found]))
        return np.sqrt(np.square(steps).sum(axis=1))

    def limit(self, slopes: Any) -> Any:
        """For the monitor. On a ramp's foot the slope grows exponentially, so its logarithm is like a distance."""
        return EDGE * np.log2(1 + slopes.max(axis=1))

    def std(self, slopes: Any) -> Any:
        """The truth is at the top or bottom: on a logistic ramp the variance is height² / 4 by the slope's share."""
        height, steepest, limit = np.array([cliff[1:4] for cliff in self.found]).T
        return height / 2 * np.sqrt(np.minimum(np.maximum(slopes - 0.5, 0) * (limit / steepest), 1))


def find_cliffs(terrain: Terrain, z: Floats, misses: Floats, usual: Floats) -> Cliffs | None:
    """`misses` are those of the rows `z`, and `usual` is each output's typical one."""
    rng = np.random.default_rng(0)
    starts, ends = z[rng.integers(len(z), size=(2, _LINES))]
    strides = (ends - starts) * terrain.moving / _STEPS
    changes = _changes(terrain, starts, strides)
    found = []
    for j in range(terrain.graph.n_outputs):
        crossings, heights = _crossings(terrain, j, starts, strides, changes[..., j], _MANY_TIMES * usual[j])
        if len(crossings) >= _LEAST_CROSSINGS:
            found += _judge(terrain, j, crossings, float(np.median(heights)), z, abs(misses[:, j]), usual[j])
    if not found:
        return None
    normals = np.vstack([cliff.normals / np.sqrt(len(cliff.normals)) for cliff in found])
    _, sizes, axes = np.linalg.svd(normals, full_matrices=False)
    count = min(np.searchsorted(np.cumsum(sizes**2), 0.95 * np.sum(sizes**2)) + 1, _MOST_DIRECTIONS)
    return Cliffs(terrain, found, terrain.shape.ellipsoid.colour(axes[: int(count)]) * terrain.moving)


def _changes(terrain: Terrain, starts: Floats, strides: Floats) -> Floats:
    """(lines, steps, outputs)."""
    heights = [terrain.heights(starts + step * strides) for step in range(_STEPS + 1)]
    return np.nan_to_num(np.diff(np.stack(heights, axis=1), axis=1), posinf=0, neginf=0)


def _crossings(
    terrain: Terrain, output: int, starts: Floats, strides: Floats, changes: Floats, least: float
) -> tuple[Floats, Floats]:
    """The steepest point of each line that climbs a ramp inside the domain, and the ramps' heights."""
    places = abs(changes).argmax(axis=1)
    changes = changes * np.sign(np.take_along_axis(changes, places[:, None], axis=1))
    top, background = changes.max(axis=1, keepdims=True), np.median(abs(changes), axis=1, keepdims=True)
    heights = np.sum((changes - background) * (changes > top / 6), axis=1)
    climbs = (top > 2 * _STEEP * background).ravel() & (heights > least) & (places > 0) & (places < _STEPS - 1)
    if climbs.sum() < _LEAST_CROSSINGS:
        return starts[:0], heights[:0]
    points, strides = (starts + places[:, None] * strides)[climbs], strides[climbs]
    for _ in range(2):
        strides = strides / _STEPS
        points = points + abs(_changes(terrain, points, strides)[..., output]).argmax(axis=1)[:, None] * strides
    inside = terrain.shape.novelty(points) < 1.1
    return points[inside], heights[climbs][inside]


def _judge(
    terrain: Terrain, output: int, crossings: Floats, height: float, z: Floats, misses: Floats, usual: float
) -> list[_Cliff]:
    gradients = terrain.gradients(crossings, output)
    peaks = np.linalg.norm(gradients, axis=1)
    chosen = some(len(z), _MOST_SLOPES // (z.shape[1] * terrain.graph.n_outputs))
    slopes, misses = np.linalg.norm(terrain.gradients(z[chosen], output), axis=1), misses[chosen]
    steepest, steep = float(np.median(peaks)), _STEEP * float(np.quantile(slopes, 0.8))
    on_ramp = misses[(slopes > steepest / 2) & ~np.isnan(misses)]
    if steepest <= 1.5 * steep or (len(on_ramp) and on_ramp.mean() < max(_FOLLOWED * height, 3 * usual)):
        return []
    normals = gradients[peaks > 0] / peaks[peaks > 0, None]
    return [
        _Cliff(output, height, steepest, max(steep, steepest * min(4 * usual / height, 0.1), steepest / 200), normals)
    ]

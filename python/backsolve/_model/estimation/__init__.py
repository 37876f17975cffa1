"""Learning a network's domain and error from rows.

rows, ellipsoid, structure, mixture, shape   the domain, from the inputs
anatomy, cliffs, error                       the error, from misses on rows that the network did not see
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._arguments.tables import Floats
from ..._runtime.blas import loaded_blas, serial_blas
from ..builder import apply, build, trace
from ..compiling import evaluate
from ..description import Description
from ..domain import Domain, Error, Support
from .anatomy import exponential_outputs, with_outputs
from .cliffs import Cliffs, Terrain, find_cliffs
from .error import Leverage, Points, fit_amplitude, fit_loadings
from .rows import Mask, some, spread_of
from .shape import Shape, fit_shape

_MOST_ROWS, _LEAST_ROWS, _MOST_VALUES = 5000, 50, 1 << 20
_MOST_SCANNED = 16  # outputs, for cliffs
_LEAST_ROWS_FOR_CLIFFS, _FEW_LEVELS = 20, 4


class Unseen(NamedTuple):
    """Rows with their measured outputs, and what a network that had not seen them predicted."""

    x: Floats
    y: Floats
    predicted: Floats


def choose_unseen(n: int, n_inputs: int, n_outputs: int) -> Any:
    """Which of `n` rows are enough to learn the error from."""
    return some(n, int(np.clip(_MOST_VALUES // max(n_inputs, n_outputs), _LEAST_ROWS, _MOST_ROWS)))


def learn(net: Description, x: Floats, y: Any = None, unseen: Unseen | None = None) -> Description:
    """With the bounds and domain of the rows `x`, whose outputs are `y`, and the error that `unseen` shows."""
    bounds = x.min(axis=0), x.max(axis=0)
    net = replace(net, bounds=bounds)
    with serial_blas(loaded_blas()), np.errstate(all="ignore"):
        domain, shape = Domain.of(x), fit_shape(x, *bounds, list(net.categories))
        error, cliffs = (net.error, None) if unseen is None else _learn_error(net, shape, x, y, unseen)
        z = shape.scaled(trace(x.shape[1]))
        relations = shape.ellipsoid.relations
        rows = [shape.novelty(z), *([cliffs.limit(cliffs.slopes(z))] if cliffs else [])]
        monitor = build(*rows, *([z @ relations] if relations.size else []))
        support = Support(monitor, relations.shape[1], shape.sampler())
    return replace(net, domain=domain, support=support, error=error)


def _learn_error(
    net: Description, shape: Shape, x: Floats, y: Any, unseen: Unseen
) -> tuple[Error | None, Cliffs | None]:
    graph, outputs = net.graph, evaluate(net.graph, unseen.x)
    if not (finite := np.isfinite(outputs).all(axis=1)).any():
        return None, None
    unseen, outputs = Unseen(*(part[finite] for part in unseen)), outputs[finite]
    relative = exponential_outputs(graph, outputs)
    misses, z = _misses(unseen.y, unseen.predicted, relative), shape.scaled(unseen.x)
    spread = spread_of(np.log(outputs, out=outputs.copy(), where=relative))
    usual = 1.5 * _medians(abs(misses))

    cliffs = None
    if len(x) >= _LEAST_ROWS_FOR_CLIFFS:
        scanned = np.argsort(-np.nan_to_num(np.fmax.reduce(abs(misses)) / usual), kind="stable")[:_MOST_SCANNED]
        chosen = some(len(x), min(4 * _MOST_ROWS, _MOST_VALUES // x.shape[1]))
        part = with_outputs(graph, scanned)
        terrain = Terrain(part, relative[scanned], shape, _moving(net, x[chosen]))
        own = _misses(y[np.ix_(chosen, scanned)], evaluate(part, x[chosen]), relative[scanned])
        evidence = np.vstack([shape.scaled(x[chosen]), z]), np.vstack([own, misses[:, scanned]])
        if cliffs := find_cliffs(terrain, *evidence, np.fmax(usual, 1e-6 * spread)[scanned]):
            steep = scanned[cliffs.outputs]  # their rows on the ramps say nothing of the error elsewhere
            misses[:, steep] = np.where(cliffs.slopes(z) > 1, np.nan, misses[:, steep])

    precision = np.median(np.nan_to_num(usual / spread, nan=1, posinf=1))
    leverage = Leverage.of(graph, x[some(len(x), _MOST_ROWS)], precision)
    points = Points(z, outputs, leverage.left_out(unseen.x))
    amplitude, standardised = fit_amplitude(shape, points, misses, relative, spread)

    inputs = trace(graph.n_inputs)
    points = Points(shape.scaled(inputs), apply(graph, inputs), leverage.at(inputs))
    std = amplitude.at(points, shape.novelty(points.z), shape.scaled(np.array(net.bounds)))
    if cliffs:
        std[:, steep] = np.hypot(std[:, steep], cliffs.std(cliffs.slopes(points.z)))
    if relative.any():
        std[:, relative] = std[:, relative] * points.y[:, relative]
    return Error(build(std), fit_loadings(standardised)), cliffs


def _misses(measured: Floats, predicted: Floats, relative: Mask) -> Floats:
    misses = (measured - predicted) / np.where(relative, predicted, 1)
    return np.where(np.isfinite(misses), misses, np.nan)


def _medians(values: Floats) -> Floats:
    """By column, leaving out NaN."""
    middles = np.sum(~np.isnan(values), axis=0, keepdims=True) // 2
    return np.take_along_axis(np.sort(values, axis=0), middles, axis=0).ravel()


def _moving(net: Description, rows: Floats) -> Mask:
    """A step from one level or label to the next is no cliff."""
    moving: Mask = np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0) >= _FEW_LEVELS
    moving[list(net.categories)] = False
    return moving

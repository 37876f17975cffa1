"""How wrong the network is at each point, learnt from its misses on rows that it had not seen.

The logarithm of the standard deviation is linear in a few features of the point. The slopes are fitted by Student's
likelihood, so that one wild row decides nothing, under a prior that leaves them alone when rows are few. The whole is
then scaled until 95% of the misses lie within 1.96 of it. An exponential output's error is relative.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._arguments.tables import Floats
from ..builder import apply
from ..compiling import evaluate
from ..domain import EDGE
from ..graph import Graph
from .anatomy import last_hidden
from .rows import Mask, some, spread_of
from .shape import Shape

_FREEDOM = 6  # of the Student distribution
_MOST_HIDDEN, _MOST_TRENDS, _MOST_APART = 96, 16, 16  # leverage's values; inputs with slopes; outputs with their own
_MOST_LOADINGS = 32
_ROUNDING = 1e-14  # of an output's size: no error is smaller
_LEVELS = np.linspace(0.9, 0.98, 9)  # of coverage, which the scale must reach on average
_IGNORANCE = 0.3  # of an output's spread, for each unit of novelty past the edge
_DRIFT = 0.02  # and for each squared standard deviation past the bounds


class Points(NamedTuple):
    """Plain or traced."""

    z: Any  # the scaled inputs
    y: Any  # the network's outputs
    leverage: Any  # (n, 1)


class _Feature(NamedTuple):
    of: Callable[[Points], Any]  # (n, 1), or (n, m) with a column for each output
    mean: float  # of its slope's prior
    std: float


@dataclass(frozen=True, eq=False)
class Leverage:
    """How far the last hidden values are from those of the training rows: the variance of a refitted last layer."""

    hidden: Graph | None
    centre: Any = None
    whitening: Any = None
    n: int = 1

    @classmethod
    def of(cls, graph: Graph, rows: Floats, precision: float) -> "Leverage":
        """`precision` is the error over the outputs' spread, below which a direction does not matter."""
        if (hidden := last_hidden(graph)) is None:
            return cls(None)
        values = evaluate(hidden, rows[some(len(rows), (1 << 21) // hidden.n_outputs)])
        values = values[np.isfinite(values).all(axis=1)]
        if len(values) < 2 or not (size := spread_of(values).max()):
            return cls(None)
        h, centre = hidden.n_outputs, values.mean(axis=0)
        mixing = np.eye(h) if h <= _MOST_HIDDEN else np.random.default_rng(0).normal(size=(h, _MOST_HIDDEN))
        mixed = (values - centre) / size @ mixing
        variances, axes = np.linalg.eigh(mixed.T @ mixed)
        ridge = variances.sum() / len(values) * np.clip(precision, 1e-4, 1) ** 2
        return cls(hidden, centre, mixing @ axes / np.sqrt(np.maximum(variances, 0) + ridge) / size, len(values))

    def at(self, x: Any) -> Any:
        if self.hidden is None:
            return np.ones((len(x), 1))
        values = evaluate(self.hidden, x) if isinstance(x, np.ndarray) else apply(self.hidden, x)
        return np.square((values - self.centre) @ self.whitening).sum(axis=1, keepdims=True) + 1 / self.n

    def left_out(self, rows: Floats) -> Floats:
        """What training rows would have had, had they not been among the rest."""
        own = np.vstack([self.at(part) for part in np.array_split(rows, -(-len(rows) // 512))])
        return np.asarray(own / np.maximum(1 - own, 0.02))


@dataclass(frozen=True, eq=False)
class Amplitude:
    """The standard deviation, apart from cliffs. For an exponential output it is a share of the value."""

    trends: _Feature | None  # with a column for each input
    features: list[_Feature]
    slopes: Floats  # (trends and features, m), or with one column if the outputs share them
    scale: Floats
    spread: Floats  # of the outputs, or of their logarithms

    def at(self, points: Points, novelty: Any, bounds: Floats) -> Any:
        """`bounds` are the least and greatest z of the training rows, past which no held-out row can lie."""
        along_inputs, others = np.split(self.slopes, [-len(self.features)])
        exponent = self.trends.of(points) @ along_inputs if self.trends else 0
        for feature, slopes in zip(self.features, others, strict=True):
            exponent = exponent + feature.of(points) * slopes
        rise, beyond = np.maximum(novelty - 1.1, 0)[:, None], np.maximum(novelty - EDGE, 0)[:, None]
        near = np.exp(exponent) * (1 + 2 * np.minimum(rise, 1) ** 2) * self.scale
        past = np.square(points.z - np.clip(points.z, *bounds)).sum(axis=1, keepdims=True)
        doubt = _IGNORANCE * beyond * (1 - 1 / (1 + beyond)) + _DRIFT * np.minimum(past, 10)
        return near + doubt * self.spread


def fit_amplitude(
    shape: Shape, points: Points, misses: Floats, relative: Mask, spread: Floats
) -> tuple[Amplitude, Floats]:
    """Also gives the misses over it. They are relative where that is said, and NaN where they are not known."""
    (n, m), known = misses.shape, ~np.isnan(misses)
    least = _ROUNDING * np.where(relative, 1, abs(points.y).max(axis=0)) + 1e-300
    size = np.fmax(np.fmax.reduce(abs(misses)), least)
    squares = np.square(np.where(known, np.fmax(abs(misses), least) / size, 0))
    features = _features(shape, points, relative)
    values, priors = [feature.of(points) for feature in features], [feature[1:] for feature in features]
    trends = None
    if (p := points.z.shape[1]) <= _MOST_TRENDS:
        trends = _feature(lambda at: at.z, points, 0, 0.1, scaled=True)
        values, priors = np.hsplit(trends.of(points), p) + values, [trends[1:]] * p + priors
    mean, std = np.array(priors).T

    def fit(outputs: Any, mean: Floats, std: Floats) -> tuple[Floats, float]:
        design = np.stack([np.broadcast_to(value, (n, m))[:, outputs] for value in values], axis=2)
        return _fit_slopes(design, squares[:, outputs], mean, std)

    shared, freedom = fit(some(m, _MOST_APART), mean, std)
    slopes, freedoms = shared[:, None], np.array([freedom / min(m, 4)])
    if 1 < m <= _MOST_APART:
        slopes, freedoms = map(np.transpose, zip(*(fit([j], shared, std / 2) for j in range(m)), strict=True))
    shaped = np.exp(sum(map(np.multiply, values, slopes)))
    scale = size * _covering(np.where(known, np.sqrt(squares) / shaped, np.nan), freedoms)
    scale = np.where(known.any(axis=0), scale, np.maximum(spread, least))  # never measured: off by its whole spread
    return Amplitude(trends, features, slopes, scale, spread), misses / shaped / scale


def _feature(of: Callable[[Points], Any], points: Points, mean: float, std: float, scaled: bool = False) -> _Feature:
    """Held to about the range that the rows show, and centred there."""
    seen = of(points)
    low, high, centre = seen.min(axis=0), seen.max(axis=0), seen.mean(axis=0)
    spread = spread_of(seen) if scaled else 1
    gain, margin = 1 / np.where(spread > 0, spread, 1), 0.2 * (high - low)
    return _Feature(lambda at: (np.clip(of(at), low - margin, high + margin) - centre) * gain, mean, std)


def _features(shape: Shape, points: Points, relative: Mask) -> list[_Feature]:
    p, typical = points.z.shape[1], np.median(points.leverage)
    small = np.quantile(abs(points.y), 0.05, axis=0) / 2 + 1e-3 * abs(points.y).mean(axis=0) + 1e-300
    one_signed = (points.y.min(axis=0) > -small) | (points.y.max(axis=0) < small)
    return [
        _feature(lambda at: np.log(at.leverage + typical / 2), points, 0.3, 0.2),
        _feature(lambda at: np.log1p(shape.ellipsoid.squared_distance(at.z)[:, None] / p), points, 0.3, 0.4),
        _feature(lambda at: at.y * ~relative, points, 0, 0.2, scaled=True),
        _feature(lambda at: np.log(abs(at.y) + small) * one_signed, points, 0, 0.2),
    ]


def _fit_slopes(design: Floats, squares: Floats, mean: Floats, std: Floats) -> tuple[Floats, float]:
    """The likeliest slopes, by Fisher scoring, and how many of them the rows decided.

    `design` is (n, outputs, features), and `squares` (n, outputs) is 0 where a miss is not known.
    """
    known = squares > 0
    counts, weight = np.maximum(known.sum(axis=0), 1), 1 / np.sqrt(squares.shape[1])  # outputs err partly together
    design = (design - (design * known[..., None]).sum(axis=0) / counts[:, None]) * known[..., None]
    flat, information = design.reshape(-1, len(mean)), 2 * _FREEDOM / (_FREEDOM + 3)
    curvature = weight * information * flat.T @ flat
    inverse = np.linalg.inv(curvature + np.diag(std**-2.0))
    slopes, levels = mean, np.log(squares + ~known).sum(axis=0) / counts / 2 + 0.6
    for _ in range(25):
        ratios = squares * np.exp(np.minimum(-2 * (design @ slopes + levels), 600))
        scores = (_FREEDOM + 1) * ratios / (_FREEDOM + ratios) - known
        levels = levels + scores.sum(axis=0) / counts / information
        slopes = slopes + 0.7 * inverse @ (weight * scores.ravel() @ flat - (slopes - mean) / std**2)
    return slopes, float(np.trace(inverse @ curvature))


def _covering(ratios: Floats, freedoms: Floats) -> Floats:
    """By column, the standard deviation of the normal whose central 90% to 98% would hold as many new ratios."""
    from scipy.special import ndtri, stdtrit  # slow to import, and loading a network needs none of it

    ordered, counts = np.sort(ratios, axis=0), np.maximum(np.sum(~np.isnan(ratios), axis=0), 1)
    ranks = np.minimum(np.ceil(_LEVELS[:, None] * (counts + 1)), counts).astype(int)
    normal = ndtri((1 + (ranks - 0.375) / (counts + 0.25)) / 2)  # where Blom expects those ranks
    tails = np.mean(np.take_along_axis(ordered, ranks - 1, axis=0) / normal, axis=0)
    doubt = stdtrit(np.maximum(counts / 2, 2), 0.975) / ndtri(0.975) * (1 + freedoms / (counts + freedoms))
    return np.asarray(tails * doubt)


def fit_loadings(standardised: Floats) -> Floats:
    """The leading components of the misses' correlations, shrunk by how little the rows say of them."""
    n, m = standardised.shape
    if m == 1 or n < 3:
        return np.zeros((m, 0))
    values = np.clip(np.nan_to_num(standardised), -4, 4)
    values /= np.maximum(np.linalg.norm(values, axis=0), 1e-300)
    if m > 4 * _MOST_LOADINGS:  # Halko, Martinsson and Tropp's range finder
        sketch = values @ np.random.default_rng(0).normal(size=(m, 2 * _MOST_LOADINGS))
        values = np.linalg.qr(values @ (values.T @ np.linalg.qr(sketch)[0]))[0].T @ values
    variances, axes = np.linalg.eigh(values.T @ values) if m <= len(values) else _by_rows(values)
    count = min(_MOST_LOADINGS, m, n // 2)
    variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1]
    rest = max(m - variances[:count].sum(), 0) / (m - count) if count < m else 0
    return np.asarray(axes[:, :count] * np.sqrt(np.maximum(variances[:count] - rest, 0) * (1 - 1 / n**2)))


def _by_rows(values: Floats) -> tuple[Floats, Floats]:
    _, sizes, axes = np.linalg.svd(values, full_matrices=False)
    return sizes[::-1] ** 2, axes[::-1].T

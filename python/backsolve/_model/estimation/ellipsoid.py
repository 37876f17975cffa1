"""The inputs as one Gaussian: logarithms where they fit better, exact relations, and a shrunken covariance.

Methods that take `x`, `z` or `w` work on plain and on traced arrays.

    x   inputs
    z   the same, or their logarithms, centred and scaled by column
    w   z, whitened
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _core
from ..._arguments.tables import Floats
from ..domain import MOST_RELATIONS, RELATION_TOLERANCE, blocks
from .rows import Mask, spread_of, without_copies

_EXACT = 1e-7  # a direction with less variance is a relation, to the digits that tables are kept to
_THINNEST = 1e-6  # variance of any other direction
_ACROSS_RELATIONS = 1e-3  # the variance by which a broken relation shows in the distance
_SHRINKAGES = np.r_[0, np.geomspace(1e-5, 1, 16)]
_ALL_AXES, _MOST_AXES = 32, 64  # past the first many inputs, axes that do not stand out share one variance


@dataclass(frozen=True, eq=False)
class Scaling:
    logged: Mask
    least: Floats  # of the logged columns: smaller inputs count as this
    centre: Floats
    scale: Floats

    def forward(self, x: Any) -> Any:
        if self.logged.any():
            x = x.copy()
            x[:, self.logged] = np.log(np.maximum(x[:, self.logged], self.least))
        return (x - self.centre) / self.scale

    def backward(self, z: Any) -> Any:
        x = z * self.scale + self.centre
        if self.logged.any():
            x[:, self.logged] = np.exp(x[:, self.logged])
        return x


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    scaling: Scaling
    axes: Floats  # (p, k), orthonormal
    variances: Floats  # along them; 0 across a relation
    bulk: float  # the variance in all other directions
    relations: Floats  # (p, c): z @ relations is 0, within the core's tolerance

    def whiten(self, z: Any) -> Any:
        return self._stretch(z, np.where(self.variances > 0, self.variances, _ACROSS_RELATIONS) ** -0.5, -0.5)

    def colour(self, w: Any) -> Any:
        return self._stretch(w, np.sqrt(self.variances), 0.5)

    def squared_distance(self, z: Any) -> Any:
        return np.square(self.whiten(z)).sum(axis=1)

    def _stretch(self, z: Any, factors: Floats, power: float) -> Any:
        (p, k), others = self.axes.shape, self.bulk**power
        if k == p:
            return z @ (self.axes * factors @ self.axes.T)
        return z * others + (z @ self.axes) @ (self.axes * (factors - others)).T if k else z * others


def choose_scaling(sample: Floats, lower: Floats) -> tuple[Scaling, Floats]:
    """Also gives the distinct rows of the sample, as z."""
    logged = _choose_logarithms(sample, lower > 0)
    values = np.log(sample, out=sample.copy(), where=logged)
    spread = spread_of(values)
    centre = values[0] + (values - values[0]).mean(axis=0)
    scale = np.where(spread > 0, spread, np.where(centre != 0, abs(centre), 1))
    scaling = Scaling(logged, np.maximum(lower[logged] * 1e-12, 5e-324), centre, scale)
    z = without_copies(scaling.forward(sample))
    mean = z.mean(axis=0)
    return Scaling(logged, scaling.least, centre + mean * scale, scale), z - mean


def fit_ellipsoid(scaling: Scaling, z: Floats, gaps: Floats, rows: Floats) -> tuple[Ellipsoid, Floats]:
    """Also gives each row's distance had it been left out. `gaps` has the widest between each column's levels."""
    n, p = z.shape
    own = np.square(z).mean(axis=0)
    floors = np.maximum(gaps**2 / 4 - own, 0)  # so that a rare level is no outlier
    if p > _core.MAX_CORRELATED:
        constant = np.flatnonzero(own == 0)[:MOST_RELATIONS]
        axes = (np.arange(p)[:, None] == constant).astype(float)
        ellipsoid = Ellipsoid(scaling, axes, np.zeros(len(constant)), 1.0, axes)
        return ellipsoid, np.sqrt(ellipsoid.squared_distance(z)) * (n + 1) / max(n - 3, 1)
    covariance = z.T @ z / n
    across, along = _split_relations(covariance, n)
    variances, axes = np.linalg.eigh(along.T @ (covariance + np.diag(floors)) @ along)
    axes = along @ axes
    variances, left_out = _shrink(variances, np.square(z @ axes))
    kept = _standing_out(variances, n) if p > _ALL_AXES else np.ones(len(variances), bool)
    bulk = float(variances[~kept].mean()) if not kept.all() else 1.0
    if across.size:  # rounded tables keep a relation less exactly than the core would ask
        misses = np.max([abs(scaling.forward(block) @ across).max(axis=0) for block in blocks(rows)], axis=0)
    relations = across / np.maximum(2 * misses / RELATION_TOLERANCE, 1) if across.size else across
    all_variances = np.r_[variances[kept], np.zeros(across.shape[1])]
    ellipsoid = Ellipsoid(scaling, np.hstack([axes[:, kept], across]), all_variances, bulk, relations)
    return ellipsoid, np.sqrt(np.maximum(left_out, ellipsoid.squared_distance(z)))


def _split_relations(covariance: Floats, n: int) -> tuple[Floats, Floats]:
    """Orthonormal directions across the exact relations, and along them."""
    varies, identity = covariance.diagonal() > 0, np.eye(len(covariance))
    variances, axes = np.linalg.eigh(covariance[np.ix_(varies, varies)])
    rank = np.sum(variances > _EXACT)
    found = len(variances) - rank if n >= rank + 2 else 0  # any r + 1 points lie in r dimensions
    axes = np.hstack([identity[:, ~varies], identity[:, varies] @ axes])
    count = min(np.sum(~varies) + found, MOST_RELATIONS)
    return axes[:, :count], axes[:, count:]


def _shrink(variances: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Towards equal variances, as far as makes left-out rows likeliest; and those rows' squared distances.

    Leaving out a row changes the covariance by rank one, so Sherman and Morrison's formula gives both.
    """
    n = max(len(squares), 2)
    shares = _SHRINKAGES[:, None]
    tried = np.maximum((1 - shares) * variances + shares, _THINNEST)
    distances = (1 / tried) @ squares.T
    remains = np.maximum(1 - (1 - shares) * distances / (n - 1), 1e-9)
    left_out = distances * n / (n - 1) / remains
    best = np.argmin(np.log(tried).sum(axis=1) + np.mean(np.log(remains) + left_out, axis=1))
    return tried[best], left_out[best]


def _standing_out(variances: Floats, n: int) -> Mask:
    """Those beyond the scatter that chance gives to equal variances (Marchenko and Pastur, 1967)."""
    if not len(variances):
        return np.zeros(0, bool)
    excess = abs(np.log(variances / np.median(variances))) - 3 * np.sqrt(min(len(variances) / n, 0.1)) - 0.3
    kept: Mask = np.isin(np.arange(len(variances)), np.argsort(-excess)[:_MOST_AXES]) & (excess > 0)
    return kept


def _choose_logarithms(sample: Floats, positive: Mask) -> Mask:
    """The likeliest of: none; the skewed columns, but for those in a near relation that logarithms would bend; all."""
    n, spread = len(sample), spread_of(sample)
    varies = spread > 0
    logarithms = np.log(sample, out=sample.copy(), where=positive)
    log_spread = spread_of(logarithms)
    possible = positive & (log_spread > 1e-6)
    if n < 8 or not possible.any():
        return np.zeros_like(positive)
    gains = np.zeros(len(spread))  # in log-likelihood, for a row and a column alone
    gains[possible] = np.log(spread[possible] / log_spread[possible]) - logarithms[:, possible].mean(axis=0)
    skewed = gains > 0.05 + 2 / n
    if varies.sum() > min(n - 3, _core.MAX_CORRELATED // 4):
        return skewed

    def correlations(logged: Mask) -> Floats:
        values = np.where(logged, logarithms, sample)[:, varies]
        z = (values - values.mean(axis=0)) / np.where(logged, log_spread, spread)[varies]
        matrix: Floats = z.T @ z / n + 0.01 * _EXACT * np.eye(z.shape[1])
        return matrix

    none, unexplained = np.zeros_like(positive), np.ones(len(spread))
    unexplained[varies] = 1 / np.linalg.inv(correlations(none)).diagonal()
    choices = [none, skewed & (unexplained > 0.01), possible & (unexplained > 100 * _EXACT)]
    scores = [gains[logged].sum() - np.linalg.slogdet(correlations(logged))[1] / 2 for logged in choices]
    return choices[int(np.argmax(np.array(scores) - [0, 0, 0.5 + 10 / n]))]

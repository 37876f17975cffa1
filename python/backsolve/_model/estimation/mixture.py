"""A Gaussian mixture in a few coordinates, sized by cross-validation.

EM runs on all folds at once. A component's statistics and its log density are both linear in the products of
(1, s) with itself, so each half of a step is one matrix product.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arguments.tables import Floats

LEAST_ROWS = 6  # behind a component, so that none gives a row away

_SIZES = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32)
_FOLDS, _STEPS, _PATIENCE = 4, 12, 3
_PRIOR_ROWS = 2.0  # the weight of the components' pooled covariance in each one's own
_MOST_WEIGHTS = 1500  # in the graph, which runs for every answer


@dataclass(frozen=True, eq=False)
class Mixture:
    shares: Floats  # (k,)
    means: Floats  # (k, q)
    roots: Floats  # (k, q, q): Cholesky factors of the covariances

    def squared_distance(self, s: Any) -> Any:
        """To the nearest component, each by its own covariance."""
        (k, q), inverses = self.means.shape, np.linalg.inv(self.roots)
        w = s @ inverses.reshape(k * q, q).T - (inverses @ self.means[:, :, None]).ravel()
        return np.square(w).reshape(-1, k, q).sum(axis=2).min(axis=1)

    def draw(self, normals: Any, uniform: Any) -> Any:
        """From (n, q) and (n, 1)."""
        (k, q), ends = self.means.shape, np.cumsum(self.shares)[:-1]
        # Each component that the uniform has passed adds its difference from the one before.
        roots, means = np.diff(self.roots, axis=0), np.diff(self.means, axis=0)
        changes = (normals @ roots.reshape(-1, q).T + means.ravel()).reshape(-1, k - 1, q)
        return normals @ self.roots[0].T + self.means[0] + (changes * (uniform > ends)[:, :, None]).sum(axis=1)


def fit_mixture(s: Floats, blur: Floats, plain: Floats) -> tuple[Mixture, Floats] | None:
    """The mixture and each row's distance when it was held out, or None if one Gaussian does as well.

    Args:
        s: Whitened rows, (n, q).
        blur: For each, a covariance (q, q) that it is spread over.
        plain: The rows before whitening, which would flatten clusters together.
    """
    (n, q), rng = s.shape, np.random.default_rng(0)
    extended = np.column_stack([np.ones(n), s])
    sharp = extended[:, :, None] * extended[:, None, :]
    products = sharp.copy()
    products[:, 1:, 1:] += blur
    folds = rng.permutation(n) % _FOLDS
    seen = folds != np.arange(_FOLDS + 1)[:, None]  # the last sees all

    best, best_scores, failures = None, np.full(n, -np.inf), 0
    for k in _SIZES:
        if k > 1 and (k * max(1.5 * LEAST_ROWS, q + 2) > n or k * q * q > _MOST_WEIGHTS or failures == _PATIENCE):
            break
        shares, means, covariances, forms, scores = _train(products.reshape(n, -1), seen, _cluster(plain, k, rng))
        scores = scores[folds, np.arange(n)]
        gains = scores - best_scores
        if k > 1 and gains.mean() < (0.02 if best is None else -0.5 * gains.std() / np.sqrt(n)):
            failures += 1
            continue
        if gains.mean() > 0:
            best_scores, failures = scores, 0
        if (alive := shares[-1] > 0).sum() > 1:
            squares = np.where(shares[:, :, None] > 0, forms @ sharp.reshape(n, -1).T, np.inf).min(axis=1)
            mixture = Mixture(shares[-1, alive], means[-1, alive], np.linalg.cholesky(covariances[-1, alive]))
            best = mixture, np.sqrt(np.maximum(squares[folds, np.arange(n)], 0))
    return best


def _cluster(points: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Memberships (k, n) by k-means, from centres that are each the best of a few far rows."""
    squares = np.square(points).sum(axis=1)

    def distances(centres: Floats) -> Any:
        return np.maximum(np.square(centres).sum(axis=1)[:, None] - 2 * centres @ points.T + squares, 0)

    chosen = [int(rng.integers(len(points)))]
    nearest = distances(points[chosen])[0]
    for _ in range(k - 1):
        tried = np.searchsorted(np.cumsum(nearest), rng.random(4) * nearest.sum()).clip(max=len(points) - 1)
        after = np.minimum(nearest, distances(points[tried]))
        winner = after.sum(axis=1).argmin()
        chosen.append(tried[winner])
        nearest = after[winner]
    centres = points[chosen]
    for _ in range(5):
        members: Floats = (distances(centres).argmin(axis=0) == np.arange(k)[:, None]).astype(float)
        centres = members @ points / np.maximum(members.sum(axis=1), 1)[:, None]
    return members


def _train(products: Floats, seen: Any, members: Floats) -> tuple[Floats, ...]:
    """By fold: shares, means, covariances, the quadratic forms of the distances, and each row's log-likelihood."""
    (f, n), k, size = seen.shape, len(members), round(products.shape[1] ** 0.5)
    weights, identity = members * seen[:, None], np.eye(size - 1)
    for step in range(_STEPS if k > 1 else 1):
        sums = (weights.reshape(-1, n) @ products).reshape(f, k, size, size)
        counts = sums[..., 0, 0] + 1e-12
        means = sums[..., 0, 1:] / counts[..., None]
        scatter = sums[..., 1:, 1:] - sums[..., 0, 1:, None] * means[..., None, :]
        pooled = scatter.sum(axis=1) / counts.sum(axis=1)[:, None, None] + 1e-5 * identity
        covariances = (scatter + _PRIOR_ROWS * pooled[:, None]) / (counts + _PRIOR_ROWS - 1)[..., None, None]
        least = LEAST_ROWS * seen.mean(axis=1)[:, None] * (step > 1)
        shares = counts * (counts >= np.minimum(least - 0.01, counts.max(axis=1, keepdims=True)))
        shares /= shares.sum(axis=1, keepdims=True)

        centring = np.concatenate([-means[..., None], np.broadcast_to(identity, covariances.shape)], axis=-1)
        forms = (centring.mT @ np.linalg.solve(covariances, centring)).reshape(f, k, -1)
        offsets = np.log(shares + 1e-300) - np.linalg.slogdet(covariances)[1] / 2
        weights = (forms.reshape(f * k, -1) @ products.T).reshape(f, k, n)
        weights *= -0.5
        weights += offsets[..., None]
        peaks = weights.max(axis=1)
        weights -= peaks[:, None]
        np.exp(np.maximum(weights, -50, out=weights), out=weights)
        totals = weights.sum(axis=1)
        weights *= (seen / totals)[:, None]
    scores = peaks + np.log(totals)
    return shares, means, covariances, forms, np.maximum(scores, np.median(scores) - 10 - size)  # one stray is no veto

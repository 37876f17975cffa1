"""Many outputs, such as a spectrum's, are fitted as their principal components.

The components are not whitened, so the sum of their squared errors is that of the outputs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arguments.tables import Floats

_MOST_COMPONENTS = 48  # at an effort of 1; a network's last hidden layer is hardly wider
_NEGLIGIBLE = 2e-4  # of the outputs' spread: what the components may leave out
_REDUNDANT = (0.25, 0.8)  # outputs are compressed if this share of them, as components, has that share of the variance
_MOST_MISSING = 0.4  # of a row's outputs; with more, its components would be a guess
_SAMPLE_VALUES, _SAMPLE_ROWS = 8e6, (300, 4000)
_ITERATIONS = 3


def find_components(y: Any, scale: Callable[[Any], Floats], effort: float, rng: np.random.Generator) -> Floats | None:
    """Orthogonal rows, as long as the first component's spread; or None if the outputs do not suit compression."""
    n, m = y.shape
    if np.isnan(y).sum(axis=1).max() > _MOST_MISSING * m:
        return None
    sample = scale(y[np.sort(rng.permutation(n)[: int(np.clip(_SAMPLE_VALUES / m, *_SAMPLE_ROWS))])])
    missing, filled = np.isnan(sample), np.nan_to_num(sample)
    most = min(round(_MOST_COMPONENTS * max(effort, 1) ** 0.25), *sample.shape)
    axes = rng.normal(size=(min(most + 8, *sample.shape), m))
    for k in range(_ITERATIONS * (3 if missing.any() else 1)):  # subspace iteration (Halko et al., 2011)
        _, sizes, axes = np.linalg.svd(np.linalg.qr(filled @ axes.T)[0].T @ filled, full_matrices=False)
        if missing.any():  # few components at first, or they would only explain the guesses
            used = axes[: min(round(2 * 1.5**k), most, m // 3)]
            filled = np.where(missing, project(sample, used) @ used, sample)
    variances, total = sizes**2, np.vdot(filled, filled)
    if not total or variances[: int(_REDUNDANT[0] * min(m, n))].sum() < _REDUNDANT[1] * total:
        return None
    count = 1 + np.count_nonzero(total - np.cumsum(variances) > (_NEGLIGIBLE / effort) ** 2 * total)
    return np.asarray(axes[: min(count, len(used) if missing.any() else most)] * sizes[0] / np.sqrt(len(sample)))


def project(y: Floats, components: Floats) -> Floats:
    """The components of each row that best explain the outputs that it has."""
    length = np.linalg.norm(components[0])
    axes, missing = components / length, np.isnan(y)
    scores: Floats = np.where(missing, 0, y) @ axes.T
    for row in np.flatnonzero(missing.any(axis=1)):
        lost = axes[:, missing[row]]
        scores[row] = np.linalg.solve((1 + 1e-4) * np.eye(len(axes)) - lost @ lost.T, scores[row])
    return scores / length

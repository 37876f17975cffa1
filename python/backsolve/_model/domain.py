"""Where a network was trained, summarised without keeping a row."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._arguments.tables import Floats, check_finite, frozen

_RIDGE = 1e-6  # added to the correlations' diagonal, so that exactly dependent inputs have a finite distance
_BLOCK_VALUES = 1 << 20  # at a time, which bounds the temporaries and the wait for Ctrl-C


@dataclass(frozen=True, eq=False)
class Domain:
    """The mean and covariance of the training inputs, and the Mahalanobis radius that holds 95% of them."""

    mean: Floats
    covariance: Floats
    radius: float

    def __post_init__(self) -> None:
        for name in ("mean", "covariance"):
            object.__setattr__(self, name, frozen(f"the domain's {name}", getattr(self, name)))
            check_finite(f"the domain's {name}", getattr(self, name))
        if self.mean.ndim != 1 or self.covariance.shape != self.mean.shape * 2 or not 0 < self.radius < np.inf:
            raise ValueError("the domain needs a mean (p,), a covariance (p, p) and a positive radius")

    def __reduce__(self) -> tuple[type, tuple[Floats, Floats, float]]:
        return Domain, (self.mean, self.covariance, self.radius)

    @classmethod
    def of(cls, rows: Floats) -> "Domain":
        # Measured from the first row, a constant column has exactly its value and no variance.
        mean = rows[0] + sum((block - rows[0]).sum(0) for block in _blocks(rows)) / len(rows)
        scatter = sum((centred := block - mean).T @ centred for block in _blocks(rows))
        covariance = np.asarray(scatter) / max(len(rows) - 1, 1)
        radius = float(np.quantile(cls(mean, covariance, 1.0).novelty(rows), 0.95))
        return cls(mean, covariance, radius or 1.0)

    def novelty(self, rows: Floats) -> Floats:
        """Each row's distance from the centre, in radii."""
        std = np.sqrt(self.covariance.diagonal())
        scale = np.where(std > 0, std, np.maximum(abs(self.mean), 1))
        scaled = ((block - self.mean) / scale for block in _blocks(rows))
        if len(scale) <= _core.MAX_CORRELATED:  # past that the solver, too, uses only the variances
            correlation = self.covariance / scale / scale[:, None] + _RIDGE * np.eye(len(scale))
            whiten = np.linalg.inv(np.linalg.cholesky(correlation)).T
            scaled = (block @ whiten for block in scaled)
        return np.concatenate([np.linalg.norm(block, axis=1) for block in scaled], dtype=np.float64) / self.radius


def _blocks(rows: Floats) -> list[Floats]:
    size = _BLOCK_VALUES // rows.shape[1]
    return np.split(rows, range(size, len(rows), size))

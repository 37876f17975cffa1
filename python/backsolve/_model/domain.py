"""What a network knows of its own limits: where it was trained, and how wrong it tends to be. No row is kept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._arguments.tables import Floats, check_finite, frozen
from .graph import Graph, Kind, Operation

EDGE: float = _core.NOVELTY_EDGE
RELATION_TOLERANCE = 1e-5  # the core's
MOST_LIMITS, MOST_RELATIONS = 6, 250  # the core takes 256 in all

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
        mean = rows[0] + sum((block - rows[0]).sum(0) for block in blocks(rows)) / len(rows)
        scatter = sum((centred := block - mean).T @ centred for block in blocks(rows))
        covariance = np.asarray(scatter) / max(len(rows) - 1, 1)
        scale, whitening = cls(mean, covariance, 1.0).whitening
        scaled = ((block - mean) / scale for block in blocks(rows))
        distances = [np.linalg.norm(z if whitening is None else z @ whitening.T, axis=1) for z in scaled]
        return cls(mean, covariance, float(np.quantile(np.concatenate(distances), 0.95)) or 1.0)

    @property
    def whitening(self) -> tuple[Floats, Floats | None]:
        """Each input's scale, and the matrix that undoes their correlations unless the solver, too, ignores those."""
        std = np.sqrt(self.covariance.diagonal())
        scale = np.where(std > 0, std, np.maximum(abs(self.mean), 1))
        if len(scale) > _core.MAX_CORRELATED:
            return scale, None
        correlation = self.covariance / scale / scale[:, None] + _RIDGE * np.eye(len(scale))
        return scale, np.linalg.inv(np.linalg.cholesky(correlation))

    @cached_property
    def ellipsoid(self) -> "Support":
        """All that these moments say of the shape: the novelty is the distance from the centre, in radii."""
        p, (scale, whitening) = len(self.mean), self.whitening
        centre = Operation(Kind.SCALE, p, 0, 0, np.ones(p), -self.mean)
        if whitening is None:
            squares = Operation(Kind.SCALE, p, p, 0, 1 / scale, np.zeros(p), None, "square")
        else:
            squares = Operation(Kind.PRODUCT, p, p, 0, whitening / scale, np.zeros(p), None, "square")
        total = Operation(Kind.PRODUCT, 1, 2 * p, 0, np.full((1, p), self.radius**-2), np.zeros(1), None, "sqrt")
        return Support(Graph(p, [centre, squares, total]))


@dataclass(frozen=True, eq=False)
class Support:
    """The shape of the domain, as the core takes it."""

    monitor: Graph
    """From inputs to limits, the novelty first, and then relations. See `holds`."""
    n_relations: int = 0
    sampler: Graph | None = None
    """From p standard normals, and then any number of uniforms, to inputs like the training rows."""

    def __post_init__(self) -> None:
        p, n = self.monitor.n_inputs, self.n_relations
        if type(n) is not int or not 0 <= n <= MOST_RELATIONS or not 0 < self.monitor.n_outputs - n <= MOST_LIMITS:
            raise ValueError(f"the monitor has {self.monitor.n_outputs} outputs, and {n!r:.40} relations among them")
        if self.sampler and not self.sampler.n_inputs >= self.sampler.n_outputs == p:
            raise ValueError(f"the sampler does not give the monitor's {p} inputs from at least as many draws")

    def holds(self, monitored: Floats) -> Any:
        """Which rows of the monitor's outputs are inside."""
        limits, relations = np.split(monitored, [self.monitor.n_outputs - self.n_relations], axis=1)
        return (limits <= EDGE).all(axis=1) & (abs(relations) <= RELATION_TOLERANCE).all(axis=1)


@dataclass(frozen=True, eq=False)
class Error:
    """The errors at x are std(x) (loadings @ shared + own), with unit normal `shared` and independent `own`."""

    std: Graph
    loadings: Floats
    """(m, k). Their products are the correlations between different outputs' errors."""

    def __post_init__(self) -> None:
        loadings = frozen("the error's loadings", self.loadings)
        object.__setattr__(self, "loadings", loadings)
        if loadings.ndim != 2 or len(loadings) != self.std.n_outputs or not (abs(loadings) <= 1.000001).all():
            raise ValueError(f"the error's loadings are not {self.std.n_outputs} rows of numbers from -1 to 1")

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Error, (self.std, self.loadings)

    @property
    def own(self) -> Floats:
        """The standard deviation of what each output shares with no other, as a share of its std."""
        own: Floats = np.sqrt(np.maximum(1 - np.square(self.loadings).sum(axis=1), 0))
        return own


def blocks(rows: Floats) -> list[Floats]:
    size = _BLOCK_VALUES // rows.shape[1]
    return np.split(rows, range(size, len(rows), size))

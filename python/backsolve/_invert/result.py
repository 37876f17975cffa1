"""What `invert` returns."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments.categories import with_labels
from .._arguments.tables import Floats
from .._network import Network
from .._runtime.optional import require

_SHOWN_ROWS, _SHOWN_INPUTS = 6, 6


def lie_on(x: Floats, lower: Floats, upper: Floats) -> NDArray[np.bool_]:
    on_bound: NDArray[np.bool_] = (x == lower) | (x == upper)
    return on_bound


class Status(IntEnum):
    """The verdict on an answer."""

    SOLVED = 0
    """The target is met: within `tol`, or, with `sigma`, converged to a misfit that the noise explains."""
    BEST_FIT = 1
    """Converged to the least misfit found, but not met. This does not prove the target out of reach."""
    LIMIT = 2
    """Out of steps; `x` is the best point seen."""
    INVALID = 3
    """Nothing to solve, or an unused place among several solutions; `x` is NaN."""


@dataclass(frozen=True, eq=False, repr=False)
class Inversion:
    """The answers to `n` targets. With ``n_solutions=k``, all but `n_evals` have a second axis of length `k`."""

    x: Floats
    """The inputs, ``(n, p)``. A category is its label's position in ``net.categories``."""
    status: NDArray[np.int8]
    """Each row's `Status`."""
    misfit: Floats
    """The sum of squared misses, each over its `sigma` or else its output's spread. The prior is not included."""
    n_evals: NDArray[np.int32]
    """The points at which the network was evaluated for each row."""
    _net: Network
    _bounds: tuple[Floats, Floats]
    _at_bound: NDArray[np.bool_] | None  # known already if the bounds vary by row
    _fixed_inputs: list[int]
    _p_value: Floats | None
    _covariance: Floats | None
    _row_labels: Any

    @property
    def solved(self) -> NDArray[np.bool_]:
        """Where the target is met."""
        return np.equal(self.status, Status.SOLVED)

    @property
    def converged(self) -> NDArray[np.bool_]:
        """Where the status is ``SOLVED`` or ``BEST_FIT``."""
        return self.status <= Status.BEST_FIT

    @cached_property
    def predicted(self) -> Floats:
        """The network's outputs at `x`."""
        return self._net.predict(self._points).reshape(*self.status.shape, self._net.layer_sizes[-1])

    @cached_property
    def at_bound(self) -> NDArray[np.bool_]:
        """Which inputs lie on a bound, shaped like `x`. Fixed inputs do not count."""
        on_bound = lie_on(self.x, *self._bounds) if self._at_bound is None else self._at_bound
        on_bound[..., self._fixed_inputs] = False
        return on_bound

    @cached_property
    def novelty(self) -> Floats:
        """The distance from the domain's centre, where 1 is the training rows' 95th percentile. NaN with no domain."""
        if self._net.domain is None:
            return np.full(self.status.shape, np.nan)
        return self._net.domain.novelty(self._points).reshape(self.status.shape)

    @property
    def p_value(self) -> Floats:
        """The chance that noise alone gives a misfit, with the prior's share, at least as large."""
        if self._p_value is None:
            raise AttributeError("there is no p_value without the noise: pass sigma to invert")
        return self._p_value

    @property
    def covariance(self) -> Floats:
        """The posterior covariance, ``(n, p, p)``. What the data cannot determine has infinite variance."""
        if self._covariance is None:
            raise AttributeError("no covariance was computed: pass covariance=True and sigma to invert")
        return self._covariance

    @property
    def std(self) -> Floats:
        """The posterior standard deviations, shaped like `x`."""
        return np.sqrt(self.covariance.diagonal(axis1=-2, axis2=-1))

    @property
    def _points(self) -> Floats:
        return self.x.reshape(-1, self.x.shape[-1])

    def to_frame(self) -> Any:
        """A pandas frame on the targets' index: the inputs, `status`, `misfit`, and any `p_value` and `std`."""
        pandas = require("pandas", "pandas")
        labels, categories = self._net._inputs.labels, self._net._inputs.categories
        index = pandas.RangeIndex(len(self.x)) if self._row_labels is None else self._row_labels
        if self.x.ndim == 3:
            places = self.x.shape[1]
            levels = [index.get_level_values(k).repeat(places) for k in range(index.nlevels)]
            levels.append(pandas.Index(np.tile(np.arange(places), len(index)), name="solution"))
            index = pandas.MultiIndex.from_arrays(levels)
        verdicts = pandas.Categorical.from_codes(self.status.ravel(), [status.name for status in Status])
        extra = {"status": verdicts, "misfit": self.misfit.ravel()}
        if self._p_value is not None:
            extra["p_value"] = self._p_value.ravel()
        if self._covariance is not None:
            std = self.std.reshape(-1, len(labels))
            extra |= {f"{label}_std": std[:, j] for j, label in enumerate(labels) if j not in categories}
        frame = pandas.DataFrame(self._points, index=index, columns=labels)
        for j, known in categories.items():
            frame[labels[j]] = pandas.Categorical.from_codes(
                np.nan_to_num(self._points[:, j], nan=-1).astype(int), known
            )
        for name, column in extra.items():
            while name in frame:  # an input has that name, and keeps it
                name += "_"
            frame[name] = column
        return frame

    def __sizeof__(self) -> int:
        """With its arrays, so that Dask can tell when to spill it."""
        arrays = [value for value in vars(self).values() if isinstance(value, np.ndarray)]
        return object.__sizeof__(self) + sum(array.nbytes for array in arrays)

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        counts = np.bincount(self.status.ravel(), minlength=len(Status))
        verdicts = ", ".join(f"{counts[status]:,} {status.name}" for status in Status if counts[status])
        places = f", up to {self.x.shape[1]} solutions each" if self.x.ndim == 3 else ""
        lines = [f"Inversion of {len(self):,} target{'s' * (len(self) != 1)}{places}: {verdicts or 'empty'}"]
        if self._net.domain is not None:
            lines.append(f"{np.sum(self.novelty > 1):,} unlike the training inputs (novelty above 1)")
        labels = self._net._inputs.labels
        more = ["..."] * (len(labels) > _SHOWN_INPUTS)
        table = [[*(label[:16] for label in labels[:_SHOWN_INPUTS]), *more, "status", "misfit"]]
        columns = with_labels(self._points[:_SHOWN_ROWS], self._net._inputs.categories)[:_SHOWN_INPUTS]
        for *point, status, misfit in zip(*columns, self.status.flat, self.misfit.flat, strict=False):
            cells = [f"{x:.5g}" if isinstance(x, float) else str(x)[:16] for x in point]
            table.append([*cells, *more, Status(int(status)).name, f"{misfit:.2g}"])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["  ".join(map(str.rjust, row, widths)) for row in table]
        return "\n".join(lines + ["..."] * (self.status.size > _SHOWN_ROWS))

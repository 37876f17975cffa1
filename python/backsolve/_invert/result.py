"""What `invert` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments.categories import with_labels
from .._arguments.tables import Floats
from .._network import Network
from .._runtime.optional import require

_SHOWN_ROWS, _SHOWN_INPUTS = 6, 6
_FRAMED_OUTPUTS = 16  # more would bury the inputs


def lie_on(x: Floats, lower: Floats, upper: Floats) -> NDArray[np.bool_]:
    on_bound: NDArray[np.bool_] = (x == lower) | (x == upper)
    return on_bound


def tally_bounds(labels: Sequence[str], counts: NDArray[np.intp]) -> str:
    """The inputs that lie on a bound most often, with how often."""
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return ", ".join(
        [f"{labels[j]} ({counts[j]:,})" for j in order[:_SHOWN_INPUTS]] + ["..."] * (len(order) > _SHOWN_INPUTS)
    )


class Status(IntEnum):
    """The verdict on an answer."""

    SOLVED = 0
    """The target is met, inside any domain: within `tol`, or, with `sigma`, at a misfit that the noise explains."""
    BEST_FIT = 1
    """Converged to the least misfit found, but not met. This does not prove the target out of reach."""
    LIMIT = 2
    """Out of steps; `x` is the best point seen."""
    INVALID = 3
    """Nothing to solve, or an unused place among several solutions; `x` is NaN."""
    EXTRAPOLATED = 4
    """The network meets the target, but only outside its domain or on a cliff, where the real system may not."""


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
        """Where the target is met inside the domain."""
        return np.equal(self.status, Status.SOLVED)

    @property
    def converged(self) -> NDArray[np.bool_]:
        """Where the status is ``SOLVED``, ``BEST_FIT`` or ``EXTRAPOLATED``."""
        return ~np.isin(self.status, (Status.LIMIT, Status.INVALID))

    @cached_property
    def predicted(self) -> Floats:
        """The network's outputs at `x`."""
        return self._net.predict(self._points).reshape(*self.status.shape, self._net.layer_sizes[-1])

    @cached_property
    def predicted_std(self) -> Floats:
        """The error to expect of `predicted`, as a standard deviation. NaN if the network's error is not known."""
        return self._net._predict_std(self._points).reshape(*self.status.shape, self._net.n_outputs)

    @cached_property
    def at_bound(self) -> NDArray[np.bool_]:
        """Which inputs lie on a bound, shaped like `x`. Fixed inputs do not count."""
        on_bound = lie_on(self.x, *self._bounds) if self._at_bound is None else self._at_bound
        on_bound[..., self._fixed_inputs] = False
        return on_bound

    @cached_property
    def novelty(self) -> Floats:
        """How unlike the training inputs each answer is, where 1 is their 95th percentile. NaN with no domain."""
        return self._net.novelty(self._points).reshape(self.status.shape)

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

    def _bound_names(self) -> tuple[NDArray[np.intp], list[str]]:
        """The inputs that lie on a bound, as text: a code for each answer, and what each code stands for."""
        on_bound, labels = self.at_bound.reshape(self._points.shape), self._net._inputs.labels
        rows, codes = np.flatnonzero(on_bound.any(axis=1)), np.zeros(len(on_bound), np.intp)
        packed = np.packbits(on_bound[rows], axis=1)
        _, firsts, kinds = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
        texts = ["", *(", ".join(compress(labels, on_bound[row])) for row in rows[firsts])]
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}  # names with commas may coincide
        codes[rows] = np.array([places[text] for text in texts[1:]], np.intp)[kinds]
        return codes, list(places)

    def to_frame(self) -> Any:
        """A pandas frame on the targets' index.

        It has the inputs, `status`, `misfit`, any `p_value` and `std`, `novelty`, the names of the inputs that are
        `at_bound` and, for a few outputs whose error is known, `predicted_std`.
        """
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
        codes, names = self._bound_names()
        extra |= {"novelty": self.novelty.ravel(), "at_bound": np.array(names, object)[codes]}
        if self._net._description.error and self._net.n_outputs <= _FRAMED_OUTPUTS:
            errors = self.predicted_std.reshape(-1, self._net.n_outputs).T
            extra |= zip([f"{label}_predicted_std" for label in self._net._outputs.labels], errors, strict=True)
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
        labels, on_bound = self._net._inputs.labels, self.at_bound.reshape(self._points.shape)
        if self._net._description.known_support:
            lines.append(f"{np.sum(self.novelty > 1):,} unlike the training inputs (novelty above 1)")
        if on_bound.any():
            lines.append(f"{np.sum(on_bound.any(axis=1)):,} on a bound: {tally_bounds(labels, on_bound.sum(axis=0))}")
        more = ["..."] * (len(labels) > _SHOWN_INPUTS)
        table = [[*(label[:16] for label in labels[:_SHOWN_INPUTS]), *more, "status", "misfit"]]
        columns = with_labels(self._points[:_SHOWN_ROWS], self._net._inputs.categories)[:_SHOWN_INPUTS]
        for *point, status, misfit in zip(*columns, self.status.flat, self.misfit.flat, strict=False):
            cells = [f"{x:.5g}" if isinstance(x, float) else str(x)[:16] for x in point]
            table.append([*cells, *more, Status(int(status)).name, f"{misfit:.2g}"])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["  ".join(map(str.rjust, row, widths)) for row in table]
        return "\n".join(lines + ["..."] * (self.status.size > _SHOWN_ROWS))

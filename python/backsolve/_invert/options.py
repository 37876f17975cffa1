"""Reads the arguments of `invert` into options by column, and explains what is wrong with them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .. import _core
from .._arguments.columns import Columns, Option, check_ordered, read_bounds, read_option
from .._arguments.tables import Floats, as_real, check_finite, is_frame, is_series, quote, read_table
from .._network import Network

_CHECKED_VALUES = 1 << 18  # bounds that vary by row are checked this many at a time


@dataclass(frozen=True, eq=False)
class Between:
    """A range of wanted outputs. Each side is shaped like an option, and is open where it is infinite or NaN."""

    low: Any
    high: Any


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A prior on the inputs, with either a `std` by input (infinite where there is no prior) or a ``(p, p)`` `cov`."""

    mean: Any
    _: KW_ONLY
    std: Any = None
    cov: Any = None

    def __post_init__(self) -> None:
        if (self.std is None) == (self.cov is None):
            raise ValueError("a Gaussian needs either std or cov, and not both")


def read_targets(targets: Any, outputs: Columns) -> dict[str, Option]:
    """The kernel's `targets` and, for ranges, `targets_high`."""
    if targets is None:
        raise TypeError("targets is None; expected the wanted outputs")
    if isinstance(targets, Mapping):
        if not targets:
            raise ValueError(f"targets is empty; expected a value or range for one of {quote(outputs.labels)}")
        if not any(isinstance(value, Between) for value in targets.values()):
            return {"targets": read_option("targets", targets, outputs)}
        ranges = {key: v if isinstance(v, Between) else Between(v, v) for key, v in targets.items()}
        targets = Between({key: r.low for key, r in ranges.items()}, {key: r.high for key, r in ranges.items()})
    if not isinstance(targets, Between):
        table = read_table("targets", targets, outputs.width, outputs.names)
        values = Option("targets", np.empty(outputs.width), table.values)
        values.note_labels(table.row_labels)
        return {"targets": values}
    low, high = read_option("targets.low", targets.low, outputs), read_option("targets.high", targets.high, outputs)
    if (crossed := low.shared > high.shared).any():  # one that is given by row only makes its row invalid
        raise ValueError(f"the range of output {outputs.labels[crossed.argmax()]!r} is crossed; expected low <= high")
    return {"targets": low, "targets_high": high}


def read_fixed(fixed: Any, inputs: Columns) -> tuple[Option, list[int]]:
    """The values, and the positions of the inputs that have them."""
    if is_series(fixed) and hasattr(fixed, "to_dict"):
        fixed = fixed.to_dict()
    if not is_frame(fixed):
        raise TypeError(f"fixed is a {type(fixed).__name__}; expected a dict of values by input name or index")
    by_key = fixed if isinstance(fixed, Mapping) else {key: fixed[key] for key in fixed.columns}
    return read_option("fixed", by_key, inputs), sorted(inputs.by_position("fixed", by_key))


def read_limits(net: Network, bounds: Any, fixed_inputs: list[int]) -> tuple[Option, Option]:
    """The bounds. Their shared part is what the plan is made for, so it never depends on a row."""
    p = net.layer_sizes[0]
    if bounds is None and net.bounds is None and len(fixed_inputs) < p:
        raise ValueError(
            "this network has no bounds, and a network is only right where it was trained: "
            "pass bounds=(lower, upper), which may be infinite, or use net.with_domain(X)"
        )
    sides = read_bounds({} if bounds is None else bounds, net._inputs, net.bounds)
    if fixed_inputs or sides[0].row_counts or sides[1].row_counts:
        unshared = np.full(p, sides[0].table is not None or sides[1].table is not None)
        unshared[[*sides[0].by_column, *sides[1].by_column, *fixed_inputs]] = True
        for side, endless in zip(sides, (-np.inf, np.inf), strict=True):
            side.shared[unshared & np.isnan(side.shared)] = endless
    return sides


def plan_bounds(lower: Option, upper: Option, inputs: Columns, n_rows: int) -> tuple[Floats, Floats]:
    """Check the bounds of every row, and return those that hold for the batch as a whole."""
    least, most = lower.shared, upper.shared
    if lower.row_counts or upper.row_counts:
        size = max(_CHECKED_VALUES // inputs.width, 1)
        for start in range(0, n_rows, size):
            stop = min(start + size, n_rows)
            check_ordered(lower.rows(start, stop), upper.rows(start, stop), inputs, first_row=start)
        # Where one side is given by row, its default may cross the other side.
        least, most = np.where(least > most, -np.inf, least), np.where(least > most, np.inf, most)
    check_ordered(least[None], most[None], inputs)
    return least, most


def read_noise(argument: str, value: Any, outputs: Columns) -> Option:
    """`sigma` or `tol`. A negative one among many rows only makes that row invalid."""
    option = read_option(argument, value, outputs)
    if (option.shared < 0).any():
        raise ValueError(f"{argument} holds {np.nanmin(option.shared):g}; expected no negative number")
    return option


def check_sigma_covers(sigma: Mapping[Any, Any], targets: list[Option], outputs: Columns) -> None:
    covered = outputs.by_position("sigma", sigma)
    for j, label in enumerate(outputs.labels):
        wanted = any(side.table is not None or j in side.by_column or np.isfinite(side.shared[j]) for side in targets)
        if wanted and j not in covered:
            raise ValueError(f"sigma leaves out the output {label!r}; give its noise, or inf to ignore it")


def read_reference(reference: Any, inputs: Columns) -> Option:
    option = read_option("reference", reference, inputs)
    if np.isinf(option.shared).any():
        raise ValueError("reference holds inf; expected finite numbers, or NaN for the centre of the domain")
    return option


def read_prior(prior: Any, inputs: Columns) -> tuple[dict[str, Option], Floats | None]:
    """The kernel's `reference` and `prior_std`, and the covariance if there is one in the latter's place."""
    if not isinstance(prior, Gaussian):
        raise TypeError(f"prior is a {type(prior).__name__}; expected a backsolve.Gaussian")
    mean = read_option("prior.mean", prior.mean, inputs)
    options = {"reference": mean}
    informed = np.full(inputs.width, mean.table is None)
    if prior.cov is None:
        std = options["prior_std"] = read_option("prior.std", prior.std, inputs, np.inf)
        if isinstance(prior.mean, Mapping) and not isinstance(prior.std, Mapping) and np.ndim(prior.std) == 0:
            std.shared[list(set(range(inputs.width)) - set(inputs.by_position("prior.mean", prior.mean)))] = np.inf
        if not (std.shared > 0).all():
            raise ValueError(f"prior.std holds {std.shared.min():g}; expected positive numbers (or use fixed)")
        informed &= np.isfinite(std.shared)
    informed[list(mean.by_column)] = False
    if (lacking := informed & ~np.isfinite(mean.shared)).any():
        raise ValueError(f"prior.mean has no finite value for the input {inputs.labels[lacking.argmax()]!r}")
    return options, None if prior.cov is None else _read_covariance(prior.cov, inputs)


def _read_covariance(given: Any, inputs: Columns) -> Floats:
    p = inputs.width
    if p > _core.MAX_CORRELATED:
        raise ValueError(f"prior.cov is for {p:,} inputs; the limit is {_core.MAX_CORRELATED:,}, so give prior.std")
    if hasattr(given, "iloc"):  # labelled on both axes
        given = read_table("prior.cov", given, p, inputs.names).values, given.index
        matrix = read_table("prior.cov", dict(zip(given[1], given[0], strict=True)), p, inputs.names).values
    else:
        matrix = as_real("prior.cov", given).astype(float)
    if matrix.shape != (p, p):
        raise ValueError(f"prior.cov has shape {matrix.shape}; expected ({p}, {p})")
    check_finite("prior.cov", matrix)
    std = np.sqrt(abs(matrix.diagonal()))
    if (abs(matrix - matrix.T) > 1e-6 * np.outer(std, std)).any():
        raise ValueError("prior.cov is not symmetric")
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise ValueError("prior.cov is not positive definite; use fixed for inputs that are known exactly") from None
    return np.asarray((matrix + matrix.T) / 2)

"""Reads the arguments of `invert` into options by column, and explains what is wrong with them."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np

from .. import _core
from .._arguments.columns import Columns, Option, check_ordered, is_dict, read_bounds, read_option, read_rows
from .._arguments.containers import Block, Frame, Series, is_text, unpack
from .._arguments.tables import Floats, as_real, check_finite, is_count, quote, read_column, read_frame, series_as_row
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
    if is_dict(targets):
        if not targets:
            raise ValueError(f"targets is empty; expected a value or range for one of {quote(outputs.labels)}")
        for key, value in targets.items():
            _check_not_range(key, value)
        if not any(isinstance(value, Between) for value in targets.values()):
            return {"targets": read_option("targets", targets, outputs)}
        ranges = {key: v if isinstance(v, Between) else Between(v, v) for key, v in targets.items()}
        targets = Between({key: r.low for key, r in ranges.items()}, {key: r.high for key, r in ranges.items()})
    if not isinstance(targets, Between):
        return {"targets": read_rows("targets", targets, outputs)}
    low, high = read_option("targets.low", targets.low, outputs), read_option("targets.high", targets.high, outputs)
    if (crossed := low.shared > high.shared).any():  # one that is given by row only makes its row invalid
        raise ValueError(f"the range of output {outputs.labels[crossed.argmax()]!r} is crossed; expected low <= high")
    return {"targets": low, "targets_high": high}


def _check_not_range(key: Any, value: Any) -> None:
    """A dict of bounds holds its ranges as tuples, so one among the targets may be meant as a range too."""
    is_pair = isinstance(value, tuple) and len(value) == 2 and all(isinstance(side, Real) for side in value)
    if is_pair and value[0] < value[1]:
        pair = f"{value[0]}, {value[1]}"
        raise ValueError(f"targets[{key!r}] is ambiguous: write Between({pair}) for a range, or [{pair}] for two rows")


def read_fixed(fixed: Any, inputs: Columns) -> tuple[Option, list[int]]:
    """The values, and the positions of the inputs that have them."""
    by_key, columns = (fixed, inputs) if is_dict(fixed) else (_as_dict(fixed, inputs), inputs.as_numbers)
    return read_option("fixed", by_key, columns), sorted(inputs.by_position("fixed", by_key))


def check_categories_fixed(inputs: Columns, fixed_inputs: list[int]) -> None:
    if free := {inputs.labels[j]: labels for j, labels in inputs.categories.items() if j not in fixed_inputs}:
        example = {name: labels[0] for name, labels in free.items()}
        raise ValueError(
            f"invert does not choose a category, so {quote(list(free))} must be fixed: give a label, or one for each "
            f"row, as in fixed={example!r:.200}"
        )


def _as_dict(fixed: Any, inputs: Columns) -> dict[Any, Any]:
    """The columns of a frame, of one of its rows, or of one column that is named; all as numbers."""
    found = unpack("fixed", fixed, inputs.labels, inputs.lazy)
    if isinstance(found, Series):
        if found.name in inputs.labels or (isinstance(found.name, str) and not is_text(found.labels)):
            category = inputs.categories.get(inputs.find("fixed", found.name))
            return {found.name: read_column(f"fixed[{found.name!r}]", found, inputs.lazy, category)}
        found = None if found.labels is None else series_as_row(found)
    if found is None or isinstance(found.keys, range):
        raise TypeError(
            f"fixed is a {type(fixed).__name__} without names; expected a dict of values by input name or index"
        )
    if not found.keys:
        return {}
    keys = [str(key) if str(key) in inputs.labels else key for key in found.keys]
    positions = [inputs.find("fixed", key) for key in keys]
    categories = {k: inputs.categories[j] for k, j in enumerate(positions) if j in inputs.categories}
    values, _, labels, _ = read_frame("fixed", found, lazy=inputs.lazy, categories=categories)
    return {key: values[0, j] if found.is_row else Series(values[:, j], key, labels) for j, key in enumerate(keys)}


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


def plan_bounds(lower: Option, upper: Option, inputs: Columns, n_rows: int, first_row: int) -> tuple[Floats, Floats]:
    """Check the bounds of every row, and return those that hold for the batch as a whole."""
    least, most = lower.shared, upper.shared
    if lower.row_counts or upper.row_counts:
        size = max(_CHECKED_VALUES // inputs.width, 1)
        for start in range(0, n_rows, size):
            stop = min(start + size, n_rows)
            check_ordered(lower.rows(start, stop), upper.rows(start, stop), inputs, first_row + start)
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


def check_not_covariance(spread: Option, columns: Columns, options: Iterable[Option], remedy: str) -> None:
    """Refuse a covariance matrix, as SciPy's `curve_fit` takes one, in the place of standard deviations by row."""
    if spread.table is None or columns.width == 1:
        return
    width, names = columns.width, spread.names or columns.labels
    labelled = any(is_text(labels) and labels.isin(names).sum() == width for labels in spread.row_labels)
    squares = [spread.table] if spread.table.shape == (width, width) else []
    given = {str(key): position for position, key in enumerate(spread.given_keys)}
    if squares and given.keys() == set(names):  # its columns were put in order, and its rows were not
        squares.append(spread.table[[given[name] for name in names]])
    rows_agree = any(width in option.row_counts for option in options if option is not spread)
    if labelled or any(_looks_like_covariance(square, rows_agree) for square in squares):
        raise ValueError(
            f"{spread.argument} looks like a covariance matrix; expected standard deviations. For a covariance, "
            f"{remedy}; for {columns.width} rows, pass a dict with a column for each {columns.kind}"
        )


def _looks_like_covariance(square: Any, rows_agree: bool) -> bool:
    """If the other arguments have as many rows, symmetry may be chance, so its correlations must be below 1 too."""
    matrix = np.asarray(square, float)
    if not np.isfinite(matrix).all() or (matrix.diagonal() < 0).any():
        return False
    std = np.sqrt(matrix.diagonal())
    scale = np.outer(std, std)
    below_one = (abs(matrix) <= (1 - 1e-9) * scale) | np.eye(len(std), dtype=bool)
    if rows_agree:
        return _is_symmetric(matrix, scale) and bool(below_one.all())
    return _is_symmetric(matrix, scale, 1e-3)  # as typed, to a few digits


def _is_symmetric(matrix: Floats, scale: Floats, tolerance: float = 1e-6) -> bool:
    return bool((abs(matrix - matrix.T) <= tolerance * scale).all())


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
        std = options["prior_std"] = read_option("prior.std", prior.std, inputs.as_numbers, np.inf)
        if is_dict(prior.mean) and not is_dict(prior.std) and _is_number(prior.std):
            std.shared[list(set(range(inputs.width)) - set(inputs.by_position("prior.mean", prior.mean)))] = np.inf
        if not (std.shared > 0).all():
            raise ValueError(f"prior.std holds {std.shared.min():g}; expected positive numbers (or use fixed)")
        informed &= np.isfinite(std.shared)
    informed[[*mean.by_column, *inputs.categories]] = False
    if (lacking := informed & ~np.isfinite(mean.shared)).any():
        raise ValueError(f"prior.mean has no finite value for the input {inputs.labels[lacking.argmax()]!r}")
    return options, None if prior.cov is None else _read_covariance(prior.cov, inputs)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) or getattr(value, "shape", None) == ()


def _read_covariance(given: Any, inputs: Columns) -> Floats:
    p = inputs.width
    if p > _core.MAX_CORRELATED:
        raise ValueError(f"prior.cov is for {p:,} inputs; the limit is {_core.MAX_CORRELATED:,}, so give prior.std")
    frame = unpack("prior.cov", given)
    matrix = _by_labels(frame, inputs) if isinstance(frame, Frame) else as_real("prior.cov", given)
    matrix = matrix.astype(float)
    if matrix.shape != (p, p):
        raise ValueError(f"prior.cov has shape {matrix.shape}; expected ({p}, {p})")
    check_finite("prior.cov", matrix)
    std = np.sqrt(abs(matrix.diagonal()))
    if not _is_symmetric(matrix, np.outer(std, std)):
        raise ValueError("prior.cov is not symmetric")
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise ValueError("prior.cov is not positive definite; use fixed for inputs that are known exactly") from None
    return np.asarray((matrix + matrix.T) / 2)


def _by_labels(covariance: Frame, inputs: Columns) -> Floats:
    """With both axes in the inputs' order. Rows without labels of their own are in the order of the columns."""
    matrix, names, labels, _ = read_frame("prior.cov", covariance, inputs.width, inputs.names)
    keys = covariance.keys if labels is None or is_count(labels) else list(labels)
    if len(keys) != len(matrix):
        return matrix
    rows = Frame(keys, lambda positions: Block(matrix[positions].T))
    return read_frame("the index of prior.cov", rows, inputs.width, names).values.T

"""Checks the arguments of `fit`, before any work."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments.tables import Floats, Names, Table, as_real, check_finite, read_table, row_labels, shared_row_labels
from .._network import Network, _read_activations
from .._runtime.limits import check_count, check_layer_sizes
from .._runtime.threads import check_workers

MAX_FACTORISED = 10_000  # weights outside the output layer


@dataclass(frozen=True)
class Options:
    hidden: tuple[int, ...] | None  # None to grow
    activations: Names  # of each layer; for growth, of any hidden layer and of the output layer
    decay: float | None  # None to take it from the evidence
    sparsity: float
    goal: float | None
    redraw: bool
    max_width: int | None
    gradient: bool
    step: float | None
    max_epochs: int | None
    init: Network | None
    seed: int
    workers: int

    @property
    def published(self) -> bool:
        """Whether one of the papers' algorithms starts the fit."""
        return self.redraw if self.hidden is None else self.gradient


class TrainingData(NamedTuple):
    inputs: Floats
    outputs: Floats
    weights: Floats
    input_names: Names | None
    output_names: Names | None


def read_options(
    *,
    hidden: Any,
    activation: Any,
    output_activation: Any,
    regularization: Any,
    sparsity: Any,
    goal: Any,
    growth: Any,
    max_width: Any,
    method: Any,
    step: Any,
    max_epochs: Any,
    init: Any,
    seed: Any,
    workers: Any,
) -> Options:
    widths = _read_hidden(hidden)
    activations = _read_activations(activation, output_activation, 1 if widths is None else len(widths))
    if init is not None:
        if not isinstance(init, Network):
            raise TypeError(f"init is of type {type(init).__name__}; expected a backsolve.Network")
        if widths not in (None, init.layer_sizes[1:-1]):
            raise ValueError(f"hidden is {widths}; expected 'auto' or the widths of init, {init.layer_sizes[1:-1]}")
        if widths is None and goal is not None:
            activations = ((*activations[:1], *init.activations[:-1])[-1], init.activations[-1])
        else:
            widths, activations = init.layer_sizes[1:-1], init.activations
    gradient = _choose("method", method, "lm", "gradient")
    if step is not None and not gradient:
        raise ValueError(f"step is {step!r}, but method is 'lm'; only method='gradient' takes a step")
    return Options(
        hidden=widths,
        activations=activations,
        decay=None if _is_auto(regularization) else _read_amount("regularization", regularization, "'auto' or "),
        sparsity=_read_amount("sparsity", sparsity),
        goal=None if goal is None else _read_amount("goal", goal),
        redraw=_choose("growth", growth, "guided", "redraw"),
        max_width=None if max_width is None else check_count("max_width", max_width, most=_core.MAX_WIDTH),
        gradient=gradient,
        step=None if step is None else _read_amount("step", step, positive=True),
        max_epochs=None if max_epochs is None else check_count("max_epochs", max_epochs),
        init=init,
        seed=check_count("seed", seed, least=0, most=2**128),
        workers=check_workers(workers),
    )


def read_training_data(
    X: Any, Y: Any, sample_weight: Any, options: Options, check_room: Callable[[Sequence[int], Options], None]
) -> TrainingData:
    """`check_room` may refuse the layer sizes, before anything is copied."""
    init = options.init
    inputs = read_table("X", X, *((init.layer_sizes[0], init.input_names) if init else ()))
    outputs = read_table("Y", Y, *((init.layer_sizes[-1], init.output_names) if init else ()))
    (n, p), (n_targets, m) = inputs.values.shape, outputs.values.shape
    if n != n_targets or 0 in (n, p, m):
        raise ValueError(
            f"X has shape {(n, p)} and Y {(n_targets, m)}; expected the same number of rows, and at least one row and "
            "one column in each"
        )
    labels = {"X": inputs.row_labels, "Y": outputs.row_labels, "sample_weight": row_labels(sample_weight)}
    shared_row_labels(labels.items())
    sizes = (p, *(options.hidden or ()), m)
    _check_size(sizes, factorised=not options.gradient)
    check_room(sizes, options)
    weights = _read_weights(sample_weight, n)
    kept = weights > 0
    x, y = _kept_rows("X", inputs, kept), _kept_rows("Y", outputs, kept)
    names = (init.input_names, init.output_names) if init else (None, None)
    return TrainingData(x, y, weights[kept], names[0] or inputs.names, names[1] or outputs.names)


def count_factorised(sizes: Sequence[int]) -> int:
    return sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes[:-1]))


def _check_size(sizes: Sequence[int], factorised: bool) -> None:
    if factorised and (count := count_factorised(sizes)) > MAX_FACTORISED:
        raise ValueError(
            f"a {'-'.join(map(str, sizes))} network has {count:,} weights in its hidden layers, for which "
            f"Levenberg-Marquardt would need {16 * count**2 / 1e9:,.1f} GB of memory; the limit is {MAX_FACTORISED:,} "
            "weights. Use fewer inputs or units"
        )
    check_layer_sizes(sizes)


def _kept_rows(argument: str, table: Table, kept: NDArray[np.bool_]) -> Floats:
    """As float64. The rows that are left out may hold anything."""
    values = table.values.astype(float, copy=False)
    if (faulty := kept & ~np.isfinite(values).all(axis=1)).any():
        row = faulty.argmax()
        column = np.isfinite(values[row]).argmin()
        name = f", in column {table.names[column]!r}" if table.names else ""
        raise ValueError(f"{argument}[{row}, {column}] is {values[row, column]}{name}; expected finite numbers")
    return values if kept.all() else values[kept]


def _read_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_real("sample_weight", sample_weight).astype(float)
    if weights.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_rows},), one for each row")
    check_finite("sample_weight", weights)
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError(
            f"sample_weight runs from {weights.min()} to {weights.max()}; expected no negative weight, and not all zero"
        )
    return weights.ravel()


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _read_hidden(hidden: Any) -> tuple[int, ...] | None:
    if _is_auto(hidden):
        return None
    if isinstance(hidden, str):
        raise ValueError(f"hidden is {hidden!r}; expected 'auto' or widths, such as (16, 8)")
    widths = hidden if isinstance(hidden, Iterable) else [hidden]
    return tuple(check_count(f"hidden[{k}]", width) for k, width in enumerate(widths))


def _read_amount(argument: str, value: Any, other: str = "", positive: bool = False) -> float:
    amount = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not 0 <= amount < math.inf or (positive and amount == 0):
        raise ValueError(f"{argument} is {value!r}; expected {other}a finite number {'> 0' if positive else '≥ 0'}")
    return amount


def _choose(argument: str, value: Any, usual: str, other: str) -> bool:
    """Whether `value` is the other of two names."""
    if not isinstance(value, str) or value not in (usual, other):
        raise ValueError(f"{argument} is {value!r}; expected {usual!r} or {other!r}")
    return value == other

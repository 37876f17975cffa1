"""Checks the arguments of `fit`, before any work."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from .. import _core
from .._arguments.tables import Names
from .._model.graph import Kind
from .._network import Network, _read_activations
from .._runtime.limits import check_count
from .._runtime.threads import check_workers

MAX_FACTORISED = 10_000  # weights outside the output layer
_MOST_EFFORT = 10_000


@dataclass(frozen=True)
class Options:
    hidden: tuple[int, ...] | None  # None to grow
    activations: Names  # of each layer; for growth, of any hidden layer and of the output layer
    deep_activation: str  # for hidden layers that SOAP chooses
    decay: float | None  # None to take it from the evidence
    sparsity: float
    goal: float | None
    redraw: bool
    max_width: int | None
    method: str
    step: float | None
    max_epochs: int | None
    init: Network | None
    log: Names | None  # None to choose
    outliers: bool
    effort: float
    seed: int
    workers: int

    @property
    def gradient(self) -> bool:
        return self.method == "gradient"

    @property
    def published(self) -> bool:
        """Whether one of the papers' algorithms starts the fit."""
        return self.redraw if self.hidden is None else self.gradient

    @property
    def is_free(self) -> bool:
        """Whether the aim is only to predict well, so that the fit may reshape the table."""
        return self.method == "auto" and not (self.redraw or self.sparsity or self.init) and self.goal is None

    @property
    def finds_outliers(self) -> bool:
        return self.is_free and self.outliers

    @property
    def finds_logarithms(self) -> bool:
        """Linear regression stays linear, and an output activation keeps its meaning."""
        return self.is_free and self.log is None and self.hidden != () and self.activations[-1] == "identity"

    @property
    def merges_replicates(self) -> bool:
        """Otherwise the objective is a stated sum over the rows."""
        return self.decay is None and self.goal is None and not self.gradient

    @property
    def may_use_soap(self) -> bool:
        """Whether no option speaks in Levenberg-Marquardt's terms."""
        unlimited = self.decay is None and self.goal is None and self.max_epochs is None
        plain = not (self.redraw or self.sparsity) and self.activations[-1] == "identity"
        return self.method == "auto" and unlimited and plain

    @property
    def is_automatic(self) -> bool:
        """Whether models may compete and be blended."""
        unlimited = self.hidden is None and self.goal is None and self.max_epochs is None
        return unlimited and not (self.redraw or self.sparsity or self.gradient) and self.activations[-1] == "identity"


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
    log: Any,
    outliers: Any,
    effort: Any,
    seed: Any,
    workers: Any,
) -> Options:
    widths = _read_hidden(hidden)
    chooses = _is_auto(activation)
    activations = _read_activations(
        "tanh" if chooses else activation, output_activation, 1 if widths is None else len(widths)
    )
    if init is not None:
        if not isinstance(init, Network):
            raise TypeError(f"init is of type {type(init).__name__}; expected a backsolve.Network")
        if widths not in (None, init.layer_sizes[1:-1]):
            raise ValueError(f"hidden is {widths}; expected 'auto' or the widths of init, {init.layer_sizes[1:-1]}")
        own = _activations_of(init)
        if widths is None and goal is not None:
            activations = ((*activations[:1], *own[:-1])[-1], own[-1])
        else:
            widths, activations = init.layer_sizes[1:-1], own
    if _choose("method", method, "auto", "lm", "gradient") != "gradient" and step is not None:
        raise ValueError(f"step is {step!r}, but method is {method!r}; only method='gradient' takes a step")
    return Options(
        hidden=widths,
        activations=activations,
        deep_activation="silu" if chooses else activations[0],
        decay=None if _is_auto(regularization) else _read_amount("regularization", regularization, "'auto' or "),
        sparsity=_read_amount("sparsity", sparsity),
        goal=None if goal is None else _read_amount("goal", goal),
        redraw=_choose("growth", growth, "guided", "redraw") == "redraw",
        max_width=None if max_width is None else check_count("max_width", max_width, most=_core.MAX_WIDTH),
        method=method,
        step=None if step is None else _read_amount("step", step, positive=True),
        max_epochs=None if max_epochs is None else check_count("max_epochs", max_epochs),
        init=init,
        log=_read_log(log),
        outliers=_read_outliers(outliers),
        effort=_read_effort(effort),
        seed=check_count("seed", seed, least=0, most=2**128),
        workers=check_workers(workers),
    )


def count_factorised(sizes: Sequence[int]) -> int:
    return sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes[:-1]))


def _activations_of(init: Network) -> Names:
    """Of its layers, without the exponential of a logarithmic output."""
    layers = [one.activation for one in init._description.graph.operations if one.kind == Kind.PRODUCT]
    return (*layers[:-1], "identity" if layers[-1:] in ([], ["exp"]) else layers[-1])


def _read_log(log: Any) -> Names | None:
    if _is_auto(log):
        return None
    if log is False or log is np.False_:
        return ()
    names = list(log) if isinstance(log, Iterable) and not isinstance(log, str) else [None]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(
            f"log is {log!r}; expected 'auto', False, or a list of names, such as ['rate'] or ['x0', 'y0']"
        )
    return tuple(map(str, names))


def _read_outliers(outliers: Any) -> bool:
    if not (_is_auto(outliers) or outliers is False or outliers is np.False_):
        raise ValueError(f"outliers is {outliers!r}; expected 'auto' or False")
    return _is_auto(outliers)


def _read_effort(effort: Any) -> float:
    if (amount := _read_amount("effort", effort, positive=True)) > _MOST_EFFORT:
        raise ValueError(f"effort is {effort!r}; the limit is {_MOST_EFFORT:,}")
    return amount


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


def _choose(argument: str, value: Any, *names: str) -> str:
    if not isinstance(value, str) or value not in names:
        raise ValueError(f"{argument} is {value!r}; expected {', '.join(map(repr, names[:-1]))} or {names[-1]!r}")
    return value

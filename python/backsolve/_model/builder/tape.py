"""The record of a trace: the steps that terms cannot express, each kept once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..._arguments.tables import Floats
from ..._runtime.limits import check_memory
from ..graph import MAX_OPERATIONS, MAX_VALUES, Kind, check_size
from .terms import Mask, Terms, distinct, make_terms

# A trace may be longer than its graph, because steps are dropped, fused and batched.
_MOST_STEPS, _MOST_VALUES = 4 * MAX_OPERATIONS, 2 * MAX_VALUES
_MOST_REPEATS = 2 * _MOST_STEPS  # of steps that are known already, which take time but no room


@dataclass(eq=False)
class Step:
    """A SCALE applies its activation to its operand, and a SELECT stands for the inputs.

    The operands of a PRODUCT are (runs, n_in) and its values (runs, n_out). All others are flat and of one length.
    """

    kind: Kind
    values: NDArray[np.int64]
    operands: tuple[Terms, ...] = ()
    activation: str = "identity"
    weights: Any = None
    biases: Any = 0.0

    @property
    def is_elementwise(self) -> bool:
        return bool(self.operands) and self.kind != Kind.PRODUCT


class Tape:
    """Value 0 is the constant 0, and values 1 to p are the inputs."""

    def __init__(self, n_inputs: int, n_rows: int, precision: DTypeLike) -> None:
        check_size(n_inputs)
        self.n_rows = n_rows
        self.precision: Any = np.dtype(precision)  # the coarsest type in which the source computes
        self.steps: list[Step] = []
        self.n_values = 0
        self.calls: list[tuple[Any, Terms, Terms]] = []  # of networks: the description, the inputs and the outputs
        self.disturb: Callable[..., Any] | None = None  # gives other outputs for those three
        self.was_converted = False  # whether NumPy has made a plain array of a traced one
        self._starts = np.zeros(_MOST_STEPS, np.int64)
        self._depths = np.zeros(_MOST_STEPS)  # the fewest operations that lead up to each step
        self._keeps_digits = np.zeros(_MOST_STEPS, bool)
        self._known: dict[tuple[Any, ...], Step] = {}
        self._n_repeats = 0
        self.n_weights = 0
        self._append(Step(Kind.CONSTANT, np.arange(1)))
        self._append(Step(Kind.SELECT, np.arange(n_inputs) + 1))

    def record(self, kind: Kind, *operands: Terms, activation: str = "identity") -> Terms:
        """An elementwise step on flat operands."""
        table, positions = distinct(np.stack(operands, axis=1))
        key = (kind, activation, _digest(table))
        if self._is_new(key):
            values = self.n_values + np.arange(len(table))
            self._known[key] = self._append(Step(kind, values, tuple(table.T), activation))
        return make_terms(self._known[key].values[positions])

    def record_product(self, runs: Terms, weights: Floats) -> Terms:
        """``runs @ weights.T``."""
        table, positions = distinct(runs)
        check_size(widest=len(table) * len(weights))
        check_memory("the network's weights", 24 * (self.n_weights + weights.size))  # here, folded, and in the graph
        weights = np.array(weights, float, order="C")
        key = (weights.shape, _digest(weights), _digest(table))
        if self._is_new(key):
            values = self.n_values + np.arange(len(table) * len(weights)).reshape(len(table), -1)
            self._known[key] = self._append(Step(Kind.PRODUCT, values, (table,), weights=weights))
            self.n_weights += weights.size
        return make_terms(self._known[key].values[positions])

    def by_source(self, terms: Terms) -> Iterator[tuple[Step, Mask]]:
        """Each step that the terms read, and which of them do."""
        owners = self._owners(terms)
        return ((self.steps[owner], owners == owner) for owner in np.unique(owners))

    def sole_source(self, terms: Terms) -> Step | None:
        owners = self._owners(terms)
        return self.steps[int(owners[0])] if (owners == owners[0]).all() else None

    def keeps_digits(self, terms: Terms) -> Mask:
        """Whether each value may be exact, or a product. Others are as uncertain as folding would make them."""
        return self._keeps_digits[self._owners(terms)]

    def _is_new(self, key: tuple[Any, ...]) -> bool:
        self._n_repeats += key in self._known
        if self._n_repeats > _MOST_REPEATS:
            raise ValueError(f"tracing stops once {_MOST_REPEATS:,} steps have repeated earlier ones")
        return key not in self._known

    def _owners(self, terms: Terms) -> NDArray[np.intp]:
        return np.searchsorted(self._starts[: len(self.steps)], terms["value"], "right") - 1

    def _append(self, step: Step) -> Step:
        k = len(self.steps)
        owners = np.concatenate([[0], *(self._owners(terms).ravel() for terms in step.operands)])
        may_fuse = not step.operands or (step.kind == Kind.SCALE and self.steps[owners.max()].kind != Kind.SCALE)
        depth = self._depths[owners].max() + (not may_fuse)
        check_size(n_operations=int(depth))
        if k == _MOST_STEPS or self.n_values + step.values.size > _MOST_VALUES:
            raise ValueError(
                f"tracing stops at {_MOST_STEPS:,} steps or {_MOST_VALUES:,} values; for the network that results, the "
                f"limit is {MAX_OPERATIONS:,} operations and {MAX_VALUES:,} values"
            )
        self._starts[k], self._depths[k] = self.n_values, depth
        self._keeps_digits[k] = step.kind != Kind.CONSTANT and step.activation in ("identity", "relu", "abs")
        self.n_values += step.values.size
        self.steps.append(step)
        return step


def _digest(array: NDArray[Any]) -> bytes:
    return blake2b(array.view(np.uint8).data).digest()

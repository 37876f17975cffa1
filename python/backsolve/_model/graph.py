"""A network's arithmetic, as a list of vector operations.

Values are numbered: the inputs first, then each operation's in order. The last operation's values are the outputs.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._arguments.tables import Floats, as_real, check_finite, frozen
from .._runtime.limits import check_layer_sizes
from .activations import LAYER_NAMES, NAMES, parse_activation

MAX_OPERATIONS, MAX_VECTOR, MAX_VALUES = _core.MAX_OPERATIONS, _core.MAX_VECTOR, _core.MAX_VALUES


class Kind(IntEnum):
    """What an operation computes before its activation. The codes are those of backsolve.h."""

    PRODUCT = 0  # weights @ first + biases, on each of width / n_out consecutive runs of n_in values
    SCALE = 1  # weights * first + biases
    CONSTANT = 2  # biases
    SELECT = 3  # the values numbered `indices`
    ADD = 4
    MULTIPLY = 5
    DIVIDE = 6
    MAXIMUM = 7
    MINIMUM = 8
    ARCTAN2 = 9
    GATE = 10  # second where first > 0, and otherwise 0 even if second is not finite

    @property
    def fields(self) -> tuple[str, ...]:
        """Those of an `Operation` that this kind reads."""
        affine = ("first", "weights", "biases")
        others = {Kind.PRODUCT: affine, Kind.SCALE: affine, Kind.CONSTANT: ("biases",), Kind.SELECT: ("indices",)}
        return others.get(self, ("first", "second"))


class Operation(NamedTuple):
    """An operand is a run of values within the inputs or within one earlier operation, given by its first number."""

    kind: Kind
    width: int
    first: int = 0
    second: int = 0
    weights: Any = None
    biases: Any = None
    indices: Any = None
    activation: str = "identity"

    @property
    def operand_width(self) -> int:
        if self.kind != Kind.PRODUCT:
            return self.width
        n_out, n_in = self.weights.shape
        return int(self.width // n_out * n_in)

    @property
    def activation_code(self) -> tuple[int, float]:
        """With its slope or exponent."""
        return parse_activation(self.activation, known=NAMES)


@dataclass(frozen=True, eq=False)
class Graph:
    """Operations that are known to read only what exists, with read-only copies of their arrays."""

    n_inputs: int
    operations: Sequence[Operation] = field(repr=False)

    def __post_init__(self) -> None:
        check_size(self.n_inputs, len(self.operations))
        if not all(type(n) is int and n > 0 for n in (self.n_inputs, len(self.operations), *self.widths)):
            raise ValueError("a graph needs inputs and operations, and each operation a positive whole width")
        check_size(self.n_inputs, len(self.operations), max(self.widths), self.starts[-1])
        checked = []
        for k, operation in enumerate(self.operations):
            try:
                checked.append(self._checked(operation, self.starts[k + 1]))
            except ValueError as error:
                raise ValueError(f"operation {k} ({operation.kind.name.lower()}): {error}") from None
        object.__setattr__(self, "operations", tuple(checked))

    def __reduce__(self) -> tuple[type, tuple[int, Sequence[Operation]]]:
        return Graph, (self.n_inputs, self.operations)

    @classmethod
    def of_layers(
        cls, weights: Iterable[ArrayLike], biases: Iterable[ArrayLike], activations: Sequence[str]
    ) -> "Graph":
        """A plain chain, with one activation for each layer."""
        matrices = [as_real(f"weights[{k}]", matrix) for k, matrix in enumerate(weights)]
        vectors = [as_real(f"biases[{k}]", vector) for k, vector in enumerate(biases)]
        sizes = _check_layers(matrices, vectors)
        for name in activations:
            parse_activation(name)
        layers = zip(sizes[1:], accumulate(sizes[:-2], initial=0), matrices, vectors, activations, strict=True)
        return cls(sizes[0], [Operation(Kind.PRODUCT, n, first, 0, w, b, None, f) for n, first, w, b, f in layers])

    @property
    def n_outputs(self) -> int:
        return self.operations[-1].width

    @cached_property
    def widths(self) -> tuple[int, ...]:
        return tuple(operation.width for operation in self.operations)

    @cached_property
    def starts(self) -> tuple[int, ...]:
        """The number of the first input, of each operation's first value, and of the value after the last."""
        return tuple(accumulate((self.n_inputs, *self.widths), initial=0))

    @cached_property
    def layer_sizes(self) -> tuple[int, ...]:
        """The inputs, the widths of the products that feed further products, and the outputs."""
        feeding: set[int] = set()  # vectors, counted as in `starts`
        for k, operation in reversed(list(enumerate(self.operations, 1))):
            if operation.kind == Kind.PRODUCT or k in feeding:
                feeding.update(self.sources(operation))
        hidden = (op.width for k, op in enumerate(self.operations, 1) if op.kind == Kind.PRODUCT and k in feeding)
        return (self.n_inputs, *hidden, self.n_outputs)

    @cached_property
    def is_chain(self) -> bool:
        """Whether these are dense layers, each on the whole of the one before, that `of_layers` would accept."""
        sizes = (self.n_inputs, *self.widths)
        return (
            len(self.operations) <= _core.MAX_DEPTH
            and max(sizes[:-1]) <= _core.MAX_WIDTH
            and all(
                operation.kind == Kind.PRODUCT
                and (operation.first, operation.weights.shape) == (self.starts[k], (sizes[k + 1], sizes[k]))
                and operation.activation_code[0] < len(LAYER_NAMES)
                for k, operation in enumerate(self.operations)
            )
        )

    @cached_property
    def n_weights(self) -> int:
        return sum(operation.weights.size for operation in self.operations if operation.weights is not None)

    @cached_property
    def cost(self) -> int:
        """About how many multiplications a row takes."""
        return sum(op.width * (op.weights.shape[1] if op.kind == Kind.PRODUCT else 4) for op in self.operations)

    @property
    def summary(self) -> str:
        """A chain's activations; of any other graph, its length and the activations that occur."""
        names = [operation.activation for operation in self.operations]
        if self.is_chain:
            return ", ".join(names)
        used = ", ".join(dict.fromkeys(name for name in names if name != "identity"))
        return f"a graph of {len(names):,} operation{'s' * (len(names) > 1)}" + (used and f", with {used}")

    @cached_property
    def unread_inputs(self) -> tuple[int, ...]:
        """Those that no operation reads, or only with weights of 0."""
        read = np.zeros(self.starts[-1], bool)
        for op in self.operations:
            if op.kind == Kind.SELECT:
                read[op.indices] = True
            for first in (getattr(op, name) for name in ("first", "second") if name in op.kind.fields):
                used = op.weights.any(axis=0) if op.kind == Kind.PRODUCT and first < self.n_inputs else True
                read[first : first + op.operand_width] |= np.resize(used, op.operand_width)
        return tuple(np.flatnonzero(~read[: self.n_inputs]).tolist())

    def sources(self, operation: Operation) -> list[int]:
        """The vectors that an operation reads: 0 is the inputs, and k + 1 the values of operation k."""
        if operation.kind == Kind.SELECT:
            return [int(k) - 1 for k in np.unique(np.searchsorted(self.starts, operation.indices, "right"))]
        operands = (getattr(operation, name) for name in ("first", "second") if name in operation.kind.fields)
        return [bisect_right(self.starts, first) - 1 for first in operands]

    def _checked(self, operation: Operation, n_earlier: int) -> Operation:
        kind, width = operation.kind, operation.width
        parse_activation(operation.activation, "its activation", NAMES)
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("weights", "biases", "indices"), (width,))
        if kind == Kind.PRODUCT:
            shape = np.shape(operation.weights)
            if len(shape) != 2 or not all(shape) or width % shape[0]:
                raise ValueError(f"its weights have shape {shape}; expected (n_out, n_in), with n_out dividing {width}")
            shapes = {"weights": shape, "biases": shape[:1]}
        fields: dict[str, Any] = {}
        for name in kind.fields:
            value = getattr(operation, name)
            if name not in shapes:
                fields[name] = self._checked_operand(name, value, operation.operand_width, n_earlier)
            elif np.shape(value) != shapes[name]:
                raise ValueError(f"its {name} have shape {np.shape(value)}; expected {shapes[name]}")
            elif name == "indices":
                fields[name] = _checked_indices(value, n_earlier)
            else:
                fields[name] = frozen(name, value)
                check_finite(name, fields[name])
        return Operation(kind, width, activation=operation.activation, **fields)

    def _checked_operand(self, name: str, first: int, width: int, n_earlier: int) -> int:
        exists = type(first) is int and 0 <= first < n_earlier
        if not exists or first + width > self.starts[bisect_right(self.starts, first)]:
            raise ValueError(f"its {name} operand, {width:,} values from {first!r:.40}, is not in one earlier vector")
        return first


def check_size(n_inputs: int = 0, n_operations: int = 0, widest: int = 0, n_values: int = 0) -> None:
    """Refuse a graph that is past a limit."""
    for what, size, limit in (
        ("inputs", n_inputs, _core.MAX_WIDTH),
        ("operations", n_operations, MAX_OPERATIONS),
        ("values in one vector", widest, MAX_VECTOR),
        ("values in all", n_values, MAX_VALUES),
    ):
        if size > limit:
            raise ValueError(f"the network has {size:,} {what}; the limit is {limit:,}")


def _checked_indices(indices: NDArray[Any], n_earlier: int) -> NDArray[np.int32]:
    if indices.dtype.kind != "i" or not 0 <= indices.min() <= indices.max() < n_earlier:
        raise ValueError(f"its indices are not all whole numbers from 0 to {n_earlier - 1:,}")
    return np.frombuffer(indices.astype(np.int32).tobytes(), np.int32)


def _check_layers(weights: list[Floats], biases: list[Floats]) -> tuple[int, ...]:
    if not weights or len(weights) != len(biases):
        raise ValueError(f"got {len(weights)} weights and {len(biases)} biases; expected one of each for every layer")
    for k, (matrix, vector) in enumerate(zip(weights, biases, strict=True)):
        if matrix.ndim != 2 or not matrix.size or (k and matrix.shape[1] != len(weights[k - 1])):
            n_in = len(weights[k - 1]) if k else "n_in"
            raise ValueError(f"weights[{k}] has shape {matrix.shape}; expected (n_out, {n_in}), neither of them 0")
        if vector.shape != (len(matrix),):
            raise ValueError(f"biases[{k}] has shape {vector.shape}; expected ({len(matrix)},), to match weights[{k}]")
    sizes = (weights[0].shape[1], *map(len, weights))
    check_layer_sizes(sizes)
    for argument, arrays in (("weights", weights), ("biases", biases)):
        for k, array in enumerate(arrays):
            check_finite(f"{argument}[{k}]", array)
    return sizes

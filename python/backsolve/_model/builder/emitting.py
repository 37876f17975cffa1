"""Writing simplified steps as the operations of a graph."""

from bisect import bisect_right
from typing import Any

import numpy as np

from ... import _core
from ..activations import LAYER_NAMES
from ..graph import Graph, Kind, Operation, check_size
from .simplifying import SMALL_MATRIX, count_reads, is_delicate, simplify
from .tape import Step, Tape
from .terms import Terms, is_constant, is_power_of_two, make_terms

# These jump, or end, at a point that a fused multiply-add can miss: sqrt(1 - 10 * x) must be 0 at x = 0.1.
_EDGED = ("log", "log1p", "sqrt", "power", "arcsin", "step", "floor")


def emit(tape: Tape, outputs: Terms) -> Graph:
    *steps, last = everything = simplify(tape, outputs)
    emitter = _Emitter(tape.steps[1].values, count_reads(everything, tape.n_values))
    for step in steps:
        emitter.write(step)
    return _as_chain(emitter.finish(last.operands[0]))


class _Emitter:
    def __init__(self, inputs: Any, n_reads: Any) -> None:
        self.n_reads = n_reads
        self.numbers = np.zeros(len(n_reads), int)  # in the graph, of each value on the tape
        self.numbers[inputs] = np.arange(len(inputs))
        self.starts = [0, len(inputs)]  # as in a Graph
        self.operations: list[Operation] = []
        self.known: dict[tuple[Any, ...], int] = {}

    def write(self, step: Step) -> None:
        if step.kind == Kind.SCALE:
            first = self.vector(step.operands[0], step.activation)
        elif step.kind == Kind.PRODUCT:
            first = self.product(step)
        else:
            a, b = map(self.vector, step.operands)
            first = self.append(Operation(step.kind, len(step.values), a, b))
        self.numbers[step.values.ravel()] = first + np.arange(step.values.size)

    def finish(self, outputs: Terms) -> Graph:
        first, width = self.vector(outputs), len(outputs)
        if not self.operations or [first, first + width] != self.starts[-2:]:
            self.append(Operation(Kind.SELECT, width, indices=first + np.arange(width)))
        return Graph(self.starts[1], self.operations)

    def product(self, step: Step) -> int:
        (runs,), weights, biases = step.operands, step.weights, step.biases
        if all((runs[name] == runs[name][0]).all() for name in ("scale", "offset", "shift")):
            terms, varies = runs[0], ~is_constant(runs[0])
            kept = terms["offset"] * is_delicate(terms, weights).any()
            biases = biases + weights @ (terms["scale"] * (terms["offset"] - kept) + terms["shift"])
            weights, runs = weights * terms["scale"], make_terms(runs["value"], offset=kept)
            if not varies.all():
                weights, runs = weights[:, varies], runs[:, varies]
            numbers = self.numbers[runs["value"][0]]
            if len(runs) == 1 and not kept.any() and (np.diff(numbers) < 1).any():  # read each once, in order
                order = np.argsort(numbers, kind="stable")
                firsts = np.flatnonzero(np.diff(runs["value"][0, order], prepend=0))
                weights, runs = np.add.reduceat(weights[:, order], firsts, axis=1), runs[:, order[firsts]]
        return self.append(Operation(Kind.PRODUCT, step.values.size, self.vector(runs.ravel()), 0, weights, biases))

    def vector(self, terms: Terms, activation: str | None = None) -> int:
        """The number of the first of consecutive values that equal the terms, after the activation if there is one."""
        width, fixed = len(terms), is_constant(terms)
        numbers = self.numbers[terms["value"]]
        if fixed.any():
            constant = Operation(Kind.CONSTANT, int(fixed.sum()), biases=terms["shift"][fixed])
            numbers[fixed] = self.shared(constant) + np.arange(constant.width)
        first = int(numbers[0])
        source = bisect_right(self.starts, first) - 1
        is_run = (np.diff(numbers) == 1).all() and first + width <= self.starts[source + 1]
        needed = [] if is_run else [Operation(Kind.SELECT, width, indices=numbers)]
        for weights, biases in _scalings(terms, activation or "identity"):
            if (weights != 1).any() or biases.any():
                needed.append(Operation(Kind.SCALE, width, weights=weights, biases=biases))
        if activation and needed:
            needed[-1] = needed[-1]._replace(activation=activation)
        elif activation and source and self.can_fuse(self.operations[source - 1], terms):
            self.operations[source - 1] = self.operations[source - 1]._replace(activation=activation)
        elif activation:
            needed = [Operation(Kind.SCALE, width, 0, 0, np.ones(width), np.zeros(width), None, activation)]
        for operation in needed:
            first = self.shared(operation._replace(first=first) if operation.kind == Kind.SCALE else operation)
        return first

    def can_fuse(self, operation: Operation, terms: Terms) -> bool:
        """Whether the terms are all of an operation's values, and nothing else reads those."""
        is_open = operation.activation == "identity" and operation.kind not in (Kind.SCALE, Kind.SELECT)  # or shared
        return bool(is_open and operation.width == len(terms) == self.n_reads[terms["value"]].sum())

    def shared(self, operation: Operation) -> int:
        key = tuple(field.tobytes() if isinstance(field, np.ndarray) else field for field in operation)
        if key not in self.known:
            self.known[key] = self.append(operation)
        return self.known[key]

    def append(self, operation: Operation) -> int:
        check_size(0, len(self.operations) + 1, operation.width, self.starts[-1] + operation.width)
        if not all(np.isfinite(array).all() for array in (operation.weights, operation.biases) if array is not None):
            raise ValueError("a weight or constant is NaN or infinite, or is a divisor and 0; expected finite numbers")
        self.operations.append(operation)
        self.starts.append(self.starts[-1] + operation.width)
        return self.starts[-2]


def _scalings(terms: Terms, activation: str) -> list[tuple[Any, Any]]:
    """The weights and biases of the SCALE operations that turn values into terms, rounding as the source did."""
    ones, fixed = np.ones(len(terms)), is_constant(terms)
    scale, offset, shift = np.where(fixed, 1, terms["scale"]), terms["offset"], np.where(fixed, 0, terms["shift"])
    exact = is_power_of_two(scale)
    merges = exact & (shift == 0)
    offset, shift = np.where(merges, 0, offset), np.where(merges, scale * offset, shift)
    if activation.partition(":")[0] in _EDGED and shift[~exact].any():
        return [(ones, offset), (scale, 0 * ones), (ones, shift)]
    return [(ones, offset), (scale, shift)]


def _as_chain(graph: Graph) -> Graph:
    """The same as plain dense layers, if it is one path and that takes few zeros. Chains have the fastest kernels."""
    if graph.is_chain or len(graph.operations) > 2 * _core.MAX_DEPTH:
        return graph
    allowance = graph.cost * 5 // 4 + SMALL_MATRIX
    layers: list[Operation] = []
    n_in = graph.n_inputs
    columns = np.arange(n_in)  # where, among the last layer's outputs, the previous operation's values are
    for k, operation in enumerate(graph.operations):
        kind, width = operation.kind, operation.width
        is_layer = kind in (Kind.SCALE, Kind.SELECT) or (kind == Kind.PRODUCT and width == len(operation.weights))
        if not is_layer or graph.sources(operation) != [k] or operation.activation_code[0] >= len(LAYER_NAMES):
            return graph
        read = operation.indices if kind == Kind.SELECT else operation.first + np.arange(operation.operand_width)
        columns = columns[read - graph.starts[k]]
        if kind == Kind.SELECT and operation.activation == "identity" and k + 1 < len(graph.operations):
            continue
        if (allowance := allowance - width * n_in) < 0:
            return graph
        weights = np.zeros((width, n_in))
        if kind == Kind.PRODUCT:
            np.add.at(weights.T, columns, operation.weights.T)
        else:
            weights[np.arange(width), columns] = operation.weights if kind == Kind.SCALE else 1
        biases = np.zeros(width) if kind == Kind.SELECT else operation.biases
        first = layers[-1].first + layers[-1].operand_width if layers else 0
        layers.append(Operation(Kind.PRODUCT, width, first, 0, weights, biases, None, operation.activation))
        n_in, columns = width, np.arange(width)
    chain = Graph(graph.n_inputs, layers)
    return chain if chain.is_chain else graph

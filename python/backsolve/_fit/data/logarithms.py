"""Columns that are modelled by their logarithms, and the graph that takes them round a chain of layers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._arguments.tables import Floats, Names, quote
from ..._model.activations import LAYER_NAMES
from ..._model.graph import Graph, Kind, Operation
from ..training.model import Model
from .table import Mask, TrainingTable

_MOST_ZEROS = 0.35, 0.1  # of an input, such as a dose's controls; and of an output, such as readings too low to detect
_DECADES = 100  # greatest over least


class Logarithms(NamedTuple):
    inputs: Mask
    outputs: Mask
    offsets: Floats  # added to the inputs first, so that 0 has a logarithm

    @classmethod
    def none(cls, table: TrainingTable) -> "Logarithms":
        p = table.x.shape[1]
        return cls(np.zeros(p, bool), np.zeros(table.outputs.width, bool), np.zeros(p))

    @classmethod
    def all(cls, table: TrainingTable) -> "Logarithms":
        return cls(table.numeric, np.ones(table.outputs.width, bool), _least_above_zero(table.x, _MOST_ZEROS[0]))

    @classmethod
    def named(cls, names: Names, table: TrainingTable) -> "Logarithms":
        inputs = np.resize(table.inputs.labels, table.x.shape[1])  # past the names come only one-hot columns
        known = (*inputs[table.numeric].tolist(), *table.outputs.labels)
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"log names {quote(unknown)}; expected columns of numbers, among {quote(known)}")
        return cls(np.isin(inputs, names) & table.numeric, np.isin(table.outputs.labels, names), np.zeros(len(inputs)))

    def lift(self, table: TrainingTable) -> TrainingTable:
        """With the offsets added, and with an output's few zeros as half of its least other value."""
        floors = self.outputs * _least_above_zero(table.y, _MOST_ZEROS[1]) / 2 if self.outputs.any() else np.zeros(())
        x = table.x + self.offsets if self.offsets.any() else table.x
        y = np.where(table.y == 0, floors.astype(table.y.dtype), table.y) if floors.any() else table.y
        return replace(table, x=x, y=y)

    def check(self, table: TrainingTable) -> None:
        for argument, values, columns, logged in zip(
            "XY", (table.x, table.y), (table.inputs, table.outputs), (self.inputs, self.outputs), strict=True
        ):
            for j in np.flatnonzero(logged & (np.fmin.reduce(values) <= 0)):
                row = np.argmax(values[:, j] <= 0)
                raise ValueError(
                    f"{argument}[{table.positions[row]}, {j}] is {values[row, j]}; expected positive numbers, since "
                    f"{columns.labels[j]!r} is modelled by its logarithm"
                )


def _least_above_zero(values: Any, most_zeros: float) -> Floats:
    """For each column that would span decades but for a few zeros, its least other value; and 0 for the rest."""
    least = np.zeros(values.shape[1])
    for j in np.flatnonzero(np.fmin.reduce(values) == 0):
        column = values[:, j]
        positive = column[column > 0]
        if len(positive) and np.count_nonzero(column == 0) <= most_zeros * len(column):
            is_wide = positive.max() > max(_DECADES * positive.min(), 8 * np.median(positive))
            least[j] = positive.min() if is_wide else 0
    return least


def take_logarithms(values: Any, logged: Mask) -> Floats:
    if not logged.any():
        return np.asarray(values, float)
    result = np.array(values, float)
    return np.asarray(np.log(result, out=result, where=logged))


def wrap(chain: Model, logarithms: Logarithms) -> Graph:
    """The chain, after the logarithms of some inputs and before the exponentials of some outputs."""
    operations: list[Operation] = []
    p = end = chain.sizes[0]

    def add(operation: Operation) -> int:
        """Returns the number of its first value."""
        nonlocal end
        operations.append(operation)
        end += operation.width
        return end - operation.width

    def apply(function: str, first: int, chosen: Mask) -> int:
        numbers = first + np.arange(len(chosen))
        if chosen.any():
            count = int(chosen.sum())
            first = add(Operation(Kind.SELECT, count, indices=numbers[chosen], activation=function))
            numbers[chosen] = first + np.arange(count)
        return add(Operation(Kind.SELECT, len(chosen), indices=numbers)) if 0 < chosen.sum() < len(chosen) else first

    first = add(Operation(Kind.SCALE, p, 0, 0, np.ones(p), logarithms.offsets)) if logarithms.offsets.any() else 0
    first, activations = apply("log", first, logarithms.inputs), list(chain.activations)
    fused = logarithms.outputs.all() and activations[-1] == "identity"
    if fused:
        activations[-1] = "exp"
    for layer, activation in zip(chain.layers, activations, strict=True):
        first = add(Operation(Kind.PRODUCT, len(layer), first, 0, layer[:, :-1], layer[:, -1], None, activation))
    if not fused:
        apply("exp", first, logarithms.outputs)
    return Graph(p, operations)


def unwrap(graph: Graph) -> tuple[Model, Logarithms]:
    """The reverse of `wrap`."""
    places = [k for k, operation in enumerate(graph.operations) if operation.kind == Kind.PRODUCT]
    products = [graph.operations[k] for k in places]
    if products and all(product.weights.shape[0] == product.width for product in products):
        activations = [product.activation for product in products]
        p, before = graph.n_inputs, graph.operations[: places[0]]
        if before and before[0].kind == Kind.SCALE and np.array_equal(before[0].weights, np.ones(p)):
            inputs, offsets = _chosen(before[1:], p, p), before[0].biases
        else:
            inputs, offsets = _chosen(before, 0, p), np.zeros(p)
        outputs = _chosen(graph.operations[places[-1] + 1 :], graph.starts[places[-1] + 1], graph.n_outputs)
        if activations[-1] == "exp":
            activations[-1], outputs[:] = "identity", True
        chain = Model([np.column_stack([one.weights, one.biases]) for one in products], tuple(activations))
        fans = [layer.shape[1] - 1 for layer in chain.layers]
        sound = (*fans, products[-1].width) == (graph.n_inputs, *chain.hidden, graph.n_outputs)
        if sound and all(name.partition(":")[0] in LAYER_NAMES for name in activations):
            logarithms = Logarithms(inputs, outputs, offsets)
            if _outline(wrap(chain, logarithms)) == _outline(graph):
                return chain, logarithms
    raise ValueError("init is a graph that fit cannot train; expected a plain chain of layers, or a network from fit")


def _chosen(operations: Sequence[Operation], first: int, width: int) -> Mask:
    picked = operations[0].indices if operations and operations[0].kind == Kind.SELECT else ()
    return np.isin(first + np.arange(width), picked)


def _outline(graph: Graph) -> list[Any]:
    return [(*one[:4], one.activation, np.ravel(one.indices).tolist()) for one in graph.operations]

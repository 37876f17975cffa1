"""Columns that are modelled by their logarithms, and the graph that takes them round a chain of layers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._arguments.tables import Floats, Names, quote
from ..._model.activations import LAYER_NAMES
from ..._model.graph import Graph, Kind, Operation
from ..training.model import Model
from .table import Mask, TrainingTable


class Logarithms(NamedTuple):
    inputs: Mask
    outputs: Mask

    @classmethod
    def none(cls, table: TrainingTable) -> "Logarithms":
        return cls(np.zeros(table.x.shape[1], bool), np.zeros(table.outputs.width, bool))

    @classmethod
    def named(cls, names: Names, table: TrainingTable) -> "Logarithms":
        inputs = np.resize(table.inputs.labels, table.x.shape[1])  # past the names come only one-hot columns
        known = (*inputs[table.numeric].tolist(), *table.outputs.labels)
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"log names {quote(unknown)}; expected columns of numbers, among {quote(known)}")
        return cls(np.isin(inputs, names) & table.numeric, np.isin(table.outputs.labels, names))

    def check(self, table: TrainingTable) -> None:
        for argument, values, columns, logged in zip(
            "XY", (table.x, table.y), (table.inputs, table.outputs), self, strict=True
        ):
            for j in np.flatnonzero(logged & (np.fmin.reduce(values) <= 0)):
                row = np.argmax(values[:, j] <= 0)
                raise ValueError(
                    f"{argument}[{table.positions[row]}, {j}] is {values[row, j]}; expected positive numbers, since "
                    f"{columns.labels[j]!r} is modelled by its logarithm"
                )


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

    first, activations = apply("log", 0, logarithms.inputs), list(chain.activations)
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
        inputs = _chosen(graph.operations[: places[0]], 0, graph.n_inputs)
        outputs = _chosen(graph.operations[places[-1] + 1 :], graph.starts[places[-1] + 1], graph.n_outputs)
        if activations[-1] == "exp":
            activations[-1], outputs[:] = "identity", True
        chain = Model([np.column_stack([one.weights, one.biases]) for one in products], tuple(activations))
        fans = [layer.shape[1] - 1 for layer in chain.layers]
        sound = (*fans, products[-1].width) == (graph.n_inputs, *chain.hidden, graph.n_outputs)
        if sound and all(name.partition(":")[0] in LAYER_NAMES for name in activations):
            logarithms = Logarithms(inputs, outputs)
            if _outline(wrap(chain, logarithms)) == _outline(graph):
                return chain, logarithms
    raise ValueError("init is a graph that fit cannot train; expected a plain chain of layers, or a network from fit")


def _chosen(operations: Sequence[Operation], first: int, width: int) -> Mask:
    picked = operations[0].indices if operations and operations[0].kind == Kind.SELECT else ()
    return np.isin(first + np.arange(width), picked)


def _outline(graph: Graph) -> list[Any]:
    return [(*one[:4], one.activation, np.ravel(one.indices).tolist()) for one in graph.operations]

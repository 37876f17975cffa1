"""Parts of a network that say something about its error."""

import numpy as np
from numpy.typing import NDArray

from ..._arguments.tables import Floats
from ..graph import Graph, Kind, Operation
from .rows import Mask


def selected(graph: Graph, numbers: NDArray[np.intp]) -> Graph:
    """The graph that gives these values."""
    needed = int(np.searchsorted(graph.starts, numbers.max(), "right")) - 1
    return Graph(graph.n_inputs, [*graph.operations[:needed], Operation(Kind.SELECT, len(numbers), indices=numbers)])


def with_outputs(graph: Graph, outputs: NDArray[np.intp]) -> Graph:
    *earlier, last = graph.operations
    if last.kind != Kind.PRODUCT or last.width != len(last.weights):
        return selected(graph, graph.starts[-2] + outputs)
    fewer = last._replace(width=len(outputs), weights=last.weights[outputs], biases=last.biases[outputs])
    return Graph(graph.n_inputs, [*earlier, fewer])


def last_hidden(graph: Graph) -> Graph | None:
    """The graph of the values that the last matrix product reads."""
    for operation in reversed(graph.operations):
        if operation.kind == Kind.PRODUCT:
            return selected(graph, operation.first + np.arange(operation.operand_width))
    return None


def exponential_outputs(graph: Graph, predicted: Floats) -> Mask:
    """Those that are an exponential, or a positive multiple of one. Their errors are relative."""
    marks = np.zeros(graph.starts[-1], bool)
    for start, operation in zip(graph.starts[1:], graph.operations, strict=False):
        own = marks[start : start + operation.width]
        if operation.activation != "identity":
            own[:] = operation.activation == "exp"
        elif operation.kind == Kind.SELECT:
            own[:] = marks[operation.indices]
        elif operation.kind == Kind.SCALE:
            own[:] = marks[operation.first :][: operation.width] & (operation.biases == 0)
    found: Mask = marks[-graph.n_outputs :] & (predicted > 0).all(axis=0)
    return found

"""Handing a graph to the core."""

from typing import Any

import numpy as np

from .. import _core
from .._arguments.tables import Floats
from .builder.formulas import BINARY, evaluate_activation
from .domain import Domain
from .graph import Graph, Kind


def compile_graph(
    graph: Graph, bounds: tuple[Floats, Floats] | None = None, domain: Domain | None = None
) -> _core.Network:
    moments = (domain.mean, domain.covariance.ravel()) if domain else (None, None)
    region = (*(bounds or (None, None)), *moments)
    core: Any = _core.Network
    if hasattr(_core, "KINDS"):
        operations = [(*operation[:-1], *operation.activation_code) for operation in graph.operations]
        return core(graph.n_inputs, operations, *region)  # type: ignore[no-any-return]
    if not graph.is_chain:
        return Interpreter(graph)  # type: ignore[return-value]
    layers = [(layer.weights, layer.biases, *layer.activation_code) for layer in graph.operations]
    return core(layers, *region)  # type: ignore[no-any-return]


class Interpreter:
    """Evaluates a graph in NumPy, since the core takes only chains."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def predict(self, x: Any, y: Any) -> None:
        values = np.empty((len(x), self.graph.starts[-1]))
        values[:, : x.shape[1]] = x
        with np.errstate(all="ignore"):
            for op, start in zip(self.graph.operations, self.graph.starts[1:], strict=False):
                z = values[:, op.first : op.first + op.operand_width]
                if op.kind == Kind.PRODUCT:
                    z = (z.reshape(-1, op.weights.shape[1]) @ op.weights.T + op.biases).reshape(len(x), op.width)
                elif op.kind == Kind.SCALE:
                    z = z * op.weights + op.biases
                elif op.kind == Kind.CONSTANT:
                    z = op.biases
                elif op.kind == Kind.SELECT:
                    z = values[:, op.indices]
                else:
                    z = BINARY[op.kind](z, values[:, op.second : op.second + op.width])
                values[:, start : start + op.width] = evaluate_activation(op.activation, z)
        y[:] = values[:, -y.shape[1] :]

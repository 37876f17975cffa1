"""Handing a graph to the core."""

from .. import _core
from .._arguments.tables import Floats
from .domain import Domain
from .graph import Graph


def compile_graph(
    graph: Graph, bounds: tuple[Floats, Floats] | None = None, domain: Domain | None = None
) -> _core.Network:
    moments = (domain.mean, domain.covariance.ravel()) if domain else (None, None)
    operations = [(*operation[:-1], *operation.activation_code) for operation in graph.operations]
    return _core.Network(graph.n_inputs, operations, *(bounds or (None, None)), *moments)

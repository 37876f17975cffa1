"""Handing graphs to the core."""

from typing import Any

import numpy as np

from .. import _core
from .._arguments.tables import Floats
from .description import Description
from .graph import Graph


def compile_network(net: Description) -> _core.Network:
    moments = (net.domain.mean, net.domain.covariance.ravel()) if net.domain else (None, None)
    more: dict[str, Any] = {"std": _spelled(net.error.std)} if net.error else {}
    if support := net.known_support:
        sampler = support.sampler and _spelled(support.sampler)
        more |= {"monitor": _spelled(support.monitor), "n_relations": support.n_relations, "sampler": sampler}
    return _core.Network(*_spelled(net.graph), *(net.bounds or (None, None)), *moments, **more)


def compile_graph(graph: Graph) -> _core.Network:
    return compile_network(Description(graph))


def evaluate(graph: Graph, rows: Floats) -> Floats:
    """For a graph that is no `Network`."""
    outputs = np.empty((len(rows), graph.n_outputs))
    compile_graph(graph).predict(np.ascontiguousarray(rows), outputs)
    return outputs


def _spelled(graph: Graph) -> tuple[int, list[Any]]:
    return graph.n_inputs, [(*operation[:-1], *operation.activation_code) for operation in graph.operations]

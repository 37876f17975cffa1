"""Graphs as entries of a JSON header and named arrays: the network's own, and those of its domain and error."""

from typing import Any

from .._model.description import Description
from .._model.domain import Error, Support
from .._model.graph import Graph, Kind, Operation, check_size

Arrays = dict[str, Any]

_ARRAY_FIELDS = ("weights", "biases", "indices")  # of an operation; the others are in the header


def graph_entries(graph: Graph, prefix: str = "") -> tuple[dict[str, Any], Arrays]:
    entries = []
    arrays: Arrays = {}
    for k, operation in enumerate(graph.operations):
        fields = {name: getattr(operation, name) for name in ("width", "activation", *operation.kind.fields)}
        arrays |= {f"{prefix}operation_{k}_{name}": fields.pop(name) for name in _ARRAY_FIELDS if name in fields}
        entries.append({"kind": operation.kind.name.lower(), **fields})
    return {"n_inputs": graph.n_inputs, "operations": entries}, arrays


def read_graph(header: dict[str, Any], arrays: Arrays, prefix: str = "") -> Graph:
    check_size(n_operations=len(header["operations"]))
    operations = []
    for k, entry in enumerate(header["operations"]):
        kind = Kind[entry["kind"].upper()]
        fields = {
            name: arrays.pop(f"{prefix}operation_{k}_{name}") if name in _ARRAY_FIELDS else entry[name]
            for name in ("width", "activation", *kind.fields)
        }
        operations.append(Operation(kind, **fields))
    return Graph(header["n_inputs"], operations)


def companions(support: Support | None, error: Error | None) -> dict[str, Graph]:
    """The graphs beside the network's own, by name."""
    graphs = {"monitor": support.monitor, "sampler": support.sampler} if support else {}
    return {name: graph for name, graph in (graphs | {"std": error and error.std}).items() if graph}


def companion_entries(net: Description) -> tuple[dict[str, Any], Arrays]:
    keys: dict[str, Any] = {"n_relations": net.support.n_relations} if net.support else {}
    arrays = {"loadings": net.error.loadings} if net.error else {}
    for name, graph in companions(net.support, net.error).items():
        keys[name], own = graph_entries(graph, f"{name}_")
        arrays |= own
    return keys, arrays


def read_companions(header: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """As fields of a `Description`. The arrays that are used are taken out."""

    def read(name: str) -> Any:
        return read_graph(header[name], arrays, f"{name}_") if name in header else None

    monitor, std = read("monitor"), read("std")
    return {
        "support": monitor and Support(monitor, header["n_relations"], read("sampler")),
        "error": std and Error(std, arrays.pop("loadings")),
    }

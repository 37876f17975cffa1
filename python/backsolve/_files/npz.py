"""backsolve's own format, which docs/networks.md describes. It is a JSON header, and arrays that the header lists."""

import io
import json
import zipfile
from math import prod
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._arguments.tables import quote
from .._model.description import Description
from .._model.graph import Graph
from .archives import check_unpacked_size, read_member
from .graphs import Arrays, companion_entries, graph_entries, read_companions, read_graph
from .header import domain_fields, make_header, read_domain, read_header


def write_npz(net: Description, file: BinaryIO) -> None:
    keys, arrays = _chain_entries(net.graph) if net.graph.is_chain else graph_entries(net.graph)
    more_keys, more_arrays = companion_entries(net)
    arrays |= _optional_arrays(net) | more_arrays
    # A zip file's directory has no checksum, so the header lists what must be in it.
    header = make_header(net) | keys | more_keys | {"arrays": list(arrays)}
    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def read_npz(file: BinaryIO, size: int) -> Description:
    if not zipfile.is_zipfile(file):
        raise ValueError(
            "it is cut short, or is not a network that backsolve saved; expected a .npz, .onnx, .keras, .h5 or .m file"
        )
    with zipfile.ZipFile(file) as archive:
        if "header.npy" not in archive.namelist():
            raise ValueError(f"it is not a network that backsolve saved; it holds {quote(archive.namelist())}")
        check_unpacked_size(archive, size)
        header = json.loads(_read_array(archive, "header", ("u1",)).tobytes())
        state = read_header(header)
        arrays = {name: _read_array(archive, name, ("f8", "i4")) for name in dict.fromkeys(header["arrays"])}

    # Each reader takes its arrays out.
    graph = read_graph(header, arrays) if "operations" in header else _read_chain(header, arrays)
    state |= _read_optional_arrays(arrays) | read_companions(header, arrays)
    if arrays:
        raise ValueError(f"it is damaged: the network that its header describes has no {quote(list(arrays))}")
    return Description(graph, **state)


def _chain_entries(graph: Graph) -> tuple[dict[str, Any], Arrays]:
    arrays: Arrays = {}
    for k, layer in enumerate(graph.operations):
        arrays |= {f"weights_{k}": layer.weights, f"biases_{k}": layer.biases}
    return {"activations": [layer.activation for layer in graph.operations]}, arrays


def _read_chain(header: dict[str, Any], arrays: Arrays) -> Graph:
    layers = range(len(header["activations"]))
    weights, biases = ([arrays.pop(f"{name}_{k}") for k in layers] for name in ("weights", "biases"))
    return Graph.of_layers(weights, biases, header["activations"])


def _optional_arrays(net: Description) -> Arrays:
    arrays = {}
    if net.bounds:
        arrays["bounds"] = np.array(net.bounds)
    if net.domain:
        arrays |= domain_fields(net.domain)
    return arrays


def _read_optional_arrays(arrays: Arrays) -> dict[str, Any]:
    """As fields of a `Description`."""
    fields: dict[str, Any] = {}
    if "bounds" in arrays:
        fields["bounds"] = tuple(arrays.pop("bounds"))
    if "mean" in arrays:
        fields["domain"] = read_domain(*map(arrays.pop, ("mean", "covariance", "radius")))
    return fields


def _read_array(archive: zipfile.ZipFile, name: str, types: tuple[str, ...]) -> NDArray[Any]:
    """Unlike numpy.load, this allocates for the bytes that are there and not for the shape that is claimed."""
    data = read_member(archive, f"{name}.npy")
    prefix = io.BytesIO(data)
    np.lib.format.read_magic(prefix)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(prefix, max_header_size=256)
    if dtype.str[1:] not in types:
        raise ValueError(f"its {name} has type {dtype}; expected {' or '.join(np.dtype(code).name for code in types)}")
    if prod(shape) * dtype.itemsize != len(data) - prefix.tell():
        raise ValueError(f"its {name} claims the shape {shape}, but has {len(data) - prefix.tell():,} bytes")
    return np.frombuffer(data, dtype, offset=prefix.tell()).reshape(shape, order="F" if fortran_order else "C")

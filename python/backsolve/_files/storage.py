"""Saving and loading networks. docs/networks.md describes the .npz format."""

import io
import json
import os
import zipfile
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._arguments.tables import quote
from .._model.description import Description
from .._model.graph import Graph
from .._runtime.limits import check_memory
from .._runtime.writing import replacing
from .header import domain_fields, make_header, read_domain, read_header

# We write without compression. A file that someone has compressed may unpack to this much, and no more.
_MOST_EXPANSION, _ALWAYS_UNPACKED = 20, 1 << 24  # times its size; bytes


def save(net: Description, path: str | os.PathLike[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix == ".onnx":
        from .onnx_writer import write_onnx as write
    elif suffix == ".npz":
        write = _write_npz
    else:
        raise ValueError(f"cannot save to {path}; expected a name that ends in .npz or .onnx")
    with replacing(path) as temporary, temporary.open("wb") as file:
        try:
            write(net, file)
        except ValueError as error:
            raise ValueError(f"cannot save the network to {path}: {error}") from error


def load(path: str | os.PathLike[str]) -> Description:
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        try:
            if Path(path).suffix.lower() != ".onnx":
                return _read_npz(file, size)
            from .onnx_reader import read_onnx

            return read_onnx(file, size, Path(path).parent)
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib, json and NumPy each have errors of their own for damaged input
            reason = error if isinstance(error, ValueError) else f"it is damaged ({type(error).__name__}: {error})"
            raise ValueError(f"cannot load {path}: {reason}") from error


def _write_npz(net: Description, file: BinaryIO) -> None:
    arrays: dict[str, Any] = {}
    for k, layer in enumerate(net.graph.operations):
        arrays |= {f"weights_{k}": layer.weights, f"biases_{k}": layer.biases}
    if net.bounds:
        arrays["bounds"] = np.array(net.bounds)
    if net.domain:
        arrays |= domain_fields(net.domain)
    # A zip file's directory has no checksum, so the header lists what must be in it.
    header = make_header(net) | {
        "activations": [layer.activation for layer in net.graph.operations],
        "arrays": list(arrays),
    }
    np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def _read_npz(file: BinaryIO, size: int) -> Description:
    if not zipfile.is_zipfile(file):
        raise ValueError("it is cut short, or is not a network that backsolve saved; expected a .npz or .onnx file")
    with zipfile.ZipFile(file) as archive:
        if "header.npy" not in archive.namelist():
            raise ValueError(f"it is not a network that backsolve saved; it holds {quote(archive.namelist())}")
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > max(_MOST_EXPANSION * size, _ALWAYS_UNPACKED):
            raise ValueError(f"its {size:,} bytes claim to unpack to {unpacked:,}")
        check_memory(f"loading {file.name}", 2 * unpacked)
        header = json.loads(_read_array(archive, "header", "u1").tobytes())
        state = read_header(header)
        arrays = {name: _read_array(archive, name, "f8") for name in dict.fromkeys(header["arrays"])}

    layers = range(len(header["activations"]))
    weights, biases = ([arrays.pop(f"{name}_{k}") for k in layers] for name in ("weights", "biases"))
    state["bounds"], state["domain"] = tuple(arrays.pop("bounds")) if "bounds" in arrays else None, None
    if "mean" in arrays:
        state["domain"] = read_domain(*map(arrays.pop, ("mean", "covariance", "radius")))
    if arrays:
        raise ValueError(f"it is damaged: a network of {len(layers)} layers has no {quote(list(arrays))}")
    return Description(Graph.of_layers(weights, biases, header["activations"]), **state)


def _read_array(archive: zipfile.ZipFile, name: str, expected_type: str) -> NDArray[Any]:
    """Unlike numpy.load, this allocates for the bytes that are there and not for the shape that is claimed."""
    member = archive.getinfo(f"{name}.npy")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile unpacks others without limit
        raise ValueError(f"its {name} is compressed by method {member.compress_type}; expected none or deflate")
    with archive.open(member) as stream:
        data = stream.read(member.file_size)
    prefix = io.BytesIO(data)
    np.lib.format.read_magic(prefix)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(prefix, max_header_size=256)
    if dtype.str[1:] != expected_type:
        raise ValueError(f"its {name} has type {dtype}; expected {np.dtype(expected_type)}")
    if prod(shape) * dtype.itemsize != len(data) - prefix.tell():
        raise ValueError(f"its {name} claims the shape {shape}, but has {len(data) - prefix.tell():,} bytes")
    return np.frombuffer(data, dtype, offset=prefix.tell()).reshape(shape, order="F" if fortran_order else "C")

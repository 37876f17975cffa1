"""Saving and loading networks, in the format that a file's name asks for."""

import os
from pathlib import Path

from .._model.description import Description
from .._runtime.writing import replacing
from .npz import read_npz, write_npz


def save(net: Description, path: str | os.PathLike[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix == ".onnx":
        from .onnx_writer import write_onnx as write
    elif suffix == ".npz":
        write = write_npz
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
            match Path(path).suffix.lower():
                case ".onnx":
                    from .onnx_reader import read_onnx

                    return read_onnx(file, size, Path(path).parent)
                case ".keras" | ".h5" | ".hdf5":
                    from .keras_reader import read_keras

                    return read_keras(file, size)
                case ".m":
                    from .matlab_reader import read_matlab

                    return read_matlab(file, size)
            return read_npz(file, size)
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib, json and NumPy each have errors of their own for damaged input
            reason = error if isinstance(error, ValueError) else f"it is damaged ({type(error).__name__}: {error})"
            raise ValueError(f"cannot load {path}: {reason}") from error

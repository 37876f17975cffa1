"""The arrays and texts of a Keras HDF5 file, read in a process of their own.

The HDF5 library trusts what it reads: a few damaged bytes can make it loop for ever or ask for gigabytes. So this
file also runs as a script, with limits on its time and memory. It imports nothing of backsolve, to start quickly.
"""

import contextlib
import io
import json
import math
import os
import resource
import subprocess
import sys
from typing import Any, NamedTuple

import numpy as np

_SECONDS, _BYTES_PER_SECOND = 5, 10**7  # of CPU time: at least, and more for a large file
_LEAST_MEMORY = 1 << 30  # of address space, most of which libraries reserve and never touch
_TRAINING_STATE = ("optimizer", "optimizer_weights", "metrics")
_TEXTS = ("model_config", "keras_version", "weight_names")  # a long list goes on in weight_names0, weight_names1...


class Contents(NamedTuple):
    """By path, as in ``layers/dense/vars/0``. An attribute is named as if it were a member of its group."""

    arrays: dict[str, Any]
    texts: dict[str, list[str]]


def read_hdf5(data: bytes, most_bytes: int) -> Contents:
    """Its arrays may hold `most_bytes` in all."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path))),
        "HDF5_PLUGIN_PRELOAD": "::",  # no filter plugins
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, "-P", __file__, str(most_bytes), str(_SECONDS + most_bytes // _BYTES_PER_SECOND)]
    child = subprocess.run(command, input=data, capture_output=True, env=environment, check=False)
    if child.returncode < 0:
        raise ValueError(f"it is damaged: the HDF5 library crashed or did not finish (signal {-child.returncode})")
    if child.returncode:
        raise ValueError(child.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    stream = io.BytesIO(child.stdout)
    paths, texts = json.loads(stream.readline())
    return Contents({path: np.load(stream, allow_pickle=False) for path in paths}, texts)


def read_contents(data: bytes, most_bytes: int) -> Contents:
    import h5py  # type: ignore[import-untyped]

    contents = Contents({}, {})
    with h5py.File(io.BytesIO(data), "r") as file:
        links: dict[str, Any] = {"": h5py.HardLink()}
        file.visititems_links(links.__setitem__)
        for name, link in links.items():
            if not isinstance(link, h5py.HardLink):
                raise ValueError(f"its {name!r:.80} is a link to another place or file; Keras writes none")
        for name in links:
            path = name.replace("\\", "/")  # as written on Windows
            if path.partition("/")[0] in _TRAINING_STATE:
                continue
            item = file[name or "/"]
            if isinstance(item, h5py.Dataset):
                _check_storage(item, h5py)
                most_bytes -= max(item.nbytes, math.prod(item.chunks or [0]) * item.dtype.itemsize)
                if most_bytes < 0:
                    raise ValueError(f"its {name!r:.80} claims the shape {item.shape}, which the file cannot hold")
                if item.dtype.kind in "fiub":
                    contents.arrays[path] = np.asarray(item[()])
                elif item.attrs.get("dtype") == "bfloat16":  # the upper half of a float32
                    contents.arrays[path] = np.asarray(item[()].view("<u2").astype("u4") << 16).view("f4")
                continue
            for key in item.attrs:
                if key.startswith(_TEXTS):
                    texts = np.array(item.attrs[key], object).ravel()
                    if (most_bytes := most_bytes - sum(len(str(text)) for text in texts)) < 0:
                        raise ValueError(f"its {key!r:.80} is longer than the file can hold")
                    contents.texts[f"{path}/{key}"] = [t.decode() if isinstance(t, bytes) else str(t) for t in texts]
    return contents


def _check_storage(dataset: Any, h5py: Any) -> None:
    """Before anything else is asked of it: even a virtual dataset's shape may open other files."""
    plan, name = dataset.id.get_create_plist(), f"{dataset.name!r:.80}"
    if plan.get_layout() == h5py.h5d.VIRTUAL or plan.get_external_count():
        raise ValueError(f"its {name} is kept in other files, which are not read")
    built_in = (h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32)
    for code, *_ in map(plan.get_filter, range(plan.get_nfilters())):
        if code not in built_in:
            raise ValueError(f"its {name} needs the HDF5 filter {code}; expected none or gzip")
    if dataset.size and dataset.id.get_space_status() != h5py.h5d.SPACE_STATUS_ALLOCATED and not dataset.chunks:
        raise ValueError(f"its {name} claims the shape {dataset.shape}, but has no values")


def _serve(most_bytes: int, seconds: int) -> None:
    for kind, limit in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, seconds),
        (resource.RLIMIT_AS, _LEAST_MEMORY + 3 * most_bytes),
    ):
        with contextlib.suppress(ValueError):  # it is lower already
            resource.setrlimit(kind, (limit, limit))
    try:
        arrays, texts = read_contents(sys.stdin.buffer.read(), most_bytes)
    except Exception as error:
        reason = " ".join(str(error).split())
        sys.exit(reason if reason.startswith("its ") else f"it is damaged ({type(error).__name__}: {reason})")
    stream = io.BytesIO()
    stream.write(json.dumps([list(arrays), texts]).encode() + b"\n")
    for array in arrays.values():
        np.save(stream, array, allow_pickle=False)
    sys.stdout.buffer.write(stream.getbuffer())


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))

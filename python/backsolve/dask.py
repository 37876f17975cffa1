"""`backsolve.invert` over Dask arrays. It needs the extra ``dask``."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _invert
from ._arguments.columns import Columns
from ._arguments.tables import as_real, is_frame, is_series, read_table, row_labels, shared_row_labels
from ._invert import Between, Gaussian, Inversion
from ._network import Network, check_network
from ._runtime.optional import require

_dask = require("dask", "dask")
_array = require("dask.array", "dask")

__all__ = ["LazyInversion", "invert"]

_BY_OUTPUT = ("targets", "sigma", "tol")
_BY_INPUT = ("bounds", "fixed", "x0", "reference", "prior")
_CHUNK_VALUES = 1 << 20  # inputs and outputs in a chunk, if no argument brings chunks of its own


def invert(net: Network, targets: Any, **options: Any) -> "LazyInversion":
    """Plan a `backsolve.invert`, one task for each chunk of rows. The answers have the same bits as one call.

    `targets` and every option that varies by row may be Dask arrays or in memory. The first Dask array among them sets
    the chunks. Mistakes in the shared options raise now. `workers` is 1 by default, since Dask brings the threads.
    """
    check_network(net)
    splitter = _Splitter()
    arguments = {"targets": targets, "workers": 1, "progress": False, **options}
    for names, columns in ((_BY_OUTPUT, net._outputs), (_BY_INPUT, net._inputs)):
        for name in names:
            if arguments.get(name) is not None:
                arguments[name] = splitter.split_option(name, arguments[name], columns)
    job = _Job(net, arguments)
    parts = splitter.aligned(max(_CHUNK_VALUES // (net.layer_sizes[0] + net.layer_sizes[-1]), 1))
    sample = _solve(job, *(np.empty((0, part.shape[1])) for part in parts))
    indexed = [item for k, part in enumerate(parts) for item in (part, ("row", f"column {k}"))]
    shared = _dask.delayed(job, traverse=False)  # one key, so that a worker receives the network once
    meta = np.empty(0, object)
    blocks = _array.blockwise(_solve, ("row",), shared, None, *indexed, concatenate=True, meta=meta, token="invert")
    return LazyInversion(blocks, sample, splitter.row_labels(len(blocks)))


def _lazy(name: str) -> Any:
    def get(self: "LazyInversion") -> Any:
        sample = getattr(self._sample, name)
        chunks = (self._blocks.chunks[0], *sample.shape[1:])
        return self._blocks.map_blocks(getattr, name, new_axis=range(1, sample.ndim), chunks=chunks, meta=sample[:0])

    return property(get, doc=f"`Inversion.{name}`, as a Dask array.")


@dataclass(frozen=True, eq=False, repr=False)
class LazyInversion:
    """The arrays of an `Inversion`, as Dask arrays. Those that are computed together share one solve."""

    _blocks: Any  # a Dask array, each of whose chunks is an Inversion
    _sample: Inversion  # with the results' types and trailing shapes
    _row_labels: Any

    x = _lazy("x")
    status = _lazy("status")
    solved = _lazy("solved")
    converged = _lazy("converged")
    misfit = _lazy("misfit")
    n_evals = _lazy("n_evals")
    predicted = _lazy("predicted")
    at_bound = _lazy("at_bound")
    novelty = _lazy("novelty")
    p_value = _lazy("p_value")
    covariance = _lazy("covariance")
    std = _lazy("std")

    def persist(self, **settings: Any) -> "LazyInversion":
        """Solve now, and keep the answers on the workers."""
        return replace(self, _blocks=self._blocks.persist(**settings))

    def compute(self, **settings: Any) -> Inversion:
        """Solve, and gather the answers in this process."""
        return _joined(_dask.compute(*self._blocks.to_delayed(), **settings), self._row_labels)

    def __len__(self) -> int:
        return len(self._blocks)

    def __repr__(self) -> str:
        return f"<LazyInversion of {len(self):,} targets in {self._blocks.npartitions:,} chunks>"


@dataclass(frozen=True)
class _Slot:
    """Stands for a chunk of one of the arrays that vary by row."""

    index: int


class _Job:
    """All that the tasks share. It is no dataclass, which Dask would take apart."""

    def __init__(self, net: Network, arguments: dict[str, Any]) -> None:
        self.net, self.arguments = net, arguments


def _solve(job: _Job, *chunks: Any) -> Inversion:
    def fill(value: Any) -> Any:
        if isinstance(value, _Slot):
            return chunks[value.index]
        return tuple(map(fill, value)) if isinstance(value, tuple) else _map_within(value, fill)

    return _invert.invert(job.net, **fill(job.arguments))


def _map_within(value: Any, function: Callable[[Any], Any]) -> Any:
    """A dict, range or prior with `function` applied to its parts. Anything else comes back as it is."""
    if isinstance(value, Mapping):
        return {key: function(entry) for key, entry in value.items()}
    if isinstance(value, Between):
        return Between(function(value.low), function(value.high))
    if isinstance(value, Gaussian):
        return replace(value, mean=function(value.mean), std=function(value.std))
    return value


class _Splitter:
    """Takes what varies by row out of the arguments, by the rules of `read_option`, and leaves a `_Slot` for it."""

    def __init__(self) -> None:
        self._parts: list[tuple[str, Any]] = []  # an argument's name and an array of rows by columns
        self._labels: list[tuple[str, Any]] = []  # an argument's name and its pandas index, or None

    def split_option(self, name: str, value: Any, columns: Columns) -> Any:
        def split(part: Any, in_dict: bool) -> Any:
            if isinstance(part, Mapping | Between | Gaussian):
                return _map_within(part, lambda inner: split(inner, in_dict or isinstance(part, Mapping)))
            return None if part is None else self._split_array(name, part, columns, in_dict)

        def split_pair(pair: Any, in_dict: bool) -> Any:
            return tuple(split(side, in_dict) for side in pair) if np.iterable(pair) else pair

        if name == "bounds" and isinstance(value, Mapping):
            return {key: split_pair(pair, True) for key, pair in value.items()}
        if name == "fixed" and is_series(value):
            return value
        if name == "fixed" and is_frame(value):
            value = {key: value[key] for key in getattr(value, "columns", value)}
        return split_pair(value, False) if name == "bounds" else split(value, False)

    def _split_array(self, name: str, value: Any, columns: Columns, in_dict: bool) -> Any:
        labels = row_labels(value)
        if _dask.is_dask_collection(value):
            array = getattr(value, "data", value)  # an xarray DataArray holds a Dask array
            if not isinstance(array, _array.Array):
                raise TypeError(f"{name} is a Dask {type(value).__name__}; expected arrays, from to_dask_array(True)")
            if np.isnan(array.shape).any():
                raise ValueError(f"{name} has chunks of unknown size; call compute_chunk_sizes() on it")
        elif not in_dict and (is_frame(value) or is_series(value)):
            array, _, labels = read_table(name, value, columns.width, columns.names)
            array = array[0] if is_series(value) and len(array) == 1 else array
        else:
            array = as_real(name, value)
        if array.ndim > 2:
            raise ValueError(f"{name} has shape {array.shape}; expected rows by columns, so reshape a grid")
        if array.ndim == 1 and (in_dict or (columns.width == 1 and len(array) != 1)):
            array = array[:, None]
        if array.ndim < 2:
            return _dask.compute(array)[0]  # shared by all rows: the plan needs its few numbers now
        self._parts.append((name, array))
        self._labels.append((name, labels))
        return _Slot(len(self._parts) - 1)

    def row_labels(self, n_rows: int) -> Any:
        return shared_row_labels(entry for entry in self._labels if entry[1] is not None and len(entry[1]) == n_rows)

    def aligned(self, default_chunk: int) -> list[Any]:
        """The arrays as Dask arrays with the same chunks of whole rows. With none, one that stands for a single row."""
        parts = self._parts or [("targets", np.empty((1, 1)))]
        lengths = {len(array): name for name, array in parts if len(array) != 1}
        if len(lengths) > 1:
            found = " and ".join(f"{name} has {length:,}" for length, name in lengths.items())
            raise ValueError(f"the numbers of rows differ: {found}; expected one number, or single rows")
        n = next(iter(lengths), 1)
        lazy = (array for _, array in parts if isinstance(array, _array.Array) and len(array) == n)
        chunks = (next((array.chunks[0] for array in lazy), default_chunk), -1)
        return [_array.broadcast_to(_array.asanyarray(a), (n, a.shape[1])).rechunk(chunks) for _, a in parts]


def _joined(pieces: tuple[Inversion, ...], labels: Any) -> Inversion:
    first = pieces[0]
    arrays = {name for name, value in vars(first).items() if isinstance(value, np.ndarray)}
    fields: dict[str, Any] = {
        name: np.concatenate([getattr(piece, name) for piece in pieces])
        for name in arrays & first.__dataclass_fields__.keys()
    }
    return replace(first, **fields, _row_labels=labels)

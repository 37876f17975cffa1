"""`backsolve.invert` over Dask arrays and frames. It needs the extra ``dask``."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._arguments.containers import is_lazy
from ._invert import Inversion
from ._invert import invert as solve_now
from ._invert.solve import Problem, read_problem, solve
from ._network import Network
from ._runtime.optional import require

_dask = require("dask", "dask")
_array = require("dask.array", "dask")

__all__ = ["LazyInversion", "invert"]

_CHUNK_VALUES = 1 << 20  # inputs and outputs in a chunk, if no argument brings chunks of its own


def invert(
    net: Network, targets: Any, *, workers: int | None = 1, progress: bool | None = False, **options: Any
) -> "LazyInversion":
    """Plan a `backsolve.invert`, one task for each chunk of rows. The answers have the same bits as one call.

    `targets` and every option that varies by row may be held by Dask or in memory. The first that Dask holds sets the
    chunks. Mistakes in the shared options raise now. `workers` is 1 by default, since Dask brings the threads.
    """
    given = signature(solve_now).bind(net, targets, **options)
    given.apply_defaults()
    problem = read_problem(SimpleNamespace(**given.arguments), lazy=True)
    n = problem.n_rows
    parts = [part for option in problem.options.values() for part in option.parts]
    # A single row that serves many travels with the job. The others become the tasks' arguments.
    job = _Job(problem, [np.empty(0) if len(part) == n else np.asarray(part) for part in parts], workers, progress)
    by_row = [part for part in parts if len(part) == n]
    sample = _solve(job, np.arange(0), *(np.empty((0, *part.shape[1:])) for part in by_row))

    rows = _array.arange(n, chunks=(_row_chunks(by_row, net),))
    indexed = [rows, ("row",)]
    for k, part in enumerate(by_row):
        indexed += [_chunked(part, rows.chunks[0]), ("row", f"column {k}")[: part.ndim]]
    shared = _dask.delayed(job, traverse=False)  # one key, so that a worker receives the network once
    meta = np.empty(0, object)
    blocks = _array.blockwise(_solve, ("row",), shared, None, *indexed, concatenate=True, meta=meta, token="invert")
    return LazyInversion(blocks, sample, problem.row_labels)


def _row_chunks(parts: Iterable[Any], net: Network) -> tuple[int, ...] | int:
    first = next(filter(is_lazy, parts), None)
    if first is None:
        return max(_CHUNK_VALUES // (net.n_inputs + net.n_outputs), 1)
    return tuple(size for size in first.chunks[0] if size) or (0,)


def _chunked(part: Any, rows: tuple[int, ...]) -> Any:
    """As a Dask array whose chunks are whole rows."""
    chunks = (rows, *part.shape[1:])
    if not len(part):  # Dask cannot rechunk that
        return _array.empty(part.shape, chunks=chunks)
    return part.rechunk(chunks) if is_lazy(part) else _array.from_array(part, chunks)


class _Job:
    """All that the tasks share. It is no dataclass, which Dask would take apart."""

    def __init__(self, problem: Problem, parts: list[Any], workers: int | None, progress: bool | None) -> None:
        """`parts` stand for the options' arrays by row, with an empty one for each that a task is given."""
        self.problem, self.workers, self.progress = _with_parts(problem, parts), workers, progress
        self.parts = parts


def _with_parts(problem: Problem, parts: Iterable[Any], **changes: Any) -> Problem:
    remaining = iter(parts)
    options = {name: option.with_parts(remaining) for name, option in problem.options.items()}
    return replace(problem, options=options, row_labels=None, **changes)


def _solve(job: _Job, rows: Any, *chunks: Any) -> Inversion:
    given = iter(chunks)
    parts = [part if len(part) else next(given) for part in job.parts]
    problem = _with_parts(job.problem, parts, n_rows=len(rows), first_row=int(rows[0]) if len(rows) else 0)
    return solve(problem, job.workers, job.progress)


def _lazy(name: str) -> Any:
    def get(self: "LazyInversion") -> Any:
        sample = getattr(self._sample, name)
        chunks = (self._blocks.chunks[0], *sample.shape[1:])
        return self._blocks.map_blocks(getattr, name, new_axis=range(1, sample.ndim), chunks=chunks, meta=sample[:0])

    return property(get, doc=f"`Inversion.{name}`, as a Dask array.")


class LazyInversion:
    """The arrays of an `Inversion`, as Dask arrays. Those that are computed together share one solve.

    It is a Dask collection, so `dask.compute` and `dask.persist` take it too.
    """

    def __init__(self, blocks: Any, sample: Inversion, row_labels: Any) -> None:
        self._blocks = blocks  # a Dask array, each of whose chunks is an Inversion
        self._sample = sample  # with the results' types and trailing shapes
        self._row_labels = row_labels

    x = _lazy("x")
    status = _lazy("status")
    solved = _lazy("solved")
    converged = _lazy("converged")
    misfit = _lazy("misfit")
    n_evals = _lazy("n_evals")
    predicted = _lazy("predicted")
    predicted_std = _lazy("predicted_std")
    at_bound = _lazy("at_bound")
    novelty = _lazy("novelty")
    p_value = _lazy("p_value")
    covariance = _lazy("covariance")
    std = _lazy("std")

    def persist(self, **settings: Any) -> "LazyInversion":
        """Solve now, and keep the answers on the workers."""
        persisted: LazyInversion = _dask.persist(self, **settings)[0]
        return persisted

    def compute(self, **settings: Any) -> Inversion:
        """Solve, and gather the answers in this process."""
        return _joined(_dask.compute(*self._blocks.to_delayed(), **settings), self._row_labels)

    def __len__(self) -> int:
        return len(self._blocks)

    def __repr__(self) -> str:
        return f"<LazyInversion of {len(self):,} targets in {self._blocks.npartitions:,} chunks>"

    # Dask's collection protocol: the graph is that of the blocks, and the result is their join.
    __dask_optimize__ = staticmethod(_array.Array.__dask_optimize__)
    __dask_scheduler__ = staticmethod(_array.Array.__dask_scheduler__)

    def __dask_graph__(self) -> Any:
        return self._blocks.__dask_graph__()

    def __dask_layers__(self) -> Any:
        return self._blocks.__dask_layers__()

    def __dask_keys__(self) -> Any:
        return self._blocks.__dask_keys__()

    def __dask_tokenize__(self) -> Any:
        return "LazyInversion", self._blocks.name

    def __dask_postcompute__(self) -> tuple[Callable[..., Inversion], tuple[Any, ...]]:
        return _joined, (self._row_labels,)

    def __dask_postpersist__(self) -> tuple[Callable[..., "LazyInversion"], tuple[Any, ...]]:
        return self._rebuild, ()

    def _rebuild(self, graph: Any, *, rename: Mapping[str, str] | None = None) -> "LazyInversion":
        rebuild, arguments = self._blocks.__dask_postpersist__()
        return LazyInversion(rebuild(graph, *arguments, rename=rename), self._sample, self._row_labels)


def _joined(pieces: Sequence[Inversion], labels: Any) -> Inversion:
    first = pieces[0]
    arrays = {name for name, value in vars(first).items() if isinstance(value, np.ndarray)}
    fields: dict[str, Any] = {
        name: np.concatenate([getattr(piece, name) for piece in pieces])
        for name in arrays & first.__dataclass_fields__.keys()
    }
    return replace(first, **fields, _row_labels=labels)

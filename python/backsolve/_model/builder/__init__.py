"""The one builder of graphs. Run NumPy code on the array that `trace` gives, and pass its result to `build`.

traced, ufuncs, functions, contraction, cells   NumPy's interface, in terms of a few operations
terms, tape, arithmetic, recognition            what those operations record
simplifying, emitting                           from the record to a graph
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..graph import Graph, Kind
from . import functions  # noqa: F401  (fills the tables of NumPy's functions)
from .emitting import emit
from .tape import Tape
from .terms import make_terms
from .traced import Traced, find_traced, lifted

__all__ = ["Traced", "apply", "build", "find_traced", "trace"]


def trace(n_inputs: int, *, rows: int = 1, precision: DTypeLike = np.float64) -> Traced:
    """The inputs, of shape (rows, n_inputs).

    Args:
        n_inputs: p.
        rows: With one row the array may be given any shape. With more, a step that mixes rows is refused.
        precision: That of the source's constants, to which a spelled-out activation must match.
    """
    tape = Tape(n_inputs, rows, precision)
    terms = make_terms(np.tile(tape.steps[1].values, (rows, 1)))
    terms["row"] = np.arange(rows)[:, None] + 1
    return Traced(tape, terms)


def build(*outputs: Any) -> Graph:
    """The graph that gives these arrays, with each row of each flattened, and all side by side."""
    arrays = lifted(*outputs)
    tape, n = arrays[0].tape, arrays[0].tape.n_rows
    for array in arrays:
        if not array.size or (n > 1 and array.shape[:1] != (n,)):
            raise ValueError(f"it gives shape {array.shape} for {n} rows; expected one or more outputs for each row")
    arrays[0].check_room(sum(array.size for array in arrays))
    terms = np.hstack([array.terms.reshape(n, -1) for array in arrays])
    in_place = (terms["row"] == 0) | (terms["row"] == np.arange(n)[:, None] + 1)
    terms["row"] = 0
    if not in_place.all() or terms.tobytes() != terms[0].tobytes() * n:
        raise ValueError("it mixes rows, or treats them differently; each row's outputs must depend on that row alone")
    with np.errstate(all="ignore"):  # what is not finite is refused by name
        return emit(tape, terms[0])


def apply(graph: Graph, x: Traced) -> Traced:
    """A graph's outputs, for inputs along the last axis of x."""
    vectors: list[Any] = [x.astype(float)]

    def read(numbers: Any) -> Any:
        sources = np.searchsorted(graph.starts, numbers, "right") - 1
        result = np.empty_like(vectors[0], shape=(*x.shape[:-1], len(numbers)))
        for k in np.unique(sources):
            result[..., sources == k] = vectors[k][..., numbers[sources == k] - graph.starts[k]]
        return result

    for operation in graph.operations:
        run = np.arange(operation.operand_width)
        match operation.kind:
            case Kind.PRODUCT:
                runs = read(operation.first + run).reshape(*x.shape[:-1], -1, operation.weights.shape[1])
                z = (runs.product(operation.weights) + operation.biases).reshape(*x.shape[:-1], -1)
            case Kind.SCALE:
                z = read(operation.first + run) * operation.weights + operation.biases
            case Kind.CONSTANT:
                z = np.full_like(vectors[0], operation.biases, shape=(*x.shape[:-1], operation.width))
            case Kind.SELECT:
                z = read(operation.indices)
            case kind:
                z = x.combine(kind, read(operation.first + run), read(operation.second + run))
        vectors.append(z if operation.activation == "identity" else z.activate(operation.activation))
    return vectors[-1]  # type: ignore[no-any-return]

"""Sums and matrix products. All are written as einsum, which becomes products with constant matrices where it can."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._arguments.tables import as_real
from ..graph import MAX_VECTOR
from .cells import holds_cells
from .terms import is_constant
from .traced import Traced, find_traced, lifted

_Labels = Sequence[Hashable]  # one for each axis
_TINY_MATRIX = 4  # weights, up to which a batch of matrices is cheaper elementwise than as a product each


def einsum(subscripts: str, *operands: Any, optimize: Any = None) -> Any:
    if not isinstance(subscripts, str):
        raise ValueError("einsum is supported only with a string of subscripts")
    arrays = _operands(*operands)
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    labels = [_labels(text, array.ndim) for text, array in zip(given.split(","), arrays, strict=True)]
    n_broadcast = max(sum(isinstance(label, int) for label in own) for own in labels)
    if not arrow:
        wanted = "..." + "".join(sorted(letter for letter, n in Counter(given).items() if n == 1 and letter.isalpha()))
    output = _labels(wanted, len(wanted.replace("...", "")) + n_broadcast * ("..." in wanted))
    result, own = arrays[0], labels[0]
    for k in range(1, len(arrays)):
        later = {*output, *(label for others in labels[k + 1 :] for label in others)}
        kept = [label for label in dict.fromkeys([*own, *labels[k]]) if label in later]
        result, own = _contract(result, own, arrays[k], labels[k], kept), kept
    return _summed(result, own, output)


def matmul(a: Any, b: Any) -> Any:
    a, b = _operands(a, b)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"matmul cannot multiply the shapes {a.shape} and {b.shape}")
    if isinstance(b, np.ndarray) and b.ndim == 2:
        return a.product(b.T)
    left, right = ("...i" if a.ndim > 1 else ""), ("k" if b.ndim > 1 else "")
    return einsum(f"{left}j,{'...j' if right else 'j'}{right}->...{left[3:]}{right}", a, b)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = _operands(a, b)
    pairs = (range(a.ndim - axes, a.ndim), range(axes)) if isinstance(axes, int) else axes
    left, right = normalize_axis_tuple(pairs[0], a.ndim), normalize_axis_tuple(pairs[1], b.ndim)
    if [a.shape[axis] for axis in left] != [b.shape[axis] for axis in right]:
        raise ValueError(f"a dot product cannot multiply the shapes {a.shape} and {b.shape}")
    labels = [left[right.index(axis)] if axis in right else a.ndim + axis for axis in range(b.ndim)]
    return _contract(a, range(a.ndim), b, labels, [label for label in (*range(a.ndim), *labels) if label not in left])


def dot(a: Any, b: Any) -> Any:
    a, b = _operands(a, b)
    return tensordot(a, b, (-1, -min(b.ndim, 2))) if a.ndim and b.ndim else a * b


def inner(a: Any, b: Any) -> Any:
    a, b = _operands(a, b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def sum_last_axis(a: Any) -> Any:
    return a.product(np.ones((1, a.shape[-1])))[..., 0] if a.shape[-1] != 1 else a[..., 0].astype(float)


def _operands(*values: Any) -> list[Any]:
    """Constants stay plain arrays, since a matrix may be far larger than a vector."""
    traced = lifted(find_traced(values))[0]
    return [as_real("a matrix", v) if find_traced(v) is None and not holds_cells(v) else traced.lift(v) for v in values]


def _labels(text: str, ndim: int) -> list[Hashable]:
    """The axes that an ellipsis stands for are counted from its end."""
    before, dots, after = text.partition("...")
    count = ndim - len(before) - len(after)
    if count < 0 or (count and not dots):
        raise ValueError(f"einsum has the subscripts {text!r} for an array with {ndim} axes")
    if len(set(before + after)) < len(before + after):
        raise ValueError(f"einsum is not supported with a repeated subscript, as in {text!r}; use np.diagonal")
    return [*before, *range(-count, 0), *after]


def _arranged(array: Any, labels: _Labels, order: _Labels) -> Any:
    """With an axis of length 1 for each label that it lacks."""
    moved = array.transpose([labels.index(label) for label in order if label in labels])
    return moved.reshape([array.shape[labels.index(label)] if label in labels else 1 for label in order])


def _summed(array: Any, labels: _Labels, output: _Labels) -> Any:
    if missing := set(output) - set(labels):
        raise ValueError(f"einsum has the output subscript {missing.pop()!r}, which no operand has")
    extra = [label for label in labels if label not in output]
    moved = _arranged(array, labels, [*output, *extra])
    return moved.sum(axis=tuple(range(len(output), moved.ndim))) if extra else moved


def _contract(a: Any, a_labels: _Labels, b: Any, b_labels: _Labels, output: _Labels) -> Any:
    if not isinstance(a, Traced) or is_constant(a.terms).all():
        a, a_labels, b, b_labels = b, b_labels, a, a_labels
    if isinstance(b, Traced) and isinstance(a, Traced) and is_constant(b.terms).all():
        b = b.terms["shift"]
    labels = list(dict.fromkeys([*a_labels, *b_labels]))
    a, b = _arranged(a, a_labels, labels), _arranged(b, b_labels, labels)
    shape = np.broadcast_shapes(a.shape, b.shape)
    summed = [axis for axis, label in enumerate(labels) if label not in output]
    if not isinstance(a, Traced) or isinstance(b, Traced) or not summed:
        return _summed(a * b, labels, output)

    # Along some axes the same matrix acts on each run, along some lie its outputs, and along the rest it differs.
    others = [axis for axis in range(len(labels)) if axis not in summed]
    runs = [axis for axis in others if b.shape[axis] == 1]
    outputs = [axis for axis in others if axis not in runs and a.shape[axis] == 1]
    batch = [axis for axis in others if axis not in runs + outputs]

    def blocks(array: Any, own: list[int], absent: list[int]) -> Any:
        full = np.broadcast_to(array, [1 if axis in absent else size for axis, size in enumerate(shape)])
        sizes = [math.prod(shape[axis] for axis in group) for group in (batch, own, summed)]
        return full.transpose(batch + own + absent + summed).reshape(sizes)

    a.check_room(math.prod(shape[axis] for axis in others))
    n_matrices, size = math.prod(shape[axis] for axis in batch), math.prod(shape)
    if n_matrices > 1 and b.size <= _TINY_MATRIX * n_matrices and size <= MAX_VECTOR * a.tape.n_rows:
        return _summed(a * b, labels, output)
    pairs = zip(blocks(a, runs, outputs), blocks(b, outputs, runs), strict=True)
    result = np.stack([vectors.product(matrix) for vectors, matrix in pairs])
    order = batch + runs + outputs
    return _arranged(result.reshape([shape[axis] for axis in order]), [labels[axis] for axis in order], output)

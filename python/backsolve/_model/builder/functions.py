"""NumPy's functions on traced arrays."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from . import contraction
from .terms import is_constant
from .traced import FUNCTIONS, UFUNCS, Traced, find_traced, lifted
from .ufuncs import where


def _rearranged(function: Callable[..., Any], a: Any, *arguments: Any, **options: Any) -> Any:
    """NumPy does the same to the terms."""
    if find_traced([*arguments, *options.values()]) is not None:
        raise ValueError(f"{function.__name__} is not supported with computed indices or counts")
    result = function(a.terms, *arguments, **options)
    if result is a.terms:
        return a
    return type(result)(map(a.holding, result)) if isinstance(result, list | tuple) else a.holding(result)


def _joined(function: Callable[..., Any], arrays: Any, *arguments: Any, **options: Any) -> Traced:
    parts = lifted(*arrays)
    parts[0].check_room(sum(part.size for part in parts))
    terms = function([part.terms for part in parts], *arguments, **options)
    return Traced(parts[0].tape, terms, all(part.is_boolean for part in parts))


def _each(function: Callable[..., Any], *arrays: Any) -> Any:
    results = tuple(_rearranged(function, array) for array in lifted(*arrays))
    return results if len(results) > 1 else results[0]


def _broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(np.broadcast_to(array, shape) for array in lifted(*arrays))


def _repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    a.check_room(int(a.size * np.mean(repeats)))
    return _rearranged(np.repeat, a, repeats, axis)


def _tile(a: Any, reps: Any) -> Any:
    a.check_room(a.size * math.prod(np.ravel(reps).tolist()))
    return _rearranged(np.tile, a, reps)


def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    if axis is None:
        return a.ravel()[indices]
    return a[(slice(None),) * normalize_axis_tuple(axis, a.ndim)[0] + (indices,)]


def _insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    arr, values = lifted(arr, values)
    return _rearranged(np.insert, arr, obj, values.terms, axis)


def _pad(array: Any, pad_width: Any, mode: str = "constant") -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise ValueError(f"numpy.pad is not supported with the mode {mode!r}")
    array.check_room(math.prod((np.broadcast_to(pad_width, (array.ndim, 2)).sum(axis=1) + array.shape).tolist()))
    return _rearranged(np.pad, array, pad_width, mode)


def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return np.broadcast_to(a.lift(fill_value), a.shape if shape is None else shape).astype(dtype or a.dtype)


def _filled_like(fill_value: float, a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return _full_like(a, fill_value, dtype, shape=shape)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit, side in ((a_min, np.maximum), (min, np.maximum), (a_max, np.minimum), (max, np.minimum)):
        a = a if limit is None else side(a, limit)
    return a


def _round(a: Any, decimals: int = 0) -> Any:
    return np.rint(a * 10.0**decimals) / 10.0**decimals


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


def _reduced(reduce_last: Callable[[Any], Any], a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    kept = [k for k in range(a.ndim) if k not in axes]
    count = math.prod(a.shape[k] for k in axes)
    result = reduce_last(a.transpose([*kept, *axes]).reshape(*(a.shape[k] for k in kept), count))
    return np.expand_dims(result, axes) if keepdims else result


def _in_pairs(ufunc: Any, a: Any) -> Any:
    """Reduce the last axis by halves."""
    while (half := a.shape[-1] // 2) > 0:
        a = np.concatenate([ufunc(a[..., :half], a[..., half : 2 * half]), a[..., 2 * half :]], axis=-1)
    return a[..., 0]


def _accumulated(ufunc: Any, a: Any, axis: int | None = None) -> Any:
    """A scan in log2(n) steps (Hillis and Steele, 1986)."""
    result = np.moveaxis(a.ravel() if axis is None else a, axis or 0, -1).astype(float)
    for reach in (2**k for k in range((result.shape[-1] - 1).bit_length())):
        result[..., reach:] = ufunc(result[..., reach:], result[..., :-reach])
    return np.moveaxis(result, -1, axis or 0)


_sum = partial(_reduced, contraction.sum_last_axis)


def _mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = _sum(a, axis, keepdims=keepdims)
    return total / (a.size // total.size)


def _var(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    total = _sum(np.square(a - _mean(a, axis, keepdims=True)), axis, keepdims=keepdims)
    return total / (a.size // total.size - ddof)


def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    a, weights = lifted(a, 1 if weights is None else weights)
    if weights.ndim == 1 and a.ndim > 1:
        weights = np.moveaxis(weights.reshape(-1, *[1] * (a.ndim - 1)), 0, axis)
    total = _sum(np.broadcast_to(weights, a.shape), axis, keepdims=keepdims)
    return _sum(a * weights, axis, keepdims=keepdims) / total


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None and not isinstance(axis, int):
        raise ValueError("numpy.linalg.norm is supported with an ord only along one axis")
    if ord in (np.inf, -np.inf):
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    order = 2 if ord is None else ord
    return _sum(x * x if order == 2 else abs(x) ** order, axis, keepdims=keepdims) ** (1 / order)


def _solve(a: Any, b: Any) -> Any:
    if find_traced(a) is not None:
        raise ValueError("numpy.linalg.solve is supported only with a constant matrix")
    return np.linalg.inv(a) @ b


def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    a = np.moveaxis(a, axis, -1)
    for _ in range(n):
        a = a[..., 1:] - a[..., :-1]
    return np.moveaxis(a, -1, axis)


def _trapezoid(y: Any, x: Any = None, dx: float = 1.0, axis: int = -1) -> Any:
    y = np.moveaxis(y, axis, -1)
    steps = dx if x is None else np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    return _sum((y[..., 1:] + y[..., :-1]) * steps, -1) / 2


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    """Each x takes the line of its own segment alone, so small values keep their digits and a knot has a slope."""
    if find_traced(xp) is not None:
        raise ValueError("numpy.interp is not supported with computed positions xp")
    xp, (x, fp) = np.asarray(xp, float), lifted(x, fp)
    widths = np.diff(xp)
    if not len(widths) or not (widths >= 0).all():
        raise ValueError("numpy.interp needs two or more positions xp, in increasing order")
    segments = (xp[:-1], fp[:-1], np.diff(fp) / np.where(widths > 0, widths, 1))
    if is_constant(x.terms).all():
        chosen = np.searchsorted(xp[1:-1], x.terms["shift"], "right")
        start, value, slope = (column[chosen] for column in segments)
    else:
        is_within = -np.diff((x[..., None] >= np.r_[-np.inf, xp[1:-1], np.inf]).astype(float))
        start, value, slope = (is_within @ column for column in segments)
    inside = value + slope * (x - start)
    return _select(
        [x < xp[0], x > xp[-1]], [fp[0] if left is None else left, fp[-1] if right is None else right], inside
    )


def _polyval(p: Any, x: Any) -> Any:
    result = 0 * x
    for coefficient in p:
        result = result * x + coefficient
    return result


_REARRANGING = (
    *("array_split", "broadcast_to", "copy", "delete", "diagonal", "dsplit", "expand_dims", "flip", "fliplr", "flipud"),
    *("hsplit", "matrix_transpose", "moveaxis", "ravel", "reshape", "roll", "rollaxis", "split", "squeeze", "swapaxes"),
    *("transpose", "tril", "triu", "vsplit"),
)
_JOINING = (np.column_stack, np.concatenate, np.dstack, np.hstack, np.stack, np.vstack)
_REDUCING = {
    np.multiply: (np.prod,),
    np.maximum: (np.max, np.amax),
    np.minimum: (np.min, np.amin),
    np.logical_and: (np.all,),
    np.logical_or: (np.any,),
    np.logaddexp: (),
}

FUNCTIONS.update({getattr(np, name): partial(_rearranged, getattr(np, name)) for name in _REARRANGING})
FUNCTIONS.update({function: partial(_joined, function) for function in _JOINING})
FUNCTIONS.update({function: partial(_each, function) for function in (np.atleast_1d, np.atleast_2d, np.atleast_3d)})
for _ufunc, _functions in _REDUCING.items():
    FUNCTIONS.update(dict.fromkeys(_functions, partial(_reduced, partial(_in_pairs, _ufunc))))
    UFUNCS[f"{_ufunc.__name__}.reduce"] = partial(_reduced, partial(_in_pairs, _ufunc), axis=0)
    UFUNCS[f"{_ufunc.__name__}.accumulate"] = partial(_accumulated, _ufunc, axis=0)
UFUNCS["add.reduce"] = partial(_sum, axis=0)
UFUNCS["add.accumulate"] = partial(_accumulated, np.add, axis=0)
UFUNCS["matmul"] = contraction.matmul
UFUNCS["vecdot"] = partial(contraction.einsum, "...i,...i->...")
FUNCTIONS.update(
    {
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
        np.size: lambda a, axis=None: np.size(a.terms, axis),
        np.real: lambda a: a,
        np.astype: Traced.astype,
        np.broadcast_arrays: _broadcast_arrays,
        np.append: lambda arr, values, axis=None: np.concatenate([arr, values], axis),
        np.insert: _insert,
        np.repeat: _repeat,
        np.tile: _tile,
        np.take: _take,
        np.pad: _pad,
        np.full_like: _full_like,
        np.zeros_like: partial(_filled_like, 0),
        np.empty_like: partial(_filled_like, 0),
        np.ones_like: partial(_filled_like, 1),
        np.where: where,
        np.select: _select,
        np.clip: _clip,
        np.round: _round,
        np.around: _round,
        np.einsum: contraction.einsum,
        np.dot: contraction.dot,
        np.inner: contraction.inner,
        np.tensordot: contraction.tensordot,
        np.linalg.multi_dot: partial(reduce, np.dot),
        np.linalg.solve: _solve,
        np.outer: lambda a, b: np.multiply.outer(np.ravel(a), np.ravel(b)),
        np.trace: lambda a, offset=0, axis1=0, axis2=1: _sum(np.diagonal(a, offset, axis1, axis2), -1),
        np.sum: _sum,
        np.mean: _mean,
        np.average: _average,
        np.var: _var,
        np.std: lambda *arguments, **options: np.sqrt(_var(*arguments, **options)),
        np.linalg.norm: _norm,
        np.cumsum: partial(_accumulated, np.add),
        np.cumprod: partial(_accumulated, np.multiply),
        np.diff: _diff,
        np.trapezoid: _trapezoid,
        np.interp: _interp,
        np.polyval: _polyval,
    }
)

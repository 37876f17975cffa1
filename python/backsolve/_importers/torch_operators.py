"""PyTorch's ATen operators in NumPy, by name and with their own arguments.

Views need no entry, nor do versions that work in place, nor operators that PyTorch can decompose into these.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._model import layers
from .._model.builder import Traced, find_traced
from .._model.layers import activate

SHAPE_ONLY = (  # their results do not depend on their operands' values, or share their memory
    *(f"{fill}_like" for fill in ("zeros", "ones", "empty", "full")),
    *(f"new_{fill}" for fill in ("zeros", "ones", "empty", "empty_strided", "full")),
    *("unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "assert_tensor_metadata", "is_same_size"),
)


def _divide(a: Any, b: Any, *, rounding_mode: str | None = None) -> Any:
    return a / b if rounding_mode is None else getattr(np, rounding_mode)(a / b)


def _add_product(c: Any, a: Any, b: Any, *, beta: float = 1, alpha: float = 1) -> Any:
    return alpha * (a @ b) + (beta * c if beta else 0)


def _trilinear(a: Any, b: Any, c: Any, *axes: Any) -> Any:
    """As Bilinear calls it: the axes that each operand lacks, and then those that are summed."""
    a, b, c = (np.expand_dims(array, tuple(absent)) for array, absent in zip((a, b, c), axes, strict=False))
    return np.sum(a * b * c, tuple(axes[3]))


def _glu(x: Any, dim: int = -1) -> Any:
    values, gates = np.split(x, 2, dim)
    return values * activate("logistic", gates)


def _softplus(z: Any, beta: float = 1, threshold: float = 20) -> Any:
    smooth = activate("softplus", beta * z) / beta
    return smooth if threshold >= layers.LEAST_SOFTPLUS_THRESHOLD else np.where(beta * z > threshold, z, smooth)


def _axes(dim: Any) -> Any:
    return None if dim is None or dim == [] else tuple(dim) if isinstance(dim, list) else dim


def _reduce(function: Callable[..., Any], x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return function(x, _axes(dim), keepdims=keepdim)


def _variance(x: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    return np.var(x, _axes(dim), ddof=1 if correction is None else correction, keepdims=keepdim)


def _with_mean(spread: Callable[..., Any], x: Any, dim: Any = None, **options: Any) -> Any:
    return spread(x, dim, **options), _reduce(np.mean, x, dim, options.get("keepdim", False))


def _deviation(*arguments: Any, **options: Any) -> Any:
    return np.sqrt(_variance(*arguments, **options))


def _norm(x: Any, order: float = 2, dim: Any = None, keepdim: bool = False) -> Any:
    if np.isinf(order):
        return _reduce(np.max if order > 0 else np.min, abs(x), dim, keepdim)
    return _reduce(np.sum, x * x if order == 2 else abs(x) ** order, dim, keepdim) ** (1 / order)


def _batch_norm(x: Any, *parameters: Any) -> Any:
    *arrays, training, _, epsilon = parameters
    if not training:
        return layers.batch_norm(x, *arrays, epsilon)  # type: ignore[call-arg]
    if len(x) > 1:
        raise ValueError("it uses the statistics of each batch")
    return layers.group_norm(x, arrays[0], arrays[1], x.shape[1], epsilon)  # as InstanceNorm calls it


def _key(indices: Sequence[Any]) -> tuple[Any, ...]:
    if find_traced(indices) is not None:
        raise ValueError("it indexes by computed values; use torch.where")
    return tuple(slice(None) if index is None else index for index in indices)


def _index_put(x: Any, indices: Sequence[Any], values: Any, accumulate: bool = False) -> Any:
    if accumulate:
        raise ValueError("it accumulates")
    if len(indices) == 1 and isinstance(mask := indices[0], Traced) and mask.is_boolean and values.size == 1:
        return np.where(mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim)), values.reshape(()), x)
    return layers.scattered(x, _key(indices), values)


def _scatter(x: Any, dim: int, index: Any, source: Any) -> Any:
    part = source[tuple(map(slice, index.shape))] if np.ndim(source) else np.array(source)
    return layers.scattered(x, _key(layers.along_axis(index, dim)), part)


def _both_sides(padding: Sequence[int]) -> layers.Pads:
    return [(size, size) for size in padding]


def _pad(mode: str, x: Any, pad: Sequence[int], value: float = 0.0) -> Any:
    return layers.padded(x, list(zip(pad[::2], pad[1::2], strict=True))[::-1], value, mode)


def _convolution(x: Any, kernel: Any, bias: Any, *options: Any) -> Any:
    strides, padding, dilations, transposed, extra, n_groups = options[:6]
    if not transposed:
        return layers.convolution(x, kernel, bias, strides, _both_sides(padding), dilations, n_groups)
    cuts = [(cut, cut - more) for cut, more in zip(padding, extra, strict=True)]
    return layers.transposed_convolution(x, kernel, bias, strides, cuts, dilations, n_groups)


def _max_pool(x: Any, sizes: Any, strides: Any = (), padding: Any = (0, 0), dilations: Any = (1, 1), *_: Any) -> Any:
    return layers.max_pool(x, sizes, strides or sizes, _both_sides(padding), dilations)


def _average_pool(
    x: Any, sizes: Any, strides: Any = (), padding: Any = (0, 0), ceil_mode: bool = False, count_pads: bool = True
) -> Any:
    return layers.average_pool(x, sizes, strides or sizes, _both_sides(padding), count_pads)


def _attention(query: Any, key: Any, value: Any, *switches: Any, attn_mask: Any = None, scale: Any = None) -> Any:
    if any(switches):
        raise ValueError("it is causal or has dropout")
    scores = query @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    return layers.softmax(layers.affine(scores, None, attn_mask), -1) @ value


_SAME_NAME = (
    *("abs", "sign", "sqrt", "reciprocal", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh"),
    *("floor", "ceil", "trunc", "round", "remainder", "fmod", "floor_divide", "hypot", "copysign", "heaviside", "pow"),
    *("maximum", "minimum", "fmax", "fmin", "where", "stack", "dot", "cumsum", "cumprod", "tril", "triu"),
    *(f"{family}_{name}" for family in ("logical", "bitwise") for name in ("and", "or", "xor", "not")),
)
_REDUCTIONS = ("sum", "mean", "prod", "max", "min", "amax", "amin", "any", "all")

OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_NAME},
    **{name: getattr(operator, name) for name in ("mul", "neg", "eq", "lt", "le", "gt", "ge")},
    **{name: partial(activate, name) for name in ("relu", "silu", "mish", "erf")},
    **{name: partial(_reduce, getattr(np, name)) for name in _REDUCTIONS},
    **dict.fromkeys(("clone", "to_copy", "nan_to_num"), lambda x, *_: x),
    **dict.fromkeys(("copy", "fill"), lambda x, source, *_: np.broadcast_to(source, x.shape)),
    **dict.fromkeys(("isnan", "isinf"), lambda x: np.zeros(x.shape, bool)),
    "ne": lambda a, b: np.ones(a.shape, bool) if np.isscalar(b) and b == np.inf else a != b,  # as in isfinite
    "zero": lambda x: np.zeros(x.shape),
    # Arithmetic
    "add": lambda a, b, alpha=1: a + (b if alpha == 1 else alpha * b),
    "sub": lambda a, b, alpha=1: a - alpha * b,
    "rsub": lambda a, b, alpha=1: b - alpha * a,
    "div": _divide,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erfc": lambda x: 1 - activate("erf", x),
    "clamp": lambda x, low=None, high=None: np.clip(x, low, high),
    "clamp_min": np.maximum,
    "clamp_max": np.minimum,
    "masked_fill": lambda x, mask, value: np.where(mask, value, x),
    "lerp": lambda start, end, weight: start + weight * (end - start),
    **dict.fromkeys(("mm", "bmm", "mv"), np.matmul),
    **dict.fromkeys(("addmm", "baddbmm", "addmv"), _add_product),
    "trilinear": _trilinear,
    # Activations
    "sigmoid": partial(activate, "logistic"),
    "log_sigmoid_forward": lambda z: -activate("softplus", -z),
    "leaky_relu": lambda z, slope=0.01: layers.leaky_relu(z, slope),
    "rrelu_with_noise": lambda z, _, low=1 / 8, high=1 / 3, training=False: layers.leaky_relu(z, (low + high) / 2),
    "prelu_kernel": layers.leaky_relu,
    "elu": layers.elu,
    "celu": lambda z, alpha=1: layers.elu(z, alpha, 1, 1 / alpha),
    "gelu": layers.gelu,
    "glu": _glu,
    "softplus": _softplus,
    "hardtanh": lambda z, low=-1, high=1: np.clip(z, low, high),
    "hardsigmoid": layers.hard_sigmoid,
    "hardswish": lambda z: z * layers.hard_sigmoid(z),
    **dict.fromkeys(("softmax", "safe_softmax"), lambda z, dim, *_: layers.softmax(z, dim)),
    "log_softmax": lambda z, dim, *_: z - layers.log_sum_exp(z, dim),
    # Statistics
    "logsumexp": partial(_reduce, layers.log_sum_exp),
    "var": _variance,
    "std": _deviation,
    "var_mean": partial(_with_mean, _variance),
    "std_mean": partial(_with_mean, _deviation),
    **dict.fromkeys(("norm", "linalg_vector_norm"), _norm),
    "cdist_forward": lambda a, b, order, _: _norm(a[..., None, :] - b[..., None, :, :], order, -1),
    **dict.fromkeys(("native_batch_norm", "native_batch_norm_legit"), _batch_norm),
    "native_batch_norm_legit_no_training": lambda x, *rest: _batch_norm(x, *rest[:4], False, *rest[4:]),
    "native_layer_norm": lambda x, shape, w, b, eps: layers.affine(layers.standardised(x, -len(shape), eps), w, b),
    "native_group_norm": lambda x, scale, bias, *sizes: layers.group_norm(x, scale, bias, *sizes[3:]),
    # Moving values about
    "cat": lambda parts, dim=0: np.concatenate([part for part in parts if part.size], dim),
    "repeat": np.tile,
    "flip": lambda x, dims: np.flip(x, tuple(dims)),
    **dict.fromkeys(("index", "unsafe_index"), lambda x, indices: x[_key(indices)]),
    "index_select": lambda x, dim, index: np.take(x, np.ravel(*_key([index])), dim),
    "gather": lambda x, dim, index, sparse_grad=False: x[_key(layers.along_axis(index, dim))],
    "index_put": _index_put,
    "scatter": _scatter,
    "select_scatter": lambda x, source, dim, at: layers.scattered(x, _key([None] * (dim % x.ndim) + [at]), source),
    "slice_scatter": lambda x, source, dim=0, start=None, end=None, step=1: layers.scattered(
        x, _key([None] * (dim % x.ndim) + [slice(start, end, step)]), source
    ),
    "constant_pad_nd": partial(_pad, "constant"),
    **dict.fromkeys(("reflection_pad1d", "reflection_pad2d"), partial(_pad, "reflect")),
    **dict.fromkeys(("replication_pad1d", "replication_pad2d"), partial(_pad, "edge")),
    # Windows and attention
    "convolution": _convolution,
    "max_pool2d_with_indices": _max_pool,
    "avg_pool2d": _average_pool,
    "scaled_dot_product_flash_attention_for_cpu": _attention,
}

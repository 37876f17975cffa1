"""Keras's activations, and the operations that a model applies between its layers (keras.ops and tf.*).

Each has the parameters that Keras gives it, so that one which is not known here is refused.
"""

import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from .._model import layers
from .._model.layers import activate

EPSILON = 1e-7  # keras.config.epsilon(), which files do not record
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def snake_case(name: str) -> str:
    """As Keras names a class's groups of weights."""
    return re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def axes_of(axis: Any) -> Any:
    return tuple(axis) if isinstance(axis, list) else axis


def relu(x: Any, negative_slope: float = 0, max_value: float | None = None, threshold: float = 0) -> Any:
    if max_value is None and not threshold:
        return layers.leaky_relu(x, negative_slope) if negative_slope else activate("relu", x)
    above = np.where(x > threshold, x, 0) if threshold else activate("relu", x)
    clipped = above if max_value is None else np.clip(above, 0, max_value)
    return clipped - negative_slope * activate("relu", threshold - x)


def normalize(x: Any, axis: Any = -1, order: int = 2, epsilon: float | None = None) -> Any:
    least = float(EPSILON if epsilon is None else epsilon) ** order
    return x / np.maximum(np.sum(abs(x) ** order, axes_of(axis), keepdims=True), least) ** (1 / order)


def softmax(x: Any, axis: Any = -1) -> Any:
    return layers.softmax(x, axes_of(axis))


def _glu(x: Any, axis: int = -1) -> Any:
    values, gates = np.split(x, 2, axis)
    return values * activate("logistic", gates)


def _sparsemax(x: Any, axis: int = -1) -> Any:
    """Less the threshold max over i of (the sum of the values from x_i up, minus 1) / their count."""
    x = np.moveaxis(x, axis, -1)
    is_above = (x[..., None, :] >= x[..., None]).astype(float)
    threshold = np.max((np.sum(is_above * x[..., None, :], -1) - 1) / np.sum(is_above, -1), -1, keepdims=True)
    return np.moveaxis(activate("relu", x - threshold), -1, axis)


def _named(activation: str) -> Callable[[Any], Any]:
    return lambda x: activate(activation, x)


ACTIVATIONS: dict[str, Any] = {
    "tanh": _named("tanh"),
    "softplus": _named("softplus"),
    "silu": _named("silu"),
    "mish": _named("mish"),
    "softmax": softmax,
    "softmax_v2": softmax,
    "hard_silu": lambda x: x * layers.hard_sigmoid(x),
    "hard_swish": lambda x: x * layers.hard_sigmoid(x),
    "linear": lambda x: x,
    "sigmoid": _named("logistic"),
    "swish": _named("silu"),
    "exponential": _named("exp"),
    "relu": relu,
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x, negative_slope=0.2: relu(x, negative_slope),
    "elu": lambda x, alpha=1.0: layers.elu(x, alpha),
    "selu": lambda x: layers.elu(x, _SELU_ALPHA, _SELU_SCALE),
    "celu": lambda x, alpha=1.0: layers.elu(x, alpha, input_scale=1 / alpha),
    "gelu": lambda x, approximate=False: layers.gelu(x, "tanh" if approximate else "none"),
    "glu": _glu,
    "softsign": lambda x: x / (1 + abs(x)),
    "squareplus": lambda x, b=4: (x + np.sqrt(np.square(x) + b)) / 2,
    "sparse_plus": lambda x: np.square(np.clip(x, -1, 1) + 1) / 4 + activate("relu", x - 1),
    "hard_sigmoid": lambda x: layers.hard_sigmoid(x),
    "sparse_sigmoid": lambda x: layers.hard_sigmoid(x, 0.5),
    "log_sigmoid": lambda x: -activate("softplus", -x),
    "hard_tanh": lambda x: np.clip(x, -1, 1),
    "tanh_shrink": lambda x: x - np.tanh(x),
    "soft_shrink": lambda x, threshold=0.5: x - np.clip(x, -threshold, threshold),
    "hard_shrink": lambda x, threshold=0.5: np.where(abs(x) > threshold, x, 0),
    "log_softmax": lambda x, axis=-1: x - layers.log_sum_exp(x, axis),
    "sparsemax": _sparsemax,
}


def _of_one(function: Any, x: Any) -> Any:
    return function(x)


def _of_two(function: Any, x1: Any, x2: Any) -> Any:
    return function(x1, x2)


def _reduced(function: Any, x: Any, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Any:
    if initial is not None:
        raise ValueError("an initial value is not supported")
    return function(x, axes_of(axis), keepdims=keepdims)


def _cast(x: Any, dtype: Any = "float") -> Any:
    if "float" not in str(dtype):
        raise ValueError(f"a cast to {dtype!r:.40} is not supported")
    return x.astype(float)


def _get_item(x: Any, key: Any) -> Any:
    return x[tuple(key) if isinstance(key, list) and not all(isinstance(part, int) for part in key) else key]


def _strided_slice(x: Any, slice_spec: Any) -> Any:
    parts = slice_spec if isinstance(slice_spec, list | tuple) else [slice_spec]
    return x[tuple(slice(p["start"], p["stop"], p["step"]) if isinstance(p, dict) else p for p in parts)]


def _split_by_sizes(x: Any, num_or_size_splits: Any, axis: int = 0, num: Any = None) -> Any:
    if isinstance(num_or_size_splits, int):
        return np.split(x, num_or_size_splits, axis)
    rest = x.shape[axis] - sum(num_or_size_splits) - 1
    return np.split(x, np.cumsum([rest if size == -1 else size for size in num_or_size_splits])[:-1], axis)


_OF_ONE = "abs absolute negative sign exp exp2 expm1 log log2 log10 log1p sqrt cbrt square reciprocal floor ceil trunc"
_OF_ONE += " sin cos tan sinh cosh arcsin arccos arctan arcsinh arccosh arctanh logical_not deg2rad rad2deg copy"
_OF_TWO = "add subtract multiply divide true_divide floor_divide mod power maximum minimum matmul dot arctan2 hypot"
_OF_TWO += " logaddexp greater greater_equal less less_equal equal not_equal logical_and logical_or logical_xor"
_REDUCTIONS = "sum mean prod max min amax amin var std any all"

OPERATIONS: dict[str, Callable[..., Any]] = {
    **ACTIVATIONS,
    **{name: partial(_of_one, getattr(np, name)) for name in _OF_ONE.split()},
    **{name: partial(_of_two, getattr(np, name)) for name in _OF_TWO.split()},
    **{name: partial(_reduced, getattr(np, name)) for name in _REDUCTIONS.split()},
    **dict.fromkeys(("identity", "stop_gradient"), ACTIVATIONS["linear"]),
    "erf": _named("erf"),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "logsumexp": partial(_reduced, layers.log_sum_exp),
    "norm": lambda x, ord=None, axis=None, keepdims=False: np.linalg.norm(x, ord, axes_of(axis), keepdims),
    "normalize": normalize,
    "cumsum": lambda x, axis=None: np.cumsum(x, axis),
    "cumprod": lambda x, axis=None: np.cumprod(x, axis),
    "diff": lambda x, n=1, axis=-1: np.diff(x, min(n, x.shape[axis]), axis),
    "round": lambda x, decimals=0: np.round(x, decimals),
    "clip": lambda x, x_min, x_max: np.clip(x, x_min, x_max),
    "where": lambda condition, x1, x2: np.where(condition, x1, x2),
    "threshold": lambda x, threshold, default_value: np.where(x > threshold, x, default_value),
    "einsum": lambda *operands, subscripts: np.einsum(subscripts, *operands),
    "tensordot": lambda x1, x2, axes=2: np.tensordot(x1, x2, axes),
    "cast": _cast,
    "zeros_like": lambda x: np.zeros_like(x),
    "ones_like": lambda x: np.ones_like(x),
    "get_item": _get_item,
    "take": lambda x, indices, axis=None: np.take(x, indices, axis),
    "concatenate": lambda xs, axis=0: np.concatenate(xs, axis),
    "hstack": lambda xs: np.hstack(xs),
    "stack": lambda xs, axis=0: np.stack(xs, axis),
    "split": lambda x, indices_or_sections, axis=0: np.split(x, indices_or_sections, axis),
    "unstack": lambda x, num=None, axis=0: list(np.moveaxis(x, axis, 0)),
    "reshape": lambda x, newshape: x.reshape(newshape),
    "expand_dims": lambda x, axis: np.expand_dims(x, axis),
    "squeeze": lambda x, axis=None: np.squeeze(x, axes_of(axis)),
    "transpose": lambda x, axes=None: np.transpose(x, axes),
    "swapaxes": lambda x, axis1, axis2: np.swapaxes(x, axis1, axis2),
    "moveaxis": lambda x, source, destination: np.moveaxis(x, source, destination),
    "flip": lambda x, axis=None: np.flip(x, axis),
    "roll": lambda x, shift, axis=None: np.roll(x, shift, axis),
    "tile": lambda x, repeats: np.tile(x, repeats),
    "repeat": lambda x, repeats, axis=None: np.repeat(x, repeats, axis),
}

# Keras 2 records TensorFlow's functions, with every argument but the first by name.
_TF_NAMES = {"truediv": "divide", "pow": "power", "getitem": "get_item", "concat": "concatenate", "gather": "take"}
_TF_NAMES |= {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")}
_TF_NAMES |= {"clip_by_value": "clip", "variance": "var", "convert_to_tensor": "identity"}
_TF_KEYWORDS = {"y": "x2", "b": "x2", "shape": "newshape", "perm": "axes", "multiples": "repeats"}
_TF_KEYWORDS |= {"clip_value_min": "x_min", "clip_value_max": "x_max"}
_TF_IDLE = ("batch_dims", "validate_indices", "transpose_a", "transpose_b")  # unless they are set
_TF_OPERATIONS: dict[str, Callable[..., Any]] = {
    "get_item": _strided_slice,
    "split": _split_by_sizes,
    "take": lambda x, indices, axis=0: np.take(x, indices, axis or 0),
    "where": lambda condition, x, x2: np.where(condition, x, x2),
    "cumsum": lambda x, axis=0: np.cumsum(x, axis),
    "cumprod": lambda x, axis=0: np.cumprod(x, axis),
    "arctan2": lambda y, x: np.arctan2(y, x),
    "add_n": lambda xs: reduce(np.add, xs),
    "leaky_relu": lambda x, alpha=0.2: relu(x, alpha),
    "softmax": lambda x, axis=None: softmax(x, -1 if axis is None else axis),
    "log_softmax": lambda x, axis=None: x - layers.log_sum_exp(x, -1 if axis is None else axis),
    "squared_difference": lambda x, x2: np.square(x - x2),
}


def apply_tensorflow(function: str, *arguments: Any, name: Any = None, **options: Any) -> Any:
    short = function.rpartition(".")[2].removeprefix("reduce_")
    short = _TF_NAMES.get(short, short)
    if short not in _TF_OPERATIONS | OPERATIONS or "keras" in function:
        raise ValueError(f"tf.{function:.80} is not supported")
    keywords = {_TF_KEYWORDS.get(key, key): value for key, value in options.items() if key not in _TF_IDLE or value}
    return (OPERATIONS | _TF_OPERATIONS)[short](*arguments, **keywords)

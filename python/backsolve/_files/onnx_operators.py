"""ONNX's operators in NumPy, for traced arrays and plain ones.

An operator is a function of its node's inputs, with the node's attributes as keywords, so an attribute that is not
known here is an error and never ignored. Whatever can make a large array of small ones checks its size first.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np

from .._model import layers
from .._model.builder import Traced
from .._model.builder.terms import intercept
from .._model.graph import MAX_OPERATIONS
from .._model.layers import activate, check_growth

REAL_TYPES = {1: "<f4", 10: "<f2", 11: "<f8"}  # by TensorProto.DataType
WHOLE_TYPES = {2: "u1", 3: "i1", 5: "<i2", 6: "<i4", 7: "<i8", 9: "?"}
_MOST_MULTIPLICATIONS = 1 << 32  # in one matrix product
_SELU = 1.6732632423543772, 1.0507009873554805  # alpha and gamma (Klambauer et al., 2017)


def _constant(value: Any) -> Any:
    if isinstance(value, Traced):
        raise ValueError("it has a computed value where only a constant is supported")
    return value


def _integers(value: Any) -> tuple[int, ...]:
    """A shape, or a list of axes."""
    if np.size(_constant(value)) > MAX_OPERATIONS:
        raise ValueError(f"it has a list of {np.size(value):,} sizes or axes")
    return tuple(map(operator.index, np.ravel(value)))


def _as_written(attribute: float) -> float:
    """0.2 for the 0.200000003 that a float32 attribute holds."""
    return float(str(np.float32(attribute)))


# Elementwise arithmetic


def _broadcasting(function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*operands: Any, broadcast: int = 0, **attributes: Any) -> Any:
        shape = reduce(np.broadcast_shapes, map(np.shape, operands))
        if len(operands) > 3 or prod(shape) > max(map(np.size, operands)):
            check_growth(max(len(operands) - 2, 1), *shape)
        return function(*operands, **attributes)

    return checked


def _divide(a: Any, b: Any) -> Any:
    if a is b:  # as skl2onnx makes ones
        return np.ones(a.shape, a.dtype)
    return (a - np.fmod(a, b)) // b if a.dtype.kind == b.dtype.kind == "i" else a / b  # whole numbers go towards 0


def _activation_behind(x: Any, activation: str) -> Any:
    """The terms z, if x is an affine function of activation(z)."""
    step = x.tape.sole_source(x.terms.ravel()) if isinstance(x, Traced) and x.size else None
    return step.operands[0][x.terms["value"] - step.values[0]] if step and step.activation == activation else None


def _multiply(a: Any, b: Any) -> Any:
    """tf2onnx and skl2onnx choose between branches with masks, and the branch that is masked out may be NaN."""
    for mask, values in ((a, b), (b, a)):
        if isinstance(values, Traced) and _activation_behind(mask, "step") is not None:
            off, on = intercept(mask.terms), intercept(mask.terms) + mask.terms["scale"]
            if (off * on == 0).all() and (off + on == 1).all():
                return np.where(mask, values, 0)
    return a * b


def _where(condition: Any, above: Any, below: Any) -> Any:
    """PyTorch writes softplus(z) as z above a threshold, where the two agree to rounding."""
    switch, z = _activation_behind(condition, "step"), _activation_behind(below, "softplus")
    if switch is not None and z is not None and isinstance(above, Traced) and condition.shape == z.shape == above.shape:
        gain, line = below.terms["scale"], above.terms
        found = [
            switch["value"],
            switch["scale"],
            line["value"],
            line["scale"],
            intercept(line),
            intercept(below.terms),
        ]
        wanted = [z["value"], z["scale"], z["value"], gain * z["scale"], gain * intercept(z), 0 * gain]
        is_far = intercept(z) - intercept(switch) > layers.LEAST_SOFTPLUS_THRESHOLD - 1e-9
        if np.allclose(found, wanted, rtol=1e-12, atol=0) and (is_far & (condition.terms["scale"] == 1)).all():
            return below
    return np.where(condition, above, below)


def _cast(x: Any, *, to: int, saturate: int = 1, round_mode: str = "up") -> Any:
    """No real number is rounded."""
    if to in REAL_TYPES or (to in WHOLE_TYPES and (to == 9 or x.dtype == bool or not isinstance(x, Traced))):
        return x.astype(float if to in REAL_TYPES else bool if to == 9 else np.int64)
    raise ValueError(f"it converts to type {to}, which is not a floating-point type")


def _cast_like(x: Any, like: Any, *, saturate: int = 1, round_mode: str = "up") -> Any:
    return _cast(x, to={"f": 11, "b": 9, "i": 7}[like.dtype.kind])


def _selu(z: Any, *, alpha: float = _SELU[0], gamma: float = _SELU[1]) -> Any:
    return layers.elu(z, alpha, gamma)


def _shrink(z: Any, *, bias: float = 0, lambd: float = 0.5) -> Any:
    return np.where(abs(z) > lambd, z - bias * np.sign(z), 0)


def _dropout(x: Any, ratio: Any = None, training_mode: Any = False, *, seed: int = 0, is_test: int = 1) -> Any:
    if training_mode or not is_test:
        raise ValueError("it is random; export the model in evaluation mode")
    return x


# Shapes


def _constant_node(**attribute: Any) -> Any:
    ((name, value),) = attribute.items()
    if name not in ("value", "value_float", "value_floats", "value_int", "value_ints"):
        raise ValueError(f"its {name} is not numbers")
    return np.asarray(value)


def _range(start: Any, limit: Any, delta: Any) -> Any:
    start, limit, delta = (_constant(number).item() for number in (start, limit, delta))
    check_growth((limit - start) / delta)
    return np.arange(start, limit, delta)


def _reshape(x: Any, shape: Any, *, allowzero: int = 0) -> Any:
    return x.reshape([size if size or allowzero else x.shape[axis] for axis, size in enumerate(_integers(shape))])


def _flatten(x: Any, *, axis: int = 1) -> Any:
    if abs(axis) > x.ndim:  # a slice would take it for the nearest end
        raise ValueError(f"axis {axis} is out of bounds for {x.ndim} axes")
    return x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:]))


def _expand(x: Any, shape: Any) -> Any:
    check_growth(*(full := np.broadcast_shapes(x.shape, _integers(shape))))
    return np.broadcast_to(x, full)


def _tile(x: Any, repeats: Any) -> Any:
    check_growth(x.size, *_integers(repeats))
    return np.tile(x, _integers(repeats))


def _concat(*parts: Any, axis: int) -> Any:
    check_growth(sum(part.size for part in parts))
    return np.concatenate(parts, axis)


def _split(x: Any, split: Any = None, *, axis: int = 0, num_outputs: int) -> list[Any]:
    check_growth(num_outputs, MAX_OPERATIONS)
    sizes = [-(-x.shape[axis] // num_outputs)] * num_outputs if split is None else _integers(split)
    return np.split(x, np.cumsum(sizes)[:-1], axis)


def _split_to_sequence(x: Any, split: Any = None, *, axis: int = 0, keepdims: int = 1) -> tuple[Any, ...]:
    size = 1 if split is None else _constant(split)
    check_growth(count := np.size(size) if np.ndim(size) else -(-x.shape[axis] // int(size)), MAX_OPERATIONS)
    parts = _split(x, np.broadcast_to(size, count), axis=axis, num_outputs=count)
    return tuple(parts if keepdims or split is not None else (np.squeeze(part, axis) for part in parts))


def _concat_from_sequence(parts: tuple[Any, ...], *, axis: int, new_axis: int = 0) -> Any:
    check_growth(len(parts), MAX_OPERATIONS)
    return _concat(*(np.expand_dims(part, axis) if new_axis else part for part in parts), axis=axis)


def _slice(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    key = [slice(None)] * x.ndim
    starts, ends = _integers(starts), _integers(ends)
    for k, axis in enumerate(range(len(starts)) if axes is None else _integers(axes)):
        key[axis] = slice(max(starts[k], -x.shape[axis]), ends[k], None if steps is None else _integers(steps)[k])
    return x[tuple(key)]


def _gather(x: Any, indices: Any, *, axis: int = 0) -> Any:
    check_growth(x.size // x.shape[axis], _constant(indices).size)
    return np.take(x, indices, axis)


def _nd_key(x: Any, indices: Any) -> tuple[Any, ...]:
    check_growth(*_constant(indices).shape[:-1], *x.shape[indices.shape[-1] :])
    return tuple(np.moveaxis(indices, -1, 0)[: x.ndim + 1])


def _only(attribute: str, given: Any, supported: Any) -> None:
    if given != supported:
        raise ValueError(f"its {attribute} is {given!r}; only {supported!r} is supported")


def _gather_nd(x: Any, indices: Any, *, batch_dims: int = 0) -> Any:
    _only("batch_dims", batch_dims, 0)
    return x[_nd_key(x, indices)]


def _scatter(x: Any, indices: Any, updates: Any, *, axis: int | None, reduction: str = "none") -> Any:
    _only("reduction", reduction, "none")
    key = _nd_key(x, indices) if axis is None else layers.along_axis(_constant(indices), axis)
    return layers.scattered(x, key, updates)


def _pairs(pads: Any) -> layers.Pads:
    """ONNX lists all that come before, and then all that come after."""
    sizes = _integers(pads)
    return list(zip(sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :], strict=True))


def _pad(x: Any, pads: Any, value: Any = None, axes: Any = None, *, mode: str = "constant") -> Any:
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise ValueError(f"it has the mode {mode!r}")
    widths = np.zeros((x.ndim, 2), int)
    widths[slice(None) if axes is None else list(_integers(axes))] = _pairs(pads)
    return layers.padded(x, widths.tolist(), 0 if value is None else value, mode)


# Reductions and normalisation


def _reduce(function: Any, x: Any, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
    if axes is not None and np.size(axes):
        return function(x, _integers(axes), keepdims=bool(keepdims))
    return function(x, () if noop_with_empty_axes else None, keepdims=bool(keepdims))


def _sum_of(inner: Any, outer: Any, x: Any, axes: Any, keepdims: bool) -> Any:
    return outer(np.sum(inner(x), axes, keepdims=keepdims))


def _cumsum(x: Any, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Any:
    (axis,) = _integers(axis)
    totals = np.flip(np.cumsum(np.flip(x, axis), axis), axis) if reverse else np.cumsum(x, axis)
    return totals - x if exclusive else totals


def _on_trailing_axes(function: Callable[..., Any], x: Any, *, axis: int = 1) -> Any:
    return function(_flatten(x, axis=axis), axis=1).reshape(x.shape)


def _batch_norm(
    x: Any,
    *parameters: Any,
    epsilon: float = 1e-5,
    training_mode: int = 0,
    momentum: float = 0.9,
    spatial: int = 1,
    is_test: int = 1,
) -> Any:
    if training_mode or not is_test:
        raise ValueError("it uses the statistics of each batch; export the model in evaluation mode")
    scale, bias, mean, variance = parameters
    return layers.batch_norm(x, scale, bias, mean, variance, epsilon)


def _layer_norm(
    centre: bool, x: Any, scale: Any, bias: Any = None, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Any:
    return _broadcasting(layers.affine)(layers.standardised(x, axis, epsilon, centre=centre), scale, bias)


def _group_norm(x: Any, scale: Any, bias: Any, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1) -> Any:
    by_channel = (np.repeat(part, x.shape[1] // part.size) for part in (scale, bias))  # once given by group
    return layers.group_norm(x, next(by_channel), next(by_channel), num_groups, epsilon)


# Products and windows


def _check_product(multiplications: int, n_matrices: int) -> None:
    if multiplications > _MOST_MULTIPLICATIONS or n_matrices > MAX_OPERATIONS:
        raise ValueError(f"it would take {multiplications:,} multiplications by {n_matrices:,} matrices")


def _matmul(a: Any, b: Any) -> Any:
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *b.shape[1:][-1:])
    check_growth(*shape)
    n_matrices = min(prod(a.shape[:-2]), prod(b.shape[:-2]))
    _check_product(prod(shape) * a.shape[-1], n_matrices)
    return a @ b


def _gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> Any:
    product = alpha * _matmul(a.mT if transA else a, b.mT if transB else b)
    return product if c is None else product + np.broadcast_to(beta * c, product.shape)


def _einsum(*operands: Any, equation: str) -> Any:
    sizes: dict[Any, int] = {}
    for text, operand in zip(equation.replace(" ", "").partition("->")[0].split(","), operands, strict=True):
        before, _, after = text.partition("...")
        labels = [*before, *range(len(before + after) - operand.ndim, 0), *after]
        sizes |= {label: max(size, sizes.get(label, 1)) for label, size in zip(labels, operand.shape, strict=True)}
    check_growth(len(operands), *sizes.values())
    return np.einsum(equation, *operands)


def _geometry(
    x: Any,
    kernel_shape: Sequence[int],
    *,
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
) -> tuple[Sequence[int], layers.Pads, Sequence[int]]:
    """The strides, pads and dilations of a window."""
    strides, dilations = (given or [1] * len(kernel_shape) for given in (strides, dilations))
    if len(kernel_shape) != x.ndim - 2 or min([*kernel_shape, *strides, *dilations]) < 1:
        raise ValueError(f"its window of shape {tuple(kernel_shape)} does not fit {x.shape}")
    if auto_pad in ("NOTSET", "VALID"):
        return strides, _pairs(pads or [0, 0] * len(kernel_shape)), dilations
    axes = zip(x.shape[2:], kernel_shape, strides, dilations, strict=True)
    totals = [max((size - 1) * dilation - (n - 1) % stride, 0) for n, size, stride, dilation in axes]
    befores = [(total + {"SAME_UPPER": 0, "SAME_LOWER": 1}[auto_pad]) // 2 for total in totals]
    return strides, [(before, total - before) for before, total in zip(befores, totals, strict=True)], dilations


def _conv(x: Any, kernel: Any, bias: Any = None, *, group: int = 1, kernel_shape: Any = (), **window: Any) -> Any:
    _check_product(x.size * kernel.size // x.shape[1], group)
    bias = None if bias is None else bias.reshape(len(kernel))
    return layers.convolution(x, kernel, bias, *_geometry(x, kernel.shape[2:], **window), group)


def _conv_transpose(
    x: Any, kernel: Any, bias: Any = None, *, group: int = 1, kernel_shape: Any = (), **window: Any
) -> Any:
    _check_product(x.size * kernel.size // x.shape[1], group)
    _only("auto_pad", window.get("auto_pad", "NOTSET").replace("VALID", "NOTSET"), "NOTSET")
    extra = window.pop("output_padding", [0] * (x.ndim - 2))
    strides, pads, dilations = _geometry(x, kernel.shape[2:], **window)
    cuts = [(before, after - more) for (before, after), more in zip(pads, extra, strict=True)]
    bias = None if bias is None else bias.reshape(kernel.shape[1] * group)
    return layers.transposed_convolution(x, kernel, bias, strides, cuts, dilations, group)


def _max_pool(x: Any, *, kernel_shape: Any, ceil_mode: int = 0, storage_order: int = 0, **window: Any) -> Any:
    _only("ceil_mode", ceil_mode, 0)
    return layers.max_pool(x, kernel_shape, *_geometry(x, kernel_shape, **window))


def _average_pool(x: Any, *, kernel_shape: Any, ceil_mode: int = 0, count_include_pad: int = 0, **window: Any) -> Any:
    strides, pads, dilations = _geometry(x, kernel_shape, **window)
    _only("ceil_mode", ceil_mode, 0)
    _only("dilation", max(dilations), 1)
    return layers.average_pool(x, kernel_shape, strides, pads, bool(count_include_pad))


# scikit-learn's


def _scaler(x: Any, *, offset: Sequence[float] = (0,), scale: Sequence[float] = (1,)) -> Any:
    offsets, scales = (np.broadcast_to(np.array(values, float), x.shape[-1:]) for values in (offset, scale))
    return (x - offsets) * scales


def _imputer(x: Any, *, imputed_value_floats: Sequence[float], replaced_value_float: float = 0) -> Any:
    if isinstance(x, Traced) and not np.isfinite(replaced_value_float):
        return x
    missing = np.isnan(x) if np.isnan(replaced_value_float) else x == replaced_value_float
    return np.where(missing, np.broadcast_to(imputed_value_floats, x.shape), x)


def _is_nan(x: Any) -> Any:
    """A network is not defined where one of its values is NaN."""
    return np.zeros(x.shape, bool) if isinstance(x, Traced) else np.isnan(x)


def _linear_regressor(
    x: Any, *, coefficients: Any, intercepts: Any = (0,), targets: int = 1, post_transform: str = "NONE"
) -> Any:
    _only("post_transform", post_transform, "NONE")
    return _gemm(x, np.reshape(coefficients, (targets, -1)), np.array(intercepts), transB=1)


def _normalised(x: Any, *, axis: int = -1, p: float = 2) -> Any:
    return x / np.linalg.norm(x, p, axis, keepdims=True)


def _unary(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A second operand must not become a ufunc's `out`."""
    return lambda x, /: function(x)


_OF_ONE: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(np, name.lower()) for name in ("Abs", "Sign", "Floor", "Ceil", "Round", "Sqrt", "Exp", "Log")},
    **{name: getattr(np, name.lower()) for name in ("Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh", "Reciprocal")},
    **{name: getattr(np, name.lower()) for name in ("Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh")},
    **{name: partial(activate, name.lower()) for name in ("Relu", "Softplus", "Mish", "Erf")},
    "Expm1": np.expm1,  # this and Erfc are not in the standard, but tf2onnx writes them for Keras 3
    "Erfc": lambda z: 1 - activate("erf", z),
    "Identity": lambda x: x,
    "Neg": np.negative,
    "Not": np.logical_not,
    "IsNaN": _is_nan,
    "Sigmoid": partial(activate, "logistic"),
    "Softsign": lambda z: z / (1 + abs(z)),
    "HardSwish": lambda z: z * layers.hard_sigmoid(z),
    "Size": lambda x: np.array(x.size),
    "GlobalAveragePool": lambda x: np.mean(x, tuple(range(2, x.ndim)), keepdims=True),
    "GlobalMaxPool": lambda x: np.max(x, tuple(range(2, x.ndim)), keepdims=True),
}
_OF_SEVERAL: dict[str, Callable[..., Any]] = {
    **{"Add": operator.add, "Sub": operator.sub, "Mul": _multiply, "Equal": operator.eq},
    **{"Greater": operator.gt, "GreaterOrEqual": operator.ge, "Less": operator.lt, "LessOrEqual": operator.le},
    **{"And": operator.and_, "Or": operator.or_, "Xor": operator.xor},
    "Div": _divide,
    "Mod": lambda a, b, *, fmod=0: np.fmod(a, b) if fmod else a % b,
    "Pow": operator.pow,
    "Sum": lambda *parts: reduce(np.add, parts),
    "Mean": lambda *parts: reduce(np.add, parts) / len(parts),
    "Max": lambda *parts: reduce(np.maximum, parts),
    "Min": lambda *parts: reduce(np.minimum, parts),
    "Clip": lambda x, min=None, max=None: x if min is None and max is None else np.clip(x, min, max),
    "Where": _where,
    "PRelu": layers.leaky_relu,
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name.lower()) for name in ("Sum", "Mean", "Prod", "Max", "Min")},
    "L1": partial(_sum_of, np.abs, np.positive),
    "L2": partial(_sum_of, np.square, np.sqrt),
    "SumSquare": partial(_sum_of, np.square, np.positive),
    "LogSum": partial(_sum_of, np.positive, np.log),
    "LogSumExp": layers.log_sum_exp,
}

OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: _unary(function) for name, function in _OF_ONE.items()},
    **{name: _broadcasting(function) for name, function in _OF_SEVERAL.items()},
    **{f"Reduce{name}": partial(_reduce, function) for name, function in _REDUCTIONS.items()},
    "Cast": _cast,
    "CastLike": _cast_like,
    "Dropout": _dropout,
    # Activations
    "LeakyRelu": lambda z, *, alpha=0.01: layers.leaky_relu(z, _as_written(alpha)),
    "ThresholdedRelu": lambda z, *, alpha=1.0: np.where(z > float(alpha), z, 0),
    "Elu": lambda z, *, alpha=1.0: layers.elu(z, float(alpha)),
    "Celu": lambda z, *, alpha=1.0: layers.elu(z, alpha, 1, 1 / alpha),
    "Selu": _selu,
    "Gelu": layers.gelu,
    "Swish": lambda z, *, alpha=1.0: activate("silu", float(alpha) * z) / alpha,
    "HardSigmoid": lambda z, *, alpha=0.2, beta=0.5: layers.hard_sigmoid(z, float(alpha), float(beta)),
    "Shrink": _shrink,
    "Softmax": lambda z, *, axis=-1: layers.softmax(z, axis),
    "LogSoftmax": lambda z, *, axis=-1: z - layers.log_sum_exp(z, axis),
    # Shapes
    "Constant": _constant_node,
    "ConstantOfShape": lambda shape, *, value=0.0: _expand(np.reshape(value, ()), shape),
    "Range": _range,
    "Shape": lambda x, *, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": lambda x, axes=None: np.squeeze(x, None if axes is None else _integers(axes)),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, _integers(axes)),
    "Transpose": lambda x, *, perm=None: x.transpose(perm),
    "Expand": _expand,
    "Tile": _tile,
    "Concat": _concat,
    "Split": _split,
    "Slice": _slice,
    "Pad": _pad,
    "Trilu": lambda x, k=0, *, upper=1: (np.triu if upper else np.tril)(x, *_integers(k)) if x.ndim > 1 else x,
    "Gather": _gather,
    "GatherElements": lambda x, indices, *, axis=0: x[layers.along_axis(_constant(indices), axis)],
    "GatherND": _gather_nd,
    "ScatterElements": partial(_scatter, axis=0),
    "ScatterND": partial(_scatter, axis=None),
    "SplitToSequence": _split_to_sequence,
    "SequenceConstruct": lambda *parts: tuple(part.reshape(part.shape) for part in parts),
    "SequenceAt": lambda parts, position: parts[_integers(position)[0]],
    "ConcatFromSequence": _concat_from_sequence,
    # Layers
    "MatMul": _matmul,
    "Gemm": _gemm,
    "Einsum": _einsum,
    "CumSum": _cumsum,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "LayerNormalization": partial(_layer_norm, True),
    "RMSNormalization": partial(_layer_norm, False),
    "GroupNormalization": _group_norm,
    "InstanceNormalization": lambda x, w, b, *, epsilon=1e-5: layers.group_norm(x, w, b, x.shape[1], epsilon),
    "LpNormalization": _normalised,
    "ai.onnx.ml.Scaler": _scaler,
    "ai.onnx.ml.Imputer": _imputer,
    "ai.onnx.ml.Normalizer": lambda x, *, norm="MAX": _normalised(x, p={"L1": 1, "L2": 2, "MAX": np.inf}[norm]),
    "ai.onnx.ml.LinearRegressor": _linear_regressor,
    "ai.onnx.ml.ArrayFeatureExtractor": lambda x, columns: _gather(x, _constant(columns).ravel(), axis=-1),
}
BEFORE_OPSET_13: dict[str, Callable[..., Any]] = {
    name: partial(_on_trailing_axes, OPERATORS[name]) for name in ("Softmax", "LogSoftmax")
}

"""What each supported ONNX operator does to constants (arrays) and to values computed from the input (Signals).

An operator is a function of its node's inputs, with the node's attributes as keywords, so an attribute that is not
known here is an error and never ignored.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._model.chain import ERF, LEAST_SOFTPLUS_THRESHOLD, Chain

MOST_GROWTH = 1 << 24  # numbers that one node may make out of fewer: a square matrix of the greatest width
REAL_TYPES = {1: np.float32, 10: np.float16, 11: np.float64}  # by TensorProto.DataType
WHOLE_TYPES = {6: np.int32, 7: np.int64, 9: np.bool_}

Array = NDArray[Any]


@dataclass(frozen=True)
class Signal:
    """A tensor that holds, in C order, the chain's values for one row of inputs after another."""

    chain: Chain
    shape: tuple[int, ...]
    loose_end: str | None = None  # an Erf node that has not become part of a GELU

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def rows(self) -> int:
        return self.size // self.chain.width


@dataclass(frozen=True)
class Exceeds:
    """``chain > threshold``, which only the Where of a softplus may use."""

    chain: Chain
    threshold: float


Value = Signal | Array


def _check_growth(size: int) -> None:
    if size > MOST_GROWTH:
        raise ValueError(f"it would make {size:,} numbers; the limit is {MOST_GROWTH:,}")


def _constant(value: Any) -> Array:
    if not isinstance(value, np.ndarray):
        raise ValueError("it has a computed value where only a constant is supported")
    return value


def _on_chain(step: Callable[..., Chain]) -> Callable[..., Signal]:
    return lambda x, **attributes: replace(x, chain=step(x.chain, **attributes))


# Shapes


def _reshaped(x: Value, change: Callable[[Array], Array]) -> Value:
    """Applies a change of shape that keeps the order."""
    return replace(x, shape=change(np.broadcast_to(0, x.shape)).shape) if isinstance(x, Signal) else change(x)


def _reshape(x: Value, shape: Any, *, allowzero: int = 0) -> Value:
    sizes = [x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(shape)]
    return _reshaped(x, lambda array: array.reshape(sizes))


def _flatten(x: Value, *, axis: int = 1) -> Value:
    return _reshaped(x, lambda array: array.reshape(prod(array.shape[:axis]), -1))


def _squeeze(x: Value, axes: Any = None) -> Value:
    return _reshaped(x, lambda array: array.squeeze(None if axes is None else tuple(axes)))


def _unsqueeze(x: Value, axes: Any) -> Value:
    return _reshaped(x, lambda array: np.expand_dims(array, tuple(np.ravel(axes))))


def _rearranged(parts: Sequence[Value], move: Callable[..., Array]) -> Value:
    """Applies a function that moves elements about. It is tried on their positions, to see where each one goes."""
    signals = [part for part in parts if isinstance(part, Signal)]
    if not signals:
        return np.asarray(move(*parts))
    if len(signals) < len(parts):
        raise ValueError("it joins computed values and constants")
    rows, widths = signals[0].rows, [signal.chain.width for signal in signals]
    _check_growth(sum(widths) * max(rows, signals[0].chain.fan_in if len(signals) > 1 else 1))
    positions = np.arange(rows * sum(widths)).reshape(rows, -1)
    blocks = np.split(positions, np.cumsum(widths)[:-1], axis=1)
    moved = move(*(block.reshape(signal.shape) for block, signal in zip(blocks, signals, strict=True)))
    if not moved.size or moved.size % rows:
        raise ValueError("it drops rows of the batch")
    columns = moved.reshape(rows, -1) - positions[:, :1]
    if (columns != columns[0]).any():
        raise ValueError("it mixes rows of the batch")
    chain = Chain.join([signal.chain for signal in signals]) if len(signals) > 1 else signals[0].chain
    _check_growth(columns.shape[1] * chain.fan_in)
    return replace(signals[0], chain=chain.select(columns[0]), shape=moved.shape)


def _transpose(x: Value, *, perm: Sequence[int] | None = None) -> Value:
    return _rearranged([x], lambda array: array.transpose(perm))


def _gather(x: Value, indices: Any, *, axis: int = 0) -> Value:
    _check_growth(x.size // x.shape[axis] * _constant(indices).size)
    return _rearranged([x], lambda array: array.take(indices, axis))


def _concat(*parts: Value, axis: int) -> Value:
    _check_growth(sum(part.size for part in parts))
    return _rearranged(parts, lambda *arrays: np.concatenate(arrays, axis))


def _slice(x: Value, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Value:
    key = [slice(None)] * len(x.shape)
    if len(starts if axes is None else axes) > len(key):
        raise ValueError(f"it slices more axes than {x.shape} has")
    for k, axis in enumerate(range(len(starts)) if axes is None else axes):
        key[axis] = slice(starts[k], ends[k], None if steps is None else steps[k])
    return _rearranged([x], lambda array: array[tuple(key)])


def _cast(x: Value, *, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    if to in REAL_TYPES:
        return x if isinstance(x, Signal) else x.astype(REAL_TYPES[to]).astype(float)
    if isinstance(x, Signal) or to not in WHOLE_TYPES:
        raise ValueError(f"it converts to type {to}, which is not a floating-point type")
    return x.astype(WHOLE_TYPES[to])


def _cast_like(x: Value, like: Value, *, saturate: int = 1, round_mode: str = "up") -> Value:
    return _cast(x, to=11 if isinstance(like, Signal) or like.dtype.kind == "f" else 7)


# Arithmetic


def _by_column(constant: Array, x: Signal) -> tuple[Array, tuple[int, ...]]:
    """A constant's value for each of a signal's columns, and the shape that the two broadcast to."""
    shape = np.broadcast_shapes(x.shape, constant.shape)
    starts = [axis for axis in range(len(shape) + 1) if prod(shape[axis:]) == x.chain.width]
    if prod(shape) == x.size and starts:
        row = shape[starts[0] :]
        if prod(constant.shape[: max(constant.ndim - len(row), 0)]) == 1:
            return np.broadcast_to(constant, (1,) * starts[0] + row).ravel(), shape
    if constant.size == 1:
        return constant.ravel(), shape
    raise ValueError(f"its constant of shape {constant.shape} is not one number a column of {x.shape}")


def _with_constant(step: Callable[[Chain, Array], Chain], x: Signal, constant: Any) -> Signal:
    by_column, shape = _by_column(_constant(constant), x)
    return replace(x, chain=step(x.chain, by_column), shape=shape)


def _fold(function: Callable[..., Any], *operands: Any) -> Array:
    """A function of constants, element by element."""
    arrays = [_constant(operand) for operand in operands]
    size = prod(np.broadcast_shapes(*(array.shape for array in arrays)))
    if size > max(array.size for array in arrays):
        _check_growth(size)
    result = np.asarray(function(*arrays))
    return result if arrays[0].dtype.kind == "f" else result.astype(np.int64)  # whole numbers divide towards 0


def _add(a: Value, b: Value, *, broadcast: int = 0) -> Value:
    if isinstance(a, Signal) and isinstance(b, Signal):
        raise ValueError("it combines two computed values, as a skip connection does")
    if isinstance(b, Signal):
        a, b = b, a
    return _with_constant(Chain.plus, a, b) if isinstance(a, Signal) else _fold(np.add, a, b)


def _negate(x: Value) -> Value:
    return replace(x, chain=x.chain.times_constant(-1)) if isinstance(x, Signal) else _fold(np.negative, x)


def _multiply(a: Value, b: Value, *, broadcast: int = 0) -> Value:
    if isinstance(a, Signal) and isinstance(b, Signal):
        if a.shape != b.shape:
            raise ValueError(f"it multiplies computed values of shapes {a.shape} and {b.shape}")
        ungated = b if a.chain.before and b.chain.before is a.chain.before.before else a
        return replace(ungated, chain=a.chain.times(b.chain))
    if isinstance(b, Signal):
        a, b = b, a
    return _with_constant(Chain.times_constant, a, b) if isinstance(a, Signal) else _fold(np.multiply, a, b)


def _divide(a: Value, b: Value, *, broadcast: int = 0) -> Value:
    return _with_constant(Chain.over, a, b) if isinstance(a, Signal) else _fold(np.divide, a, b)


def _scaler(x: Value, *, offset: Sequence[float] = (0,), scale: Sequence[float] = (1,)) -> Value:
    return _multiply(_add(x, -np.array(offset, float)), np.array(scale, float))


def _batch_norm(
    x: Signal,
    *parameters: Any,
    epsilon: float = 1e-5,
    training_mode: int = 0,
    momentum: float = 0.9,
    spatial: int = 1,
    is_test: int = 1,
) -> Signal:
    if training_mode or not is_test:
        raise ValueError("it uses the statistics of each batch; export the model in evaluation mode")
    by_channel = (-1,) + (1,) * (len(x.shape) - 2)
    scale, bias, mean, variance = (_by_column(_constant(part).reshape(by_channel), x)[0] for part in parameters)
    return replace(x, chain=x.chain.batch_norm(mean, variance, epsilon).times_constant(scale).plus(bias))


def _dropout(x: Value, ratio: Any = None, training_mode: Any = False, *, seed: int = 0, is_test: int = 1) -> Value:
    if training_mode or not is_test:
        raise ValueError("it is random; export the model in evaluation mode")
    return x


# Dense layers


def _matmul(a: Value, b: Value) -> Signal:
    if isinstance(a, Signal):
        x, weights = a, _constant(b).T
        fits, shape = a.shape[-1:] == (a.chain.width,), (*a.shape[:-1], *weights.shape[:-1])
    elif isinstance(b, Signal):  # the weights come first, and the values are a column
        x, weights = b, a
        column = b.shape[-2:] == (b.chain.width, 1)
        fits = column or b.shape == (b.chain.width,)
        shape = (*b.shape[:-2], *weights.shape[:-1], 1) if column else weights.shape[:-1]
    else:
        raise ValueError("it multiplies two constant matrices")
    if not fits or weights.ndim not in (1, 2):
        raise ValueError(f"it multiplies shapes {a.shape} and {b.shape}, which is not a dense layer on each row")
    return replace(x, chain=x.chain.dense(np.atleast_2d(weights)), shape=shape)


def _gemm(
    a: Value,
    b: Value,
    c: Any = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> Value:
    product = _matmul(_transpose(a) if transA else a, _transpose(b) if transB else b)
    scaled = _multiply(product, np.array(alpha, float))
    return scaled if c is None else _add(scaled, _multiply(c, np.array(beta, float)))


def _conv(
    x: Signal,
    kernel: Any,
    bias: Any = None,
    *,
    group: int = 1,
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    strides: Sequence[int] = (),
    kernel_shape: Sequence[int] = (),
) -> Signal:
    """MATLAB writes a dense layer as a convolution whose kernel covers its whole input."""
    padded = any(pads) or (auto_pad not in ("NOTSET", "VALID") and prod(x.shape[2:]) > 1)
    if padded or group != 1 or prod(dilations) != 1 or x.shape != (x.rows, *_constant(kernel).shape[1:]):
        raise ValueError("only a convolution whose kernel covers its whole input, unpadded, is a dense layer")
    chain = x.chain.dense(kernel.reshape(len(kernel), -1)).plus(0 if bias is None else _constant(bias))
    return replace(x, chain=chain, shape=(x.rows, len(kernel)) + (1,) * (len(x.shape) - 2))


# Activations


def _activation(name: str) -> Callable[..., Signal]:
    return _on_chain(lambda chain: chain.then(name))


def _as_written(attribute: float) -> float:
    """0.2 for the 0.200000003 that a float32 attribute holds."""
    return float(str(np.float32(attribute)))


def _greater(x: Signal, threshold: Any) -> Exceeds:
    return Exceeds(x.chain, _constant(threshold).item())


def _where(condition: Any, above: Any, below: Any) -> Signal:
    """PyTorch writes softplus(z) as z above a threshold, where the two agree to rounding."""
    signals = isinstance(above, Signal) and isinstance(below, Signal) and above.shape == below.shape
    if signals and isinstance(condition, Exceeds) and condition.threshold >= LEAST_SOFTPLUS_THRESHOLD:
        smooth: Chain = below.chain
        if smooth.before and smooth.activation == "softplus" and smooth.matrix is None and not smooth.shift.any():
            z = smooth.before
            if condition.chain.equals(z) and above.chain.equals(z.times_constant(smooth.scale)):
                return Signal(smooth, below.shape, below.loose_end)
    raise ValueError(f"it is not the switch of a softplus with a threshold of {LEAST_SOFTPLUS_THRESHOLD} or more")


def _constant_node(**attribute: Any) -> Array:
    ((name, value),) = attribute.items()
    if name not in ("value", "value_float", "value_floats", "value_int", "value_ints"):
        raise ValueError(f"its {name} is not numbers")
    return np.asarray(value)


OPERATORS: dict[str, Callable[..., Any]] = {
    "Constant": _constant_node,
    "Identity": lambda x: x,
    "Dropout": _dropout,
    "Cast": _cast,
    "CastLike": _cast_like,
    "Shape": lambda x, *, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Gather": _gather,
    "Slice": _slice,
    "Concat": _concat,
    "ai.onnx.ml.ArrayFeatureExtractor": lambda x, columns: _gather(x, _constant(columns).ravel(), axis=-1),
    "Add": _add,
    "Sub": lambda a, b, *, broadcast=0: _add(a, _negate(b)),
    "Mul": _multiply,
    "Div": _divide,
    "Neg": _negate,
    "Sqrt": lambda x: _fold(np.sqrt, x),
    "Reciprocal": lambda x: _fold(np.reciprocal, x),
    "Pow": lambda x, exponent: _fold(np.power, x, exponent),
    "ai.onnx.ml.Scaler": _scaler,
    "BatchNormalization": _batch_norm,
    "MatMul": _matmul,
    "Gemm": _gemm,
    "Conv": _conv,
    "Tanh": _activation("tanh"),
    "Sigmoid": _activation("logistic"),
    "Relu": _activation("relu"),
    "Softplus": _activation("softplus"),
    "Erf": _activation(ERF),
    "LeakyRelu": _on_chain(lambda chain, alpha=0.01: chain.leaky_relu(_as_written(alpha))),
    "PRelu": partial(_with_constant, Chain.leaky_relu),
    "Elu": _on_chain(lambda chain, alpha=1: chain.elu(alpha)),
    "Celu": _on_chain(lambda chain, alpha=1: chain.celu(alpha)),
    "Swish": _on_chain(lambda chain, alpha=1: chain.stretched("silu", alpha)),
    "Gelu": _on_chain(lambda chain, approximate="none": chain.gelu(approximate)),
    "Greater": _greater,
    "Where": _where,
}
REARRANGING = ("Transpose", "Gather", "Slice", "Concat", "ArrayFeatureExtractor")

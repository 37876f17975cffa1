"""What PyTorch and ONNX have in common, in NumPy. Every function takes traced arrays as well as plain ones."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .builder import Traced
from .builder.formulas import evaluate_activation

LEAST_SOFTPLUS_THRESHOLD = 20  # PyTorch's default; above it softplus(z) and z differ by under 1.1e-10 of z
MOST_GROWTH = 1 << 24  # numbers that one step may make out of fewer: a square matrix of the greatest width

Pads = Sequence[tuple[int, int]]  # before and after, for each of the last axes


def check_growth(*sizes: Any) -> None:
    """Refuse an array of this shape before it is made."""
    if (count := math.prod(max(int(size), 1) for size in sizes)) > MOST_GROWTH:
        raise ValueError(f"it would make {count:,} numbers; the limit is {MOST_GROWTH:,}")


# Activations


def activate(activation: str, z: Any) -> Any:
    return z.activate(activation) if isinstance(z, Traced) else evaluate_activation(activation, z)


def leaky_relu(z: Any, slopes: Any) -> Any:
    if isinstance(slopes, Traced) or len(np.unique(slopes)) > 1:
        return np.maximum(z, 0) + slopes * np.minimum(z, 0)
    slope = float(np.ravel(slopes)[0])
    return activate("leaky_relu" if slope == 0.01 else f"leaky_relu:{slope}", z + 0 * np.asarray(slopes))


def elu(z: Any, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Any:
    """``scale * z`` above 0, and ``scale * alpha * expm1(input_scale * z)`` below. SELU and CELU are among these."""
    if input_scale < 0:
        return scale * np.where(z > 0, z, alpha * np.expm1(input_scale * z))
    smooth, kink = alpha * activate("elu", input_scale * z), 1 - alpha * input_scale
    return scale * (smooth if abs(kink) < 1e-15 else smooth + kink * np.maximum(z, 0))


def hard_sigmoid(z: Any, slope: float = 1 / 6, middle: float = 0.5) -> Any:
    return np.clip(slope * z + middle, 0, 1)


def gelu(z: Any, approximate: str = "none") -> Any:
    return activate({"none": "gelu", "tanh": "gelu_tanh"}[approximate], z)


def softmax(z: Any, axis: int) -> Any:
    shares = np.exp(z - np.max(z, axis, keepdims=True))
    return shares / np.sum(shares, axis, keepdims=True)


def log_sum_exp(z: Any, axis: Any, *, keepdims: bool = True) -> Any:
    top = np.max(z, axis, keepdims=True)
    total = top + np.log(np.sum(np.exp(z - top), axis, keepdims=True))
    return total if keepdims else np.squeeze(total, axis)


# Normalisation


def standardised(x: Any, first_axis: int, epsilon: float, *, centre: bool = True) -> Any:
    """To a mean of 0 and a variance of 1, over the axes from `first_axis` on."""
    axes = tuple(range(x.ndim))[first_axis:]
    centred = x - np.mean(x, axes, keepdims=True) if centre else x
    return centred * (1 / np.sqrt(np.mean(np.square(centred), axes, keepdims=True) + epsilon))


def affine(x: Any, scale: Any, bias: Any) -> Any:
    return x * (1 if scale is None else scale) + (0 if bias is None else bias)


def by_channel(values: Any, x: Any) -> Any:
    """One value for each position on x's second axis, ready to broadcast."""
    return None if values is None else values.reshape(x.shape[1], *[1] * (x.ndim - 2))


def batch_norm(x: Any, scale: Any, bias: Any, mean: Any, variance: Any, epsilon: float) -> Any:
    normal = (x - by_channel(mean, x)) / np.sqrt(by_channel(variance, x) + epsilon)
    return affine(normal, by_channel(scale, x), by_channel(bias, x))


def group_norm(x: Any, scale: Any, bias: Any, n_groups: int, epsilon: float) -> Any:
    normal = standardised(x.reshape(len(x), n_groups, -1), 2, epsilon).reshape(x.shape)
    return affine(normal, by_channel(scale, x), by_channel(bias, x))


# Moving values about


def positions(x: Any) -> Any:
    return np.arange(x.size).reshape(x.shape)


def along_axis(indices: Any, axis: int) -> tuple[Any, ...]:
    """The key that takes `indices` on one axis, and each element's own position on the others."""
    key = list(np.indices(indices.shape, sparse=True))
    key[axis] = indices
    return tuple(key)


def scattered(x: Any, key: Any, updates: Any) -> Any:
    """A copy of x after ``x[key] = updates``."""
    sources = positions(x)
    sources[key] = x.size + positions(updates)
    return np.concatenate([x.ravel(), updates.ravel()])[sources]


def padded(x: Any, pads: Pads, fill: Any = 0.0, mode: Any = "constant") -> Any:
    """A negative pad cuts."""
    both = [(0, 0)] * (x.ndim - len(pads)) + [(int(before), int(after)) for before, after in pads]
    widths = [(max(before, 0), max(after, 0)) for before, after in both]
    check_growth(*(size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)))
    kept = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in both)
    sources = np.pad(positions(x) + 1, widths, mode)[kept]
    return np.concatenate([np.ravel(fill)[:1], x.ravel()])[sources]


# Sliding windows, over the last axes


def windows(x: Any, sizes: Sequence[int], strides: Sequence[int], dilations: Sequence[int]) -> Any:
    """Of shape (other axes, the window's positions, values in a window)."""
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(positions(x), spans, tuple(range(-len(sizes), 0)))
    key: Any = (..., *(slice(None, None, step) for step in (*strides, *dilations)))
    view = view[key]
    check_growth(view.size)
    return x.ravel()[view.reshape(*view.shape[: x.ndim], -1)]


def convolution(
    x: Any, kernel: Any, bias: Any, strides: Sequence[int], pads: Pads, dilations: Sequence[int], n_groups: int
) -> Any:
    """Of x (rows, channels, ...) with a kernel (channels out, channels in a group, ...)."""
    patches = np.moveaxis(windows(padded(x, pads), kernel.shape[2:], strides, dilations), 1, -2)
    grid = patches.shape[:-2]
    check_growth(*grid, len(kernel))
    groups = zip(np.split(patches, n_groups, -2), np.split(kernel, n_groups), strict=True)
    parts = [patch.reshape(*grid, -1) @ weights.reshape(len(weights), -1).T for patch, weights in groups]
    return np.moveaxis(affine(np.concatenate(parts, -1), None, bias), -1, 1)


def transposed_convolution(
    x: Any, kernel: Any, bias: Any, strides: Sequence[int], cuts: Pads, dilations: Sequence[int], n_groups: int
) -> Any:
    """A convolution of x, spread out among zeros, with the kernel reversed."""
    shape = (*x.shape[:2], *((size - 1) * stride + 1 for size, stride in zip(x.shape[2:], strides, strict=True)))
    check_growth(*shape)
    spread = scattered(np.zeros(shape), (..., *(slice(None, None, stride) for stride in strides)), x)
    reaches = [(size - 1) * dilation for size, dilation in zip(kernel.shape[2:], dilations, strict=True)]
    pads = [(reach - before, reach - after) for reach, (before, after) in zip(reaches, cuts, strict=True)]
    swapped = np.concatenate([part.swapaxes(0, 1) for part in np.split(kernel, n_groups)])
    backwards = np.flip(swapped, tuple(range(2, kernel.ndim)))
    return convolution(spread, backwards, bias, [1] * len(pads), pads, dilations, n_groups)


def max_pool(x: Any, sizes: Sequence[int], strides: Sequence[int], pads: Pads, dilations: Sequence[int]) -> Any:
    return np.max(windows(padded(x, pads, -np.inf), sizes, strides, dilations), -1)


def average_pool(x: Any, sizes: Sequence[int], strides: Sequence[int], pads: Pads, count_pads: bool) -> Any:
    both = padded(x, pads), padded(np.ones(x.shape[-len(sizes) :]), pads, float(count_pads))
    total, count = (np.sum(windows(values, sizes, strides, [1] * len(sizes)), -1) for values in both)
    return total / count

"""What each of Keras's layers computes when it is not training. The first axis of every array counts rows."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._model import layers
from .keras_operations import ACTIVATIONS, EPSILON, OPERATIONS, axes_of, normalize, relu, snake_case, softmax

MODELS = ("Sequential", "Functional", "Model")
TF_OPERATIONS = ("TFOpLambda", "SlicingOpLambda")
_WITH_PARTS = ("TimeDistributed", "MultiHeadAttention")
FIXED_WEIGHTS = ("moving_mean", "moving_variance", "mean", "variance", "count")  # those that are never trained


@dataclass(eq=False)
class Layer:
    """A layer, an operation or a model."""

    kind: str  # its class
    config: dict[str, Any]
    release: int  # of Keras: 2 or 3
    name: str = ""
    is_operation: bool = False
    nodes: list[Any] = field(default_factory=list)  # the arguments of each call, in a functional model
    parts: list["Layer"] = field(default_factory=list)  # of a model or a wrapper
    weights: dict[str, Any] = field(default_factory=dict)

    @property
    def family(self) -> str:
        """Conv1D and Conv2D are both Conv."""
        return re.sub("[123]D", "", self.kind)

    @property
    def weight_names(self) -> list[str]:
        """In the order in which they are saved."""
        has = self.config.get
        bias = {"bias": has("use_bias", True)}
        gamma_beta = {"gamma": has("scale", True), "beta": has("center", True)}
        names = {
            **{name: {"kernel": True, **bias} for name in ("Dense", "Conv", "ConvTranspose", "DepthwiseConv")},
            "SeparableConv": {"depthwise_kernel": True, "pointwise_kernel": True, **bias},
            "EinsumDense": {"kernel": True, "bias": has("bias_axes")},
            "BatchNormalization": {**gamma_beta, "moving_mean": True, "moving_variance": True},
            "LayerNormalization": {"gamma": True} if has("rms_scaling") else gamma_beta,
            "GroupNormalization": gamma_beta,
            "RMSNormalization": {"scale": True},
            "Normalization": dict.fromkeys(("mean", "variance", "count"), has("mean") is None),
            "PReLU": {"alpha": True},
        }
        return [] if self.is_operation else [name for name, is_used in names.get(self.family, {}).items() if is_used]


def read_layer(entry: dict[str, Any], release: int) -> Layer:
    """One that is not supported is refused here, before its weights are looked for."""
    kind, config, module = entry["class_name"], entry["config"], entry.get("module", "keras")
    config = {"layers": config} if isinstance(config, list) else config  # Sequential before Keras 2.2.3
    name = entry.get("name", config.get("name", ""))
    # Layers and operations share names such as Add, and only a zip gives modules.
    is_operation = ".ops" in str(module) or (
        release == 3 and "trainable" not in config and snake_case(kind) in OPERATIONS
    )
    layer = Layer(kind, config, release, name, is_operation, entry.get("inbound_nodes", []))
    if kind == "Lambda" or not _is_keras(module):
        raise ValueError(f"its {describe(layer)} is Python code, which is never run; only Keras's own layers load")
    if not is_operation and layer.family not in (*LAYERS, *MODELS, *TF_OPERATIONS, *_WITH_PARTS):
        raise ValueError(f"its {describe(layer)} is not supported; it is custom, or not a feed-forward layer")
    if config.get("quantization_config") or re.search("_from_|Quantized", str(config.get("dtype"))):
        raise ValueError(f"its {describe(layer)} is quantized, which is not supported")
    parts = config["layers"] if kind in MODELS else [config["layer"]] if kind == "TimeDistributed" else []
    layer.parts = [read_layer(part, release) for part in parts]
    if kind == "MultiHeadAttention":
        shared = {key: config.get(key, True) for key in ("use_bias", "trainable")}
        layer.parts = [Layer("Dense", shared, release, f"{role}_dense") for role in ("query", "key", "value", "output")]
    return layer


def describe(layer: Layer) -> str:
    return f"{layer.kind:.80} layer {layer.name!r:.80}"


def _is_keras(module: Any) -> bool:
    return str(module).partition(".")[0] in ("keras", "tf_keras", "tensorflow")


def _activated(layer: Layer, x: Any) -> Any:
    name: Any
    match layer.config.get("activation"):
        case None:
            return x
        case "hard_sigmoid" if layer.release == 2:
            return layers.hard_sigmoid(x, 0.2)
        case str(name) if name in ACTIVATIONS:
            return ACTIVATIONS[name](x)
        case {"class_name": "function", "config": str(name), "module": module} if _is_keras(module):
            if name in OPERATIONS and name not in ("gelu", "hard_sigmoid"):  # whose defaults depend on the module
                return OPERATIONS[name](x)
        case {"class_name": str(), "config": dict()} as entry if entry["class_name"] != "__lambda__":
            if (inner := read_layer(entry, layer.release)).family in LAYERS and not inner.weight_names:
                return LAYERS[inner.family](inner, x)
            name = inner.kind
        case other:
            name = other.get("config") if isinstance(other, dict) and other["class_name"] == "function" else other
    raise ValueError(f"its activation {name!r:.60} is not one of Keras's own, or is not supported")


def _weight(layer: Layer, name: str, *shape: int) -> Any:
    """None if the layer is set to do without it."""
    values = layer.weights.get(name)
    if values is not None and values.shape != shape:
        raise ValueError(f"its {name} has shape {values.shape}; expected {shape}")
    return values


def _biased(layer: Layer, z: Any) -> Any:
    return layers.affine(z, None, _weight(layer, "bias", z.shape[-1]))


def _dense(layer: Layer, x: Any) -> Any:
    return _activated(layer, _biased(layer, x @ _weight(layer, "kernel", x.shape[-1], layer.config["units"])))


def _einsum_dense(layer: Layer, x: Any) -> Any:
    z = np.einsum(layer.config["equation"], x, layer.weights["kernel"])
    return _activated(layer, layers.affine(z, None, layer.weights.get("bias")))


def attend(
    layer: Layer,
    query: Any,
    value: Any,
    key: Any = None,
    *,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> Any:
    """Multi-head attention, on arrays of shape (rows, positions, features)."""
    if query.ndim != 3 or layer.config.get("use_gate") or layer.config.get("sliding_window"):
        raise ValueError("attention is supported along one axis, without a gate or a sliding window")

    def projected(part: Layer, x: Any, n_axes: int = 1) -> Any:
        return layers.affine(np.tensordot(x, part.weights["kernel"], n_axes), None, part.weights.get("bias"))

    queries, keys, values = map(projected, layer.parts, (query, value if key is None else key, value))
    scores = np.einsum("nthk,nshk->nhts", queries, keys) / math.sqrt(keys.shape[-1])
    shares = softmax(scores - 1e9 * use_causal_mask * (1 - np.tri(*scores.shape[2:])))  # as Keras masks
    result = projected(layer.parts[3], np.einsum("nhts,nshk->nthk", shares, values), 2)
    return [result, shares] if return_attention_scores else result


# Normalisation


def _axes(layer: Layer, x: Any) -> tuple[int, ...]:
    axis = layer.config.get("axis", -1)
    return tuple(sorted(normalize_axis_tuple(() if axis is None else axis, x.ndim)))


def _along(layer: Layer, x: Any, *names: str) -> list[Any]:
    """Weights that lie along the layer's axes, ready to broadcast."""
    shape = [size if axis in _axes(layer, x) else 1 for axis, size in enumerate(x.shape)]
    return [layer.weights[name].reshape(shape) if name in layer.weights else None for name in names]


def _normalization(layer: Layer, x: Any) -> Any:
    mean, variance = _along(layer, x, "mean", "variance")
    if mean is None:
        kept = [x.shape[axis] for axis in _axes(layer, x)]
        others = [axis for axis in range(x.ndim) if axis not in _axes(layer, x)]
        given = (np.array(layer.config[name], float) for name in ("mean", "variance"))
        shaped = (values.reshape(kept) if values.size == math.prod(kept) else values for values in given)
        mean, variance = (np.expand_dims(np.broadcast_to(values, kept), others) for values in shaped)
    deviation = np.maximum(np.sqrt(variance), EPSILON)
    return x * deviation + mean if layer.config.get("invert") else (x - mean) / deviation


def _batch_normalization(layer: Layer, x: Any) -> Any:
    gamma, beta, mean, variance = _along(layer, x, "gamma", "beta", "moving_mean", "moving_variance")
    return layers.affine((x - mean) / np.sqrt(variance + layer.config["epsilon"]), gamma, beta)


def _layer_normalization(layer: Layer, x: Any) -> Any:
    mean = partial(np.mean, axis=_axes(layer, x), keepdims=True)
    centred = x if layer.kind == "RMSNormalization" else x - mean(x)
    inverse = 1 / np.sqrt(mean(np.square(centred)) + layer.config["epsilon"])
    gamma, beta = _along(layer, x, "scale" if layer.kind == "RMSNormalization" else "gamma", "beta")
    return layers.affine((x if layer.config.get("rms_scaling") else centred) * inverse, gamma, beta)


def _group_normalization(layer: Layer, x: Any) -> Any:
    (axis,), groups = _axes(layer, x), layer.config["groups"]
    gamma, beta = map(layer.weights.get, ("gamma", "beta"))
    count = x.shape[axis] if groups == -1 else groups
    return np.moveaxis(layers.group_norm(np.moveaxis(x, axis, 1), gamma, beta, count, layer.config["epsilon"]), 1, axis)


# Merging


def _merged(ufunc: Any, layer: Layer, parts: list[Any]) -> Any:
    """Missing axes go after the rows, and not before as in NumPy."""
    ndim = max(part.ndim for part in parts)
    return reduce(ufunc, (np.expand_dims(part, tuple(range(1, 1 + ndim - part.ndim))) for part in parts))


def _dot(layer: Layer, parts: list[Any]) -> Any:
    pairs = zip(parts, np.broadcast_to(layer.config["axes"], 2).tolist(), strict=True)
    a, b = (np.moveaxis(part, axis, -1) for part, axis in pairs)
    if layer.config.get("normalize"):
        a, b = (_unit_length(layer, part, -1) for part in (a, b))
    products = np.einsum("nik,njk->nij", *(part.reshape(len(part), -1, part.shape[-1]) for part in (a, b)))
    return products.reshape(len(a), *(a.shape[1:-1] + b.shape[1:-1] or [1]))


def _unit_length(layer: Layer, x: Any, axis: Any) -> Any:
    return normalize(x, axis, epsilon=1e-6 if layer.release == 2 else 1e-12)


# Layers over positions. They are written for channels on the second axis.


def _by_channels(function: Callable[[Layer, Any], Any], layer: Layer, x: Any) -> Any:
    if layer.config.get("data_format") == "channels_first":
        return _activated(layer, function(layer, x))
    return _activated(layer, np.moveaxis(function(layer, np.moveaxis(x, -1, 1)), 1, -1))


def _each_axis(layer: Layer, x: Any, key: str) -> list[int]:
    sizes: list[int] = np.broadcast_to(layer.config.get(key, 1), x.ndim - 2).tolist()
    if min(sizes) < 1:
        raise ValueError(f"its {key} is {sizes}; expected 1 or more")
    return sizes


def _window(layer: Layer, x: Any, sizes: Any) -> tuple[list[int], layers.Pads, list[int]]:
    """The strides, pads and dilations."""
    strides, dilations = _each_axis(layer, x, "strides"), _each_axis(layer, x, "dilation_rate")
    pads = []
    for length, size, stride, dilation in zip(x.shape[2:], sizes, strides, dilations, strict=True):
        reach = (size - 1) * dilation
        total = max(reach - (length - 1) % stride, 0)
        choices = {"valid": (0, 0), "same": (total // 2, total - total // 2), "causal": (reach, 0)}
        pads.append(choices[layer.config["padding"]])
    return strides, pads, dilations


def _convolution(layer: Layer, x: Any) -> Any:
    kernel, groups = layer.weights[layer.weight_names[0]], layer.config.get("groups", 1)
    if layer.family != "Conv":
        kernel, groups = kernel.reshape(*kernel.shape[:-2], 1, -1), x.shape[1]
    if kernel.shape[-2] * groups != x.shape[1]:
        raise ValueError(f"its kernel has shape {kernel.shape}, for {x.shape[1]} channels")
    z = layers.convolution(
        x, np.moveaxis(kernel, (-1, -2), (0, 1)), None, *_window(layer, x, kernel.shape[:-2]), groups
    )
    z = np.moveaxis(z, 1, -1)
    if (pointwise := layer.weights.get("pointwise_kernel")) is not None:
        z = z @ pointwise.reshape(pointwise.shape[-2:])
    return np.moveaxis(_biased(layer, z), -1, 1)


def _transposed_convolution(layer: Layer, x: Any) -> Any:
    kernel = np.moveaxis(layer.weights["kernel"], (-1, -2), (0, 1))
    strides, _, dilations = _window(layer, x, kernel.shape[2:])
    if layer.config.get("output_padding") is not None:
        raise ValueError("output_padding is not supported")
    excess = [(size - 1) * d + 1 - stride for size, stride, d in zip(kernel.shape[2:], strides, dilations, strict=True)]
    cuts = [(n // 2, n - n // 2) if n > 0 and layer.config["padding"] == "same" else (0, min(n, 0)) for n in excess]
    bias = _weight(layer, "bias", kernel.shape[1])
    return layers.transposed_convolution(x, kernel, bias, strides, cuts, dilations, 1)


def _pooling(layer: Layer, x: Any) -> Any:
    sizes = _each_axis(layer, x, "pool_size")
    strides, pads, dilations = _window(layer, x, sizes)
    if layer.family == "MaxPooling":
        return layers.max_pool(x, sizes, strides, pads, dilations)
    return layers.average_pool(x, sizes, strides, pads, count_pads=False)


def _global_pooling(function: Any, layer: Layer, x: Any) -> Any:
    return function(x, tuple(range(2, x.ndim)), keepdims=layer.config.get("keepdims", False))


def _padding(key: str, sign: int, layer: Layer, x: Any) -> Any:
    return layers.padded(x, (sign * np.reshape(layer.config[key], (x.ndim - 2, 2))).tolist())


def _up_sampling(layer: Layer, x: Any) -> Any:
    if layer.config.get("interpolation", "nearest") != "nearest":
        raise ValueError(f"the interpolation {layer.config['interpolation']!r:.40} is not supported")
    for axis, count in enumerate(_each_axis(layer, x, "size"), 2):
        x = np.repeat(x, count, axis)
    return x


def _flatten(layer: Layer, x: Any) -> Any:
    channels_first = layer.config.get("data_format") == "channels_first" and x.ndim > 1
    return (np.moveaxis(x, 1, -1) if channels_first else x).reshape(len(x), -1)


def _with_options(function: Callable[..., Any], *keys: str) -> Callable[[Layer, Any], Any]:
    return lambda layer, x: function(x, **{key: layer.config[key] for key in keys if key in layer.config})


def _leaky_relu(layer: Layer, x: Any) -> Any:
    return relu(x, layer.config["alpha" if "alpha" in layer.config else "negative_slope"])


def _concatenate(layer: Layer, parts: Any) -> Any:
    return np.concatenate(parts, layer.config["axis"]) if isinstance(parts, list) else parts


_ONLY_IN_TRAINING = ("Dropout", "SpatialDropout", "AlphaDropout", "GaussianDropout", "GaussianNoise")
_OVER_POSITIONS: dict[str, Callable[[Layer, Any], Any]] = {
    **dict.fromkeys(("Conv", "DepthwiseConv", "SeparableConv"), _convolution),
    **dict.fromkeys(("MaxPooling", "AveragePooling"), _pooling),
    "ConvTranspose": _transposed_convolution,
    "GlobalMaxPooling": partial(_global_pooling, np.max),
    "GlobalAveragePooling": partial(_global_pooling, np.mean),
    "ZeroPadding": partial(_padding, "padding", 1),
    "Cropping": partial(_padding, "cropping", -1),
    "UpSampling": _up_sampling,
}
LAYERS: dict[str, Callable[[Layer, Any], Any]] = {
    **dict.fromkeys((*_ONLY_IN_TRAINING, "InputLayer", "Identity", "ActivityRegularization"), lambda layer, x: x),
    **{name: partial(_by_channels, function) for name, function in _OVER_POSITIONS.items()},
    "Dense": _dense,
    "EinsumDense": _einsum_dense,
    "Activation": _activated,
    "ReLU": _with_options(relu, "negative_slope", "max_value", "threshold"),
    "LeakyReLU": _leaky_relu,
    "PReLU": lambda layer, x: layers.leaky_relu(x, layer.weights["alpha"]),
    "ELU": _with_options(layers.elu, "alpha"),
    "ThresholdedReLU": lambda layer, x: relu(x, threshold=layer.config["theta"]),
    "Softmax": _with_options(softmax, "axis"),
    "Rescaling": lambda layer, x: x * x.lift(layer.config["scale"]) + x.lift(layer.config["offset"]),
    "Normalization": _normalization,
    "BatchNormalization": _batch_normalization,
    "LayerNormalization": _layer_normalization,
    "RMSNormalization": _layer_normalization,
    "GroupNormalization": _group_normalization,
    "UnitNormalization": lambda layer, x: _unit_length(layer, x, axes_of(layer.config["axis"])),
    "Add": partial(_merged, np.add),
    "Subtract": partial(_merged, np.subtract),
    "Multiply": partial(_merged, np.multiply),
    "Maximum": partial(_merged, np.maximum),
    "Minimum": partial(_merged, np.minimum),
    "Average": lambda layer, parts: _merged(np.add, layer, parts) / len(parts),
    "Concatenate": _concatenate,
    "Dot": _dot,
    "Flatten": _flatten,
    "Reshape": lambda layer, x: x.reshape(len(x), *layer.config["target_shape"]),
    "Permute": lambda layer, x: x.transpose(0, *layer.config["dims"]),
    "RepeatVector": lambda layer, x: np.repeat(x[:, None], layer.config["n"], 1),
}

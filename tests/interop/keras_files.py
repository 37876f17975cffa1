"""Writes models in the layouts of Keras 2 and 3, without Keras.

A model is written as nested calls, such as ``functional({"x": [4]}, [(dense("a", 4, 2), "x")], ["a"])``.
"""

import io
import json
import re
from collections import Counter
from dataclasses import dataclass, field

import h5py
import numpy as np
from interop.npz_fuzzing import zipped
from scipy import special

LAYOUTS = [(2, "h5"), (2, "zip"), (3, "h5"), (3, "zip")]


@dataclass
class Layer:
    kind: str
    name: str
    config: dict = field(default_factory=dict)
    weights: dict = field(default_factory=dict)
    parts: list = field(default_factory=list)
    calls: list = field(default_factory=list)  # each is a layer, then the "name" or "name:call" of its inputs
    outputs: list = field(default_factory=list)


def random(name, *shape):
    return np.random.default_rng(list(name.encode())).normal(size=shape).astype("f4").astype(float)


def dense(name, n_in, n_out, activation="linear"):
    weights = {"kernel": random(name, n_in, n_out), "bias": random(name + "b", n_out)}
    return Layer("Dense", name, {"units": n_out, "activation": activation, "use_bias": True}, weights)


def batch_norm(name, width):
    weights = {role: abs(random(name + role, width)) for role in ("gamma", "beta", "moving_mean", "moving_variance")}
    return Layer("BatchNormalization", name, {"axis": [1], "epsilon": 0.001}, weights)


def affine(layer, x):
    """Of a Dense or BatchNormalization layer."""
    w = layer.weights
    if layer.kind == "Dense":
        return x @ w["kernel"] + w["bias"]
    return w["gamma"] * (x - w["moving_mean"]) / np.sqrt(w["moving_variance"] + 0.001) + w["beta"]


def sequential(shape, *parts, name="sequential"):
    return Layer("Sequential", name, parts=[Layer("InputLayer", name + "_in", {"shape": shape}), *parts])


def functional(inputs, calls, outputs, name="functional"):
    parts = [Layer("InputLayer", key, {"shape": shape}) for key, shape in inputs.items()]
    parts += {layer.name: layer for layer, *_ in calls}.values()
    return Layer("Functional", name, parts=parts, calls=calls, outputs=outputs)


def entry(layer, release, layout):
    config = {"name": layer.name, "trainable": True} | layer.config
    if layer.kind == "InputLayer":
        config["batch_shape" if release == 3 else "batch_input_shape"] = [None, *config.pop("shape")]
    entries = [entry(part, release, layout) for part in layer.parts]
    if layer.kind == "TimeDistributed":
        config["layer"] = entries[0]
    elif entries:
        config["layers"] = entries
    kinds = {part.name: part.kind for part in layer.parts}

    def tensor(text, is_output=False):
        name, _, call = text.partition(":")
        counted_from_1 = ("Functional", "Sequential") if release == 2 else ("Functional",) * is_output
        return [name, int(call or 0) + (kinds[name] in counted_from_1), 0]

    def node(sources):
        if release == 2:
            return [[*tensor(source), {}] for source in sources]
        given = [{"class_name": "__keras_tensor__", "config": {"keras_history": tensor(source)}} for source in sources]
        return {"args": given if len(given) == 1 else [given], "kwargs": {}}

    if layer.kind == "Functional":
        for part, own in zip(layer.parts, entries, strict=True):
            own |= {"name": part.name, "inbound_nodes": [node(call[1:]) for call in layer.calls if call[0] is part]}
        config["input_layers"] = [tensor(name) for name, kind in kinds.items() if kind == "InputLayer"]
        config["output_layers"] = [tensor(name, is_output=True) for name in layer.outputs]
    return {"class_name": layer.kind, "config": config} | ({"module": "keras.layers"} if layout == "zip" else {})


def arrays_by_class(layer, path, saved):
    if layer.name in saved:
        return {}
    saved.add(layer.name)
    arrays, counts = {f"{path}vars/{k}": values for k, values in enumerate(layer.weights.values())}, Counter()
    for part in layer.parts:
        kind = re.sub("([a-z])([A-Z])", r"\1_\2", re.sub("(.)([A-Z][a-z]+)", r"\1_\2", part.kind)).lower()
        group = f"layers/{kind}_{counts[kind]}" if counts[kind] else f"layers/{kind}"
        arrays |= arrays_by_class(part, f"{path}{'layer' if layer.kind == 'TimeDistributed' else group}/", saved)
        counts[kind] += 1
    return arrays


def arrays_by_name(layer):
    arrays = {f"{layer.name}/{role}:0": values for role, values in layer.weights.items()}
    for part in layer.parts:
        arrays |= arrays_by_name(part)
    return dict(sorted(arrays.items(), key=lambda item: "moving" in item[0]))


def hdf5(model, release, layout, config=None, change=lambda file: None):
    with h5py.File(stream := io.BytesIO(), "w") as file:
        if layout == "zip":
            file.update(arrays_by_class(model, "", set()))
        else:
            file.attrs.update(keras_version=f"{release}.9.0", model_config=json.dumps(config))
            for part in model.parts:
                group = file.create_group(f"model_weights/{part.name}")
                group.update(arrays := arrays_by_name(part))
                group.attrs["weight_names"] = np.array(list(arrays), "S")
        change(file)
    return stream.getvalue()


def archive(config, release, weights):
    metadata = json.dumps({"keras_version": f"{release}.9.0"})
    return zipped({"metadata.json": metadata, "config.json": json.dumps(config), "model.weights.h5": weights})


def saved(model, release=3, layout="zip", change=lambda file: None, edit=lambda config: None):
    """A file's bytes. `change` is given the open HDF5 file, and `edit` the JSON."""
    edit(config := entry(model, release, layout))
    weights = hdf5(model, release, layout, config, change)
    return archive(config, release, weights) if layout == "zip" else weights


def examples():
    """By name: a model of four inputs, and its function."""
    many = [dense(f"d{k}", 4, 4, "tanh") for k in range(12)]

    def deep(x, layers=many):
        return deep(np.tanh(affine(layers[0], x)), layers[1:]) if layers else x

    a, b, c, norm = dense("a", 4, 4, "sigmoid"), dense("b", 4, 4), dense("c", 3, 4), batch_norm("norm", 4)
    inner = functional({"i": [4]}, [(norm, "i"), (b, "norm")], ["b"], name="inner")
    block = sequential([4], a, name="block")

    def f(x):
        return affine(b, affine(norm, x))

    def g(x):
        return special.expit(affine(a, x))

    merges = {"Add": np.add, "Subtract": np.subtract, "Multiply": np.multiply, "Maximum": np.maximum}
    merges |= {"Minimum": np.minimum, "Average": lambda u, v: (u + v) / 2, "Concatenate": lambda *u: np.hstack(u)}
    merges |= {"Dot": lambda u, v: np.sum(u * v, 1, keepdims=True)}
    first = dense("first", 1, 4)
    merging = [(Layer(kind, kind, {"axis": -1, "axes": 1}), "first", "c") for kind in merges]
    nesting = [(inner, "x"), (inner, "inner"), (block, "inner:1"), (block, "x")]
    return {
        "deep": (sequential([4], Layer("Dropout", "drop", {"rate": 0.5}), *many), deep),
        "merges": (
            functional({"u": [1], "v": [3]}, [(first, "u"), (c, "v"), *merging], list(merges)),
            lambda x: np.hstack([merge(affine(first, x[:, :1]), affine(c, x[:, 1:])) for merge in merges.values()]),
        ),
        "shared": (functional({"x": [4]}, [(a, "x"), (a, "a")], ["a:1", "a"]), lambda x: np.hstack([g(g(x)), g(x)])),
        "nested": (
            functional({"x": [4]}, nesting, ["block", "block:1", "inner:1"]),
            lambda x: np.hstack([g(f(f(x))), g(x), f(f(x))]),
        ),
        "shared between models": (sequential([4], block, b, a), lambda x: g(affine(b, g(x)))),
    }


def single_layers():
    """By name: a model of one layer on inputs of shape (4, 2), and its function of (n, 4, 2)."""
    u, v, kernel, inner = random("u", 2), abs(random("v", 2)), random("k", 3, 2, 2), dense("inner", 2, 3)
    window = {"padding": "same", "strides": [2], "dilation_rate": [1]}

    def standard(x, axes):
        return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.01)

    def taps(x):
        return [np.pad(x, [(0, 0), (0, 1), (0, 0)])[:, k : k + 3 : 2] for k in range(3)]

    norm, stats = {"axis": -1, "epsilon": 0.01}, {"mean": u, "variance": v}
    table = {
        "Normalization": ({"axis": [-1]}, stats | {"count": np.array(9)}, lambda x: (x - u) / np.sqrt(v)),
        "Normalization inverted": (
            {"axis": [-1], "invert": True, "mean": list(u), "variance": list(v)},
            {},
            lambda x: x * np.sqrt(v) + u,
        ),
        "Rescaling": ({"scale": list(v), "offset": 3}, {}, lambda x: x * v + 3),
        "LayerNormalization": (norm, {"gamma": v, "beta": u}, lambda x: standard(x, -1) * v + u),
        "GroupNormalization": (norm | {"groups": 2, "scale": False}, {"beta": u}, lambda x: standard(x, 1) + u),
        "RMSNormalization": (norm, {"scale": v}, lambda x: x * v / np.sqrt(np.mean(x**2, -1, keepdims=True) + 0.01)),
        "UnitNormalization": ({"axis": [1]}, {}, lambda x: x / np.linalg.norm(x, axis=1, keepdims=True)),
        "ReLU": (
            {"max_value": 1, "negative_slope": 0.1, "threshold": 0.3},
            {},
            lambda x: np.where(x > 0.3, x.clip(max=1), 0.1 * (x - 0.3)),
        ),
        "LeakyReLU": ({"alpha": 0.3}, {}, lambda x: np.maximum(x, 0.3 * x)),
        "PReLU": ({"shared_axes": [1]}, {"alpha": u[None]}, lambda x: np.where(x > 0, x, u * x)),
        "ELU": ({"alpha": 0.5}, {}, lambda x: np.where(x > 0, x, 0.5 * np.expm1(x))),
        "Softmax": ({"axis": 1}, {}, lambda x: special.softmax(x, 1)),
        "Permute": ({"dims": [2, 1]}, {}, lambda x: x.mT),
        "Flatten": ({"data_format": "channels_first"}, {}, lambda x: x.mT),
        "Reshape": ({"target_shape": [-1, 4]}, {}, lambda x: x),
        "TimeDistributed": ({}, {}, lambda x: affine(inner, x)),
        "EinsumDense": ({"equation": "abc,dce->abde"}, {"kernel": kernel}, lambda x: np.tensordot(x, kernel, (2, 1))),
        "Conv1D": (window, {"kernel": kernel, "bias": u}, lambda x: sum(map(np.matmul, taps(x), kernel)) + u),
        "DepthwiseConv1D": (
            window | {"use_bias": False},
            {"kernel": kernel},
            lambda x: sum(tap[..., None] * w for tap, w in zip(taps(x), kernel, strict=True)),
        ),
        "Conv1DTranspose": (
            {"padding": "valid", "strides": [3]},
            {"kernel": kernel, "bias": u},
            lambda x: np.einsum("nti,koi->ntko", x, kernel) + u,
        ),
        "MaxPooling1D": (window | {"pool_size": [2]}, {}, lambda x: np.maximum(x[:, ::2], x[:, 1::2])),
        "AveragePooling1D": (
            window | {"pool_size": [3]},
            {},
            lambda x: np.hstack([x[:, :3].mean(1), x[:, 2:].mean(1)]),
        ),
        "GlobalAveragePooling1D": ({}, {}, lambda x: x.mean(1)),
        "ZeroPadding1D": ({"padding": [1, 2]}, {}, lambda x: np.pad(x, [(0, 0), (1, 2), (0, 0)])),
        "Cropping1D": ({"cropping": [1, 2]}, {}, lambda x: x[:, 1]),
        "UpSampling1D": ({"size": 2}, {}, lambda x: x.repeat(2, 1)),
    }
    return {
        name: (
            sequential([4, 2], Layer(name.split()[0], "only", config, weights, [inner] * ("Time" in name))),
            function,
        )
        for name, (config, weights, function) in table.items()
    }

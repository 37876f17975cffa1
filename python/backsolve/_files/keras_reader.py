"""Networks from Keras's files: a zip of a JSON description and HDF5 weights, or the older HDF5 file that holds both."""

import itertools
import json
import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from .._arguments.tables import quote
from .._model.builder import trace
from .._model.description import Description
from .._model.graph import check_size
from .._model.ports import Ports
from .._runtime.limits import check_memory
from .._runtime.optional import require
from .archives import check_unpacked_size, most_unpacked, read_member
from .hdf5 import Contents, read_hdf5
from .keras_layers import FIXED_WEIGHTS, MODELS, Layer, describe, read_layer
from .keras_models import Follower, decoded, flatten, tensors
from .keras_operations import snake_case

_MEMBERS = ("metadata.json", "config.json", "model.weights.h5")
_COPIES = 8  # of the weights: the file's bytes, two processes' arrays, and float64 for float32


def read_keras(file: BinaryIO, size: int) -> Description:
    require("h5py", "keras")
    check_memory(f"loading {file.name}", _COPIES * size)
    signature = file.read(4)
    file.seek(0)
    if signature not in (b"\x89HDF", b"PK\x03\x04"):
        raise ValueError("it is not a Keras model; expected a zip or an HDF5 file")
    with np.errstate(all="ignore"):  # what is not finite is refused by name
        return _described(_read_zip(file, size) if signature.startswith(b"PK") else _read_legacy(file, size))


def _read_model(text: str | bytes, version: str) -> Layer:
    if version[:2] not in ("2.", "3."):
        raise ValueError(f"it was saved by Keras {version:.20}; expected Keras 2 or 3")
    model = read_layer(decoded(json.loads(text)), int(version[0]))
    if model.kind not in MODELS:
        raise ValueError(f"it holds a {describe(model)}; expected a sequential or functional model")
    return model


def _described(model: Layer) -> Description:
    shapes = _input_shapes(model)
    widths = [math.prod(shape) for shape in shapes.values()]
    check_size(n_inputs=sum(widths))
    x = trace(sum(widths), rows=2, precision=np.float32)
    columns = np.split(x, np.cumsum(widths)[:-1], axis=1)
    inputs = [part.reshape(2, *shape) for part, shape in zip(columns, shapes.values(), strict=True)]
    outputs = Follower(x).call(model, inputs if len(inputs) > 1 else inputs[0])
    ports = Ports([x.lift(output) for output in flatten(outputs)])
    keys = _port_keys(model, "output_layers") if model.kind != "Sequential" else []
    return Description(
        ports.graph,
        input_names=tuple(shapes) if 1 < len(shapes) == sum(widths) else None,
        output_names=ports.names(keys) if len(keys) > 1 else None,
    )


def _port_keys(model: Layer, side: str) -> list[str]:
    """The keys of a dict of tensors, or else their layers' names."""
    ports = tensors(model.config[side])
    is_keyed = isinstance(ports, dict) and len(ports) == len(flatten(ports))
    return sorted(ports) if is_keyed else [tensor.layer for tensor in flatten(ports)]


def _input_shapes(model: Layer) -> dict[str, list[int]]:
    """By name, without the axis of the rows."""
    if model.kind == "Sequential":
        first = model.parts[0]
        shape = _stated_shape(first) or model.config.get("build_input_shape")
        if not shape and first.kind in MODELS:
            return _input_shapes(first)
        if not shape and first.kind == "Dense":
            shape = [None, len(first.weights["kernel"])]
        shapes: dict[str, Any] = {first.name: shape}
    else:
        parts = {part.name: part for part in model.parts}
        stated = [_stated_shape(parts[tensor.layer]) for tensor in flatten(tensors(model.config["input_layers"]))]
        shapes = dict(zip(_port_keys(model, "input_layers"), stated, strict=True))
    for name, shape in shapes.items():
        if not shape or not all(isinstance(size, int) and size > 0 for size in shape[1:]):
            raise ValueError(f"its input {name!r:.80} has shape {shape!r:.80}; expected fixed sizes after the first")
    return {name: list(shape[1:]) for name, shape in shapes.items()}


def _stated_shape(layer: Layer) -> Any:
    return layer.config.get("batch_shape") or layer.config.get("batch_input_shape")


def _walk(layer: Layer) -> Iterator[Layer]:
    yield layer
    for part in layer.parts:
        yield from _walk(part)


def _give_weights(layer: Layer, places: list[tuple[Layer, str]], arrays: list[Any]) -> None:
    if len(arrays) != len(places):
        raise ValueError(f"it holds {len(arrays)} arrays of weights for its {describe(layer)}; expected {len(places)}")
    for (owner, name), array in zip(places, arrays, strict=True):
        if not isinstance(array, np.ndarray):
            raise ValueError(f"the {name} of its {describe(owner)} is missing, or is not an array of numbers")
        owner.weights[name] = array.astype(float)


# The zip


def _read_zip(file: BinaryIO, size: int) -> Layer:
    with zipfile.ZipFile(file) as archive:
        if not set(_MEMBERS) <= set(archive.namelist()):
            raise ValueError(f"it holds {quote(archive.namelist())}; expected {quote(_MEMBERS)}")
        check_unpacked_size(archive, size)
        metadata, config, weights = (read_member(archive, name) for name in _MEMBERS)
    model = _read_model(config, json.loads(metadata)["keras_version"])
    tree: dict[str, Any] = {}
    for path, array in read_hdf5(weights, most_unpacked(size)).arrays.items():
        *groups, name = path.split("/")
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[name] = array
    first: dict[tuple[str, str], Layer] = {}
    twins = {layer: first.setdefault((layer.kind, layer.name), layer) for layer in _walk(model)}
    _assign_by_class(model, tree, {layer: twin for layer, twin in twins.items() if twin is not layer})
    return model


def _assign_by_class(layer: Layer, group: dict[str, Any], twins: dict[Layer, Layer]) -> None:
    """Groups are named for their layers' classes, with a number that rises: dense, dense_1 (or dense_2) and so on.

    A layer that two models share is saved with the first alone; `twins` gives the earlier layer of the same name.
    """
    own = group.get("vars", {})
    _give_weights(layer, [(layer, name) for name in layer.weight_names], [own[key] for key in sorted(own)])
    if layer.kind not in MODELS:  # its parts go by its own names for them, which Keras 2 begins with an underscore
        for part in layer.parts:
            key = "layer" if layer.kind == "TimeDistributed" else part.name
            _assign_by_class(part, group.get(key) or group.get(f"_{key}", {}), twins)
        return
    members = group.get("layers") or group.get("_layer_checkpoint_dependencies", {})  # before Keras 2.14
    groups, parts = defaultdict(list), defaultdict(list)
    for name in sorted(members, key=lambda name: (len(name), name)):
        groups[re.sub(r"_\d+$", "", name)].append(members[name])
    for part in layer.parts:
        if any(inner.weight_names for inner in _walk(part)):
            parts[snake_case(part.kind)].append(part)
    for kind in groups | parts:
        owners = parts[kind] if len(parts[kind]) == len(groups[kind]) else [p for p in parts[kind] if p not in twins]
        if len(owners) != len(groups[kind]):
            raise ValueError(f"it holds weights for {len(groups[kind])} {kind:.80} layers; expected {len(parts[kind])}")
        for part, member in zip(owners, groups[kind], strict=True):
            _assign_by_class(part, member, twins)
        for part in set(parts[kind]) - set(owners):
            part.weights, part.parts = twins[part].weights, twins[part].parts


# The older HDF5 file


def _read_legacy(file: BinaryIO, size: int) -> Layer:
    contents = read_hdf5(file.read(), most_unpacked(size))
    if "/model_config" not in contents.texts:
        raise ValueError("it does not describe a model; save it with model.save, as save_weights keeps weights alone")
    (version,) = contents.texts.get("/keras_version", ["2."])
    model = _read_model(contents.texts["/model_config"][0], version)
    for layer in model.parts:
        group = f"model_weights/{layer.name}"
        names, places = _weight_paths(contents, group), _legacy_order(layer)
        _give_weights(layer, places, [contents.arrays.pop(f"{group}/{name}", None) for name in names])
        for (_, role), name in zip(places, names, strict=True):
            if layer.parts and role not in name.rpartition("/")[2]:
                raise ValueError(f"its {describe(layer)} has {name!r:.80} where a {role} was expected")
    return model


def _weight_paths(contents: Contents, group: str) -> list[str]:
    pieces = (contents.texts.get(f"{group}/weight_names{k}") for k in itertools.count())
    names = contents.texts.get(f"{group}/weight_names") or flatten(list(itertools.takewhile(bool, pieces)))
    return [name.replace("\\", "/") for name in names]


def _legacy_order(layer: Layer) -> list[tuple[Layer, str]]:
    """The weights of a layer and of all within it: first those that are trained, and then the others."""
    trained, fixed = _split_by_training(layer)
    return trained + fixed


def _split_by_training(layer: Layer) -> tuple[list[tuple[Layer, str]], list[tuple[Layer, str]]]:
    trained = [(layer, name) for name in layer.weight_names if name not in FIXED_WEIGHTS]
    fixed = [(layer, name) for name in layer.weight_names if name in FIXED_WEIGHTS]
    for more_trained, more_fixed in map(_split_by_training, layer.parts):
        trained += more_trained
        fixed += more_fixed
    return (trained, fixed) if layer.config.get("trainable", True) else ([], trained + fixed)

"""Following a Keras model from its inputs to its outputs, through the models inside it."""

from collections.abc import Callable
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from .._model.builder import Traced
from .._model.graph import MAX_OPERATIONS, MAX_VALUES
from .keras_layers import LAYERS, MODELS, TF_OPERATIONS, Layer, attend, describe
from .keras_operations import OPERATIONS, apply_tensorflow, snake_case

_MOST_CALLS, _MOST_ELEMENTS = 4 * MAX_OPERATIONS, 4 * MAX_VALUES  # models that share models multiply their calls


class _LayerError(ValueError):
    pass


@dataclass(frozen=True)
class Tensor:
    """Which result of which call of which layer."""

    layer: str
    call: int
    position: int


def flatten(value: Any) -> list[Any]:
    """In Keras's order, in which a dict goes by its sorted keys."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    return [leaf for part in value for leaf in flatten(part)] if isinstance(value, list | tuple) else [value]


def decoded(value: Any) -> Any:
    """JSON's stand-ins for tuples, slices, arrays and tensors, as those things."""
    match value:
        case {"class_name": "__keras_tensor__", "config": {"keras_history": history}}:
            return Tensor(*decoded(history))
        case {"class_name": "__tuple__"}:
            items = value["items"] if "items" in value else value["config"]
            return tuple(decoded(items["value"] if isinstance(items, dict) else items))
        case {"class_name": "__slice__", "config": limits}:
            return slice(limits["start"], limits["stop"], limits["step"])
        case {"class_name": "__ellipsis__"}:
            return ...
        case {"class_name": "__numpy__" | "__tensor__", "config": {"value": numbers}}:
            return np.array(numbers)
        case dict():
            return {key: decoded(part) for key, part in value.items()}
        case list():
            return [decoded(part) for part in value]
    return value


def tensors(value: Any, options: dict[str, Any] | None = None) -> Any:
    """With a Tensor for each [layer, call, position]. What Keras 2 puts after those goes in `options`."""
    match value:
        case [str(name), int(call), position, *rest] if len(rest) < 2:
            if options is not None and rest:
                options.update(tensors(rest[0]))
            return position if name == "_CONSTANT_VALUE" else Tensor(name, call, position)
    return _mapped(lambda part: tensors(part, options), value) if isinstance(value, list | tuple | dict) else value


def _mapped(function: Callable[[Any], Any], parts: Any) -> Any:
    if isinstance(parts, dict):
        return {key: function(part) for key, part in parts.items()}
    return type(parts)(map(function, parts))


def _arguments(node: Any) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(node, dict) and "args" in node:
        return list(node["args"]), node["kwargs"]
    options: dict[str, Any] = {}
    first = tensors(node, options)
    is_single = isinstance(first, list) and len(first) == 1 and isinstance(first[0], Tensor)
    return [first[0] if is_single else first], options


class Follower:
    def __init__(self, x: Traced) -> None:
        self.lift = x.lift
        self.n_calls = self.n_elements = 0

    def call(self, layer: Layer, *arguments: Any, **options: Any) -> Any:
        try:
            result = self._result(layer, arguments, options)
        except _LayerError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            reason = error if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            raise _LayerError(f"its {describe(layer)} cannot be followed: {reason}") from None
        self.n_calls += 1
        self.n_elements += sum(np.size(part) for part in flatten(result))
        if self.n_calls > _MOST_CALLS or self.n_elements > _MOST_ELEMENTS:
            raise _LayerError(f"it is past the limit of {_MOST_CALLS:,} calls of layers or {_MOST_ELEMENTS:,} values")
        return result

    def _result(self, layer: Layer, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if options.pop("training", None):
            raise ValueError("it is called with training=True, so its outputs may be random or depend on other rows")
        masks = [options.pop(key) for key in list(options) if key.endswith("mask") and key != "use_causal_mask"]
        if any(mask is not None for mask in flatten(masks)):
            raise ValueError("masks are not supported")
        if layer.is_operation or layer.kind in TF_OPERATIONS:
            return self._operation(layer, arguments, options)
        if layer.kind == "MultiHeadAttention":
            return attend(layer, *arguments, **options)
        (x,) = arguments or [options.pop("inputs")]
        if options:
            raise ValueError(f"the argument {next(iter(options))!r:.80} is not supported")
        if layer.kind == "Sequential":
            for part in layer.parts:
                x = self.call(part, x)
            return x
        if layer.kind in MODELS:
            return self._functional(layer, flatten(x))
        if layer.kind == "TimeDistributed":
            y = self.call(layer.parts[0], x.reshape(-1, *x.shape[2:]))
            return y.reshape(*x.shape[:2], *y.shape[1:])
        return LAYERS[layer.family](layer, self._lifted(x))

    def _lifted(self, x: Any) -> Any:
        """So that the builder's limits hold for arithmetic on constants too."""
        is_list = isinstance(x, list | tuple) and any(isinstance(part, Traced) for part in x)
        if not is_list and not np.size(x):
            raise ValueError("its input is empty")
        return list(map(self.lift, x)) if is_list else self.lift(x)

    def _operation(self, layer: Layer, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        arguments = (*map(self._lifted, arguments[:1]), *arguments[1:])
        if not layer.is_operation:
            return apply_tensorflow(layer.config["function"], *arguments, **options)
        if snake_case(layer.kind) not in OPERATIONS:
            raise ValueError("this operation is not supported")
        settings = {key: value for key, value in layer.config.items() if key != "name"}
        if "float" in str(settings.get("dtype") or "float"):  # all arithmetic is in float64
            settings.pop("dtype", None)
        return OPERATIONS[snake_case(layer.kind)](*arguments, **settings, **options)

    def _functional(self, model: Layer, inputs: list[Any]) -> Any:
        parts = {part.name: part for part in model.parts}
        calls = {(part.name, k): _arguments(node) for part in model.parts for k, node in enumerate(part.nodes)}
        sources, outputs = (tensors(model.config[key]) for key in ("input_layers", "output_layers"))
        if len(flatten(sources)) != len(inputs):
            raise ValueError(f"it is given {len(inputs)} inputs, and takes {len(flatten(sources))}")
        results = {(source.layer, 0): [x] for source, x in zip(flatten(sources), inputs, strict=True)}
        used = {(leaf.layer, leaf.call) for leaf in flatten([*calls.values(), outputs]) if isinstance(leaf, Tensor)}

        def key(tensor: Tensor, is_output: bool = False) -> tuple[str, int]:
            """A model's calls may be counted from 1: always in Keras 2 if it has an input layer, in 3 for outputs."""
            part = parts[tensor.layer]
            if part.kind not in MODELS:
                return part.name, tensor.call
            if model.release == 2 or len(part.nodes) == 1:
                return part.name, tensor.call - ((part.name, 0) not in used) if len(part.nodes) > 1 else 0
            return part.name, tensor.call - (is_output and part.kind != "Sequential")

        def filled(value: Any, is_output: bool = False) -> Any:
            if isinstance(value, Tensor):
                return results[key(value, is_output)][value.position]
            return (
                _mapped(lambda part: filled(part, is_output), value)
                if isinstance(value, list | tuple | dict)
                else value
            )

        needs = {
            name: [key(leaf) for leaf in flatten(call) if isinstance(leaf, Tensor)] for name, call in calls.items()
        }
        for name in TopologicalSorter(needs).static_order():
            if name not in results:
                arguments, options = filled(calls[name])
                results[name] = flatten(self.call(parts[name[0]], *arguments, **options))
        found = filled(outputs, is_output=True)
        return found[0] if isinstance(found, list) and len(found) == 1 else found

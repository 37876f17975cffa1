"""Follows a module's run at PyTorch's dispatcher, through which scripted and exported code passes too.

Each block of memory that depends on the inputs has a shadow, a flat traced array. A tensor's strides pick its part of
that, so views and changes in place need no rules. What cannot be followed spoils the shadow, and is an error only if
it reaches an output or a decision.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from .._model.builder import Traced, trace
from .._model.builder.terms import is_constant
from .._runtime.optional import require
from .torch_operators import OPERATORS, SHAPE_ONLY

torch = require("torch", "torch")
_pytree = require("torch.utils._pytree", "torch")
_dispatch = require("torch.utils._python_dispatch", "torch")
_decompositions = require("torch._decomp", "torch").decomposition_table

_EXITS = ("item", "tolist", "numpy", "__array__", "__bool__", "__float__", "__int__", "__index__")
_IGNORED_OPTIONS = ("out", "layout", "device", "pin_memory", "non_blocking", "memory_format", "dtype")


class _UnsupportedError(ValueError):
    pass


class Tracer:
    def __init__(self, rows: Any) -> None:
        self.precision = _precision(rows.dtype)  # the coarsest type that was seen
        self.x = trace(rows.shape[1], rows=len(rows), precision=np.float32 if rows.itemsize < 8 else np.float64)
        # By address. A tensor is held beside each, so that its address is not used again.
        self.shadows: dict[int, tuple[Traced | _UnsupportedError, Any]] = {}
        self.labels: list[str] = []  # of the modules that are running, the innermost last
        self.function = ""  # that the module called, of which an operator may be only a part
        self.decomposing: list[Any] = []
        self.mode = _Operators(self)
        self.write(rows, self.x)

    def run(self, module: Any, rows: Any) -> Any:
        with ExitStack() as stack:
            for name, part in module.named_modules():
                if not isinstance(part, torch.jit.ScriptModule):
                    label = f"{type(part).__name__} {name!r}" if name else type(part).__name__
                    stack.enter_context(part.register_forward_pre_hook(partial(self.enter, label), prepend=True))
                    stack.enter_context(part.register_forward_hook(self.leave))
            try:
                with _Functions(self), self.mode:
                    return module(rows)
            except RuntimeError as error:  # TorchScript wraps every error in one
                raise ValueError(str(error).strip().splitlines()[-1]) from error

    def enter(self, label: str, *_: Any) -> None:
        self.labels.append(label)

    def leave(self, *_: Any) -> None:
        self.labels.pop()

    def outputs(self, tensors: Sequence[Any]) -> list[Traced]:
        if not any(map(self.is_computed, tensors)):
            raise ValueError("it returns nothing that is computed from its input")
        return [self.x.lift(self.read(tensor)) for tensor in tensors]

    def is_computed(self, value: Any) -> bool:
        return torch.is_tensor(value) and value.layout == torch.strided and _address(value) in self.shadows

    def read(self, value: Any) -> Any:
        """A traced array for a tensor that depends on the inputs, and a plain one for any other."""
        if not torch.is_tensor(value):
            return value
        if not self.is_computed(value):
            return _array(value)
        shadow = self.shadows[_address(value)][0]
        if isinstance(shadow, _UnsupportedError):
            raise shadow
        part = shadow[_places(value)]
        return _array(value) if is_constant(part.terms).all() else part

    def write(self, tensor: Any, values: Any) -> None:
        if not tensor.numel() or not (self.is_computed(tensor) or isinstance(values, Traced | _UnsupportedError)):
            return
        shadow = self.shadows.get(_address(tensor), (None,))[0]
        if isinstance(values, _UnsupportedError):
            shadow = values
        elif shadow is None:
            memory = tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)
            shadow = self.x.lift(_array(memory))
        if isinstance(shadow, Traced):
            shadow[_places(tensor)] = values
        self.shadows[_address(tensor)] = shadow, tensor

    def refusal(self, name: str, reason: str = "") -> _UnsupportedError:
        called = name if self.function in ("", name) else f"{self.function} ({name})"
        place = f"{called} in {self.labels[-1]}" if self.labels else called
        return _UnsupportedError(f"{place} is not supported{reason and ': '}{reason}")

    def check_exit(self, name: str, values: Any) -> None:
        if any(isinstance(self.read(value), Traced) for value in _pytree.tree_leaves(values)):
            raise self.refusal(name, "it takes values out of PyTorch, as control flow on values does; use torch.where")

    def call(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = operator.overloadpacket.__name__.strip("_")
        computed = any(map(self.is_computed, _pytree.tree_leaves((args, kwargs))))
        if operator.is_view or torch.Tag.inplace_view in operator.tags or name in SHAPE_ONLY:
            return operator(*args, **kwargs)
        if not computed:
            result = operator(*args, **kwargs)
            if torch.Tag.nondeterministic_seeded in operator.tags and "attention" not in name:
                self.write_all(result, self.refusal(name, "it stays random in evaluation mode"))
            return result
        if operator.namespace == "prims" or name not in OPERATORS:
            result = self.decompose(operator, args, kwargs)
            if result is not NotImplemented:
                return result
        try:
            values = self.follow(name, args, kwargs)
        except _UnsupportedError as error:
            values = error
        result = operator(*args, **kwargs)
        if isinstance(result, bool | int | float):
            self.check_exit(name, args)
        self.write_all(result, values, name)
        return result

    def decompose(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """By PyTorch's own rules for writing rare operators in common ones. Some of those lead in a circle."""
        if operator in self.decomposing:
            return NotImplemented
        rule = getattr(operator, "impl_aten", None) or _decompositions.get(operator, operator.decompose)
        self.decomposing.append(operator)
        try:
            with self.mode:
                return rule(*args, **kwargs)
        finally:
            self.decomposing.pop()

    def follow(self, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        options = {key: value for key, value in kwargs.items() if key not in _IGNORED_OPTIONS}
        operands, options = _pytree.tree_map(self.read, (args, options))
        if not any(isinstance(value, Traced) for value in _pytree.tree_leaves((operands, options))):
            return None
        if name not in OPERATORS:
            raise self.refusal(name)
        try:
            return OPERATORS[name](*operands, **options)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise self.refusal(name, str(error)) from None

    def write_all(self, result: Any, values: Any, name: str = "") -> None:
        """`values` is None for results that are constant. A rule may give only the first of several."""
        given = values if isinstance(values, list | tuple) else [values]
        spoilt = values is None or isinstance(values, _UnsupportedError)
        others = values if spoilt else self.refusal(name, "only its first result is, and not positions or statistics")
        tensors = filter(torch.is_tensor, _pytree.tree_leaves(result))
        for tensor, found in zip(tensors, chain(given, repeat(others)), strict=False):
            if isinstance(found, Traced):
                found = self.checked(name, tensor, found)
            try:
                self.write(tensor, _array(tensor) if found is None else found)
            except ValueError as error:  # it is too large
                self.write(tensor, self.refusal(name, str(error)))

    def checked(self, name: str, tensor: Any, values: Traced) -> Traced | _UnsupportedError:
        if values.shape != tensor.shape:
            return self.refusal(name, "it has options that change its shape")
        if tensor.is_floating_point():
            self.precision = min(self.precision, _precision(tensor.dtype))
        elif tensor.is_complex() or (name.endswith("copy") and tensor.dtype != torch.bool and not values.is_boolean):
            return self.refusal(name, f"it gives {tensor.dtype}; expected real numbers")
        return values


class _Operators(_dispatch.TorchDispatchMode):  # type: ignore[name-defined, misc]
    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self.tracer = tracer

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and guarding against it takes seconds of imports

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            return self.tracer.call(operator, args, kwargs or {})


class _Functions(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined, misc]
    """Sees what does not reach the dispatcher. Its presence also keeps transformers off their fused path."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self.tracer = tracer

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        self.tracer.function = name.partition(".")[0].strip("_")
        if name in _EXITS:
            with _dispatch._disable_current_modes():
                self.tracer.check_exit(self.tracer.function, args[0])
        try:
            return function(*args, **kwargs or {})
        finally:
            self.tracer.function = ""


def _address(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _places(tensor: Any) -> Any:
    """Where in its memory each element lies."""
    steps = zip(np.indices(tuple(tensor.shape), sparse=True), tensor.stride(), strict=True)
    return sum((index * stride for index, stride in steps), np.array(tensor.storage_offset()))


def _array(tensor: Any) -> Any:
    plain = tensor.detach().cpu().to_dense()
    return plain.to(torch.float64 if plain.is_floating_point() else plain.dtype, copy=True).numpy()


def _precision(dtype: Any) -> np.dtype[Any]:
    return np.dtype(f"f{max(dtype.itemsize, 2)}")

"""Networks from PyTorch.

The module is run on one row, and every torch function that touches that row is repeated on a Chain. So what is
imported is what `forward` computes, with its hooks, parametrisations and arithmetic, whatever its classes are called.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np

from .._model.chain import LEAST_SOFTPLUS_THRESHOLD, Chain
from .._model.checking import check_against_source
from .._network import Network
from .._runtime.optional import require

_CONTAINERS = (dict, OrderedDict, list, set)


def from_torch(module: Any) -> Network:
    """The network that computes ``module(x)`` in evaluation mode. The module is left as it was.

    Args:
        module: A ``torch.nn.Module`` whose ``forward`` takes rows through dense layers, activations, batch
            normalisation, dropout and arithmetic with constants, one after another.

    Raises:
        ValueError: If it does anything else, which the message names.
    """
    torch = require("torch", "torch")
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"module is a {type(module).__name__}; expected a torch.nn.Module")
    module = getattr(module, "_orig_mod", module)  # from under torch.compile
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise ValueError("cannot import a TorchScript module; give the original, or export it to ONNX")

    failures: list[tuple[int, Exception]] = []
    with _evaluating(torch, module), torch.no_grad(), np.errstate(all="ignore"):
        for width in _possible_widths(module):
            tracer = _Tracer(torch, module)
            try:
                net = tracer.trace(width)
            except (RuntimeError, TypeError, ValueError) as error:
                failures.append((tracer.n_steps, error))
                continue
            try:
                check_against_source(
                    net.predict,
                    tracer.run,
                    width,
                    precision=np.float32 if tracer.tensor(0).itemsize > 2 else np.float16,
                )
            except ValueError as error:
                raise ValueError(f"cannot import {type(module).__name__}: {error}") from None
            return net
    _, cause = max(failures, key=lambda failure: failure[0])  # the right width gets furthest
    raise ValueError(f"cannot import {type(module).__name__}: {cause}") from cause


def _possible_widths(module: Any) -> list[int]:
    """A module does not declare its number of inputs, but one of its matrices has it for a side."""
    shapes = [tensor.shape for tensor in (*module.parameters(), *module.buffers()) if tensor.ndim == 2]
    return list(dict.fromkeys([shape[side] for side in (1, 0) for shape in shapes])) or [1]


@contextmanager
def _evaluating(torch: Any, module: Any) -> Iterator[None]:
    """Evaluation mode, after which all is put back: `eval` may merge weights, and `forward` may keep records."""
    attributes = [vars(part) for part in module.modules()]
    containers = attributes + [held for each in attributes for held in each.values() if type(held) in _CONTAINERS]
    contents = [(container, container.copy()) for container in containers]
    held = (value for each in containers for value in (each.values() if isinstance(each, dict) else each))
    tensors = [(tensor, tensor.data, tensor.data.clone()) for tensor in held if isinstance(tensor, torch.Tensor)]
    try:
        with torch.random.fork_rng(devices=[]):
            module.eval()
            yield
    finally:
        for container, content in contents:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(content)
        for tensor, memory, values in tensors:
            if not torch.equal(memory, values):
                memory.copy_(values)
            tensor.data = memory


class _Tracer:
    def __init__(self, torch: Any, module: Any) -> None:
        self.torch, self.module = torch, module
        self.n_steps = 0
        self.labels: list[str] = []  # of the modules that are running, the innermost last
        # By memory, so that views see changes made in place. The tensor is held so that its address is not reused.
        self.chains: dict[int, tuple[Chain, Any]] = {}

    def tensor(self, rows: Any) -> Any:
        reals = (tensor for tensor in self.module.parameters() if tensor.is_floating_point())
        return next(reals, self.torch.empty(0)).new_tensor(rows)

    def run(self, rows: Any) -> Any:
        return [self.module(self.tensor(row[None])).double().cpu().numpy() for row in rows]

    def trace(self, width: int) -> Network:
        row = self.tensor(np.full((1, width), 0.25))
        self.chains = {self.address(row): (Chain.of_inputs(width), row)}
        call = self.call

        class Mode(self.torch.overrides.TorchFunctionMode):  # type: ignore[name-defined, misc]
            def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
                return call(function, args, kwargs or {})

        with ExitStack() as hooks:
            for name, part in self.module.named_modules():
                label = f"{type(part).__name__} {name!r}" if name else type(part).__name__
                hooks.enter_context(part.register_forward_pre_hook(partial(self.enter, label), prepend=True))
                hooks.enter_context(part.register_forward_hook(self.leave))
            with Mode():
                output = self.module(row)
        chain = self.translate(output)
        if not isinstance(chain, Chain):
            raise ValueError(f"it returns a {type(output).__name__}; expected one tensor, computed from its input")
        return Network._of(chain.describe())

    @staticmethod
    def address(tensor: Any) -> int:
        return int(tensor.untyped_storage().data_ptr())

    def enter(self, label: str, *_: Any) -> None:
        self.labels.append(label)

    def leave(self, *_: Any) -> None:
        self.labels.pop()

    def is_computed(self, value: Any) -> bool:
        if isinstance(value, list | tuple):
            return any(map(self.is_computed, value))
        return isinstance(value, self.torch.Tensor) and self.address(value) in self.chains

    def translate(self, value: Any) -> Any:
        """A Chain for a tensor that depends on the row, and an array for any other."""
        if not isinstance(value, self.torch.Tensor):
            return value
        if not self.is_computed(value):
            return value.detach().cpu().double().numpy()
        chain = self.chains[self.address(value)][0]
        if value.numel() != chain.width:
            raise ValueError("it writes into part of a tensor")
        return chain

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if not self.is_computed([*args, *kwargs.values()]):
            return function(*args, **kwargs)
        name = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
        name = name.strip("_")
        if name in _QUESTIONS:
            return function(*args, **kwargs)
        place = f"{name} in {self.labels[-1]}" if self.labels else name
        if name not in _STEPS:
            raise ValueError(f"{place} is not supported")
        options = {key: self.translate(value) for key, value in kwargs.items() if key not in ("inplace", "out")}
        operands = [self.translate(value) for value in args]
        try:
            chain = _STEPS[name](*operands, **options)
        except (AttributeError, TypeError, ValueError) as error:
            reason = error if isinstance(error, ValueError) else "its arguments are not those of a dense network"
            raise ValueError(f"{place} is not supported: {reason}") from None
        result = function(*args, **kwargs)
        if not result.is_floating_point() or result.numel() != chain.width:
            raise ValueError(f"{place} gives {result.dtype} {tuple(result.shape)}; expected a row of reals")
        self.chains[self.address(result)] = chain, result
        self.n_steps += 1
        return result


def _row(constant: Any) -> Any:
    return np.reshape(constant, -1)


def _add(a: Any, b: Any, *, alpha: float = 1) -> Chain:
    if isinstance(a, Chain) and isinstance(b, Chain):
        raise ValueError("it adds two computed values, as a skip connection does")
    return a.plus(alpha * _row(b)) if isinstance(a, Chain) else b.times_constant(alpha).plus(_row(a))


def _multiply(a: Any, b: Any) -> Chain:
    if not isinstance(a, Chain):
        a, b = b, a
    return a.times(b) if isinstance(b, Chain) else a.times_constant(_row(b))  # type: ignore[no-any-return]


def _divide(a: Any, b: Any) -> Chain:
    if isinstance(b, Chain):
        raise ValueError("it divides by a computed value")
    return Chain.over(a, _row(b))


def _linear(input: Chain, weight: Any, bias: Any = None) -> Chain:
    return input.dense(np.atleast_2d(weight)).plus(0 if bias is None else _row(bias))


def _batch_norm(
    x: Chain, mean: Any, variance: Any, weight: Any, bias: Any, training: bool, momentum: float, eps: float
) -> Chain:
    if training:
        raise ValueError("it uses the statistics of each batch")
    normal = x.batch_norm(mean, variance, eps)
    return normal.times_constant(1 if weight is None else weight).plus(0 if bias is None else bias)


def _dropout(x: Chain, p: float, training: bool) -> Chain:
    if training and p:
        raise ValueError("it stays random in evaluation mode")
    return x


def _softplus(x: Chain, beta: float = 1, threshold: float = 20) -> Chain:
    if threshold < LEAST_SOFTPLUS_THRESHOLD:
        raise ValueError(f"its threshold is {threshold:g}; expected {LEAST_SOFTPLUS_THRESHOLD} or more")
    return x.stretched("softplus", beta)


def _unchanged(x: Chain, *_: Any, **__: Any) -> Chain:
    return x.plus(0)


_QUESTIONS = ("shape", "size", "dim", "ndim", "len", "numel", "dtype", "device", "is_cuda", "is_floating_point")
_RESHAPES = ("view", "reshape", "flatten", "squeeze", "unsqueeze", "contiguous", "clone", "detach")
_STEPS: dict[str, Callable[..., Chain]] = {
    **dict.fromkeys((*_RESHAPES, "to", "float", "double", "cpu"), _unchanged),
    **dict.fromkeys(("dropout", "alpha_dropout"), _dropout),
    **dict.fromkeys(("matmul", "mm"), lambda x, weight: _linear(x, weight.T)),
    "linear": _linear,
    "batch_norm": _batch_norm,
    "add": _add,
    "sub": lambda a, b, *, alpha=1: _add(a, b, alpha=-alpha),
    "rsub": lambda a, b: _add(b, a, alpha=-1),
    "mul": _multiply,
    "div": _divide,
    "neg": lambda x: x.times_constant(-1),
    "tanh": lambda x: x.then("tanh"),
    "sigmoid": lambda x: x.then("logistic"),
    "relu": lambda x: x.then("relu"),
    "silu": lambda x: x.then("silu"),
    "leaky_relu": lambda x, negative_slope=0.01: x.leaky_relu(negative_slope),
    "prelu": lambda x, weight: x.leaky_relu(weight),
    "elu": lambda x, alpha=1: x.elu(alpha),
    "celu": lambda x, alpha=1: x.celu(alpha),
    "gelu": lambda x, approximate="none": x.gelu(approximate),
    "softplus": _softplus,
}

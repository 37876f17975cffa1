"""Networks from PyTorch: finding what a module takes, and running it without changing it."""

import sys
import warnings
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import is_dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from .. import _core
from .._arguments.columns import Columns
from .._model.checking import check_against_source
from .._model.description import Description
from .._model.ports import Ports
from .._network import Network
from .._runtime.optional import require
from .function import read_inputs

_CONTAINERS = (dict, OrderedDict, list, set)
_MOST_WIDENING = 16  # inputs beyond the fewest that a module accepts, before it is taken to accept any number


def from_torch(module: Any, inputs: int | Iterable[str] | None = None) -> Network:
    """The network that computes ``module(x)`` in evaluation mode. The module is left as it was.

    Args:
        module: A ``torch.nn.Module``, which may be compiled, scripted or traced, or an ``ExportedProgram``. It takes
            ``(n, p)`` to a tensor, or to a tuple or dict of tensors, which are joined in order.
        inputs: Their number or their names. By default the number is found by trying the module.

    Raises:
        ValueError: If it mixes rows, branches on values, or uses an operation that is not supported, which the
            message names.
    """
    torch = require("torch", "torch")
    if isinstance(module, torch.export.ExportedProgram):
        module = module.module()
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"module is a {type(module).__name__}; expected a torch.nn.Module")
    module = getattr(module, "_orig_mod", module)  # from under torch.compile
    columns = None if inputs is None else read_inputs(inputs)
    try:
        with _evaluating(torch, module), np.errstate(all="ignore"):
            return _import(_Source(torch, module), columns)
    except ValueError as error:
        raise ValueError(f"cannot import {type(module).__name__}: {error}") from error


def _import(source: "_Source", columns: Columns | None) -> Network:
    width = source.find_width(columns.width if columns else None)
    rows = source.tensor(_plain_rows(source.batch or 2, width))
    tracer = import_module(".torch_tracer", __package__).Tracer(rows)
    named = _flattened(source.torch, tracer.run(source.module, rows))
    ports = Ports(tracer.outputs([tensor for _, tensor in named]))
    keys = [key for key, _ in named]
    names = ports.names(keys) if all(keys) else None
    net = Network._of(Description(ports.graph, input_names=columns.names if columns else None, output_names=names))
    run = partial(ports.run, source.run, source.batch or 48)
    check_against_source(net.predict, run, width, precision=tracer.precision)
    return net


class _Source:
    """A module as a function of arrays."""

    def __init__(self, torch: Any, module: Any) -> None:
        self.torch, self.module = torch, module
        self.tensors = [*module.parameters(), *module.buffers()]
        self.batch: int | None = None  # the number of rows, if it takes no other
        self.errors: dict[int, str] = {}  # by width

    def tensor(self, rows: Any) -> Any:
        reals = (tensor for tensor in self.tensors if tensor.is_floating_point())
        return next(reals, self.torch.empty(0)).new_tensor(rows)

    def run(self, rows: Any) -> list[Any]:
        outputs = _flattened(self.torch, self.module(self.tensor(rows)))
        return [tensor.detach().cpu().double().numpy() for _, tensor in outputs]

    def find_width(self, given: int | None) -> int:
        """A module does not declare its number of inputs, so it is tried. This also sets `batch`."""
        example = self._exported_shape()
        widths = [given] if given else example[-1:] or range(1, _core.MAX_WIDTH + 1)
        for self.batch in (None, *example[:-1][:1], 1):
            if width := next(filter(self._count_outputs, widths), None):
                return width if len(widths) == 1 else self._widened(width)
        likeliest = next((tensor.shape[1] for tensor in self.tensors if tensor.ndim == 2), 0)
        width = likeliest if likeliest in self.errors else widths[0]
        others = "" if len(widths) == 1 else ", as on every other width"
        raise ValueError(f"it fails on a tensor of shape (rows, {width}){others}: {self.errors[width]}")

    def _exported_shape(self) -> list[int]:
        """Of the example on which torch.export fixed its checks, if it did."""
        nodes = self.module.graph.nodes if isinstance(self.module, self.torch.fx.GraphModule) else ()
        example = next((node.meta.get("val") for node in nodes if node.op == "placeholder"), None)
        return [size if isinstance(size, int) else 2 for size in getattr(example, "shape", ())]

    def _count_outputs(self, width: int) -> int:
        """0 if it fails."""
        batches = [self.batch] if self.batch else [2, 3]
        try:
            return max(sum(output.size for output in self.run(_plain_rows(n, width))) for n in batches)
        except _BadOutputError:
            raise
        except Exception as error:  # the module is the user's code
            self.errors.setdefault(width, f"{type(error).__name__}: {error}")
            return 0

    def _count_read(self, width: int) -> int:
        """The inputs from which a NaN reaches the outputs."""
        rows = _plain_rows(self.batch or 2, width)
        try:
            outputs = (self.run(np.where(np.arange(width) == j, np.nan, rows)) for j in range(width))
            return sum(any(np.isnan(part).any() for part in parts) for parts in outputs)
        except Exception:  # it checks for NaN
            return 0

    def _widened(self, least: int) -> int:
        """The fewest inputs that fit may be too few: one is broadcast to any number, and x[:, -1] is always there."""
        count = self._count_outputs(least)
        if least == 1 and not self._count_outputs(2) * self._count_outputs(3):
            sizes = sorted({size for tensor in self.tensors for size in tensor.shape} | set(range(_MOST_WIDENING)))
            return next((size for size in sizes if size > 1 and self._count_outputs(size) == count), 1)
        for width in range(least, least + _MOST_WIDENING):
            if self._count_outputs(width + 1) != count or self._count_read(width + 1) <= self._count_read(width):
                return width
        raise ValueError("it takes any number of inputs; say how many with inputs=")


class _BadOutputError(ValueError):
    pass


def _plain_rows(n_rows: int, width: int) -> Any:
    return np.linspace(0.3, 0.7, n_rows * width).reshape(n_rows, width)


def _flattened(torch: Any, output: Any, key: str = "") -> list[tuple[str, Any]]:
    """The tensors in nested tuples, dicts and dataclasses, each with its name if it has one."""
    if isinstance(output, torch.Tensor):
        return [(key, output)]
    if hasattr(output, "_asdict") or (is_dataclass(output) and not isinstance(output, Mapping)):
        output = output._asdict() if hasattr(output, "_asdict") else vars(output)
    if isinstance(output, Mapping):
        parts = [(f"{key}_{name}" if key else str(name), part) for name, part in output.items()]
    elif isinstance(output, list | tuple):
        parts = [(key and f"{key}_{k}", part) for k, part in enumerate(output)]
    else:
        raise _BadOutputError(f"it returns a {type(output).__name__}; expected tensors, alone or in a tuple or dict")
    return [found for name, part in parts if part is not None for found in _flattened(torch, part, name)]


@contextmanager
def _evaluating(torch: Any, module: Any) -> Iterator[None]:
    """Evaluation mode, with nothing compiled."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        stack.enter_context(_restoring(torch, module))
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.enter_context(torch.jit.optimized_execution(False))
        stack.enter_context(warnings.catch_warnings(action="ignore"))  # about the widths that were wrong
        stack.enter_context(torch.backends.mkldnn.flags(enabled=False))  # its fused layers cannot be followed
        if "torch._dynamo" in sys.modules:  # slow to import, and otherwise nothing can have been compiled
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        try:
            module.eval()
        except NotImplementedError:  # an exported module keeps the mode in which it was exported
            for part in module.modules():
                part.training = False
        yield


@contextmanager
def _restoring(torch: Any, module: Any) -> Iterator[None]:
    """Puts everything back afterwards: `eval` may merge weights, and `forward` may keep records."""
    modes = [(part, part.training) for part in module.modules() if hasattr(part, "training")]
    attributes = [vars(part) for part in module.modules()]
    containers = attributes + [held for each in attributes for held in each.values() if type(held) in _CONTAINERS]
    contents = [(container, container.copy()) for container in containers]
    held = [value for each in containers for value in (each.values() if isinstance(each, dict) else each)]
    tensors = {value for value in (*held, *module.state_dict(keep_vars=True).values()) if torch.is_tensor(value)}
    if any(map(torch.nn.parameter.is_lazy, tensors)):
        raise ValueError("it has lazy layers without weights; run it once first")
    saved = [(tensor, tensor.data, tensor.data.clone()) for tensor in tensors if tensor.layout == torch.strided]
    try:
        yield
    finally:
        for container, content in contents:
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(content)
        for part, training in modes:  # a scripted module keeps its mode elsewhere
            part.training = training
        for tensor, memory, values in saved:
            if not torch.equal(memory, values):
                memory.copy_(values)
            if not tensor.is_set_to(memory):
                tensor.data = memory

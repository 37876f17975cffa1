"""Running an ONNX graph on arrays, traced or plain, within an allowance of work that grows with the file's size."""

from collections import ChainMap
from collections.abc import MutableMapping
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from .._arguments.tables import quote
from .._model.builder import Traced
from .._model.graph import MAX_OPERATIONS
from .._model.layers import MOST_GROWTH
from .._runtime.limits import check_memory
from .._runtime.optional import require
from .onnx_operators import BEFORE_OPSET_13, OPERATORS, REAL_TYPES, WHOLE_TYPES

onnx = require("onnx", "onnx")
type_name = onnx.TensorProto.DataType.Name

MOST_NODES = 8 * MAX_OPERATIONS  # an operation may take several
_NODE_COST, _TRACED_COST = 1000, 5  # in plain numbers, of a node and of a traced element

Values = MutableMapping[str, Any]


class NodeError(ValueError):
    """It stands in for a node's values, and is raised only if an output needs them."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


class TooLargeError(ValueError):
    pass


class Evaluator:
    def __init__(self, model: Any, folder: Path, size: int) -> None:
        """`folder` is the only place where weights kept outside the file are looked for."""
        if len(model.graph.node) > MOST_NODES:
            raise ValueError(f"it has {len(model.graph.node):,} nodes; the limit is {MOST_NODES:,}")
        self.graph, self.folder = model.graph, folder.resolve()
        self.functions = {(function.domain, function.name): function for function in model.functions}
        opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=13)
        self.operators = OPERATORS | (BEFORE_OPSET_13 if opset < 13 else {})
        self.side_files: set[Path] = set()
        self.allowance = 3 * MOST_GROWTH + 2 * size  # numbers that one run may read and make
        self.spent = 0
        self.initializers = {tensor.name: self.read_tensor(tensor) for tensor in self.graph.initializer}
        self.constants: Values = dict(self.initializers)
        self.nodes = []  # those that depend on the inputs, with their positions
        for position, node in enumerate(self.graph.node):
            if node.op_type != "If" and all(name in self.constants for name in node.input if name):
                self.walk([(position, node)], self.constants, {})
            else:
                self.nodes.append((position, node))

    def run(self, inputs: dict[str, Any]) -> list[Any]:
        self.spent = 0
        values = ChainMap(inputs, self.constants)
        self.walk(self.nodes, values, {})
        outputs = [values.get(output.name) for output in self.graph.output]
        for output, value in zip(self.graph.output, outputs, strict=True):
            if isinstance(value, NodeError):
                raise NodeError(value.position, str(value))
            if not isinstance(value, Traced | np.ndarray):
                raise ValueError(f"no node gives a tensor as its output {output.name!r}")
        return outputs

    def spend(self, count: int) -> None:
        self.spent += count
        if self.spent > self.allowance:
            raise TooLargeError("the graph unfolds to far more numbers than the file holds")

    def walk(self, nodes: Any, values: Values, outer_attributes: dict[str, Any]) -> None:
        for position, node in nodes:
            self.spend(_NODE_COST + 10 * (len(node.input) + len(node.output)))
            results, reason = [], "only its first output is"
            failed = next((values[name] for name in node.input if isinstance(values.get(name), NodeError)), None)
            try:
                results = [] if failed else self.evaluate(node, values, outer_attributes)
            except TooLargeError:
                raise
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                reason = (
                    str(error) if isinstance(error, ValueError) else f"its inputs or attributes do not fit: {error}"
                )
            if len(results) < len(node.output):
                label = f"node {node.name or position!r} ({node.op_type})"
                results += [failed or NodeError(position, f"{label} is not supported: {reason}")] * len(node.output)
            values.update(zip(node.output, results, strict=False))

    def evaluate(self, node: Any, values: Values, outer_attributes: dict[str, Any]) -> list[Any]:
        if missing := [name for name in node.input if name and name not in values]:
            raise ValueError(f"nothing before it gives its input {quote(missing)}")
        operands = [values[name] if name else None for name in node.input]
        attributes = self.read_attributes(node.attribute, outer_attributes)
        if function := self.functions.get((node.domain, node.op_type)):
            scope = dict.fromkeys(function.input) | dict(zip(function.input, operands, strict=False))
            self.walk(enumerate(function.node), scope, self.read_attributes(function.attribute_proto, {}) | attributes)
            return [scope[name] for name in function.output]
        name = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        if name == "If":  # on shapes; a traced condition refuses to be one
            branch = attributes["then_branch" if operands[0] else "else_branch"]
            inner = ChainMap({tensor.name: self.read_tensor(tensor) for tensor in branch.initializer}, values)
            self.walk(enumerate(branch.node), inner, outer_attributes)
            return [inner[output.name] for output in branch.output]
        if name not in self.operators:
            raise ValueError(f"a network has no {name}")
        if name == "Split":
            attributes["num_outputs"] = len(node.output)
        self.spend(sum(map(_cost, operands)))
        found = self.operators[name](*operands, **attributes)
        results = [np.asarray(part) if np.isscalar(part) else part for part in (found if name == "Split" else [found])]
        self.spend(sum(map(_cost, results)))
        return results

    def read_attributes(self, entries: Any, outer: dict[str, Any]) -> dict[str, Any]:
        """Inside a function, an attribute may refer to one of the caller's."""
        attributes = {entry.name: outer[entry.ref_attr_name] for entry in entries if entry.ref_attr_name in outer}
        for entry in entries:
            if not entry.ref_attr_name:
                value = onnx.helper.get_attribute_value(entry)
                value = self.read_tensor(value) if isinstance(value, onnx.TensorProto) else value
                attributes[entry.name] = value.decode() if isinstance(value, bytes) else value
                self.spend(10 * len(value) if isinstance(value, list | bytes) else 10)
        return attributes

    def read_tensor(self, tensor: Any) -> Any:
        dtype = (REAL_TYPES | WHOLE_TYPES).get(tensor.data_type)
        if dtype is None:
            raise ValueError(f"tensor {tensor.name!r} has type {type_name(tensor.data_type)}, which is not supported")
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"tensor {tensor.name!r} has the shape {tensor.dims}")
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            array = self.read_side_file(tensor, np.dtype(dtype))
        else:
            array = onnx.numpy_helper.to_array(tensor)
            self.spend(array.size)
        check_memory(f"tensor {tensor.name!r}", 8 * array.size)
        return array.astype(float if tensor.data_type in REAL_TYPES else bool if dtype == "?" else np.int64)

    def read_side_file(self, tensor: Any, dtype: np.dtype[Any]) -> Any:
        fields = {entry.key: entry.value for entry in tensor.external_data}
        location = fields.get("location", "")
        path = (self.folder / location).resolve()
        place = f"tensor {tensor.name!r} is kept in {location!r}"
        if not path.is_relative_to(self.folder):
            raise ValueError(f"{place}, outside the model's folder")
        if not path.is_file():
            raise ValueError(f"{place}, which is missing; keep it beside the model")
        offset, count, size = int(fields.get("offset", 0)), prod(tensor.dims), path.stat().st_size
        if not 0 <= offset <= size - count * dtype.itemsize:
            raise ValueError(f"{place}, which is too short")
        if path not in self.side_files:
            self.side_files.add(path)
            self.allowance += 2 * size
        self.spend(count)
        check_memory(f"tensor {tensor.name!r}", 8 * count)
        return np.fromfile(path, dtype, count, offset=offset).reshape(tuple(tensor.dims))


def _cost(value: Any) -> int:
    if isinstance(value, tuple):  # a sequence
        return sum(100 + _cost(part) for part in value)
    if value is None:
        return 0
    return prod(size or 1 for size in value.shape) * (_TRACED_COST if isinstance(value, Traced) else 1)

"""Networks from ONNX files: the graph is walked node by node, and must come to one chain of dense layers."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .._arguments.tables import quote
from .._model.chain import Chain
from .._model.description import Description
from .._runtime.limits import check_layer_sizes, check_memory
from .._runtime.optional import require
from .header import read_domain, read_header
from .onnx_operators import MOST_GROWTH, OPERATORS, REAL_TYPES, REARRANGING, WHOLE_TYPES, Array, Signal
from .onnx_writer import METADATA_KEY, MOST_BYTES, fingerprint

onnx = require("onnx", "onnx")
_type_name = onnx.TensorProto.DataType.Name


class _NodeError(ValueError):
    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


def read_onnx(file: BinaryIO, size: int, folder: Path) -> Description:
    """`folder` is the only place where weights kept outside the file are looked for."""
    if size > MOST_BYTES:
        raise ValueError(f"it has {size:,} bytes; an ONNX file has at most {MOST_BYTES:,}")
    try:
        model = onnx.load_model_from_string(file.read(size))
    except require("google.protobuf.message", "onnx").DecodeError:
        raise ValueError("it is damaged, or not an ONNX file") from None
    if not model.graph.node or not model.opset_import:
        raise ValueError("it is damaged, or not an ONNX file: it has no graph or no operator set")
    if len(model.graph.output) != 1:
        raise ValueError(f"it has the outputs {quote([value.name for value in model.graph.output])}; expected one")
    with np.errstate(all="ignore"):  # what is not finite is refused by Graph
        graph = _Graph(model.graph, folder, size)
        state = _read_metadata(model, graph.constants)
        graph.keep_layers = bool(state)
        return graph.chain().describe(**state or {"input_names": graph.input_names})


def _read_metadata(model: Any, constants: dict[str, Array]) -> dict[str, Any]:
    """What backsolve stored beside the graph, unless a tool has since changed the graph and carried it along."""
    for entry in model.metadata_props:
        if entry.key == METADATA_KEY:
            header = json.loads(entry.value)
            state = read_header(header)
            if "fingerprint" in header:
                intact = header["fingerprint"] == fingerprint(model.graph, lambda tensor: constants[tensor.name])
            else:
                intact = _has_names_as_first_written(model.graph)
            if not intact:
                break
            domain = None if header["domain"] is None else read_domain(**header["domain"])
            return state | {"bounds": header["bounds"] and tuple(header["bounds"]), "domain": domain}
    return {}


def _has_names_as_first_written(graph: Any) -> bool:
    """Release 0.1.0 wrote no fingerprint, but it named each node by its position. A prefix may have been added."""
    numbered = all(node.name.endswith(f"{node.op_type.lower()}_{k}") for k, node in enumerate(graph.node))
    return numbered and [value.name for value in graph.output] == graph.node[-1].output


class _Graph:
    def __init__(self, graph: Any, folder: Path, size: int) -> None:
        self.graph = graph
        self.folder = folder.resolve()
        self.keep_layers = False  # in our own files an Identity node is a layer's activation
        # How many more numbers may be made. It grows with the bytes on disk, so a small file cannot fill memory.
        self.allowance = 3 * MOST_GROWTH + 2 * size
        self.side_files: set[Path] = set()
        self.constants = {tensor.name: self.read_tensor(tensor) for tensor in graph.initializer}
        self.inputs = [value for value in graph.input if value.name not in self.constants]
        self.input_names: list[str] | None = None

    def spend(self, count: int) -> None:
        self.allowance -= count
        if self.allowance < 0:
            raise ValueError("the graph unfolds to far more numbers than the file holds")

    def read_tensor(self, tensor: Any) -> Array:
        dtype = (REAL_TYPES | WHOLE_TYPES).get(tensor.data_type)
        if dtype is None:
            raise ValueError(f"tensor {tensor.name!r} has type {_type_name(tensor.data_type)}, which is not supported")
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"tensor {tensor.name!r} has the shape {tensor.dims}")
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            array = self.read_side_file(tensor, np.dtype(dtype).newbyteorder("<"))
        else:
            array = onnx.numpy_helper.to_array(tensor)
        check_memory(f"tensor {tensor.name!r}", 8 * array.size)
        return array.astype(float if tensor.data_type in REAL_TYPES else np.int64)

    def read_side_file(self, tensor: Any, dtype: np.dtype[Any]) -> Array:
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

    def chain(self) -> Chain:
        errors = []
        allowance = self.allowance
        for inputs in self.readings_of_inputs():
            try:
                return self.walk(self.constants | inputs)
            except _NodeError as error:
                errors.append(_NodeError(error.position, str(error)))  # without the frames that hold its arrays
                self.allowance = allowance
        raise max(errors, key=lambda error: error.position)

    def readings_of_inputs(self) -> Iterator[dict[str, Signal]]:
        """A shape does not say which of its axes count rows, so each reading is tried, the commonest first."""
        if not self.inputs:
            raise ValueError("it has no input")
        check_layer_sizes((len(self.inputs), 1))
        shapes = [self.declared_shape(value) for value in self.inputs]
        if len(shapes) > 1:
            yield self.side_by_side([tuple(size or 1 for size in shape) for shape in shapes])
            return
        name, (*leading, last) = self.inputs[0].name, shapes[0]
        matrices = [array for array in self.constants.values() if array.ndim == 2]
        open_widths = [size for matrix in matrices[:2] for size in matrix.shape]
        for width in [last] if last else dict.fromkeys([*open_widths, 1]):
            shape = (*(size or 1 for size in leading), width)
            for n_inputs in dict.fromkeys([width, prod(shape[1:] or shape), prod(shape)]):
                if n_inputs and (n_inputs == last or n_inputs**2 <= MOST_GROWTH):
                    yield {name: Signal(Chain.of_inputs(n_inputs), shape)}

    def declared_shape(self, value: Any) -> tuple[int, ...]:
        """0 stands for a size that is left open."""
        tensor = value.type.tensor_type
        users = (node.op_type for node in self.graph.node if value.name in node.input)
        if tensor.elem_type not in REAL_TYPES and not set(users) <= {"Cast", "Scaler"}:
            found = _type_name(tensor.elem_type)
            raise ValueError(f"its input {value.name!r} has type {found}; expected a floating-point tensor")
        return tuple(max(axis.dim_value, 0) for axis in tensor.shape.dim) or (0, 0)

    def side_by_side(self, shapes: list[tuple[int, ...]]) -> dict[str, Signal]:
        """Several inputs, as skl2onnx writes the columns of a data frame."""
        names = [value.name for value in self.inputs]
        if len({shape[:-1] for shape in shapes}) > 1:
            raise ValueError(f"its inputs {quote(names)} differ in their numbers of rows")
        widths = [shape[-1] for shape in shapes]
        everything = Chain.of_inputs(sum(widths))
        self.input_names = names if set(widths) == {1} else None
        columns = np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])
        return {name: Signal(everything.select(columns[k]), shapes[k]) for k, name in enumerate(names)}

    def walk(self, values: dict[str, Any]) -> Chain:
        for position, node in enumerate(self.graph.node):
            label = f"node {node.name or position!r} ({node.op_type})"
            try:
                result = self.evaluate(node, values)
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                reason = error if isinstance(error, ValueError) else f"its inputs or attributes do not fit: {error}"
                raise _NodeError(position, f"{label} is not supported: {reason}") from None
            if node.op_type == "Erf":
                result = replace(result, loose_end=result.loose_end or label)
            values[node.output[0]] = result
        output = values.get(self.graph.output[0].name)
        if not isinstance(output, Signal):
            raise ValueError(f"its output {self.graph.output[0].name!r} is not a number computed from its input")
        if output.loose_end:
            raise ValueError(f"{output.loose_end} is not supported: it is not part of a GELU")
        check_layer_sizes(output.chain.layer_sizes)
        self.spend(sum(map(prod, pairwise(output.chain.layer_sizes))))
        return output.chain

    def evaluate(self, node: Any, values: dict[str, Any]) -> Any:
        name = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        if name not in OPERATORS:
            raise ValueError(f"a dense network has no {name}")
        if not node.output or (any(node.output[1:]) and name != "Dropout"):
            raise ValueError(f"it has {len(node.output)} outputs; expected one")
        if missing := [source for source in node.input if source and source not in values]:
            raise ValueError(f"nothing before it gives its input {quote(missing)}")
        operands = [values[source] if source else None for source in node.input]
        result = OPERATORS[name](*operands, **{entry.name: self.read_attribute(entry) for entry in node.attribute})
        if self.keep_layers and name == "Identity" and isinstance(result, Signal):
            result = replace(result, chain=result.chain.then("identity"))
        self.spend(_cost(node, operands, result))
        return result

    def read_attribute(self, attribute: Any) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return self.read_tensor(value)
        return value.decode() if isinstance(value, bytes) else value


def _cost(node: Any, operands: list[Any], result: Any) -> int:
    """About how many numbers a node made."""
    if isinstance(result, np.ndarray):
        return result.size
    signals = [operand for operand in operands if isinstance(operand, Signal)]
    matrix = result.chain.matrix
    cost = 2 * result.chain.width
    if matrix is not None and not any(matrix is signal.chain.matrix for signal in signals):
        cost += matrix.size
    return int(cost + sum(signal.size for signal in signals if node.op_type in REARRANGING))

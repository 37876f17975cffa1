"""Networks as ONNX files: float32, with the operators that every runtime has."""

import hashlib
import json
from bisect import bisect_right
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

from .._core import VERSION
from .._model.description import Description
from .._model.graph import Kind, Operation
from .._runtime.optional import require
from .graphs import companion_entries
from .header import domain_fields, make_header

onnx = require("onnx", "onnx")

METADATA_KEY = "backsolve"
MOST_BYTES = 2**31 - 1  # of a protocol buffer
_OPSET, _IR_VERSION = 13, 7  # those of ONNX 1.8, old enough for any runtime in use
_ACTIVATIONS = {  # those that are one operator
    **{name: name.title() for name in ("identity", "tanh", "relu", "elu", "softplus", "exp", "log", "sqrt", "abs")},
    **{name: name.title() for name in ("reciprocal", "sin", "cos", "erf", "floor")},
    **{"logistic": "Sigmoid", "arctan": "Atan", "arcsin": "Asin", "arcsinh": "Asinh"},
}
_BINARY = {Kind.ADD: "Add", Kind.MULTIPLY: "Mul", Kind.DIVIDE: "Div", Kind.MAXIMUM: "Max", Kind.MINIMUM: "Min"}


def write_onnx(net: Description, file: BinaryIO) -> None:
    _check_fits(net)
    graph = _Writer(net)
    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])]
        for name, width in (("input", net.graph.n_inputs), ("output", net.graph.n_outputs))
    )
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "network", inputs, outputs, list(graph.constants.values())),
        opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="backsolve",
        producer_version=VERSION,
    )
    header = make_header(net) | {"bounds": net.bounds, "domain": net.domain and domain_fields(net.domain)}
    keys, arrays = companion_entries(net)
    header |= keys | {"arrays": arrays}
    header["fingerprint"] = fingerprint(model.graph, onnx.numpy_helper.to_array)
    model.metadata_props.add(key=METADATA_KEY, value=json.dumps(header, default=np.ndarray.tolist))
    file.write(model.SerializeToString())


def fingerprint(graph: Any, read_tensor: Callable[[Any], Any]) -> str:
    """A digest of what a graph computes, by which its metadata is tied to it. No name counts."""
    digest = hashlib.sha256()
    places = {value.name: f"input {k}" for k, value in enumerate(graph.input)}
    for tensor in graph.initializer:
        values = np.ascontiguousarray(read_tensor(tensor), "<f8")
        places[tensor.name] = f"{values.shape} {hashlib.sha256(values.data).hexdigest()}"
    for k, node in enumerate(graph.node):
        attributes = sorted((entry.name, entry.f, entry.i, list(entry.ints)) for entry in node.attribute)
        digest.update(json.dumps([node.op_type, [places.get(name) for name in node.input], attributes]).encode())
        places |= {name: f"output {j} of {k}" for j, name in enumerate(node.output)}
    digest.update(json.dumps([places.get(value.name) for value in graph.output]).encode())
    return digest.hexdigest()


def _check_fits(net: Description) -> None:
    if 4 * net.graph.n_weights > MOST_BYTES:
        raise ValueError(f"its weights take {4 * net.graph.n_weights:,} bytes; an ONNX file has at most {MOST_BYTES:,}")
    for k, operation in enumerate(net.graph.operations):
        if operation.weights is None:
            continue
        sizes = abs(np.atleast_2d(operation.weights))
        parts = [([f"operation {k}"] * operation.width, sizes[0])] if operation.kind == Kind.SCALE else []
        if operation.kind == Kind.PRODUCT and operation.first < net.graph.n_inputs:
            parts.append(([f"input {name!r}" for name in net.inputs.labels[operation.first :]], sizes.max(0)))
        if operation.kind == Kind.PRODUCT and k == len(net.graph.operations) - 1:
            parts.append(([f"output {name!r}" for name in net.outputs.labels], sizes.max(1)))
        for names, largest in parts:
            if len(lost := np.flatnonzero((largest > 0) & (largest < np.finfo(np.float32).tiny))):
                raise ValueError(f"the weights of {names[lost[0]]} are below the range of float32; save it as .npz")


def _as_float32(name: str, values: Any) -> Any:
    with np.errstate(over="ignore", under="ignore"):
        rounded = np.asarray(values, np.float32)
    if not np.isfinite(rounded).all():
        raise ValueError(f"its {name} reach {np.max(np.abs(values)):g}, past the range of float32; save it as .npz")
    return rounded


class _Writer:
    """The nodes and constants of a network, from "input" to "output"."""

    def __init__(self, net: Description) -> None:
        self.graph = net.graph
        self.nodes: list[Any] = []
        self.constants: dict[str, Any] = {}
        self.vectors = ["input"]  # the name of each, counted as in `Graph.starts`
        self.origin = _as_float32("bounds", np.clip(0, *net.bounds) if net.bounds else np.zeros(net.graph.n_inputs))
        for k, operation in enumerate(net.graph.operations):
            z = self.combination(k, operation)
            # An Identity marks a hidden layer, and gives a name to an output that has none of its own.
            is_last = k == len(net.graph.operations) - 1
            is_marked = z in self.vectors if is_last else operation.kind == Kind.PRODUCT
            self.vectors.append(self.activation(operation, z) if operation.activation != "identity" or is_marked else z)
        self.nodes[-1].output[0] = "output"

    def constant(self, name: str, values: Any) -> str:
        self.constants[name] = onnx.numpy_helper.from_array(_as_float32(name, values), name)
        return name

    def number(self, value: float) -> str:
        return self.constant(f"number_{value}", value)

    def integers(self, values: Any) -> str:
        name = f"integers_{len(self.constants)}"
        self.constants[name] = onnx.numpy_helper.from_array(np.array(values, np.int64), name)
        return name

    def node(self, operator: str, *inputs: str | float, **attributes: Any) -> str:
        name = f"{operator.lower()}_{len(self.nodes)}"
        names = [value if isinstance(value, str) else self.number(value) for value in inputs]
        self.nodes.append(onnx.helper.make_node(operator, names, [name], name, **attributes))
        return name

    def operand(self, first: int, width: int) -> str:
        source = bisect_right(self.graph.starts, first) - 1
        start, stop = self.graph.starts[source : source + 2]
        if width == stop - start:
            return self.vectors[source]
        limits = (self.integers([at]) for at in (first - start, first - start + width, 1))
        return self.node("Slice", self.vectors[source], *limits)

    def combination(self, k: int, operation: Operation) -> str:
        """An operation's values before its activation."""
        kind, node = operation.kind, self.node
        if kind == Kind.SELECT:
            return self.selection(operation)
        if kind == Kind.CONSTANT:
            return node("Expand", self.constant(f"biases_{k}", operation.biases), node("Shape", self.operand(0, 1)))
        a = self.operand(operation.first, operation.operand_width)
        if kind == Kind.PRODUCT:
            return self.product(k, operation, a)
        if kind == Kind.SCALE:
            a = (
                node("Mul", a, self.constant(f"weights_{k}", operation.weights))
                if (operation.weights != 1).any()
                else a
            )
            return node("Add", a, self.constant(f"biases_{k}", operation.biases)) if operation.biases.any() else a
        b = self.operand(operation.second, operation.width)
        if kind == Kind.GATE:
            return node("Where", node("Greater", a, 0), b, 0)
        if kind == Kind.ARCTAN2:
            angle = node("Atan", node("Where", node("Equal", a, 0), 0, node("Div", a, b)))
            turned = node("Add", angle, node("Where", node("Less", a, 0), -np.pi, np.pi))
            return node("Where", node("Less", b, 0), turned, angle)
        return node(_BINARY[kind], a, b)

    def selection(self, operation: Operation) -> str:
        sources, starts = self.graph.sources(operation), self.graph.starts
        parts = [self.vectors[source] for source in sources]
        numbers = np.concatenate([np.arange(starts[source], starts[source + 1]) for source in sources])
        joined = self.node("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
        if np.array_equal(numbers, operation.indices):
            return joined
        return self.node("Gather", joined, self.integers(np.searchsorted(numbers, operation.indices)), axis=1)

    def product(self, k: int, operation: Operation, a: str) -> str:
        (n_out, n_in), biases = operation.weights.shape, operation.biases
        has_runs = operation.width > n_out
        # Measured from the point of their bounds nearest 0, inputs cannot magnify the weights' rounding by an offset.
        if not has_runs and (origin := self.origin[operation.first : operation.first + n_in]).any():
            a = self.node("Sub", a, self.constant(f"origin_{k}", origin))
            biases = biases + operation.weights @ origin
        if has_runs:
            a = self.node("Reshape", a, self.integers([-1, n_in]))
        layer = self.constant(f"weights_{k}", operation.weights), self.constant(f"biases_{k}", biases)
        z = self.node("Gemm", a, *layer, transB=1)
        return self.node("Reshape", z, self.integers([-1, operation.width])) if has_runs else z

    def activation(self, operation: Operation, z: str) -> str:
        node, parameter = self.node, operation.activation_code[1]
        match operation.activation.partition(":")[0]:
            case "leaky_relu":
                return node("LeakyRelu", z, alpha=parameter)
            case "silu":
                return node("Mul", z, node("Sigmoid", z))
            case "gelu":
                return node("Mul", node("Mul", z, node("Add", node("Erf", node("Div", z, 2**0.5)), 1)), 0.5)
            case "gelu_tanh":
                cubic = node("Add", z, node("Mul", node("Pow", z, 3), 0.044715))
                return node("Mul", z, node("Sigmoid", node("Mul", cubic, (8 / np.pi) ** 0.5)))
            case "mish":
                return node("Mul", z, node("Tanh", node("Softplus", z)))
            case "expm1":
                return node("Sub", node("Exp", z), 1)
            case "log1p":
                return node("Log", node("Add", z, 1))
            case "square":
                return node("Mul", z, z)
            case "power":
                return node("Pow", z, parameter)
            case "step":
                return node("Where", node("Greater", z, 0), 1, 0)
            case name:
                return node(_ACTIVATIONS[name], z)

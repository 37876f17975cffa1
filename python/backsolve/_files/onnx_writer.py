"""Networks as ONNX files: float32, with the operators that every runtime has."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

from .._core import VERSION
from .._model.activations import parse_activation
from .._model.description import Description
from .._runtime.optional import require
from .header import domain_fields, make_header

onnx = require("onnx", "onnx")

METADATA_KEY = "backsolve"
MOST_BYTES = 2**31 - 1  # of a protocol buffer
_OPSET, _IR_VERSION = 13, 7  # those of ONNX 1.8, old enough for any runtime in use
_OPERATORS = {
    "identity": "Identity",
    "tanh": "Tanh",
    "logistic": "Sigmoid",
    "relu": "Relu",
    "elu": "Elu",
    "softplus": "Softplus",
}


def write_onnx(net: Description, file: BinaryIO) -> None:
    if not net.graph.is_chain:
        raise ValueError("it is not a plain chain; save it as .npz")
    _check_fits(net)
    graph = _Builder()
    layers = net.graph.operations
    value, biases = "input", [layer.biases for layer in layers]
    # Measuring inputs from the point of their bounds nearest 0 keeps an offset from magnifying the weights' rounding.
    if net.bounds and (origin := _as_float32("bounds", np.clip(0, *net.bounds))).any():
        value = graph.node("Sub", value, graph.constant("origin", origin))
        biases[0] = biases[0] + net.graph.operations[0].weights @ origin
    for k, (operation, vector) in enumerate(zip(layers, biases, strict=True)):
        matrix, activation = operation.weights, operation.activation
        layer = graph.constant(f"weights_{k}", matrix), graph.constant(f"biases_{k}", vector)
        value = graph.node("Gemm", value, *layer, transB=1)
        if activation != "identity" or k < len(biases) - 1:
            value = graph.activation(activation, value)
    graph.nodes[-1].output[0] = "output"

    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])]
        for name, width in (("input", net.graph.layer_sizes[0]), ("output", net.graph.layer_sizes[-1]))
    )
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "network", inputs, outputs, list(graph.constants.values())),
        opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="backsolve",
        producer_version=VERSION,
    )
    header = make_header(net) | {"bounds": net.bounds, "domain": net.domain and domain_fields(net.domain)}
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
    first, last = net.graph.operations[0].weights, net.graph.operations[-1].weights
    for columns, sizes in ((net.inputs, abs(first).max(0)), (net.outputs, abs(last).max(1))):
        if len(lost := np.flatnonzero((sizes > 0) & (sizes < np.finfo(np.float32).tiny))):
            name = f"{columns.kind} {columns.labels[lost[0]]!r}"
            raise ValueError(f"the weights of {name} are below the range of float32; save it as .npz")


def _as_float32(name: str, values: Any) -> Any:
    with np.errstate(over="ignore", under="ignore"):
        rounded = np.asarray(values, np.float32)
    if not np.isfinite(rounded).all():
        raise ValueError(f"its {name} reach {np.max(np.abs(values)):g}, past the range of float32; save it as .npz")
    return rounded


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[str, Any] = {}

    def constant(self, name: str, values: Any) -> str:
        self.constants[name] = onnx.numpy_helper.from_array(_as_float32(name, values), name)
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def activation(self, name: str, z: str) -> str:
        if name == "silu":
            return self.node("Mul", z, self.node("Sigmoid", z))
        if name == "gelu":
            erf = self.node("Erf", self.node("Div", z, self.constant("root_two", np.sqrt(2))))
            doubled = self.node("Mul", z, self.node("Add", erf, self.constant("one", 1)))
            return self.node("Mul", doubled, self.constant("half", 0.5))
        if name.startswith("leaky_relu"):
            return self.node("LeakyRelu", z, alpha=parse_activation(name)[1])
        return self.node(_OPERATORS[name], z)

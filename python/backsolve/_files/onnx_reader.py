"""Networks from ONNX files. The graph is run on traced arrays, and then on varied rows, as a check."""

import json
from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .._arguments.tables import Floats, quote
from .._model.builder import Traced, trace
from .._model.checking import check_against_source
from .._model.compiling import compile_graph
from .._model.description import Description
from .._model.graph import check_size
from .._model.layers import activate, check_growth
from .._model.ports import Ports
from .._runtime.optional import require
from .graphs import read_companions
from .header import read_domain, read_header
from .onnx_evaluation import Evaluator, NodeError, TooLargeError, onnx, type_name
from .onnx_operators import OPERATORS, REAL_TYPES, WHOLE_TYPES
from .onnx_writer import METADATA_KEY, MOST_BYTES, fingerprint

_CHECKED_ROWS = 7  # at a time

Shape = tuple[int, ...]


class _Reading(NamedTuple):
    """One view of which axes of the inputs count rows."""

    rows: dict[str, Shape]  # the shape of one row of each input
    traced: Shape  # the axes before those, when tracing
    checked: Shape  # and when checking
    example: int = 0  # the number of rows that the file declares, if another is used

    def run(self, evaluator: Evaluator, leading: Shape, x: Any) -> list[Any]:
        def reshape(tensor: Any, shape: Any, **attributes: Any) -> Any:
            if self.example and tensor.shape[:1] == leading[:1] and np.ravel(shape)[:1].tolist() == [self.example]:
                shape = [leading[0], *shape[1:]]
            return OPERATORS["Reshape"](tensor, shape, **attributes)

        evaluator.operators["Reshape"] = reshape
        parts = np.split(x, np.cumsum([prod(shape) for shape in self.rows.values()])[:-1], axis=1)
        inputs = zip(self.rows.items(), parts, strict=True)
        return evaluator.run({name: part.reshape(leading + row) for (name, row), part in inputs})


def read_onnx(file: BinaryIO, size: int, folder: Path) -> Description:
    """`folder` is the only place where weights kept outside the file are looked for."""
    if size > MOST_BYTES:
        raise ValueError(f"it has {size:,} bytes; an ONNX file has at most {MOST_BYTES:,}")
    try:
        model = onnx.load_model_from_string(file.read(size))
    except require("google.protobuf.message", "onnx").DecodeError:
        raise ValueError("it is damaged, or not an ONNX file") from None
    if not model.graph.node or not model.graph.output or not model.opset_import:
        raise ValueError("it is damaged, or not an ONNX file: it has no graph or no operator set")
    with np.errstate(all="ignore"):  # what is not finite is refused by the builder
        evaluator = Evaluator(model, folder, size)
        shapes = _input_shapes(model.graph, evaluator.initializers)
        if state := _read_metadata(model, evaluator.initializers):
            # In our own files, an Identity marks a layer that has no activation.
            evaluator.operators |= {"Identity": partial(activate, "identity"), "Sub": _folded_subtraction}
        reading, ports = _follow(evaluator, shapes)
    if len(shapes) > 1 and ports.graph.n_inputs == len(shapes):  # as skl2onnx writes the columns of a frame
        state.setdefault("input_names", tuple(reading.rows))
    if len(model.graph.output) > 1:
        state.setdefault("output_names", ports.names([value.name for value in model.graph.output]))
    return Description(ports.graph, **state)


def _read_metadata(model: Any, constants: dict[str, Any]) -> dict[str, Any]:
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
            state |= read_companions(header, {name: np.array(rows) for name, rows in header.get("arrays", {}).items()})
            return state | {"bounds": header["bounds"] and tuple(header["bounds"]), "domain": domain}
    return {}


def _has_names_as_first_written(graph: Any) -> bool:
    """Release 0.1.0 wrote no fingerprint, but it named each node by its position. A prefix may have been added."""
    numbered = all(node.name.endswith(f"{node.op_type.lower()}_{k}") for k, node in enumerate(graph.node))
    return numbered and [value.name for value in graph.output] == graph.node[-1].output


def _folded_subtraction(x: Any, origin: Any) -> Any:
    """The origin of a saved layer goes back into its biases, however far it is, so that no layer is added."""
    check_growth(*np.broadcast_shapes(x.shape, origin.shape))
    difference = x - origin
    if isinstance(difference, Traced):
        difference.terms["shift"] += difference.terms["scale"] * difference.terms["offset"]
        difference.terms["offset"] = 0
    return difference


def _input_shapes(graph: Any, constants: dict[str, Any]) -> dict[str, Shape]:
    """0 stands for a size that is left open. An input that holds no numbers, and that nothing reads, is left out."""
    inputs = [value for value in graph.input if value.name not in constants]
    check_size(n_inputs=len(inputs))
    needed = {name for node in graph.node if node.op_type not in ("Cast", "Scaler") for name in node.input}
    converted = {name for node in graph.node for name in node.input} - needed
    shapes = {}
    for value in inputs:
        tensor = value.type.tensor_type
        if tensor.elem_type in REAL_TYPES or (tensor.elem_type in WHOLE_TYPES and value.name not in needed):
            shapes[value.name] = tuple(max(axis.dim_value, 0) for axis in tensor.shape.dim) or (0, 0)
        elif value.name in needed or value.name in converted:
            found = type_name(tensor.elem_type)
            raise ValueError(f"its input {value.name!r} has type {found}; expected a floating-point tensor")
    if not shapes or max(map(len, shapes.values())) > 8:
        raise ValueError("it has no input, or one with more than 8 axes")
    return shapes


def _follow(evaluator: Evaluator, shapes: dict[str, Shape]) -> tuple[_Reading, Ports]:
    """The first reading that works; or else the error of the one that got furthest."""
    errors: list[tuple[int, bool, int, str]] = []
    for reading in _readings(shapes, [array for array in evaluator.initializers.values() if array.ndim == 2]):
        try:
            return reading, _checked_ports(evaluator, reading)
        except TooLargeError:
            raise
        except ValueError as error:
            is_last_resort = reading.traced[:1] == (1,) != reading.checked[:1]  # one row, where two failed
            position = -1 if is_last_resort else getattr(error, "position", len(evaluator.graph.node))
            errors.append((position, not reading.example, -len(errors), str(error)))
    raise ValueError(max(errors)[-1])


def _readings(shapes: dict[str, Shape], matrices: list[Any]) -> Iterator[_Reading]:
    """A shape does not say which of its axes count rows, so each reading is tried, the commonest first."""
    (name, (*leading, last)), *others = shapes.items()
    if others:
        if len({shape[0] for shape in shapes.values()} - {0}) > 1:
            raise ValueError(f"its inputs {quote(list(shapes))} differ in their numbers of rows")
        rows = {name: tuple(size or 1 for size in shape[1:]) for name, shape in shapes.items()}
        yield from _with_batches(rows, (max(shape[0] for shape in shapes.values()),))
        return
    open_widths = [size for matrix in matrices[:2] for size in matrix.shape if size > 1]
    for width in [last] if last else dict.fromkeys([*open_widths, 1]):
        shape = (*(size or 1 for size in leading), width)
        for n_axes in dict.fromkeys([len(leading), min(len(leading), 1), 0]):
            if n_axes or not leading or leading[0]:
                yield from _with_batches({name: shape[n_axes:]}, tuple(leading[:n_axes]))


def _with_batches(rows: dict[str, Shape], declared: Shape) -> Iterator[_Reading]:
    """A fixed number of rows is often only that of the example on which the model was exported."""
    shape = tuple(size or 1 for size in declared)
    if declared and declared[0] != 1:
        yield _Reading(rows, (2, *shape[1:]), (_CHECKED_ROWS, *shape[1:]), declared[0])
    yield _Reading(rows, shape, shape if declared[:1] != (0,) else (_CHECKED_ROWS, *shape[1:]))


def _checked_ports(evaluator: Evaluator, reading: _Reading) -> Ports:
    width, n_rows = sum(map(prod, reading.rows.values())), prod(reading.traced)
    try:
        check_size(n_inputs=width)
        check_growth(n_rows, width, 16)
    except ValueError as error:
        raise NodeError(-1, str(error)) from None
    x = trace(width, rows=n_rows, precision=np.float32)
    outputs = reading.run(evaluator, reading.traced, x)
    if not any(isinstance(output, Traced) for output in outputs):
        raise ValueError("none of its outputs is computed from its input")
    if not reading.traced and any(_has_rows(shape, outputs) for shape in reading.rows.values()):
        raise NodeError(-1, "it mixes rows")
    ports = Ports([x.lift(output) for output in outputs])
    network = compile_graph(ports.graph)

    def predict(rows: Floats) -> Floats:
        network.predict(rows, result := np.empty((len(rows), ports.graph.n_outputs)))
        return result

    source = partial(ports.run, partial(reading.run, evaluator, reading.checked), prod(reading.checked))
    check_against_source(predict, source, width, precision=np.float32, brief=True)
    return ports


def _has_rows(shape: Shape, outputs: list[Any]) -> bool:
    """Whether a matrix's first axis comes through to the outputs, and so must count rows."""
    return shape[-1] > 1 and len(shape) > 1 and all(output.shape[:1] == shape[:1] for output in outputs)

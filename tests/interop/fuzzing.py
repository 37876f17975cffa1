"""Damages model files at random and checks what the loaders make of them.

The tests run a few hundred cases. For a long run, from the tests folder: ``python -m interop.fuzzing 600``.
"""

import copy
import json
import random
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from graphs.expressions import every_kind
from interop.graphs import FORMS, GRAPHS, run
from onnx import helper, numpy_helper

import backsolve as bs
from backsolve._files.onnx_operators import OPERATORS

NUMBERS = [0, 1, -1, 2, 3, 4, 6, 11, -2, 4097, 2**31, 2**62]
JUNK = [*NUMBERS, None, True, "", "relu", "leaky_relu:nan", 1.5, float("nan"), [], {}, ["a"], [[1]], {"a": 1}, "abc"]
ATTRIBUTES = ["alpha", "beta", "transA", "transB", "axis", "axes", "perm", "to", "pads", "strides", "dilations"]
ATTRIBUTES += ["keepdims", "group", "kernel_shape", "epsilon", "num_outputs"]
COLUMNS = dict(zip("abc", np.random.default_rng(0).normal(5, size=(3, 20)), strict=True))
NETWORK = bs.fit(COLUMNS, {"u": COLUMNS["a"], "v": COLUMNS["b"]}, hidden=(4, 4), activation="gelu", max_epochs=3)


def damage_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, length = rng.randrange(len(data) or 1), rng.choice([1, 1, 1, 4, 8])
        patch = rng.choice([rng.randbytes(length), b"\xff" * length, bytes(length), b"", rng.randbytes(2 * length)])
        data[at : at + length] = patch
    return bytes(data[: rng.randrange(len(data) or 1)] if rng.random() < 0.05 else data)


def damage_json(rng, value):
    """Replaces or drops one value, at any depth."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(JUNK)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.2:
        del value[key]
    else:
        value[key] = damage_json(rng, value[key])
    return value


def damage_graph(rng, model):
    graph = model.graph
    node = rng.choice(graph.node)
    names = [value.name for value in (*graph.input, *graph.initializer)] + [other.output[0] for other in graph.node]
    tensor = rng.choice(graph.initializer or [onnx.TensorProto()])
    match rng.randrange(12):
        case 0:
            node.op_type = rng.choice(list(OPERATORS))
        case 1 if node.input:
            node.input[rng.randrange(len(node.input))] = rng.choice([*names, ""])
        case 2:
            node.input[:] = rng.sample(list(node.input), len(node.input))
        case 3:
            value = rng.choice([rng.choice(NUMBERS), rng.uniform(-2, 2), rng.choices(NUMBERS[:5], k=rng.randint(1, 4))])
            name = rng.choice([entry.name for entry in node.attribute] * 4 + ATTRIBUTES)
            kept = [entry for entry in node.attribute if entry.name != name]
            node.ClearField("attribute")
            node.attribute.extend([*kept, helper.make_attribute(name, value)])
        case 4:
            tensor.dims[:] = rng.choice([tensor.dims[::-1], [*tensor.dims, 1], rng.choices(NUMBERS, k=2)])
        case 5:
            shape = rng.choices([1, 1, 2, 3, 3, 5], k=rng.randrange(4))
            values = np.reshape(rng.choices([0, 1, -1, 2, 3], k=int(np.prod(shape))), shape)
            tensor.CopyFrom(
                numpy_helper.from_array(values.astype("i8" if tensor.data_type == 7 else "f4"), tensor.name)
            )
        case 6:
            shape = rng.choices([*NUMBERS, 1, 3, 3, "n"], k=rng.randrange(4))
            graph.input[0].CopyFrom(helper.make_tensor_value_info(graph.input[0].name, 1, shape))
        case 7:
            graph.output[0].name = rng.choice(names)
        case 8 if model.metadata_props:
            model.metadata_props[0].value = json.dumps(damage_json(rng, json.loads(model.metadata_props[0].value)))
        case 9:  # another operator on top of an output
            port, operator = rng.choice(graph.output), rng.choice(list(OPERATORS))
            inputs = [port.name, *rng.choices(names, k=rng.choice([0, 0, 1, 1, 2]))]
            port.name = f"added_{len(graph.node)}"
            graph.node.append(helper.make_node(operator, inputs, [port.name]))
        case 10:
            graph.output.append(helper.make_tensor_value_info(rng.choice(names), 1, None))
        case 11 if tensor.data_type == 7 and 0 < len(tensor.raw_data) < 100:  # a shape, axis or index
            values = np.frombuffer(tensor.raw_data, "<i8").copy()
            values[rng.randrange(len(values))] = rng.choice([*NUMBERS, -(2**63), 10**5])
            tensor.raw_data = values.tobytes()


def load_or_none(path, data):
    """The only error allowed is a ValueError that names the file."""
    path.write_bytes(data)
    try:
        net = bs.load(path)
    except ValueError as error:
        if str(path) not in str(error):
            raise
        return None
    net.predict(np.zeros(net.layer_sizes[0]))
    repr(net.report)
    return net


def onnx_outcomes(rng, folder):
    path = folder / "fuzzed.onnx"
    models = [*FORMS.values(), *GRAPHS.values()]
    for own in (NETWORK, bs.from_function(every_kind, 3, bounds=(1, 2))):
        own.save(path)
        models += [onnx.load(path)] * 3
    while True:
        model = copy.deepcopy(rng.choice(models))
        if rng.random() < 0.3:
            yield "loaded" if load_or_none(path, damage_bytes(rng, model.SerializeToString())) else "refused"
            continue
        for _ in range(rng.choice([1, 1, 2, 3])):
            damage_graph(rng, model)
        net = load_or_none(path, model.SerializeToString())
        yield compare_with_onnxruntime(net, model) if net else "refused"


def compare_with_onnxruntime(net, model):
    arrays = [array for op in net._description.graph.operations for array in (op.weights, op.biases)]
    if max(net.layer_sizes) > 200 or any(array is not None and abs(array).max() > 1e3 for array in arrays):
        return "loaded"  # too large for float32 to be a judge
    axes = [axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim]
    if len(axes) > 1 and axes[-1] <= 0 < max(axes):
        return "loaded"  # `run` cannot tell whether the open last axis counts rows or columns
    rows = np.random.default_rng(0).normal(size=(60, net.layer_sizes[0]))
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        expected = run(model, rows, together=False)
    except Exception:  # the graph is not valid ONNX, or its batch is not 60 rows
        return "loaded"
    found = net.predict(rows)
    assert found.shape == expected.shape, onnx.printer.to_text(model)
    if max(axes[:-1], default=0) > 1 and _only_order_differs(found, expected):
        return "loaded"  # `run` takes a fixed batch's rows to lie on an output's first axis, and they need not
    # Near a pole or a jump float32 is no judge, so a few rows may differ.
    wrong = np.isfinite(expected) & ~np.isclose(found, expected, rtol=1e-3, atol=1e-3)
    assert wrong.any(axis=1).mean() < 0.15, onnx.printer.to_text(model)
    return "loaded and matched onnxruntime"


def _only_order_differs(found, expected):
    close = partial(np.allclose, rtol=1e-3, atol=1e-3, equal_nan=True)
    return not close(found, expected) and close(np.sort(found, None), np.sort(expected, None))


def run_for(outcomes, seconds):
    """So many seconds of CPU time, from a new seed."""
    counts, end, seed = Counter(), time.process_time() + seconds, random.randrange(2**32)
    print("seed", seed)
    with tempfile.TemporaryDirectory() as name:
        for outcome in outcomes(random.Random(seed), Path(name)):
            counts[outcome] += 1
            if time.process_time() > end:
                break
    print(dict(counts))


if __name__ == "__main__":
    run_for(onnx_outcomes, float(sys.argv[1]))

import json

import numpy as np
import onnx
import pytest
from graphs.expressions import every_kind, random_function
from interop.graphs import Graph, run, saved
from onnx import compose, helper, numpy_helper
from reference import random_network

import backsolve as bs

ROWS = np.random.default_rng(0).uniform(1, 2, (20, 3))
NETWORK = random_network((3, 4, 3), "tanh", input_names=list("abc")).with_domain(ROWS)


@pytest.fixture(params=["today", "0.1.0"])
def ours(request, tmp_path):
    NETWORK.save(tmp_path / "ours.onnx")
    model = onnx.load(tmp_path / "ours.onnx")
    if request.param == "0.1.0":
        header = json.loads(model.metadata_props[0].value)
        del header["fingerprint"]
        model.metadata_props[0].value = json.dumps(header)
    return model


def scaler_like(model):
    g = Graph(opset=13)
    g.Mul("x", [10.0, 20.0, 30.0])
    output = helper.make_tensor_value_info("Mul_0", g.type, ["n", 3])
    graph = helper.make_graph(g.nodes, "scaler", g.inputs, [output], g.constants)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def assert_is_only_its_graph(model, folder):
    assert model.metadata_props
    net = bs.load(saved(model, folder))
    assert (net.bounds, net.domain, net.input_names) == (None, None, None)
    np.testing.assert_allclose(net.predict(ROWS), run(model, ROWS), rtol=1e-4, atol=1e-4)


def test_metadata_is_ignored_once_another_graph_is_joined_on(ours, tmp_path):
    assert_is_only_its_graph(compose.merge_models(scaler_like(ours), ours, [("Mul_0", "input")]), tmp_path)
    assert_is_only_its_graph(compose.merge_models(ours, scaler_like(ours), [("output", "x")]), tmp_path)


@pytest.mark.parametrize("ours", ["today"], indirect=True)
def test_metadata_is_ignored_once_a_weight_is_changed(ours, tmp_path):
    tensor = ours.graph.initializer[1]
    tensor.CopyFrom(numpy_helper.from_array(2 * numpy_helper.to_array(tensor), tensor.name))
    assert_is_only_its_graph(ours, tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model,
        lambda model: compose.add_prefix(model, "part/"),
        lambda model: onnx.version_converter.convert_version(model, 18),
        onnx.shape_inference.infer_shapes,
    ],
)
def test_metadata_outlasts_what_leaves_the_function_alone(ours, change, tmp_path):
    net = bs.load(saved(change(ours), tmp_path, save_as_external_data=True, size_threshold=0))
    assert net.input_names == ("a", "b", "c")
    np.testing.assert_array_equal(net.bounds, NETWORK.bounds)
    np.testing.assert_array_equal(net.domain.covariance, NETWORK.domain.covariance)


def test_far_origin_adds_no_layer(tmp_path):
    net = bs.Network([[[0.001]], [[1.0]]], [[-1.7e6], [0.0]], bounds=(1.7e9, 1.7e9 + 1000))
    net.save(tmp_path / "a.onnx")
    assert bs.load(tmp_path / "a.onnx").activations == ("tanh", "identity")


@pytest.mark.parametrize("seed", [None, *range(10)])
def test_saved_graph_comes_back(seed, tmp_path):
    function, p = (every_kind, 3) if seed is None else random_function(seed)
    net = bs.from_function(function, p, bounds=(1, 2))
    net.save(tmp_path / "a.onnx")
    again, rows = bs.load(tmp_path / "a.onnx"), np.random.default_rng(0).normal(size=(20, p))
    np.testing.assert_allclose(again.predict(rows), net.predict(rows), rtol=1e-4, atol=1e-4)
    np.testing.assert_array_equal(again.bounds, net.bounds)

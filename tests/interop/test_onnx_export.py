import graph_reference
import numpy as np
import onnx
import onnxruntime
import pytest
from graphs.expressions import every_kind, random_function
from interop.graphs import run
from reference import ACTIVATIONS, random_network

import backsolve as bs
from backsolve._model.builder import build, trace


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_every_activation_runs_in_onnxruntime_and_comes_back(name, tmp_path):
    net = random_network((3, 5, 4, 2), name, output_activation=name, bounds=([-1, 0.5, -3], [1, 2, -1]))
    net.save(tmp_path / "a.onnx")
    model = onnx.load(tmp_path / "a.onnx")
    onnx.checker.check_model(model, full_check=True)
    rows = np.random.default_rng(0).uniform(-3, 3, (50, 3))
    np.testing.assert_allclose(run(model, rows), net.predict(rows), rtol=1e-5, atol=1e-5)
    assert bs.load(tmp_path / "a.onnx").activations == net.activations


def test_offset_does_not_magnify_rounding(tmp_path):
    start = 1.7e9  # seconds, as a clock gives them
    net = bs.Network([[[0.001]], [[1.0]]], [[-0.001 * start - 0.3], [0.0]], bounds=(start, start + 1000))
    net.save(tmp_path / "a.onnx")
    times = np.linspace(start, start + 1000)
    np.testing.assert_allclose(bs.load(tmp_path / "a.onnx").predict(times), net.predict(times), atol=1e-6)


@pytest.mark.parametrize("weight", [1e60, 1e-60])
def test_weights_outside_float32_are_refused(weight, tmp_path):
    with pytest.raises(ValueError, match=r"a\.onnx.*range of float32"):
        bs.Network([[[weight]]], [[0.0]]).save(tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


def assert_runs(net, rows, folder):
    net.save(folder / "a.onnx")
    model = onnx.load(folder / "a.onnx")
    onnx.checker.check_model(model, full_check=True)
    rows = rows.astype(np.float32)
    (found,) = onnxruntime.InferenceSession(folder / "a.onnx").run(["output"], {"input": rows})
    for outputs in (found, bs.load(folder / "a.onnx").predict(rows)):
        np.testing.assert_allclose(outputs, net.predict(rows), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", [*graph_reference.ACTIVATIONS, "power:-1.5"])
def test_every_activation_of_a_graph_runs_in_onnxruntime(name, tmp_path):
    rows = np.linspace(0.05 if name in ("log", "sqrt", "power:-1.5") else -0.95, 0.95, 20).reshape(-1, 2)
    assert_runs(bs.from_function(lambda x: x, 2)._replace(graph=build(trace(2).activate(name))), rows, tmp_path)


@pytest.mark.parametrize("bounds", [None, (1, 2)])
def test_every_kind_of_operation_runs_in_onnxruntime(bounds, tmp_path):
    rows = np.random.default_rng(0).normal(size=(50, 3))
    assert_runs(bs.from_function(every_kind, 3, bounds=bounds), rows, tmp_path)


def test_arctan2_in_every_quadrant_and_on_the_axes(tmp_path):
    rows = np.mgrid[-1:2, -1:2].reshape(2, -1).T
    assert_runs(bs.from_function(lambda x: np.arctan2(*x.T), 2), rows, tmp_path)


@pytest.mark.parametrize("seed", range(30))
def test_random_graph_runs_in_onnxruntime(seed, tmp_path):
    function, p = random_function(seed)
    assert_runs(bs.from_function(function, p), np.random.default_rng(seed).normal(size=(7, p)), tmp_path)


def test_scaling_below_float32_is_refused(tmp_path):
    with pytest.raises(ValueError, match="below the range of float32"):
        bs.from_function(lambda x: 1e-60 * np.exp(x), 1).save(tmp_path / "a.onnx")

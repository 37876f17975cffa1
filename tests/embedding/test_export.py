"""`backsolve export` writes source that holds the network exactly, and its names as text."""

import ctypes
import itertools

import graph_reference
import numpy as np
import pytest
import reference
from graphs.expressions import every_kind
from numpy.testing import assert_array_equal

import backsolve as bs
from backsolve._model.builder import build, trace
from backsolve._model.categories import on_positions
from backsolve._model.description import Description
from backsolve.cli import main

_numbers = itertools.count()  # a library cannot be loaded twice under one name


def compiled(workshop, net, language="c99"):
    workshop.export(net)
    name = f"net{next(_numbers)}.so"
    workshop.build(name, "-shared", "-fPIC", "net.c", "-Wl,--no-as-needed", language=language)
    library = ctypes.CDLL(workshop.folder / name)
    library.net_input_name.restype = library.net_output_name.restype = ctypes.c_char_p
    return library


def predict(library, x, n_outputs, function="bs_predict"):
    network, y, workspace = ctypes.c_void_p(), np.empty((len(x), n_outputs)), np.empty(1 << 20, np.uint8)
    assert library.net_create_network(ctypes.byref(network)) == 0
    sizes = ctypes.c_ssize_t(len(x)), ctypes.c_size_t(len(workspace))
    assert getattr(library, function)(network, sizes[0], x.ctypes, y.ctypes, workspace.ctypes, sizes[1]) == 0
    library.bs_network_destroy(network)
    return y


@pytest.mark.parametrize("language", ["c99", "c++17"])
def test_every_activation(workshop, language):
    names = list(reference.ACTIVATIONS)
    bounds = ([-np.inf, 0, 1], [0, np.inf, 1])
    net = reference.random_network((3, *[7] * len(names), 2), names, output_activation="softplus", bounds=bounds)
    x = np.random.default_rng(0).normal(size=(9, 3))
    assert_array_equal(predict(compiled(workshop, net, language), x, 2), net.predict(x))


@pytest.fixture(scope="module")
def graph():
    """With every kind of operation and every activation."""
    x = trace(3)
    share = 0.5 + 0.4 * np.sin(x[:, :1])
    outputs = [share.activate(name) for name in (*graph_reference.ACTIVATIONS, "power:-1.5")]
    rows = np.random.default_rng(0).normal(size=(20, 3))
    return bs.Network._of(Description(build(every_kind(x), *outputs))).with_domain(rows)


@pytest.mark.parametrize("language", ["c99", "c++17"])
def test_graph(workshop, graph, language):
    x = np.random.default_rng(0).normal(size=(9, 3))
    assert_array_equal(predict(compiled(workshop, graph, language), x, graph.n_outputs), graph.predict(x))


@pytest.mark.usefixtures("fortran")
def test_graph_is_inverted_from_fortran(workshop, graph):
    workshop.export(graph)
    workshop.run("cc", "-c", "net.c", f"-I{bs.get_include()}")
    workshop.build("time_loop", f"{bs.get_include()}/backsolve.f90", "time_loop.f90", "net.o", language="f2018")
    targets = graph.predict(np.random.default_rng(1).uniform(-1, 1, (10, 3)))
    status, x = workshop.solve("time_loop", targets[None])
    expected = bs.invert(graph, targets, x0=np.full((10, 3), np.nan))
    assert expected.solved.any()
    assert_array_equal(status[0], expected.status)
    assert_array_equal(x[0], expected.x)


@pytest.mark.parametrize("language", ["c99", "c++17"])
def test_the_error_and_the_novelty(workshop, language):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 3)) + 8 * rng.integers(2, size=(100, 1))
    net = reference.random_network((3, 5, 2))
    net = net.with_domain(x, net.predict(x) + rng.normal(0, 0.1, (100, 2)))
    library = compiled(workshop, net, language)
    assert_array_equal(predict(library, x / 2, 2, "bs_predict_std"), net.predict(x / 2, return_std=True)[1])
    assert_array_equal(predict(library, x / 2, 1, "bs_novelty")[:, 0], net.novelty(x / 2))


def test_numbers_are_exact(workshop):
    rng = np.random.default_rng(0)
    values = [5e-324, np.finfo(float).max, 0.1, -1 / 3, *rng.normal(size=200) * 10.0 ** rng.integers(-300, 300, 200)]
    net = bs.Network([np.array(values)[:, None]], [np.zeros(len(values))])
    assert_array_equal(predict(compiled(workshop, net), np.ones((1, 1)), len(values))[0], values)


def test_names_stay_text(workshop):
    names = ['"); abort(); //', "*/ #error", "a\\", "??/", "line\n#error", "%s%n", "größe 5µ", "é1", "{prefix}", ""]
    net = bs.Network([np.ones((1, len(names)))], [[0]], input_names=names)
    library = compiled(workshop, net)
    assert [library.net_input_name(i).decode() for i in range(len(names))] == names
    assert library.net_input_name(-1) is library.net_input_name(len(names)) is library.net_output_name(0) is None


def test_labels_stay_text(workshop):
    labels = tuple(sorted(['"); abort(); //', "*/", "größe", "{prefix}", ""]))
    graph = on_positions(bs.Network([[[0, 1, 2, 3, 4, 5]]], [[0]])._description.graph, {1: labels}, 2)
    library = compiled(workshop, bs.Network._of(Description(graph, categories={1: labels})))
    library.net_label.restype, library.net_position.restype = ctypes.c_char_p, ctypes.c_double
    assert tuple(library.net_label(1, k).decode() for k in range(5)) == labels
    assert library.net_label(1, 5) is library.net_label(1, -1) is library.net_label(0, 0) is None
    x = np.array([[0, library.net_position(1, label.encode())] for label in (*labels, "unseen")])
    assert_array_equal(predict(library, x, 1)[:, 0], [1, 2, 3, 4, 5, np.nan])


@pytest.fixture
def export(tmp_path, monkeypatch, net):
    monkeypatch.chdir(tmp_path)
    net.save("model.npz")
    return lambda *arguments: main(["export", "model.npz", *arguments])


def test_two_networks_link_together(export, workshop, tmp_path):
    assert export("-o", "2 pumps-ü.c") == export("-o", "other.c", "--name", "valve") == 0
    workshop.build("both.so", "-shared", "-fPIC", tmp_path / "2 pumps-ü.c", tmp_path / "other.c")
    defined = workshop.run("nm", "-D", "--defined-only", "both.so").split()
    assert {"net_2_pumps___create_network", "valve_create_network"} <= set(defined)


def test_bad_arguments_write_nothing(export, tmp_path, capsys):
    assert export("-o", "model.npz") == export("-o", "net.txt") == 1
    with pytest.raises(SystemExit):
        export("-o", "net.c", "--name", "a();b")
    assert "expected a letter, then letters, digits and underscores" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["model.npz"]

import random
import sys
from collections import Counter
from itertools import islice

import h5py
import numpy as np
import pytest
from interop.keras_files import LAYOUTS, Layer, dense, examples, functional, hdf5, saved, sequential, single_layers
from interop.keras_fuzzing import keras_outcomes
from scipy import special

import backsolve as bs
from backsolve._files import hdf5 as library
from backsolve._files import keras_reader

X = 2 * np.random.default_rng(0).normal(size=(20, 4))
SMALL, KERNEL = sequential([4], dense("a", 4, 2)), "layers/dense/vars/0"


@pytest.fixture
def load(tmp_path):
    def load(data, name="model.keras"):
        (tmp_path / name).write_bytes(data)
        return bs.load(tmp_path / name)

    return load


@pytest.fixture
def load_here(load, monkeypatch):
    """Without starting a process for each file."""
    monkeypatch.setattr(keras_reader, "read_hdf5", library.read_contents)
    return load


def assert_gives(net, x, expected):
    np.testing.assert_allclose(net.predict(x), expected.reshape(len(x), -1), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(("name", "layout"), [("a.keras", "zip"), ("a.keras", "h5"), ("a.H5", "h5"), ("a.hdf5", "h5")])
def test_dense_model_is_a_chain_under_any_suffix(load, name, layout):
    model, function = examples()["deep"]
    net = load(saved(model, 3, layout), name)
    assert net.activations == ("tanh",) * 12
    assert_gives(net, X, function(X))


@pytest.mark.parametrize(("release", "layout"), LAYOUTS)
@pytest.mark.parametrize("name", examples())
def test_structures(load_here, name, release, layout):
    model, function = examples()[name]
    assert_gives(load_here(saved(model, release, layout)), X, function(X))


@pytest.mark.parametrize("name", single_layers())
def test_layers(load_here, name):
    model, function = single_layers()[name]
    assert_gives(load_here(saved(model)), X.reshape(-1, 8), function(X.reshape(-1, 4, 2)))


@pytest.mark.parametrize(
    ("release", "activation", "function"),
    [
        (2, "hard_sigmoid", lambda x: (0.2 * x + 0.5).clip(0, 1)),
        (3, "hard_sigmoid", lambda x: (x / 6 + 0.5).clip(0, 1)),
        (2, "swish", lambda x: x * special.expit(x)),
        (3, "gelu", lambda x: x * special.ndtr(x)),
        (3, "selu", lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x))),
        (3, "leaky_relu", lambda x: np.maximum(x, 0.2 * x)),
        (3, "log_softmax", lambda x: special.log_softmax(x, 1)),
        (3, "glu", lambda x: x[:, :2] * special.expit(x[:, 2:])),
        (3, "sparsemax", lambda x: (x - ((np.sort(-x).cumsum(1) + 1) / -np.arange(1, 5)).max(1)[:, None]).clip(0)),
        (2, {"class_name": "LeakyReLU", "config": {"alpha": 0.1}}, lambda x: np.maximum(x, 0.1 * x)),
        (3, {"class_name": "function", "module": "keras.ops", "config": "sin"}, np.sin),
    ],
)
def test_activations(load_here, release, activation, function):
    model = sequential([4], Layer("Activation", "a", {"activation": activation}))
    assert_gives(load_here(saved(model, release)), X, function(X))


def with_entry(release, layout, **entry):
    model = functional({"x": [4]}, [(Layer("Identity", "y"), "x")], ["y"])
    return saved(model, release, layout, edit=lambda config: config["config"]["layers"][1].update(entry))


TENSOR = {"class_name": "__keras_tensor__", "config": {"keras_history": ["x", 0, 0]}}
BACKWARDS = {"class_name": "__slice__", "config": {"start": None, "stop": None, "step": -1}}
KEY = {"class_name": "__tuple__", "config": {"value": [{"class_name": "__ellipsis__"}, BACKWARDS]}}


@pytest.mark.parametrize("layout", ["zip", "h5"])
@pytest.mark.parametrize(
    ("kind", "config", "arguments", "expected"),
    [
        ("Subtract", {}, [2, TENSOR], 2 - X),
        ("Multiply", {}, [TENSOR, {"class_name": "__numpy__", "config": {"value": [1, 2, 3, 4]}}], X * [1, 2, 3, 4]),
        ("Sum", {"axis": [1], "keepdims": True}, [TENSOR], X.sum(1)),
        ("GetItem", {}, [TENSOR, KEY], X[:, ::-1]),
        ("Concatenate", {"axis": 1}, [[TENSOR, TENSOR]], np.hstack([X, X])),
    ],
)
def test_keras_3_operations(load_here, layout, kind, config, arguments, expected):
    nodes = [{"args": arguments, "kwargs": {}}]
    assert_gives(load_here(with_entry(3, layout, class_name=kind, config=config, inbound_nodes=nodes)), X, expected)


@pytest.mark.parametrize(
    ("function", "node", "expected"),
    [
        ("math.multiply", ["x", 0, 0, {"y": ["x", 0, 0], "name": None}], X * X),
        ("math.subtract", ["_CONSTANT_VALUE", -1, 2.0, {"y": ["x", 0, 0]}], 2 - X),
        ("concat", [["x", 0, 0, {"axis": 1}], ["x", 0, 0, {"axis": 1}]], np.hstack([X, X])),
        ("math.reduce_max", ["x", 0, 0, {"axis": -1}], X.max(1)),
    ],
)
def test_tensorflow_operations(load_here, function, node, expected):
    data = with_entry(2, "h5", class_name="TFOpLambda", config={"function": function}, inbound_nodes=[node])
    assert_gives(load_here(data), X, expected)


@pytest.mark.parametrize("causal", [False, True])
def test_multi_head_attention(load_here, causal):
    kernels = dict(
        zip(("query", "key", "value", "output"), np.random.default_rng(0).normal(size=(4, 2, 2, 2)), strict=True)
    )
    model = functional({"x": [2, 2]}, [(Layer("MultiHeadAttention", "y", {"use_bias": False}), "x")], ["y"])
    node = {"args": [TENSOR, TENSOR], "kwargs": {"use_causal_mask": causal, "query_mask": None}}
    data = saved(
        model,
        change=lambda file: file.update(
            {f"layers/multi_head_attention/{r}_dense/vars/0": w for r, w in kernels.items()}
        ),
        edit=lambda config: config["config"]["layers"][1].update(inbound_nodes=[node]),
    )
    expected = 0
    for head in range(2):
        q, k, v = (X.reshape(-1, 2, 2) @ kernels[role][:, head] for role in ("query", "key", "value"))
        scores = np.where(np.tri(2) + (not causal), q @ k.mT / np.sqrt(2), -np.inf)
        expected += special.softmax(scores, -1) @ v @ kernels["output"][head]
    assert_gives(load_here(data), X, expected)


def test_several_ports_give_names(load_here):
    calls = [(dense("lift", 1, 1), "angle"), (dense("drag", 1, 2), "speed")]
    net = load_here(saved(functional({"speed": [1], "angle": [1]}, calls, ["lift", "drag"])))
    assert (net.input_names, net.output_names) == (("speed", "angle"), ("lift", "drag_0", "drag_1"))


@pytest.mark.parametrize("pattern", ["layers\\{}", "_layer_checkpoint_dependencies/{}"])
def test_group_names_of_windows_and_of_early_zips(load_here, pattern):
    def rename(file):
        for name in list(file["layers"]):
            file.move(f"layers/{name}", pattern.format(name + "0" * ("_" in name)))

    model, function = examples()["deep"]
    assert_gives(load_here(saved(model, 2, change=rename)), X, function(X))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"class_name": "Lambda"}, "Lambda layer 'y' is Python code"),
        ({"class_name": "Dense", "module": "mine"}, "Dense layer 'y' is Python code"),
        ({"class_name": "LSTM"}, "LSTM layer 'y' is not supported"),
        ({"class_name": "Sort", "module": "keras.src.ops.numpy"}, "Sort layer 'y'.* not supported"),
        ({"class_name": "Activation", "config": {"activation": "mine"}}, "activation 'mine'"),
        ({"config": {"trainable": True, "dtype": "int8_from_float32"}}, "quantized"),
        ({"inbound_nodes": [{"args": [TENSOR], "kwargs": {"training": True}}]}, "training=True"),
        ({"class_name": "Softmax", "config": {"axis": 0}}, "mixes different rows"),
        ({"class_name": "RepeatVector", "config": {"n": 10**12}}, "the limit is"),
        ({"class_name": "Dense"}, "weights for 0 dense layers; expected 1"),
    ],
)
def test_what_cannot_be_followed_is_named(load_here, entry, cause):
    with pytest.raises(ValueError, match=cause):
        load_here(with_entry(3, "zip", **entry))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a Keras model"),
        (hdf5(SMALL, 3, "zip"), "save_weights"),
        (saved(sequential([None, 4], dense("a", 4, 2))), "fixed sizes"),
        (saved(sequential([10**9], dense("a", 4, 2))), "the limit is"),
        (saved(sequential([3], dense("a", 4, 2))), r"kernel has shape \(4, 2\); expected \(3, 2\)"),
    ],
    ids=range(5),
)
def test_unusable_file_is_explained(load_here, data, cause):
    with pytest.raises(ValueError, match=cause):
        load_here(data)


def make_virtual(file, other):
    layout = h5py.VirtualLayout((4, 2), float)
    layout[:] = h5py.VirtualSource(other, "kernel", (4, 2))
    file.create_virtual_dataset(KERNEL, layout)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda file, other: file.update({KERNEL: h5py.ExternalLink(other, "kernel")}), "is a link"),
        (lambda file, other: file.create_dataset(KERNEL, (4, 2), float, external=[(other, 0, 64)]), "other files"),
        (make_virtual, "other files"),
        (lambda file, _: file.create_dataset(KERNEL, data=np.ones((4, 2)), compression="lzf"), "filter 32000"),
        (lambda file, _: file.create_dataset(KERNEL, (4, 2), float), "has no values"),
        (lambda file, _: file.create_dataset(KERNEL, (10**6, 10**6), float, chunks=(8, 8)), "claims the shape"),
    ],
)
def test_weights_must_be_in_the_file(load, tmp_path, make, cause):
    with h5py.File(other := str(tmp_path / "other.h5"), "w") as file:
        file["kernel"] = np.ones((4, 2))

    def change(file):
        del file[KERNEL]
        make(file, other)

    with pytest.raises(ValueError, match=cause):
        load(saved(SMALL, change=change))


def test_damage_that_hangs_the_hdf5_library_is_refused(load, monkeypatch):
    monkeypatch.setattr(library, "_SECONDS", 1)
    data = bytearray(saved(SMALL, 2, "h5"))
    heap = data.index(b"GCOL") + 16
    data[heap : heap + 16] = bytes(16)  # an object of no size, which the library steps over for ever
    with pytest.raises(ValueError, match="did not finish"):
        load(data)


def test_missing_h5py_names_its_extra(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match=r"backsolve\[keras\]"):
        load(b"")


def test_damaged_file_is_refused_by_name_or_read(tmp_path):
    counts = Counter(islice(keras_outcomes(random.Random(0), tmp_path), 400))
    assert counts["refused"] > 150
    assert counts["loaded"] > 30

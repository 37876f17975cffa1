import copy
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tracemalloc
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from graphs.expressions import every_kind, random_function
from hypothesis import given, settings
from hypothesis import strategies as st
from interop.fuzzing import NETWORK
from interop.npz_fuzzing import npy, npy_claiming, unzipped, with_header, zipped
from reference import ACTIVATIONS, random_network

import backsolve as bs

FORMATS = pytest.mark.parametrize("name", ["a.npz", "a.onnx"])


def description(net):
    """Everything but the weights, in a form that compares."""
    domain = net.domain and (net.domain.mean.tolist(), net.domain.covariance.tolist(), net.domain.radius)
    bounds = np.array(net.bounds).tolist()
    return net.layer_sizes, net.activations, net.input_names, net.output_names, bounds, domain, net.report


@st.composite
def networks(draw):
    sizes = draw(st.lists(st.integers(1, 6), min_size=2, max_size=5))
    *hidden, output = (draw(st.sampled_from(list(ACTIVATIONS))) for _ in sizes[1:])
    inputs, outputs = (st.lists(st.text(), min_size=n, max_size=n, unique=True) for n in (sizes[0], sizes[-1]))
    net = random_network(
        sizes,
        hidden,
        seed=draw(st.integers(0, 1000)),
        output_activation=output,
        bounds=draw(st.sampled_from([None, (-1, 1), (0.1, np.inf), (-np.inf, np.inf)])),
        input_names=draw(st.none() | inputs),
        output_names=draw(st.none() | outputs),
    )
    return net.with_domain(np.random.default_rng(0).normal(1, size=(3, sizes[0]))) if draw(st.booleans()) else net


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(net=networks())
def test_round_trips_change_nothing_beyond_the_formats_rounding(net, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    rows = np.random.default_rng(0).uniform(-1, 1, (10, net.layer_sizes[0]))
    net.save(folder / "a.npz")
    net.save(folder / "a.onnx")
    exact = [bs.load(folder / "a.npz"), pickle.loads(pickle.dumps(net)), copy.deepcopy(net)]
    for again, rounding in [*((again, 0) for again in exact), (bs.load(folder / "a.onnx"), 3e-6)]:
        np.testing.assert_allclose(again.predict(rows), net.predict(rows), rtol=rounding, atol=rounding)
        assert description(again) == description(net)


def test_file_of_format_version_1_opens():
    """The file is never written again: it stands for those that users have."""
    net = bs.load(Path(__file__).parent / "data" / "version_1.npz")
    assert (net.layer_sizes, net.activations) == ((3, 5, 2), ("tanh", "identity"))
    assert (net.input_names, net.output_names) == (("pressure", "flow", "temperature °C"), ("yield", "cost"))
    np.testing.assert_allclose(net.predict([2, 0.5, 150]), [[-0.5119608740211133, 2.4756745081330354]], rtol=1e-12)
    kept = [net.bounds[0][0], net.bounds[1][2], net.domain.mean[0], net.domain.covariance[1, 2], net.domain.radius]
    np.testing.assert_allclose(kept, [1.01990912, 199.72099358, 2.08383518, -2.45395181, 2.36610868])
    assert (net.report.epochs, net.report.stop_reason) == (92, "max_width")
    assert net.report.held_out_rmse == (0.02025467051009373, 0.1311303872357367)
    assert net.report.history[4].layer_sizes == (3, 5, 4, 2)
    offset = np.array([0.5, -0.2, 30])
    distance = np.sqrt(offset @ np.linalg.solve(net.domain.covariance, offset))
    np.testing.assert_allclose(net.novelty(net.domain.mean + offset), distance / net.domain.radius, rtol=1e-5)
    assert np.isnan(net.predict([2, 0.5, 150], return_std=True)[1]).all()


def test_file_of_format_version_2_opens():
    """Never written again either. It has every kind of operation, after the network of version 1."""
    old, net = (bs.load(Path(__file__).parent / "data" / f"version_{k}.npz") for k in (1, 2))
    rows = np.random.default_rng(0).uniform(*old.bounds, (20, 3))
    expected = every_kind(np.column_stack([old.predict(rows), rows[:, 1]]))
    np.testing.assert_allclose(net.predict(rows), expected, rtol=1e-11)
    assert (net.input_names, net.output_names) == (old.input_names, ("a", "b", "c", "angle", "größe"))
    np.testing.assert_array_equal(net.bounds, old.bounds)
    np.testing.assert_array_equal(net.domain.covariance, old.domain.covariance)
    assert net.report == old.report
    (_, std), novelty = net.predict(point := [2, 0.5, 150], return_std=True), net.novelty(point)
    kept = [0.0111903267, 0.0119172562, 0.00930425564, 0.00958361628, 0.0097748855, 1.13702511]
    np.testing.assert_allclose([*std[0], *novelty], kept, rtol=1e-7)
    assert net._description.support.sampler
    assert net._description.error.loadings.shape == (5, 5)


@pytest.mark.parametrize("seed", range(20))
def test_graph_keeps_every_bit(seed, tmp_path):
    net = bs.from_function(*random_function(seed), bounds=(-1, 2))
    net.save(tmp_path / "a.npz")
    again = bs.load(tmp_path / "a.npz")
    rows = np.random.default_rng(0).normal(size=(10, net.n_inputs))
    np.testing.assert_array_equal(again.predict(rows), net.predict(rows))
    assert (repr(again), again.bounds[1].tolist()) == (repr(net), net.bounds[1].tolist())


def test_chain_keeps_the_arrays_and_keys_of_version_1(tmp_path):
    original = Path(__file__).parent / "data" / "version_1.npz"
    bs.load(original).save(tmp_path / "a.npz")
    with np.load(original) as old, np.load(tmp_path / "a.npz") as new:
        old_header, new_header = (json.loads(arrays["header"].tobytes()) for arrays in (old, new))
        assert old_header.keys() <= new_header.keys()
        assert (new_header["version"], new_header["activations"]) == (2, old_header["activations"])
        for name in old_header["arrays"]:
            np.testing.assert_array_equal(new[name], old[name], strict=True)


def test_grown_and_pruned_network_survives_a_spawned_worker_and_both_files(tmp_path):
    rows = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    net = bs.fit({"used": rows[:, 0], "noise": rows[:, 1]}, {"wave": np.sin(2 * rows[:, 0])}, sparsity=1e-3)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        returned = pool.submit(copy.deepcopy, net).result()
    for name, rounding in (("a.npz", 0), ("a.onnx", 1e-5)):
        returned.save(tmp_path / name)
        again = bs.load(tmp_path / name)
        np.testing.assert_allclose(again.predict(rows), net.predict(rows), rtol=0, atol=rounding)
        assert description(again) == description(net)
        assert not again.weights[0][:, 1].any()


@FORMATS
def test_file_cut_anywhere_is_refused(name, tmp_path):
    NETWORK.save(tmp_path / name)
    data = (tmp_path / name).read_bytes()
    for length in (0, 1, 100, len(data) // 2, len(data) - 1):
        (tmp_path / name).write_bytes(data[:length])
        with pytest.raises(ValueError, match=f"{name}: it is (cut short|damaged)"):
            bs.load(tmp_path / name)


@FORMATS
@pytest.mark.parametrize(
    "data", [b"x,y\n1,2\n", pickle.dumps(NETWORK), npy(np.eye(3)), zipped({"arr_0.npy": npy(np.eye(3))})], ids=len
)
def test_foreign_file_is_refused(name, data, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=f"{name}: .*not (a network that backsolve saved|an ONNX file)"):
        bs.load(tmp_path / name)


@FORMATS
def test_newer_format_version_says_so(name, tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("backsolve._files.header.FORMAT_VERSION", 99)
        NETWORK.save(tmp_path / name)
    with pytest.raises(ValueError, match="format version 99 is newer"):
        bs.load(tmp_path / name)


@pytest.fixture
def members(tmp_path):
    NETWORK.save(tmp_path / "a.npz")
    return unzipped((tmp_path / "a.npz").read_bytes())


def load_bytes(data, folder):
    (folder / "a.npz").write_bytes(data)
    return bs.load(folder / "a.npz")


def test_pickled_array_is_not_run(members, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    with pytest.raises(ValueError, match="weights_0 has type object"):
        load_bytes(zipped(members | {"weights_0.npy": npy(np.array([Trap()]))}), tmp_path)
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("shape", "size", "method", "message"),
    [
        ((10**5, 10**5), 8, zipfile.ZIP_STORED, "claims the shape"),
        ((2000, 2000), 32_000_000, zipfile.ZIP_DEFLATED, "claim to unpack"),
        ((4, 3), 96, zipfile.ZIP_BZIP2, "compressed by method"),
    ],
)
def test_claimed_size_is_not_allocated(shape, size, method, message, members, tmp_path):
    data = zipped(members | {"weights_0.npy": npy_claiming(shape, "<f8", bytes(size))}, method)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            load_bytes(data, tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_lost_part_is_noticed(members, tmp_path):
    with pytest.raises(ValueError, match="has no 'weights_2'"):
        load_bytes(zipped(with_header(members, lambda header: header | {"activations": ["tanh"] * 2})), tmp_path)
    del members["bounds.npy"]
    with pytest.raises(ValueError, match=r"damaged.*bounds"):
        load_bytes(zipped(members), tmp_path)


@pytest.mark.parametrize("covariance", [2 - np.eye(3), -np.eye(3), np.eye(3) + 1e305 * np.eye(3, k=1)])
def test_impossible_covariance_is_refused(covariance, members, tmp_path):
    with pytest.raises(ValueError, match="not symmetric and positive semi-definite"):
        load_bytes(zipped(members | {"covariance.npy": npy(covariance)}), tmp_path)


def test_compressed_file_in_another_byte_and_memory_order_opens(members, tmp_path):
    members["weights_0.npy"] = npy(np.asfortranarray(NETWORK.weights[0], ">f8"))
    net = load_bytes(zipped(members, zipfile.ZIP_DEFLATED), tmp_path)
    np.testing.assert_array_equal(net.weights[0], NETWORK.weights[0])


@FORMATS
def test_killed_save_leaves_the_old_file_whole(name, tmp_path):
    NETWORK.save(tmp_path / name)
    old = (tmp_path / name).read_bytes()
    program = f"""
import resource, signal, onnx, numpy as np, backsolve as bs
net = bs.Network([np.ones((300, 300))], [np.ones(300)])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # the system kills the process when a file reaches the limit
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
net.save({name!r})
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -signal.SIGXFSZ
    assert (tmp_path / name).read_bytes() == old


def test_save_keeps_permissions_and_links(tmp_path):
    (tmp_path / "real.npz").touch(0o600)
    (tmp_path / "LINK.NPZ").symlink_to("real.npz")
    NETWORK.save(tmp_path / "LINK.NPZ")
    assert description(bs.load(tmp_path / "real.npz")) == description(NETWORK)
    assert (tmp_path / "real.npz").stat().st_mode & 0o777 == 0o600
    assert sorted(os.listdir(tmp_path)) == ["LINK.NPZ", "real.npz"]


def test_places_that_cannot_be_written(tmp_path):
    (tmp_path / "folder.npz").mkdir()
    os.mkfifo(tmp_path / "pipe.npz")
    for name, message in {"no/a.npz": "no folder", "folder.npz": "is a folder", "pipe.npz": "not a regular"}.items():
        with pytest.raises(OSError, match=f"{name}: .*{message}"):
            NETWORK.save(tmp_path / name)
    with pytest.raises(ValueError, match=r"ends in \.npz or \.onnx"):
        NETWORK.save(tmp_path / "a.pkl")

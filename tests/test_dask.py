"""`backsolve.dask.invert` is lazy, and gives the bits of one call."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.sizeof import sizeof
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import backsolve as bs
import backsolve.dask

N = 41
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (N, 3))
NET = bs.Network(
    [RNG.normal(size=(6, 3)), RNG.normal(size=(2, 6))], [RNG.normal(size=6), [0, 0]], output_names=["u", "v"]
).with_domain(X)
Y = NET.predict(X)
Y[3], Y[4, 0], Y[5] = np.nan, np.nan, 99
ALONE = np.arange(N)[:, None] == 17  # the row that has a chunk to itself
ARRAYS = ("x", "status", "solved", "converged", "misfit", "n_evals", "predicted", "at_bound", "novelty")
ARRAYS += ("predicted_std",)


def chunked(array):
    """In uneven chunks, one of a single row, that also cut across the columns."""
    return da.from_array(array, chunks=((17, 1, 23), *[1] * (array.ndim - 1)), asarray=False)


# Each gives the arguments, with `rows` applied to those that may be Dask arrays.
CASES = {
    "plain": lambda rows: {"targets": rows(Y)},
    "masked": lambda rows: {"targets": rows(np.ma.masked_greater(Y, 1))},
    "one target": lambda rows: {"targets": Y[0], "fixed": {"x0": rows(X[:, 0])}},
    "nothing by row": lambda rows: {"targets": Y[0]},
    "a single row among many": lambda rows: {"targets": rows(Y), "x0": X[:1], "tol": [[1e-3]]},
    "in memory by row": lambda rows: {"targets": rows(Y), "fixed": {0: list(X[:, 0]), 1: 0.5}, "x0": X},
    "bounds": lambda rows: {"targets": rows(Y), "bounds": (rows(X - 0.1), [2, 2, 2])},
    "bounds by name": lambda rows: {"targets": rows(Y), "bounds": {"x1": (-2, rows(X[:, 1]))}},
    "ranges": lambda rows: {"targets": {"u": bs.Between(rows(Y[:, 0]), np.inf), "v": rows(Y[:, 1])}},
    "sparse": lambda rows: {"targets": bs.Between(rows(Y), Y + 1), "reference": rows(X / 2), "sparse": True},
    "several": lambda rows: {"targets": rows(Y), "n_solutions": 2},
    "frames": lambda rows: {
        "targets": pd.DataFrame({"v": Y[:, 1], "u": Y[:, 0]}),
        "fixed": pd.DataFrame({"x2": X[:, 2]}),
        "x0": rows(X / 2),
    },
    "a bad sigma alone in its chunk": lambda rows: {"targets": rows(Y), "sigma": rows(np.where(ALONE, -1, 1))},
    "a crossed range alone in its chunk": lambda rows: {"targets": {"u": bs.Between(rows(2.0 * ALONE[:, 0]), 1)}},
    "NaN bounds alone in their chunk": lambda rows: {"targets": Y, "bounds": (rows(np.where(ALONE, np.nan, -1)), 1)},
    "noise": lambda rows: {
        "targets": rows(Y),
        "sigma": rows(abs(X[:, :1]) + 0.1),
        "prior": bs.Gaussian(rows(X), cov=np.eye(3)),
        "covariance": True,
    },
}


def assert_same(lazy, expected, names=ARRAYS):
    arrays = [getattr(lazy, name) for name in names]
    whole = lazy.compute()
    for name, array, values in zip(names, arrays, dask.compute(*arrays), strict=True):
        assert (array.shape, array.dtype) == (values.shape, values.dtype)
        for found in (values, getattr(whole, name)):
            assert_array_equal(found, getattr(expected, name), strict=True, err_msg=name)


@pytest.mark.parametrize("case", CASES)
def test_chunks_give_the_bits_of_one_call(case):
    lazy = backsolve.dask.invert(NET, **CASES[case](chunked))
    names = ARRAYS + ("p_value", "covariance", "std") * (case == "noise")
    assert_same(lazy, bs.invert(NET, **CASES[case](lambda array: array)), names)


def test_two_processes_give_the_bits_of_one_call():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        for case in ("bounds by name", "noise"):
            lazy = backsolve.dask.invert(NET, **CASES[case](chunked)).persist()
            assert_same(lazy, bs.invert(NET, **CASES[case](lambda array: array)))
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_nothing_is_read_early_or_solved_twice(monkeypatch):
    read, solved, invert = [], [], backsolve.dask.solve
    targets = chunked(Y).map_blocks(lambda block: read.append(1) or block, meta=np.empty((0, 0)))
    lazy = backsolve.dask.invert(NET, targets)
    arrays = lazy.x, lazy.status
    assert (read, len(lazy), lazy.x.chunks) == ([], N, ((17, 1, 23), (3,)))
    monkeypatch.setattr("backsolve.dask.solve", lambda *args, **kw: solved.append(1) or invert(*args, **kw))
    dask.compute(*arrays)
    assert len(solved) == 3


@pytest.mark.parametrize("n", [0, 1, 5])
def test_a_single_column_is_rows(n):
    net, targets = bs.Network([[[2]]], [[0]], bounds=(-9, 9)), np.arange(n)
    lazy = backsolve.dask.invert(net, xr.DataArray(da.from_array(targets, chunks=2)))
    assert_same(lazy, bs.invert(net, targets))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fixed": {"x0": np.zeros(5)}}, "targets has 41 rows and fixed has 5 rows"),
        ({"fixed": {"z": 1}}, "'z'"),
        ({"targets": {"u": pd.Series(Y[:, 0])}, "fixed": {0: pd.Series(X[:, 0])[::-1]}}, "different orders"),
        ({"bounds": (1, 0)}, "crossed"),
        ({"targets": chunked(X)}, "targets has shape"),
        ({"targets": da.zeros((4, 4, 2))}, "reshape"),
        ({"targets": chunked(Y)[chunked(X[:, 0]) > 0]}, "compute_chunk_sizes"),
    ],
)
def test_a_bad_argument_raises_at_once(arguments, message):
    with pytest.raises(ValueError, match=message):
        backsolve.dask.invert(NET, **{"targets": chunked(Y)} | arguments)


def test_the_targets_index_is_kept():
    targets = pd.DataFrame(Y, columns=["u", "v"], index=np.arange(N) + 100)
    found = backsolve.dask.invert(NET, targets, x0=chunked(X / 2)).compute()
    pd.testing.assert_frame_equal(found.to_frame(), bs.invert(NET, targets, x0=X / 2).to_frame())


def test_it_is_a_dask_collection():
    targets = pd.DataFrame(Y, columns=["u", "v"], index=np.arange(N) + 100)
    lazy, expected = backsolve.dask.invert(NET, targets, x0=chunked(X / 2)), bs.invert(NET, targets, x0=X / 2)
    whole, nested, x = dask.compute(lazy, {"result": lazy}, lazy.x)
    (persisted,), (optimized,) = dask.persist(lazy), dask.optimize(lazy)
    passed = dask.delayed(lambda result: result)(lazy).compute()
    assert len(persisted.__dask_graph__()) == 3
    assert_array_equal(x, expected.x)
    for found in (whole, nested["result"], persisted.compute(), optimized.compute(), passed):
        pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())


def test_dask_sees_the_size_of_a_result():
    result = bs.invert(NET, Y, sigma=1, covariance=True)
    arrays = (result.x, result.status, result.misfit, result.n_evals, result.p_value, result.covariance)
    assert 0 < sizeof(result) - sum(array.nbytes for array in arrays) < 200


@pytest.mark.parametrize("chunks", [(0,), (0, 0, 0), (0, 3, 0, 0, 2, 0)])
def test_empty_chunks(chunks):
    n = sum(chunks)
    targets, known = da.from_array(Y[:n], (chunks, 1)), da.from_array(X[:n, 0], (chunks[::-1],))
    lazy = backsolve.dask.invert(NET, targets, fixed={0: known}, x0=X[:1])
    assert_same(lazy, bs.invert(NET, Y[:n], fixed={0: X[:n, 0]}, x0=X[:1]))


@pytest.mark.parametrize("least", [-np.inf, 0.7, np.inf])
def test_a_filtered_dask_frame(least):
    frame = pd.DataFrame({"note": "text", "v": pd.array(Y[:, 1], "Float64"), "u": Y[:, 0], "x0": X[:, 0]})
    lazy = dd.from_pandas(frame, npartitions=9)
    lazy, frame = lazy[lazy.x0 > least], frame[frame.x0 > least]
    found = backsolve.dask.invert(NET, lazy, fixed=lazy[["x0"]]).compute()
    pd.testing.assert_frame_equal(found.to_frame(), bs.invert(NET, frame, fixed=frame[["x0"]]).to_frame())


def test_crossed_bounds_name_their_row_in_the_whole():
    lazy = backsolve.dask.invert(NET, Y, bounds=(chunked(np.where(ALONE, 2, -1)), 1))
    with pytest.raises(ValueError, match="in row 17 are crossed"):
        lazy.compute()

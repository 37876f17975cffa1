"""Whatever carries labels is matched by them or refused, and no mask is lost, in every function that takes rows."""

import dask.array as da
import dask.dataframe as dd
import duckdb
import matplotlib.figure
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs
import backsolve.dask
import backsolve.plot
from backsolve.sklearn import Regressor

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::FutureWarning")

SAME = bs.Network([np.eye(2)], [[0, 0]], bounds=(-10, 10), input_names=["a", "b"], output_names=["u", "v"])
UNNAMED = bs.Network([np.eye(2)], [[0, 0]], bounds=(-10, 10))
ONE = bs.Network([[[1]]], [[0]], bounds=(-10, 10), input_names=["a"], output_names=["u"])
ROWS = np.array([[1.0, 2], [3, 5]])  # square, so that a transpose would pass for rows


def bands(frame):
    return xr.DataArray(frame.to_numpy(), {"band": list(frame)}, ("cell", "band"))


# Each makes a container of a pandas frame.
FRAMES = {
    "pandas": lambda frame: frame,
    "pandas on Arrow": lambda frame: frame.astype("double[pyarrow]"),
    "polars": pl.from_pandas,
    "Arrow table": pa.table,
    "Arrow batch": pa.record_batch,
    "DuckDB": duckdb.from_df,
    "Dask": lambda frame: dd.from_pandas(frame, npartitions=2),
    "DataArray": bands,
    "DataArray, bands first": lambda frame: bands(frame).T,
    "DataArray in chunks": lambda frame: bands(frame).T.chunk(1),
    "DataArray with bytes": lambda frame: bands(frame).assign_coords(band=np.array(list(frame), "S")),
    "DataArray with numbered bands": lambda frame: bands(frame).assign_coords(band=[7, 8], name=("band", list(frame))),
    "Dataset": xr.Dataset.from_dataframe,
    "Dataset in chunks": lambda frame: xr.Dataset.from_dataframe(frame).chunk(1),
    "records": lambda frame: frame.to_records(index=False),
    "rows in any order": lambda frame: [row[:: (-1) ** k] for k, row in frame.iterrows()],
}


@pytest.fixture(params=FRAMES)
def swapped(request):
    """Gives columns their names, in a container that holds them in the opposite order."""
    return lambda rows, names: FRAMES[request.param](pd.DataFrame(rows, columns=list(names)).iloc[:, ::-1])


@pytest.fixture(params=["eager", "dask"])
def invert(request):
    return bs.invert if request.param == "eager" else lambda *args, **kw: backsolve.dask.invert(*args, **kw).compute()


def test_a_network_matches_columns(swapped):
    assert_array_equal(SAME.predict(swapped(ROWS, "ab")), ROWS)
    assert_array_equal(UNNAMED.predict(swapped(ROWS, ["x0", "x1"])), ROWS)
    assert_array_equal(SAME.with_domain(swapped(ROWS, "ab")).bounds, ROWS)
    curved = bs.Network([np.diag([0.1, 0.3])], [[0, 0]], output_activation="tanh", input_names=["a", "b"])
    assert_array_equal(curved.jacobian(swapped(ROWS, "ab")), curved.jacobian(ROWS))
    with pytest.raises(ValueError, match="X lacks the column 'b'"):
        SAME.predict(swapped(ROWS, "ac"))


def test_every_option_matches_columns(swapped, invert):
    def cases(give):
        inputs, outputs = (lambda rows: give(rows, "ab")), (lambda rows: give(rows, "uv"))
        yield {"targets": outputs(ROWS)}
        yield {"targets": bs.Between(outputs(ROWS), outputs(ROWS + 0.5))}
        yield {"targets": [0, 0], "bounds": (inputs(ROWS), inputs(2 * ROWS))}
        yield {"targets": [0, 0], "fixed": inputs(ROWS)}
        yield {"targets": {"u": 0}, "x0": inputs(ROWS)}
        yield {"targets": {"u": 0}, "reference": inputs(ROWS)}
        yield {"targets": [1.5, 0], "fixed": {"a": 0, "b": 0}, "tol": outputs(ROWS)}
        yield {"targets": [0, 0], "sigma": outputs(ROWS), "prior": bs.Gaussian(inputs(ROWS), std=inputs(ROWS**2))}

    plain = cases(lambda rows, names: dict(zip(names, rows.T, strict=True)))
    for given, arguments in zip(cases(swapped), plain, strict=True):
        found, expected = invert(SAME, **given), bs.invert(SAME, **arguments)
        assert_array_equal(found.x, expected.x)
        assert_array_equal(found.status, expected.status)
    assert_allclose(invert(SAME, swapped(ROWS, "uv")).x, ROWS, atol=1e-4)


def test_the_iteration_and_plots_match_columns(swapped):
    found = bs.inverse_iteration(SAME, swapped(ROWS, "uv"), swapped(ROWS, "ab"), penalty=0, max_iter=0)
    assert_array_equal(found.x, ROWS)
    assert_array_equal(found.objective, 0)
    figure = backsolve.plot.predictions(SAME, ROWS, swapped(ROWS, "uv"), figure=matplotlib.figure.Figure())
    assert [axes.get_title() for axes in figure.axes] == ["u\nRMSE 0", "v\nRMSE 0"]


@pytest.mark.parametrize("kind", ["Arrow table", "Dask", "DataArray", "Dataset in chunks"])
def test_fits_keep_the_names(kind):
    X = pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=["a", "b"])
    Y, give = pd.DataFrame({"u": X.a, "v": 2 * X.b}), FRAMES[kind]
    net = bs.fit(give(X), give(Y), hidden=(2,), max_epochs=20)
    model = Regressor((2,), max_epochs=20).fit(give(X), give(Y))
    for fitted in (net, model.network_):
        assert (fitted.input_names, fitted.output_names) == (("a", "b"), ("u", "v"))
    assert_array_equal(model.predict(give(X[["b", "a"]])), net.predict(X))
    assert model.score(give(X), give(Y[["v", "u"]])) == model.score(X, Y.to_numpy()) > 0.9


def test_pandas_index_in_an_arrow_table_is_no_input():
    table = pa.table(pd.DataFrame({"a": [1.0, 2, 4]}, index=[5, 3, 9]))
    assert bs.fit(table, [1, 2, 4], hidden=(1,), max_epochs=1).input_names == ("a",)


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string()), "category"])
def test_a_row_is_matched_however_its_labels_are_stored(dtype, invert):
    row = pd.Series([2.0, 1.0], pd.Index(["v", "u"], dtype=dtype))
    for given in (row, xr.DataArray(row.to_numpy(), {"band": ["v", "u"]})):
        assert_allclose(invert(SAME, given).x, [[1, 2]], atol=1e-4)
        assert_allclose(invert(ONE, given).x, [[1]], atol=1e-4)
        assert_allclose(invert(SAME, [0, 0], sigma=given, covariance=True).std, [[1, 2]])
    assert_array_equal(invert(SAME, [0, 0], fixed=row.rename({"v": "b", "u": "a"})).x, [[1, 2]])
    assert_array_equal(UNNAMED.predict(row.rename({"v": "x1", "u": "x0"})), [[1, 2]])


def test_a_column_is_not_taken_for_a_row(invert):
    scene = bands(pd.DataFrame(ROWS, columns=["u", "v"]))
    with pytest.raises(ValueError, match="targets lacks the column 'v'"):
        invert(SAME, scene.sel(band="u"))
    with pytest.raises(ValueError, match="sigma lacks the column 'u'"):
        invert(SAME, scene, sigma=xr.DataArray([1, 2], {"cell": [10, 20]}))
    with pytest.raises(ValueError, match="targets is a list of columns"):
        invert(SAME, [pd.Series([1, 3], name="u"), pd.Series([2, 5], name="v")])
    for column in (pd.Series([7, 8], name="b"), pl.Series("b", [7, 8]), xr.DataArray([7, 8], name="b")):
        assert_allclose(invert(SAME, {"u": 1}, fixed=column).x, [[1, 7], [1, 8]], atol=1e-4)


def along(labels, name="lat"):
    return xr.DataArray([1.0, 2, 3], {name: labels})


GRID = xr.DataArray(ROWS, {"lat": [10, 20], "lon": [1, 2]})
DAYS = pd.date_range("2024", periods=3)
MISALIGNED = {
    "pandas": (pd.Series([1.0, 2, 3]), pd.Series([1.0, 2, 3])[::-1]),
    "shifted": (pd.Series([1.0, 2, 3], [1, 2, 3]), pd.Series([1.0, 2, 3], [2, 3, 4])),
    "xarray": (along([10, 20, 30]), along([30, 20, 10])),
    "xarray in chunks": (along([10, 20, 30]).chunk(2), along([30, 20, 10]).chunk(1)),
    "rounded": (along([0.1, 0.2, 0.3]), along(np.float32([0.3, 0.2, 0.1]))),
    "other dimensions": (along([10, 20, 30]), along([1, 2, 3], "lon")),
    "stacked": (GRID.stack(cell=("lat", "lon")), GRID.stack(cell=("lon", "lat"))),
    "stacked, by position": tuple(xr.DataArray(ROWS, dims=("y", "x")).stack(cell=[*order]) for order in ("yx", "xy")),
    "text and numbers": (pd.Series([1.0, 2, 3], [7, 8, 9]), pd.Series([1.0, 2, 3], [*"987"])),
    "text and dates": (pd.Series([1.0, 2, 3], DAYS), pd.Series([1.0, 2, 3], DAYS[::-1].strftime("%Y-%m-%d"))),
    "no index": tuple(xr.DataArray([1.0, 2], {"lat": ("cell", lat)}, "cell") for lat in ([10, 20], [20, 10])),
    "mixed": (along([10, 20, 30]), pd.Series([1.0, 2, 3], [30, 20, 10])),
    "Dask": tuple(dd.from_pandas(pd.Series([1.0, 2, 3])[::step], npartitions=2, sort=False) for step in (1, -1)),
}


@pytest.mark.parametrize("case", MISALIGNED)
def test_rows_whose_labels_disagree_are_refused(case):
    one, other = MISALIGNED[case]
    for call in (
        lambda: bs.invert(SAME, {"u": one}, fixed={"b": other}),
        lambda: backsolve.dask.invert(SAME, {"u": one}, fixed={"b": other}),
        lambda: bs.invert(ONE, one, bounds=(other, 9)),
        lambda: bs.inverse_iteration(ONE, one, other, penalty=0),
        lambda: SAME.predict({"a": one, "b": other}),
        lambda: bs.fit(one, other),
        lambda: bs.fit(one, one, sample_weight=other),
        lambda: Regressor().fit({"a": one}, other),
        lambda: backsolve.plot.predictions(ONE, one, other),
    ):
        with pytest.raises(ValueError, match="row labels"):
            call()


def test_the_same_labels_may_be_stored_differently(invert):
    stacked = GRID.to_series()[:3]
    for one, other in (
        (along([0.1, 0.2, 0.3]), along(np.float32([0.1, 0.2, 0.3]))),
        (along([7, 8, 9]), along([*"789"])),
        (stacked, stacked.swaplevel()),
    ):
        assert_allclose(invert(SAME, {"u": one}, fixed={"b": other}).x, [[1, 1], [2, 2], [3, 3]], atol=1e-4)


def test_labels_that_say_nothing_leave_rows_paired_by_position(invert):
    filtered = pd.Series([1.0, 2, 3], [0, 2, 5])
    for other in (pd.Series([4.0, 5, 6]), pd.Series([4.0, 5, 6], [*"xyz"]), xr.DataArray([4.0, 5, 6])):
        assert_allclose(invert(SAME, {"u": filtered}, fixed={"b": other}).x, [[1, 4], [2, 5], [3, 6]], atol=1e-4)


def test_the_answers_keep_the_row_labels(invert):
    series = pd.Series([1.0, 2, 3], pd.Index([10, 20, 30], name="lat"), name="u")
    for targets in (series.to_xarray(), dd.from_pandas(series, 2), dd.from_pandas(series.to_frame(), 2)):
        pd.testing.assert_index_equal(invert(ONE, targets).to_frame().index, series.index)


def test_without_names_two_orders_of_columns_are_refused(invert):
    with pytest.raises(ValueError, match="targets and sigma have the same columns in different orders"):
        invert(UNNAMED, pd.DataFrame(ROWS, columns=["u", "v"]), sigma=pd.Series({"v": 1, "u": 2}))
    with pytest.raises(ValueError, match="different orders"):
        bs.Network([np.eye(2)], [[0, 0]], bounds=(pd.Series({"a": 0, "b": 1}), pd.Series({"b": 2, "a": 3})))


def test_a_priors_covariance_is_matched_on_both_axes():
    cov = pd.DataFrame([[1, 0.5], [0.5, 4]], ["a", "b"], ["a", "b"])
    back = cov.iloc[::-1, ::-1]
    for given in (back, cov[::-1], cov[["b", "a"]], xr.DataArray(back), pl.from_pandas(back), pa.table(back)):
        found = bs.invert(SAME, [0, 0], sigma=1, prior=bs.Gaussian(0, cov=given), covariance=True)
        assert_allclose(found.covariance[0], np.linalg.inv(np.eye(2) + np.linalg.inv(cov)))


def test_bands_that_are_numbers():
    net = bs.Network([[[1, -1]]], [[0]], input_names=["400", "500"])
    scene = xr.DataArray([[1, 2, 3], [0, 0, 0], [5, 7, 9]], {"band": [500, 450, 400]}, ("band", "cell"))
    for given in (scene, scene.T, scene.to_pandas().T):
        assert_array_equal(net.predict(given), [[4], [5], [6]])
    with pytest.raises(ValueError, match="may label its rows or name its columns"):
        net.predict(scene[:, :2])


def test_a_frame_on_its_side_is_refused(invert):
    with pytest.raises(ValueError, match="targets has the columns' names as its row labels"):
        invert(SAME, pd.DataFrame(ROWS, index=["v", "u"]))
    with pytest.raises(ValueError, match="transpose"):
        invert(UNNAMED, [0, 0], reference=pd.Series({"x1": 1, "x0": 2}).to_frame())


def test_columns_that_are_numbered_keep_their_numbers():
    frame = pd.DataFrame([[1.0, 2, 3]])
    for chosen in ([2, 0, 1], [2, 1]):
        net = bs.Network([np.eye(len(chosen))], [np.zeros(len(chosen))]).with_domain(frame[chosen])
        assert_array_equal(net.predict(frame), frame[chosen])
        assert_array_equal(net.predict(xr.DataArray(frame[chosen].to_numpy())), frame[chosen])
    assert_array_equal(UNNAMED.predict({1: 2, 0: 1}), [[1, 2]])


def test_one_record_is_a_row():
    assert_array_equal(SAME.predict(pd.DataFrame({"b": [2], "a": [1]}).to_records()[0]), [[1, 2]])


@pytest.mark.parametrize("cell", [np.datetime64(5, "ns"), np.timedelta64(5, "ns"), np.complex128(1j)])
def test_a_gap_does_not_make_a_number_of_its_neighbour(cell):
    with pytest.raises(ValueError, match="it holds"):
        ONE.predict([cell, None])


def test_a_series_of_records_is_refused():
    with pytest.raises(ValueError, match="holds records"):
        SAME.predict(pl.DataFrame({"b": [1], "a": [2]}).to_struct())


def test_a_grid_is_refused(invert):
    for grid in (xr.DataArray(np.zeros((2, 2, 2))), xr.Dataset({"u": ("lat", [1, 2]), "v": ("lon", [3, 4])})):
        with pytest.raises(ValueError, match="stack"):
            invert(SAME, grid)


def test_named_tuples_are_matched_if_they_have_the_names(invert):
    rows = list(pd.DataFrame(ROWS[:, ::-1], columns=["v", "u"]).itertuples(index=False))
    assert_allclose(invert(SAME, rows).x, ROWS, atol=1e-4)
    assert_allclose(invert(SAME, rows[0], sigma=rows[1], covariance=True).std, ROWS[1:])
    assert_array_equal(SAME.predict(rows), ROWS[:, ::-1])


MASKED = np.ma.masked_equal([[1, 9], [3, 9]], 9)
MASKS = {
    "array": MASKED,
    "rows": list(MASKED),
    "cells": [list(row) for row in MASKED],
    "some rows": ([1, None], MASKED[1]),
    "objects": MASKED.astype(object),
    "Dask": da.from_array(MASKED, chunks=1),
    "Dask rows": list(da.from_array(MASKED)),
    "DataArray on Dask": xr.DataArray(da.from_array(MASKED, chunks=1)),
}


@pytest.mark.parametrize("case", MASKS)
def test_masked_means_any_value(case, invert):
    assert_allclose(invert(SAME, MASKS[case], reference=[0, -4]).x, [[1, -4], [3, -4]], atol=1e-4)


@pytest.mark.parametrize("case", MASKS)
def test_masked_is_missing(case):
    assert np.isnan(SAME.predict(MASKS[case])[:, 1]).all()
    for call in (SAME.with_domain, lambda X: bs.fit(X, [1, 2]), lambda X: Regressor().fit(X, [1, 2])):
        with pytest.raises(ValueError, match=r"(?i)nan"):
            call(MASKS[case])


def test_one_masked_row_serves_many(invert):
    for row in (MASKED[0], MASKED[:1], da.from_array(MASKED[0]), da.from_array(MASKED[:1])):
        result = invert(SAME, row, fixed={"b": da.arange(3, chunks=2)})
        assert result.solved.all()
        assert_allclose(result.x, [[1, 0], [1, 1], [1, 2]], atol=1e-4)


@pytest.mark.parametrize(
    "array", [pa.array([1, None]), pa.array([1, None]).dictionary_encode()], ids=["plain", "coded"]
)
def test_an_arrow_null_is_missing(array):
    for given in (array, pa.chunked_array([array]), pa.table({"a": array})):
        assert_array_equal(ONE.predict(given), [[1], [np.nan]])

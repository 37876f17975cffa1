"""A network with categories, against the same chain on one-hot columns that are made by hand."""

import json
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference
import xarray as xr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs
import backsolve.dask
import backsolve.plot
from backsolve._arguments.tables import read_table
from backsolve._model.categories import on_one_hot, on_positions
from backsolve._model.description import Description

LIGANDS = ("BINAP", "XPhos", "dppf")
CATEGORIES = {0: LIGANDS, 2: (False, True)}
rng = np.random.default_rng(0)
POSITIONS = np.column_stack([rng.integers(3, size=40), rng.uniform(-1, 1, 40), rng.integers(2, size=40)])
FRAME = pd.DataFrame(
    {"ligand": np.take(LIGANDS, POSITIONS[:, 0].astype(int)), "T": POSITIONS[:, 1], "dry": POSITIONS[:, 2] == 1}
)
KNOWN = FRAME[["dry", "ligand"]]
CHAIN = reference.random_network((6, 5, 2), "tanh")


def one_hot(frame):
    ligand, dry = frame["ligand"], frame["dry"]
    return np.column_stack([ligand == "BINAP", frame["T"], ~dry, ligand == "XPhos", ligand == "dppf", dry])


def with_categories(chain, categories=CATEGORIES):
    graph = on_positions(chain._description.graph, categories, 3)
    return bs.Network._of(Description(graph, input_names=list(FRAME), categories=categories))


NET = with_categories(CHAIN).with_domain(FRAME)
Y = CHAIN.predict(one_hot(FRAME))

CONTAINERS = {
    "pandas": lambda f: f[f.columns[::-1]],
    "object": lambda f: f.astype(object),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow types": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda f: f.astype({"ligand": pd.CategoricalDtype(["dppf", "unused", "XPhos", "BINAP"])}),
    "all categorical": lambda f: f.astype("category"),
    "polars": lambda f: pl.from_pandas(f),
    "polars enum": lambda f: pl.from_pandas(f).cast({"ligand": pl.Enum(LIGANDS[::-1])}),
    "arrow": lambda f: pa.table(f),
    "arrow dictionary": lambda f: pa.table(f.astype({"ligand": "category"})),
    "lists": lambda f: f.to_dict("list"),
    "arrays": lambda f: {name: np.array(column) for name, column in f.to_dict("list").items()},
    "bytes": lambda f: f.to_dict("list") | {"ligand": np.array(f["ligand"], "S")},
    "records": lambda f: f.to_records(index=False),
    "dataset": lambda f: f.to_xarray(),
    "data array": lambda f: xr.DataArray(f.astype(object)),
    "dask": lambda f: dd.from_pandas(f, npartitions=3),
    "series rows": lambda f: [row for _, row in f.iterrows()],
    "object array": lambda f: f.to_numpy(),
    "list of rows": lambda f: f.to_numpy().tolist(),
    "tuples": lambda f: list(f.itertuples(index=False)),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_container_holds_labels(kind):
    assert_array_equal(NET.predict(CONTAINERS[kind](FRAME)), Y)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_fit_finds_the_same_categories_in_each(kind):
    table = read_table("X", CONTAINERS[kind](FRAME), categories="find")
    order = [table.names.index(name) for name in FRAME] if table.names else [0, 1, 2]
    assert [table.categories.get(j) for j in order] == [LIGANDS, None, (False, True)]
    assert_array_equal(table.values[:, order], POSITIONS)


def test_one_row_and_arrays_of_positions():
    assert NET.categories == {"ligand": LIGANDS, "dry": (False, True)}
    assert CHAIN.categories == {}
    for row in (FRAME.iloc[3], dict(FRAME.iloc[3]), list(FRAME.iloc[3]), POSITIONS[3], POSITIONS[3].tolist()):
        assert_array_equal(NET.predict(row), Y[3:4])
    assert_array_equal(NET.predict(POSITIONS), Y)
    assert_array_equal(NET.predict(FRAME.astype({"dry": int})), Y)
    assert NET.predict(FRAME[:0]).shape == (0, 2)
    assert_array_equal(NET.bounds[1][[0, 2]], [2, 1])


def test_the_jacobian_by_a_category_is_zero():
    jacobian = NET.jacobian(FRAME)
    assert_allclose(jacobian[:, :, 1], CHAIN.jacobian(one_hot(FRAME))[:, :, 1])
    assert not jacobian[:, :, [0, 2]].any()


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("xphos ", r"is 'xphos ', a label that the network has not seen.* Did you mean 'XPhos'\?"),
        ("water", r"is 'water', a label .* expected one of 'BINAP', 'XPhos', 'dppf'$"),
        (None, "is missing"),
        (1.0, "is the number 1.0"),
    ],
)
def test_a_bad_label_is_named(label, message):
    frame = FRAME.astype({"ligand": object})
    frame.loc[7, "ligand"] = label
    with pytest.raises(ValueError, match=rf"X\['ligand'\], in row 7, {message}"):
        NET.predict(frame)
    with pytest.raises(ValueError, match=rf"fixed\['ligand'\] {message}"):
        bs.invert(NET, Y, fixed={"ligand": label, "dry": True})


@pytest.mark.parametrize("kind", ["nullable", "arrow types", "polars", "arrow dictionary", "object array", "dask"])
@pytest.mark.parametrize("column", ["ligand", "dry"])
def test_a_null_is_no_label(kind, column):
    frame = FRAME.convert_dtypes()
    frame.loc[7, column] = None
    with pytest.raises(ValueError, match="in row 7, is missing"):
        NET.predict(CONTAINERS[kind](frame))


@pytest.mark.parametrize("position", [0.5, -1, 3, np.inf])
def test_a_position_that_is_no_label_is_refused(position):
    with pytest.raises(ValueError, match=r"expected a label's position: 0 for 'BINAP', 1 for 'XPhos', 2 for 'dppf'"):
        NET.predict([position, 0, 1])


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_the_graph_itself_is_nan_past_the_labels(activation):
    net, y = with_categories(reference.random_network((6, 5, 2), activation)), np.empty((4, 2))
    net._compiled.predict(np.array([[-1, 0, 0], [3, 0, 0], [0, 0, 2], [np.nan, 0, 0]]), y)
    assert np.isnan(y).all()


def test_the_one_hot_graph_can_be_had_back():
    assert_array_equal(on_one_hot(NET._description.graph, CATEGORIES).operations[0].weights, CHAIN.weights[0])
    with pytest.raises(ValueError, match="in another way"):
        on_one_hot(NET._description.graph, {0: LIGANDS})


@pytest.mark.parametrize(
    "fixed",
    [KNOWN, KNOWN.to_dict("list"), pl.from_pandas(KNOWN), {0: FRAME[["ligand"]], -1: FRAME["dry"].to_numpy()}],
    ids=type,
)
def test_labels_fixed_by_row(fixed):
    result = bs.invert(NET, Y, fixed=fixed)
    assert result.solved.all()
    assert_allclose(result.x, POSITIONS, atol=1e-4)
    frame = result.to_frame()
    assert frame[["ligand", "dry"]].to_dict("list") == KNOWN.to_dict("list")
    assert_array_equal(NET.predict(frame), result.predicted)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"x0": FRAME.iloc[0]},
        {"x0": FRAME.to_numpy()[0]},
        {"reference": FRAME.iloc[[0]]},
        {"reference": {"T": 0, "ligand": "dppf"}, "sparse": True},
        {"bounds": (FRAME.min(), FRAME.max())},
        {"n_solutions": 2},
        {"sigma": 1e-5, "prior": bs.Gaussian({"T": 0}, std=1), "covariance": True},
        {"sigma": 1e-5, "prior": bs.Gaussian({"T": 0}, std={"T": 1, "ligand": 1})},
        {"sigma": 1e-5, "prior": bs.Gaussian({"T": 0}, cov=np.eye(3))},
    ],
    ids=lambda options: "+".join(options),
)
def test_a_shared_label_with_other_options(options):
    for fixed in (dict(KNOWN.iloc[5]), KNOWN.iloc[5]):
        result = bs.invert(NET, Y[5], fixed=fixed, **options)
        assert_allclose(result.x.reshape(-1, 3)[0], POSITIONS[5], atol=1e-4)
        assert result.solved.flat[0]
        assert FRAME["ligand"][5] in repr(result)
        assert "ligand_std" not in result.to_frame()


def test_a_row_without_an_answer_has_no_label():
    result = bs.invert(NET, [Y[0], [np.nan, np.nan]], fixed=KNOWN[:2])
    assert result.to_frame()["ligand"].isna().tolist() == np.isnan(result.predicted[:, 0]).tolist() == [False, True]


def test_categories_must_be_fixed():
    with pytest.raises(ValueError, match=r"'dry' must be fixed.*fixed={'dry': False}"):
        bs.invert(NET, Y, fixed=FRAME["ligand"])
    with pytest.raises(ValueError, match="cannot move the category 'ligand', 'dry'"):
        bs.inverse_iteration(NET, Y, 0, penalty=0.1)


def test_dask_reads_labels_lazily():
    lazy = dd.from_pandas(KNOWN, npartitions=3)
    columns = {name: da.from_array(np.array(KNOWN[name].tolist()), 9) for name in KNOWN}
    for fixed in (lazy, {name: lazy[name] for name in KNOWN}, columns, KNOWN):
        result = backsolve.dask.invert(NET, Y, fixed=fixed).compute(scheduler="sync")
        assert_array_equal(result.x, bs.invert(NET, Y, fixed=KNOWN).x)
    planned = backsolve.dask.invert(NET, Y, fixed=dd.from_pandas(KNOWN.replace("dppf", "dpf"), npartitions=3))
    with pytest.raises(ValueError, match="Did you mean 'dppf'"):
        planned.compute(scheduler="sync")


def test_plots_show_labels():
    figure = backsolve.plot.answers(bs.invert(NET, Y, fixed=KNOWN), inputs=["T", "ligand"], X=FRAME, figure=Figure())
    assert tuple(label.get_text() for label in figure.axes[0].get_yticklabels()) == LIGANDS
    assert "RMSE 0" in backsolve.plot.predictions(NET, FRAME, Y, figure=Figure()).axes[0].get_title()


@pytest.mark.parametrize(
    "call",
    [NET.predict, lambda x: NET.predict({name: x[name] for name in FRAME})],
    ids=["rows", "dict"],
)
def test_a_function_inherits_categories(call):
    outer = bs.from_function(lambda x: x["gain"][:, None] * call(x), ["gain", "dry", "T", "ligand"], bounds={0: (1, 3)})
    assert outer.categories == NET.categories
    assert_allclose(outer.predict(FRAME.assign(gain=2)), 2 * Y)
    assert_allclose(bs.invert(outer, 2 * Y, fixed=FRAME).x[:, 0], 2, atol=1e-4)


def test_a_function_may_set_a_label():
    outer = bs.from_function(lambda x: NET.predict({"T": x["T"], "ligand": "dppf", "dry": x["dry"]}), ["T", "dry"])
    assert outer.categories == {"dry": (False, True)}
    assert_allclose(outer.predict(FRAME), NET.predict(FRAME.assign(ligand="dppf")))


def test_a_function_is_still_checked_and_labels_must_agree():
    with pytest.raises(ValueError, match="could not be followed"):
        bs.from_function(lambda x: NET.predict(x) + isinstance(x, np.ndarray), NET)
    other = with_categories(CHAIN, {0: ("a", "b", "c"), 2: (False, True)})
    with pytest.raises(ValueError, match="the networks that read 'ligand' have different labels"):
        bs.from_function(lambda x: NET.predict(x) + other.predict(x), list(FRAME))


@pytest.mark.parametrize(("suffix", "tolerance"), [(".npz", 0), (".onnx", 1e-5)])
def test_files_keep_labels(tmp_path, suffix, tolerance):
    NET.save(path := tmp_path / f"net{suffix}")
    again = pickle.loads(pickle.dumps(bs.load(path)))
    assert again.categories == NET.categories
    assert_allclose(again.predict(FRAME), Y, rtol=0, atol=tolerance)
    assert bs.invert(again, again.predict(FRAME), fixed=KNOWN).solved.all()


def test_onnx_takes_positions(tmp_path):
    NET.save(tmp_path / "net.onnx")
    rows = np.vstack([POSITIONS, [3, 0, 0]]).astype(np.float32)
    (y,) = onnxruntime.InferenceSession(tmp_path / "net.onnx").run(None, {"input": rows})
    assert_allclose(y, [*Y, [np.nan] * 2], atol=1e-5)


@pytest.mark.parametrize("categories", [[], {"ligand": []}, {"ligand": "ab"}, {"ligand": ["b", "a"]}, {"pH": ["a"]}])
def test_damaged_categories_are_refused(tmp_path, categories):
    NET.save(path := tmp_path / "net.npz")
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].tobytes()) | {"categories": categories}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(ValueError, match=r"cannot load .*(categor|labels)"):
        bs.load(path)

"""Fits to tables with categories, judged by the formula that made them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import backsolve as bs
from backsolve.sklearn import Regressor

GAINS = {"BINAP": 0.4, "XPhos": 0.6, "dppf": 0.8}
QUICK = {"hidden": 3, "max_epochs": 40}


def runs(n=90, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"ligand": rng.choice(list(GAINS), n), "T": rng.uniform(30, 120, n)})
    return X, (X["ligand"].map(GAINS) * X["T"] + rng.normal(0, 0.1, n)).rename("yield")


@pytest.mark.parametrize("seed", range(3))
def test_each_ligand_gets_its_own_temperature(seed):
    net = bs.fit(*runs(seed=seed), seed=seed)
    assert (net.n_inputs, net.categories) == (2, {"ligand": tuple(GAINS)})
    result = bs.invert(net, {"yield": 40}, fixed={"ligand": list(GAINS)})
    assert result.solved.all()
    assert_allclose(result.x, [[0, 100], [1, 66.7], [2, 50]], rtol=0.01)
    assert net.report.held_out_rmse[0] < 0.3


def test_arrays_and_lists_give_the_same_network():
    X, y = runs()
    expected = bs.fit(X, y, **QUICK).predict(X)
    for rows in (X.to_numpy(), X.to_numpy().tolist()):
        net = bs.fit(rows, y, **QUICK)
        assert list(net.categories) == ["x0"]
        assert_array_equal(net.predict(rows), expected)
    with pytest.raises(ValueError, match="some columns spell numbers"):
        bs.fit(np.array([["a", 1.5], ["b", 2.5]] * 2), [1, 2, 3, 4])


def test_a_category_may_be_the_only_input():
    X, _ = runs()
    net = bs.fit(X["ligand"], X["ligand"].map(GAINS))
    assert_allclose(net.predict(list(GAINS))[:, 0], list(GAINS.values()), atol=1e-3)


def test_truth_values_are_labels_and_numbers_are_not():
    X, y = runs()
    X = X.assign(hot=X["T"] > 70, level=pd.Categorical(np.arange(90) % 3), one="same").drop(columns="ligand")
    assert bs.fit(X, y, **QUICK).categories == {"hot": (False, True), "one": ("same",)}


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"lot {k % 33}" for k in range(40)], "it has 33 labels, and the limit is 32"),
        ([f"run {k}" for k in range(21)] + ["none"] * 19, "seen only once"),
        ([1.5] * 39 + ["n/a"], "both the text 'n/a' and 1.5"),
        (["a"] * 39 + [None], r"X\[39, 2\] is missing, in column 'note'"),
    ],
)
def test_text_that_is_no_category_is_refused(column, message):
    X, y = runs(40)
    with pytest.raises(ValueError, match=message):
        bs.fit(X.assign(note=column), y)


def test_a_label_whose_rows_are_left_out_is_not_kept():
    X, y = runs()
    X.loc[:2, "ligand"], y[1], y[2] = ["A", "B", "C"], np.nan, -9999
    with pytest.warns(UserWarning, match="row 2"):
        net = bs.fit(X, y, sample_weight=np.arange(90) > 0, log=["T"], hidden=4)
    assert net.categories == {"ligand": tuple(GAINS)}
    assert net.report.log_inputs == (1,)
    assert_allclose(net.predict(X[3:])[:, 0], y[3:], atol=1)
    with pytest.raises(ValueError, match="log names 'ligand'"):
        bs.fit(X, y, log=["ligand"])


def test_init_keeps_its_labels(tmp_path):
    X, y = runs()
    bs.fit(X, y, log=["T"], **QUICK).save(tmp_path / "net.npz")
    first, some = bs.load(tmp_path / "net.npz"), X["ligand"] != "BINAP"
    net = bs.fit(X[some], y[some], init=first, max_epochs=10)
    assert net.categories == first.categories
    assert_allclose(net.predict(X[some])[:, 0], y[some], atol=1)
    with pytest.raises(ValueError, match="'SPhos', a label that the network has not seen"):
        bs.fit(X.replace("XPhos", "SPhos"), y, init=first)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pd.DataFrame.to_numpy, dict])
def test_the_estimator_takes_labels(convert):
    X, y = runs()
    model = Regressor(**QUICK).fit(convert(X), y)
    assert list(model.network_.categories.values()) == [tuple(GAINS)]
    assert_allclose(model.predict(convert(X)), bs.fit(X, y, **QUICK).predict(X)[:, 0])
    assert model.score(convert(X), y) > 0.99
    with pytest.raises(ValueError, match="Did you mean 'XPhos'"):
        model.predict(convert(X.replace("XPhos", "xphos")))


def test_the_estimator_is_cross_validated_and_keeps_the_order_of_columns():
    X, y = runs()
    assert cross_val_score(Regressor(**QUICK), X, y, cv=2).min() > 0.99
    with pytest.raises(ValueError, match="same order"):
        Regressor(**QUICK).fit(X, y).predict(X[["T", "ligand"]])

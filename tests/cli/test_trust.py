"""The commands show how far each row can be trusted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import backsolve as bs


@pytest.fixture
def net(shell):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (200, 2))
    net = bs.load("add.npz").with_domain(X, X.sum(axis=1) + rng.normal(0, 0.1, 200))
    net.save("known.npz")
    return net


def test_predict_writes_the_error_and_the_novelty(shell, net):
    Path("in.csv").write_text("cement,water\n0.5,0.5\n3,3\n")
    said = shell.ok("predict known.npz in.csv -o out.csv").err
    written, X = pd.read_csv("out.csv"), [[0.5, 0.5], [3, 3]]
    assert_allclose(written[["strength_std"]], net.predict(X, return_std=True)[1])
    assert_allclose(written["novelty"], net.novelty(X))
    assert "1 row unlike the training inputs (novelty above 1); 1 outside the domain" in said


def test_invert_names_what_is_extrapolated_or_on_a_bound(shell, net):
    Path("in.csv").write_text("strength,water\n1,0.5\n3.5,3\n1.6,0.5\n")
    said = shell.ok("invert known.npz in.csv -o out.csv").err
    written = pd.read_csv("out.csv", keep_default_na=False)
    assert written["status"].tolist() == ["SOLVED", "EXTRAPOLATED", "BEST_FIT"]
    assert written["at_bound"].tolist() == ["", "", "cement"]
    assert_allclose(written["novelty"], net.novelty(written[["cement", "water"]]))
    assert "EXTRAPOLATED" in said
    assert "cement (1)" in said

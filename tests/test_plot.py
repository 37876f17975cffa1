"""The plots draw the right numbers, and render."""

import importlib
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs
from backsolve import plot

plt.switch_backend("agg")
X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)) @ [[1, 0.8], [0, 0.3]], columns=["a", "$_$"])
ADD = bs.Network([[[1, 1]]], [[0]]).with_domain(X)


@pytest.fixture(autouse=True)
def _render_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def lines(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def test_history_shows_the_reports_errors():
    net = bs.fit(X, np.sin(X["a"]), max_width=3)
    drawn = lines(plot.history(net).axes[0])
    stages = net.report.history
    assert list(drawn["training"][:, 1]) == [stage.rmse[0] for stage in stages]
    assert list(drawn["held out"][:, 1]) == [stage.held_out_rmse[0] for stage in stages if stage.held_out_rmse]


def test_predictions_pair_each_row_and_skip_gaps():
    actual = X.sum(axis=1).to_numpy() + 2
    actual[0] = np.nan
    (axes,) = plot.predictions(ADD, X, actual).axes
    assert_allclose(axes.lines[0].get_xydata(), np.column_stack([actual, actual - 2])[1:])
    assert axes.get_title() == "y0\nRMSE 2"


def test_many_outputs_are_cut_with_a_note_or_chosen():
    net, rows = bs.Network([np.ones((12, 1))], [np.zeros(12)]), np.ones((3, 12))
    assert plot.predictions(net, [1, 2, 3], rows).get_suptitle().startswith("9 of 12 outputs")
    half = plt.figure().subfigures(1, 2)[0]
    assert plot.predictions(net, [1, 2, 3], rows, outputs="y11", figure=half) is half
    assert [axes.get_title()[:3] for axes in half.axes] == ["y11"]


def test_descent_has_a_curve_for_each_valid_row():
    result = bs.inverse_iteration(ADD, [1, np.nan, 2], [0.5, 0.2], penalty=0.01, max_iter=30, history=True)
    objective, gradient = plot.descent(result).axes
    assert_array_equal([line.get_ydata() for line in objective.lines], result.history.objective[[0, 2]])
    assert_array_equal(gradient.lines[1].get_ydata(), result.history.gradient_norm[2])


def test_answers_are_split_by_status_and_the_outline_holds_the_data():
    result = bs.invert(ADD, [0.5, 1, 99, np.nan])
    drawn = lines(plot.answers(result, X=X).axes[0])
    assert_array_equal(drawn["SOLVED (2)"], result.x[:2])
    assert_array_equal(drawn["BEST_FIT (1)"], result.x[2:3])
    assert_array_equal(drawn["training inputs"], X)
    assert 0.85 < Path(drawn["domain (95%)"][:-1]).contains_points(X).mean() < 1


def test_the_outline_of_a_ring_has_a_hole():
    angles, radii = np.random.default_rng(0).uniform([0, 0.8], [2 * np.pi, 1], (500, 2)).T
    net = ADD.with_domain(np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None])
    drawn = lines(plot.answers(bs.invert(net, [0], fixed={0: 0, 1: 0})).axes[0])
    assert_array_equal(drawn["EXTRAPOLATED (1)"], [[0, 0]])
    distances = np.hypot(*drawn["domain (95%)"].T)
    assert 0.65 < np.nanmin(distances) < 0.85
    assert 0.95 < np.nanmax(distances) < 1.2


def test_bars_and_bands_are_the_networks_error():
    y = X.sum(axis=1) + np.random.default_rng(1).normal(0, 0.1, len(X))
    net = ADD.with_domain(X, y)
    bars = np.array(plot.predictions(net, X, y).axes[0].collections[0].get_segments())
    assert_allclose(np.ptp(bars[:, :, 1], axis=1), 2 * 1.96 * net.predict(X, return_std=True)[1][:, 0])

    axes = plot.profile(net, [0.5, 0.3]).axes[0]
    line = np.column_stack([axes.lines[0].get_xdata(), np.full(201, 0.3)])
    (middle, std), (band, shade) = net.predict(line, return_std=True), axes.collections
    assert_array_equal(axes.lines[0].get_ydata(), middle[:, 0])
    assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx((middle + 1.96 * std).max())
    shaded = np.any([path.contains_points(line * [1, 0] + [0, 0.5]) for path in shade.get_paths()], axis=0)
    assert_array_equal(shaded, net.novelty(line) > 1.4)


def test_a_profile_needs_bounds_and_one_point():
    assert len(plot.profile(ADD).axes) == 2
    with pytest.raises(ValueError, match="one row"):
        plot.profile(ADD, X)
    with pytest.raises(ValueError, match="no finite bounds"):
        plot.profile(bs.Network([[[1]]], [[0]]))


@pytest.mark.parametrize(("p", "n_panels"), [(1, 1), (3, 3), (7, 10)])
def test_answers_of_any_width_without_a_domain(p, n_panels):
    net = bs.Network([np.ones((1, p))], [[0]], bounds=(-np.inf, 5))
    assert len(plot.answers(bs.invert(net, [1, 2], n_solutions=2)).axes) == n_panels


def test_a_large_batch_is_thinned_but_counted_in_full():
    drawn = lines(plot.answers(bs.invert(ADD, np.linspace(0, 1, 6000))).axes[0])
    assert len(drawn["SOLVED (6,000)"]) == 5000


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.history(ADD), "no report"),
        (lambda: plot.predictions(ADD, X, [1, 2]), "80 rows and Y has 2"),
        (lambda: plot.descent(bs.inverse_iteration(ADD, 1, 0, penalty=0)), "history=True"),
        (lambda: plot.answers(bs.invert(ADD, 1), inputs=["z"]), "'z'"),
    ],
)
def test_a_bad_argument_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()


@pytest.mark.parametrize(("extra", "needed"), [("plot", "matplotlib.pyplot"), ("dask", "dask")])
def test_a_missing_extra_is_named(monkeypatch, extra, needed):
    monkeypatch.setitem(sys.modules, needed, None)
    monkeypatch.delitem(sys.modules, f"backsolve.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf"backsolve\[{extra}\]"):
        importlib.import_module(f"backsolve.{extra}")


def test_predictions_refuse_rows_in_another_order():
    with pytest.raises(ValueError, match="X and Y have the same row labels in different orders"):
        plot.predictions(ADD, X, X["a"][::-1])

"""Tables as they really come. Each fit is judged against the function that made its rows."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs

pytestmark = pytest.mark.filterwarnings("error::backsolve.OutlierWarning")

UNSEEN = np.random.default_rng(99).random((2000, 3))
QUICK = {"hidden": 6}  # where only what happens to the table is tested


def plant(x):
    return 20 + 30 * x[:, 0] + 10 * np.sin(3 * x[:, 1]) + 5 * x[:, 0] * x[:, 2]


def plant_table(n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, 3))
    return x, plant(x) + 0.3 * rng.normal(size=n_rows)


def error(net, function=plant, output=0):
    return np.sqrt(np.mean((net.predict(UNSEEN)[:, output] - function(UNSEEN)) ** 2))


@pytest.mark.parametrize("jitter", [0, 0.004])
@pytest.mark.parametrize("options", [{}, {"hidden": 10}], ids=str)
def test_replicates_do_as_well_as_their_means_with_an_honest_error(jitter, options):
    rng = np.random.default_rng(0)
    recipes, batches = rng.random((50, 3)), 0.5 * rng.normal(size=50)
    x = recipes.repeat(5, axis=0) + jitter * rng.normal(size=(250, 3))
    net = bs.fit(x, plant(x) + batches.repeat(5) + 0.03 * rng.normal(size=250), **options)
    assert error(net) < 1.25 * error(bs.fit(recipes, plant(recipes) + batches, **options))
    assert 0.5 < net.report.held_out_rmse[0] / np.hypot(error(net), 0.5) < 2


@pytest.mark.parametrize(
    ("jitter", "options"), [(0.02, {}), (0.001, {"method": "lm"}), (0.001, {"sparsity": 0.01, "hidden": 8})], ids=str
)
def test_near_replicates_never_vouch_for_each_other(jitter, options):
    rng = np.random.default_rng(0)
    x = rng.random((30, 3)).repeat(4, axis=0) + jitter * rng.normal(size=(120, 3))
    net = bs.fit(x, wave(x) + 0.3 * rng.normal(size=30).repeat(4) + 0.01 * rng.normal(size=120), **options)
    assert net.report.held_out_rmse[0] > np.hypot(error(net, wave), 0.3) / 2


def test_the_error_of_a_new_row_includes_the_scatter_of_its_readings():
    rng = np.random.default_rng(0)
    x = rng.random((60, 3)).repeat(10, axis=0)
    assert 0.9 < bs.fit(x, plant(x) + rng.normal(size=600), **QUICK).report.held_out_rmse[0] < 1.25


@pytest.mark.parametrize("options", [{}, {"hidden": 12}], ids=str)
def test_groups_are_held_out_whole(options):
    rng = np.random.default_rng(0)
    days = np.arange(120) // 10
    x = np.column_stack([rng.random((120, 2)), days / 12 + 0.05 * rng.random(120)])
    y = plant(x) + 2 * rng.normal(size=12)[days] + 0.05 * rng.normal(size=120)
    labels = pd.Series([f"day {day}" for day in days])
    assert bs.fit(x, y, groups=labels, **options).report.held_out_rmse[0] > 1.2


def test_one_mistyped_output_does_no_harm_and_is_named():
    x, y = plant_table()
    clean = error(bs.fit(x, y))
    y[7] *= 10
    with pytest.warns(bs.OutlierWarning, match=r"row 7 \(y0 = \d{3}") as caught:
        net = bs.fit(x, y)
    assert caught[0].filename == __file__
    assert net.report.outliers == (7,)
    assert "rows 7." in repr(net.report)
    assert error(net) < 2 * clean
    assert 0.25 < net.report.held_out_rmse[0] < 0.45
    assert bs.fit(x, y, outliers=False, **QUICK).report.outliers == ()


@pytest.mark.parametrize("n_rows", [30, 200, 3000])
@pytest.mark.parametrize(
    ("share", "spoil"),
    [(0, lambda y: y / 10), (0, np.negative), (0.05, lambda y: 10 * y), (0.1, lambda y: 0 * y), (0.3, lambda y: -9999)],
    ids=["a tenth", "sign", "tenfold", "zeros", "fill"],
)
def test_wrong_outputs_are_found(n_rows, share, spoil):
    x, y = plant_table(n_rows)
    wrong = np.arange(max(int(share * n_rows), 1)) * 3
    y[wrong] = spoil(y[wrong])
    with pytest.warns(bs.OutlierWarning):
        net = bs.fit(x, y, max_epochs=20, **QUICK)
    assert net.report.outliers == tuple(wrong)


@pytest.mark.parametrize(("value", "count"), [(-999, 1), (-999, 40), (-1, 3), (9.97e36, 2), (37.0, 1), (1e10, 9)])
def test_a_wrong_input_is_left_out_of_the_fit_the_bounds_and_the_domain(value, count):
    x, y = plant_table()
    weights = np.r_[0, np.ones(199)]  # positions count the rows that are left out anyway
    x[5 : 5 + count, 1] = value
    with pytest.warns(bs.OutlierWarning, match=r"row 5 \(x1 = "):
        net = bs.fit(x, y, sample_weight=weights, **QUICK)
    assert net.report.outliers == tuple(range(5, 5 + count))
    kept = np.delete(x, [0, *net.report.outliers], axis=0)
    assert_array_equal(net.bounds, (kept.min(axis=0), kept.max(axis=0)))
    assert_allclose(net.domain.mean, kept.mean(axis=0))
    assert error(net) < 0.25


@pytest.mark.parametrize("n_rows", [64, 51])
@pytest.mark.parametrize(
    "levels",
    [
        [-20, 4, 15, 25, 37, 45, 60, 80],
        [10, 20, 30, 99],
        [95, 96, 97, 99.9],
        [1e12, 1e13, 1e14, 1e18],
        range(-5, 35, 5),
    ],
    ids=str,
)
def test_real_levels_are_no_fill_values(levels, n_rows):
    rng = np.random.default_rng(0)
    places = np.arange(n_rows) % len(levels) if n_rows == 64 else rng.integers(len(levels), size=n_rows)
    x = np.column_stack([np.take(levels, places), rng.random(n_rows)])
    net = bs.fit(x, places + x[:, 1] + 0.01 * rng.normal(size=n_rows), max_epochs=2, **QUICK)
    assert net.report.outliers == ()


def test_a_mistyped_level_is_found():
    x, _ = plant_table(80)
    x[:, 1] = np.resize([0.1, 0.3, 0.6], 80)
    y = plant(x)
    x[2, 1] = 6
    with pytest.warns(bs.OutlierWarning, match="row 2"):
        assert bs.fit(x, y, **QUICK).bounds[1][1] == 0.6


def test_a_row_keeps_its_other_outputs_and_the_table_is_left_unchanged():
    x, y = plant_table()
    both = np.column_stack([y, x[:, 0] * x[:, 1]])
    both[np.argmax(x[:, 0]), 0] = -999
    given = both.copy()
    with pytest.warns(bs.OutlierWarning):
        net = bs.fit(x, both, **QUICK)
    assert net.bounds[1][0] == x[:, 0].max()
    assert_array_equal(both, given)


FEATURES = {
    "peak": lambda x: 40 * np.exp(-np.square(x[:, :2] - 0.5).sum(axis=1) / 0.008),
    "ridge": lambda x: 40 * np.exp(-np.square((x[:, 0] - 0.5) / 0.015)),
    "step": lambda x: 40.0 * (x.sum(axis=1) > 2.2),
    "pole": lambda x: 5 / (x[:, 2] + 0.01),
}


@pytest.mark.parametrize("feature", FEATURES)
def test_real_features_are_fitted(feature):
    x, y = plant_table()
    extra = FEATURES[feature](x)
    net = bs.fit(x, y + extra)
    top = extra > extra.max() / 2
    assert_allclose(net.predict(x[top])[:, 0], (y + extra)[top], atol=extra.max() / 2)


@pytest.mark.parametrize("seed", range(6))
def test_heavy_tails_are_no_outliers(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.exp(2 * rng.normal(size=150)), rng.standard_t(3, 150)])
    y = np.column_stack([np.log(x[:, 0]) + 0.1 * rng.standard_t(4, 150), np.exp(x[:, 1].clip(-4, 4))])
    assert bs.fit(x, y, max_epochs=2, **QUICK).report.outliers == ()


def rate(x):
    return 1e10 * x["c"] * np.exp(-9000 / x["T"])


@pytest.fixture(scope="module")
def kinetics():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"T": rng.uniform(280, 500, 300), "c": rng.uniform(0.5, 2, 300)})
    y = (rate(x) * (1 + 0.02 * rng.normal(size=300))).rename("rate")
    return x, y, bs.fit(x, y)


def test_a_rate_that_spans_decades_is_right_in_each(kinetics, tmp_path):
    x, y, net = kinetics
    assert net.report.log_outputs == (0,)
    assert_allclose(net.predict(x)[:, 0], rate(x), rtol=0.03)
    assert_allclose(net.report.rmse, np.sqrt(np.mean((net.predict(x)[:, 0] - y) ** 2)))
    answer = bs.invert(net, 0.01, fixed={"c": 1})
    assert answer.solved.all()
    assert answer.x[0, 0] == pytest.approx(325.7, abs=0.3)
    net.save(tmp_path / "net.npz")
    assert bs.load(tmp_path / "net.npz").report == net.report


@pytest.mark.parametrize("zeros", ["a blank run", "too low to detect"])
def test_a_few_zeros_do_not_forbid_logarithms(zeros):
    def response(x):
        return x[:, 0] ** 0.8 * np.exp((x[:, 1] - 320) / 20)

    rng = np.random.default_rng(0)
    x = np.column_stack([10 ** rng.uniform(-4, 1, 120), rng.uniform(290, 360, 120)])
    x[0, 0] *= zeros != "a blank run"
    y = response(x) * np.exp(0.03 * rng.normal(size=120))
    y[np.argsort(y)[:6]] *= zeros != "too low to detect"
    targets = np.array([0.01, 0.1, 1])
    net = bs.fit(x, y)
    for fitted in (net, bs.fit(x, y, init=net, max_epochs=2)):
        assert_allclose(response(bs.invert(fitted, targets[:, None], fixed={1: 320}).x), targets, rtol=0.15)
        assert np.isfinite(fitted.predict(x)).all()


def test_a_fit_goes_on_from_a_network_with_logarithms(kinetics):
    x, y, net = kinetics
    again = bs.fit(x, y, init=net, max_epochs=3)
    assert (again.layer_sizes, again.report.log_outputs) == (net.layer_sizes, (0,))
    assert_allclose(again.predict(x)[:, 0], rate(x), rtol=0.04)


@pytest.mark.parametrize("options", [{"log": False}, {"method": "lm"}, {"sparsity": 0.01}, {"goal": 1e3}], ids=str)
def test_a_plain_chain_can_be_had(kinetics, options):
    assert len(bs.fit(*kinetics[:2], hidden=3, **options).weights) == 2


@pytest.mark.parametrize("log", ["auto", ["x0", "y0"]], ids=str)
def test_some_columns_take_logarithms_and_others_not(log):
    def function(x):
        return np.column_stack([x[:, 0] ** 0.7 * (2 + x[:, 1]), np.sin(x[:, 1]) + np.log(x[:, 0])])

    x, unseen = np.random.default_rng(0).uniform(-1, 1, (2, 150, 2))
    x[:, 0], unseen[:, 0] = 1e3 ** x[:, 0], 1e3 ** (0.95 * unseen[:, 0])
    net = bs.fit(x, function(x), hidden=8, log=log)
    assert (net.report.log_inputs, net.report.log_outputs) == ((0,), (0,))
    for fitted in (net, bs.fit(x, function(x), init=net, max_epochs=2)):
        assert_allclose(fitted.predict(unseen)[:, 0], function(unseen)[:, 0], rtol=0.02)
        assert_allclose(fitted.predict(unseen)[:, 1], function(unseen)[:, 1], atol=0.02)


def test_positive_columns_that_gain_nothing_stay_plain():
    assert bs.fit(*plant_table(), **QUICK).activations == ("tanh", "identity")


def wave(x):
    return np.sin(4 * x[:, 0]) * x[:, 1] + x[:, 2] ** 2


@pytest.mark.parametrize("options", [{}, {"hidden": 12}, {"method": "lm"}], ids=str)
def test_a_precise_output_beside_pure_noise(options):
    rng = np.random.default_rng(0)
    x = rng.random((300, 3))
    y = np.column_stack([wave(x) + 0.005 * rng.normal(size=300), rng.normal(size=300)])
    both = bs.fit(x, y, **options)
    assert error(both, wave) < 2 * error(bs.fit(x, y[:, 0], **options), wave)
    assert_allclose(both.report.held_out_rmse, [0.0065, 1], rtol=0.35)


@pytest.mark.parametrize("options", [{}, {"hidden": 12}, {"goal": 0.5}], ids=str)
def test_rows_that_each_have_one_of_two_outputs(options):
    x = np.random.default_rng(0).random((100, 3))
    y = np.column_stack([plant(x), 10 * wave(x)])
    y[::2, 0] = y[1::2, 1] = np.nan
    net = bs.fit(x, y, **options)
    assert error(net) < 0.5
    assert error(net, lambda x: 10 * wave(x), 1) < 0.8
    assert_allclose(net.report.rmse, np.sqrt(np.nanmean((net.predict(x) - y) ** 2, axis=0)))


def test_a_box_behnken_design_shows_its_curvature():
    levels = [row for row in itertools.product((-1, 0, 1), repeat=3) if row.count(0) == 1]
    x, unseen = np.array(levels + 3 * [(0, 0, 0)], float), 2 * UNSEEN - 1

    def dome(x):
        return 80 + x @ [2, -1, 1.5] - x**2 @ [5, 4, 3] + x[:, 0] * x[:, 1]

    for seed in range(5):
        net = bs.fit(x, dome(x) + 0.3 * np.random.default_rng(seed).normal(size=15), seed=seed)
        assert np.sqrt(np.mean((net.predict(unseen)[:, 0] - dome(unseen)) ** 2)) < 0.6  # a plane is 3.4 off


@pytest.mark.parametrize(("options", "count"), [({"effort": 0.3}, 20), ({"hidden": 5}, 40)], ids=str)
def test_the_error_of_few_rows_is_seldom_twice_the_reported_one(options, count):
    ratios = []
    for seed in range(count):
        with warnings.catch_warnings(action="ignore", category=bs.OutlierWarning):
            net = bs.fit(*plant_table(15 + seed % 11, seed), seed=seed, **options)
        ratios.append(np.hypot(error(net), 0.3) / net.report.held_out_rmse[0])
    assert np.mean(np.greater(ratios, 2)) <= 0.05
    assert np.median(ratios) > 0.4


@pytest.mark.parametrize(
    "options", [{"hidden": 6}, {"goal": 25}, {"sparsity": 0.01}, {"growth": "redraw"}, {"max_epochs": 300}], ids=str
)
@pytest.mark.parametrize("n_rows", [200, 2000])
def test_every_fit_estimates_its_error(options, n_rows):
    options = {"goal": options["goal"] * n_rows / 200} if "goal" in options else options
    net = bs.fit(*plant_table(n_rows), **options)
    assert net.report.held_out_rmse[0] == pytest.approx(np.hypot(error(net), 0.3), rel=0.3)


def test_many_outputs_of_few_rows_leave_work_for_the_network():
    x = np.random.default_rng(0).random((14, 3))
    net = bs.fit(x, plant(x)[:, None] + x @ np.random.default_rng(1).normal(size=(3, 6)), effort=0.2)
    assert max(net.report.rmse) < 1  # a plane is 2.5 off


def test_an_output_may_span_sixty_decades():
    x = np.random.default_rng(0).random((30, 2))
    y = 10 ** (60 * x[:, 0] + x[:, 1])
    assert_allclose(bs.fit(x, y, effort=0.2).predict(x)[:, 0], y, rtol=0.05)


def test_a_mistyped_output_at_the_end_of_a_trend_is_no_pole():
    x, y = plant_table(50)
    x[:3, 0], x[:3, 1] = (1.02, 1.01, 1), 0.5
    y[:3] = plant(x[:3]) * [10, 1, 1]
    with pytest.warns(bs.OutlierWarning):
        assert bs.fit(x, y, max_epochs=2, **QUICK).report.outliers == (0,)

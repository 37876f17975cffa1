"""The domain has the data's shape, and answers are judged by it."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs
from backsolve._model.compiling import evaluate
from backsolve._model.estimation.mixture import LEAST_ROWS
from backsolve._model.estimation.shape import fit_shape


def summing(X):
    return bs.Network([np.ones((1, X.shape[1]))], [[0]]).with_domain(X)


def inside(net, X):
    X = np.atleast_2d(X)
    return bs.invert(net, net.predict(X), fixed=dict(enumerate(X.T))).solved


def square_where(keep, n, seed, p=3):
    X = np.random.default_rng(seed).uniform(-1, 1, (20 * n, p))
    return X[keep(X[:, 0], X[:, 1])][:n]


def grid(*levels):
    return np.array(list(itertools.product(*levels)), float)


def box_behnken(p):
    X = grid(*[(-1, 0, 1)] * p)
    return np.vstack([X[abs(X).sum(axis=1) == 2], np.zeros((3, p))])


SHAPES = {
    "gap": (lambda u, v: abs(u) > 0.5, (0, 0)),
    "clusters": (lambda u, v: np.hypot(abs(u) - 0.6, v - 0.6 * np.sign(u)) < 0.35, (0, 0)),
    "ring": (lambda u, v: abs(np.hypot(u, v) - 0.8) < 0.2, (0, 0)),
    "corner": (lambda u, v: np.minimum(u, v) < -0.4, (0.3, 0.3)),
    "band": (lambda u, v: abs(v - (1.6 * u**2 - 0.8)) < 0.1, (0, 0)),
}


@pytest.mark.parametrize("p", [2, 12])
@pytest.mark.parametrize("name", SHAPES)
def test_empty_places_are_outside_and_new_rows_inside(name, p):
    keep, empty = SHAPES[name]
    X = square_where(keep, 400, 0, p)
    net = summing(X)
    assert np.quantile(net.novelty(X), 0.95) == pytest.approx(1, abs=0.01)
    assert inside(net, square_where(keep, 1000, 1, p)).mean() >= 0.985
    assert not inside(net, np.r_[empty, np.zeros(p - 2)]).any()


@pytest.mark.parametrize(
    "X",
    [
        grid((0, 1), (0, 1)),
        grid((0, 1), (0, 1), (5, 9)).repeat(10, axis=0),
        grid(range(3), range(3), range(4)),
        grid((1, 2, 5, 10, 20), np.linspace(0, 1, 12)),
        grid(range(4), range(4)).repeat(8, axis=0) + np.random.default_rng(0).normal(0, 0.005, (128, 2)),
        *map(box_behnken, (3, 4, 6)),
    ],
)
def test_grids_and_designs_are_filled(X):
    ends = X.min(axis=0), X.max(axis=0)
    between = np.random.default_rng(0).uniform(*ends, (500, X.shape[1]))
    assert inside(summing(X), np.vstack([between, grid(*np.transpose(ends))])).all()


@pytest.mark.parametrize(("n", "p"), [(2, 1), (2, 5), (4, 3), (12, 3), (30, 60), (200, 60), (3000, 2), (20, 1100)])
def test_new_rows_are_inside_however_few_the_old(n, p):
    shares = []
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(n + 200, p))
        net = summing(X[:n])
        assert inside(net, X[:n]).mean() >= 0.99
        assert not net._description.support.n_relations
        shares.append(np.mean(net.novelty(X[n:]) <= 1.4))
    assert n < 10 or np.mean(shares) >= 0.97


def test_skewed_columns_and_rare_levels_are_inside():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.exp(rng.normal(0, 3, (1500, 2))), rng.random(1500) < 0.02])
    assert inside(summing(X[:500]), X[500:]).mean() >= 0.99


def test_no_component_stands_for_one_recipe():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 3)).repeat(20, axis=0) + rng.normal(0, 0.003, (600, 3))
    mixture = fit_shape(X, X.min(axis=0), X.max(axis=0), []).mixture
    assert mixture is None or 30 * mixture.shares.min() >= LEAST_ROWS - 0.1
    assert inside(summing(X), rng.normal(size=(500, 3))).mean() >= 0.9


def test_answers_lie_among_the_data_and_not_in_its_gap():
    a, b = (square_where(SHAPES["gap"][0], 200, 0, p=2).T + 1) / 2
    y = a + b + 1.5 * np.exp(-(((a - 0.5) / 0.08) ** 2))
    net = bs.fit({"a": a, "b": b}, y, hidden=4)
    result = bs.invert(net, y)
    assert result.solved.all()
    assert abs(result.x[:, 0] - 0.5).min() > 0.17
    forced = bs.invert(net, [1.0], fixed={"a": 0.5})
    assert (forced.status[0], forced.solved[0], forced.converged[0]) == (bs.Status.EXTRAPOLATED, False, True)
    assert "1 EXTRAPOLATED" in repr(forced)
    assert forced.predicted_std[0, 0] > 10 * np.median(result.predicted_std)


@pytest.mark.parametrize("options", [{}, {"reference": [25] * 4}, {"reference": [25] * 4, "sparse": True}])
@pytest.mark.parametrize("dtype", [float, np.float32])
def test_solved_fractions_sum_to_100(options, dtype):
    X = (100 * np.random.default_rng(0).dirichlet([1.5] * 4, 200)).astype(dtype)
    net = bs.Network([[[0.6, 0.3, 0.2, 0.1], [0.1, 0.5, 0.2, 0.9]]], [[0, 0]]).with_domain(X)
    result = bs.invert(net, grid(np.linspace(10, 70, 20), np.linspace(10, 90, 20)), **options)
    assert result.solved.sum() > 50
    assert (result.status == bs.Status.EXTRAPOLATED).sum() > 50
    assert_allclose(result.x[result.solved].sum(axis=1), 100, atol=2e-3)
    assert inside(net, X).mean() >= 0.99


def test_error_bars_use_the_relation():
    X = 100 * np.random.default_rng(0).dirichlet([3] * 3, 200)
    net = bs.Network([[[1, 0, 0], [0, 1, 0]]], [[0, 0]]).with_domain(X)
    result = bs.invert(net, [30, 30], sigma=0.5, covariance=True)
    assert_allclose(result.x, [[30, 30, 40]], atol=1e-3)
    assert_allclose(result.std, [[0.5, 0.5, 0.5 * 2**0.5]], rtol=1e-3)


def test_a_product_is_a_relation_too():
    X = np.random.default_rng(0).uniform(1, 3, (100, 2))
    net = summing(np.column_stack([X, X.prod(axis=1)]))
    result = bs.invert(net, np.linspace(5, 12, 20))
    assert result.solved.all()
    assert_allclose(result.x[:, 2], result.x[:, :2].prod(axis=1), rtol=1e-4)


def test_an_input_that_never_varied_cannot_be_changed():
    amount, temperature = np.random.default_rng(0).uniform([1, 280], [2, 400], (80, 2)).T
    X = {"amount": amount, "temperature": temperature, "volume": np.full(80, 0.02)}
    net = bs.fit(X, 8.314 * amount * temperature / 0.02, hidden=3)
    result = bs.invert(net, [2e5, 2e5], fixed={"volume": [0.02, 0.04]})
    assert result.status.tolist() == [bs.Status.SOLVED, bs.Status.EXTRAPOLATED]
    assert result.novelty[0] < 1
    assert result.novelty[1] > 1.4


def test_an_answer_on_a_bound_shows():
    times = np.linspace(0.2, 2, 6)
    decay = bs.from_function(lambda x: x[:, :1] * np.exp(-x[:, 1:] * times), ["size", "rate"])
    net = decay.with_domain(np.random.default_rng(0).uniform(0.5, 2, (200, 2)))
    result = bs.invert(net, decay.predict([[1.2, 2.2], [1.2, 1]]), sigma=0.02)
    frame = result.to_frame()
    assert frame["at_bound"].tolist() == ["rate", ""]
    assert_array_equal(frame["novelty"], result.novelty)
    assert "1 on a bound: rate (1)" in repr(result)


def test_the_sampler_draws_rows_like_the_data():
    rng = np.random.default_rng(0)
    X = square_where(SHAPES["ring"][0], 500, 0)
    X = np.column_stack([X, 1 - X[:, 0] - X[:, 2], np.exp(rng.normal(0, 2, 500))])
    support = summing(X)._description.support
    drawn = evaluate(support.sampler, np.hstack([rng.normal(size=(4000, 5)), rng.random((4000, 1))]))
    assert support.holds(evaluate(support.monitor, drawn)).mean() > 0.95
    assert np.mean(np.hypot(*drawn.T[:2]) < 0.4) < 0.01
    assert_allclose(np.median(drawn, axis=0), np.median(X, axis=0), atol=0.25)


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_units_do_not_matter(scale):
    X = square_where(SHAPES["ring"][0], 200, 0)
    assert_allclose(summing(scale * X).novelty(scale * X), summing(X).novelty(X), rtol=1e-6)


def test_each_label_has_the_range_that_it_was_tried_in():
    rng = np.random.default_rng(0)
    label = rng.integers(3, size=150)
    heat = rng.uniform(20, 60, 150) + 50 * (label == 1)
    net = bs.fit({"ligand": np.array(list("abc"))[label], "heat": heat}, heat * (1 + label), hidden=3)
    novelty = net.novelty({"ligand": list("abcabc"), "heat": [40, 90, 40, 100, 30, 100]})
    assert (novelty > 1.4).tolist() == [False] * 3 + [True] * 3

"""`std` is judged against new rows from the system that made the data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs

MATRIX = np.array([[1.0, 0.5], [-0.3, 2.0], [0.7, 0.7]])
LINEAR = bs.Network([MATRIX], [np.zeros(3)], input_names=["a", "b"])
NOISE = np.array([[0.1, 0.09, 0], [0, 0.04, 0], [0, 0, 0.01]])  # the first two outputs err together


def uniform(n, p=2, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (n, p))


def normal(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape)


def coverage(net, X, Y):
    y, std = net.predict(X, return_std=True)
    return np.mean(abs(y - Y.reshape(y.shape)) < 1.96 * std)


def std_of(net, X):
    return net.predict(X, return_std=True)[1]


@pytest.fixture(scope="module")
def known():
    X = uniform(3000)
    return LINEAR.with_domain(X, X @ MATRIX.T + normal(3000, 3) @ NOISE)


def test_an_unknown_error_is_nan():
    for net in (LINEAR, LINEAR.with_domain(uniform(20))):
        y, std = net.predict([0, 0], return_std=True)
        assert y.shape == std.shape == (1, 3)
        assert np.isnan(std).all()
    assert np.isnan(LINEAR.novelty([0, 0])).all()


def test_the_noise_and_its_correlations_are_found(known):
    assert_allclose(std_of(known, uniform(50, seed=2)), np.tile(np.linalg.norm(NOISE, axis=0), (50, 1)), rtol=0.15)
    error = known._description.error
    expected = np.corrcoef((normal(100_000, 3) @ NOISE).T)
    assert_allclose(error.loadings @ error.loadings.T + np.diag(error.own**2), expected, atol=0.05)


def test_it_grows_away_from_the_data(known):
    std = std_of(known, np.outer([1, 2, 4, 8], [1, 1]))
    assert (np.diff(std, axis=0) > 0).all()
    assert (std[-1] > 10 * std[0]).all()


def test_it_follows_noise_that_varies():
    X, new = uniform(1000), uniform(4000, seed=2)
    net = LINEAR.with_domain(X, X @ MATRIX.T + 0.05 * np.exp(1.5 * X[:, :1]) * normal(1000, 3))
    Y = new @ MATRIX.T + 0.05 * np.exp(1.5 * new[:, :1]) * normal(4000, 3, seed=3)
    for side in (new[:, 0] < -0.5, new[:, 0] > 0.5):
        assert 0.92 < coverage(net, new[side], Y[side]) < 0.98


def test_an_exponential_output_has_a_relative_error():
    rate, X = bs.from_function(lambda x: np.exp(8 * x[:, 0] + x[:, 1]), 2), uniform(300)
    y, std = rate.with_domain(X, rate.predict(X) * (1 + 0.02 * normal(300, 1))).predict(X, return_std=True)
    assert_allclose(std / y, 0.02, rtol=0.4)


def test_gaps_and_one_wild_row_do_no_harm():
    X = uniform(400)
    Y = X @ MATRIX.T + 0.1 * normal(400, 3)
    Y[::2, 0], Y[1, 1], Y[:, 2] = np.nan, 1e6, np.nan
    std = std_of(LINEAR.with_domain(X, Y), X)
    assert_allclose(np.median(std[:, :2], axis=0), 0.1, rtol=0.2)
    assert_allclose(np.median(std[:, 2]), (X @ MATRIX[2]).std(), rtol=0.3)  # never measured


def test_many_outputs_share_their_errors():
    X, modes = uniform(300), normal(2, 400, seed=5)
    spectra = bs.Network([normal(400, 2, seed=4)], [np.zeros(400)])
    net = spectra.with_domain(X, spectra.predict(X) + 0.01 * (normal(300, 2) @ modes + 0.1 * normal(300, 400, seed=6)))
    total = bs.from_function(lambda x: net.predict(x) @ modes[0], net)
    assert_allclose(std_of(total, [0, 0]), 0.01 * np.linalg.norm(modes @ modes[0]), rtol=0.25)


def test_bad_outputs_are_refused():
    X = uniform(5)
    for Y, message in [(np.ones((4, 3)), "5 rows"), (np.full((5, 3), np.inf), "inf"), (np.full((5, 3), np.nan), "NaN")]:
        with pytest.raises(ValueError, match=message):
            LINEAR.with_domain(X, Y)


def test_a_fit_covers_new_rows_and_not_only_the_means_of_replicates():
    def measure(X, seed):
        return np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * normal(len(X), seed=seed)

    X, new = uniform(40).repeat(6, axis=0), uniform(3000, seed=2)
    assert 0.9 < coverage(bs.fit(X, measure(X, 1), effort=0.3), new, measure(new, 3)) < 0.99


def test_workers_do_not_change_the_error():
    X = uniform(60)
    nets = [bs.fit(X, np.sin(2 * X[:, 0]) + 0.1 * normal(60), hidden=3, workers=workers) for workers in (1, 2)]
    assert_array_equal(*(std_of(net, X) for net in nets))
    assert_array_equal(*(net.novelty(X) for net in nets))


@pytest.mark.parametrize("p", [1, 3])
def test_a_jump_is_a_cliff_and_a_steep_slope_is_not(p):
    net = bs.from_function(lambda x: 0.3 * x.sum(axis=1) + np.tanh(25 * x[:, 0]), p)
    X, targets = uniform(400, p), [-1.2, -0.3, 0, 0.3, 1.2]
    jump = net.with_domain(X, 0.3 * X.sum(axis=1) + np.sign(X[:, 0]) + 0.01 * normal(400))
    result = bs.invert(jump, targets)
    assert result.converged.all()
    assert result.solved.tolist() == [True, False, False, False, True]
    assert result.predicted_std[2, 0] > 0.5
    assert result.predicted_std[0, 0] < 0.05
    assert bs.invert(net.with_domain(X, net.predict(X)[:, 0] + 0.01 * normal(400)), targets).solved.all()


def test_errors_pass_through_a_function_with_their_correlations(known):
    def function(x):
        first, again = known.predict(x), known.predict(x)
        return first[:, 0] - again[:, 1], first[:, 0] + first[:, 1], np.exp(first[:, 2]), x["a"]

    X = uniform(20, seed=2)
    (y, std), loadings = known.predict(X, return_std=True), known._description.error.loadings
    shared = 2 * loadings[0] @ loadings[1] * std[:, 0] * std[:, 1]
    apart = np.square(std[:, :2]).sum(axis=1)
    expected = np.column_stack(
        [np.sqrt(apart - shared), np.sqrt(apart + shared), np.exp(y[:, 2]) * std[:, 2], 0 * apart]
    )
    assert_allclose(std_of(bs.from_function(function, known), X), expected, rtol=1e-3)


def test_errors_pass_through_networks_in_series(known):
    X = uniform(2000) / 2
    second = bs.Network([[[3.0]]], [[0]]).with_domain(X[:, 0], 3 * X[:, 0] + 0.2 * normal(2000))
    both = bs.from_function(lambda x: second.predict(known.predict(x)[:, :1]), known)
    assert_allclose(std_of(both, [0, 0]), np.hypot(3 * 0.1, 0.2), rtol=0.12)
    result = bs.invert(both, [0.5, 3])  # the second needs 1 from the first, and has seen only up to 0.5
    assert result.status.tolist() == [bs.Status.SOLVED, bs.Status.EXTRAPOLATED]
    assert np.isnan(std_of(bs.from_function(lambda x: known.predict(x) + LINEAR.predict(x), known), [0, 0])).all()


def test_the_domain_passes_through_other_units_and_stacked_rows(known):
    X = 3 * uniform(30, seed=2)
    scaled = bs.from_function(lambda x: known.predict((x - 5) / 10), 2)
    assert_allclose(scaled.novelty(10 * X + 5), known.novelty(X))
    assert_allclose(std_of(scaled, 10 * X + 5), std_of(known, X), rtol=1e-6)

    def twice(x):
        y = known.predict(np.vstack([x, 2 * x]))
        return y[: len(x)] + y[len(x) :]

    stacked = bs.from_function(twice, known)
    assert_allclose(stacked.novelty(X), np.maximum(known.novelty(X), known.novelty(2 * X)))
    assert_allclose(std_of(stacked, X), np.hypot(std_of(known, X), std_of(known, 2 * X)), rtol=1e-6)


def test_relations_pass_through_a_function():
    X = np.column_stack([np.random.default_rng(0).dirichlet([2] * 3, 100), uniform(100, 1)])
    net = bs.Network([[[1, 2, 4, 1]]], [[0]]).with_domain(X)
    outer = bs.from_function(
        lambda x: net.predict(np.hstack([x[:, :3], 0 * x[:, :1]])) + x[:, 3:], 4, bounds={3: (0, 1)}
    )
    result = bs.invert(outer, np.linspace(2, 3.5, 20))
    assert result.solved.all()
    assert_allclose(result.x[:, :3].sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("suffix", [".npz", ".onnx"])
def test_saving_keeps_the_domain_and_the_error(known, suffix, tmp_path):
    if suffix == ".onnx":
        pytest.importorskip("onnx")
    known.save(tmp_path / f"net{suffix}")
    again, X = bs.load(tmp_path / f"net{suffix}"), 2 * uniform(20)
    assert_array_equal(std_of(again, X), std_of(known, X))
    assert_array_equal(again.novelty(X), known.novelty(X))
    assert_array_equal(again._description.error.loadings, known._description.error.loadings)


def test_a_loop_over_the_rows_keeps_the_domain_and_the_error(known):
    looped = bs.from_function(lambda x: np.stack([known.predict(row[None])[0] for row in x]), known)
    x = np.random.default_rng(0).uniform(*known.bounds, (5, known.n_inputs))
    assert_allclose(looped.novelty(x), known.novelty(x))
    assert_allclose(looped.predict(x, return_std=True), known.predict(x, return_std=True), rtol=1e-6)


def test_it_grows_past_the_bounds_even_inside_the_domain():
    X = normal(200, 2)
    net = LINEAR.with_domain(X, X @ MATRIX.T + 1e-6 * normal(200, 3, seed=2))
    edge = [net.bounds[1][0], 0]
    assert (std_of(net, np.add(edge, [0.3, 0])) > 100 * std_of(net, np.subtract(edge, [0.5, 0]))).all()

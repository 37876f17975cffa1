"""Noisy targets, priors and error bars, against SciPy and the textbook formulas."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from scipy.stats import chi2

import backsolve as bs
from backsolve import Status

pytestmark = pytest.mark.usefixtures("isa")


def retrieval(rows, sizes=(4, 30, 30, 40)):
    """A network, true inputs, and their outputs with gaps and noise that differs by row."""
    rng = np.random.default_rng(0)
    net = reference.random_network(sizes, "elu", bounds=(-1, 1))
    x = rng.uniform(-0.8, 0.8, (rows, sizes[0]))
    sigma = rng.uniform(0.005, 0.03, (rows, sizes[-1]))
    targets = net.predict(x) + sigma * rng.normal(size=sigma.shape)
    targets[:, 1:][rng.random((rows, sizes[-1] - 1)) < 0.2] = np.nan
    return net, x, targets, sigma


def information(net, x, targets, sigma):
    weighted = reference.jacobian(net, x) * (~np.isnan(targets) / sigma)[..., None]
    return weighted.mT @ weighted


def test_intervals_cover_the_truth():
    net, x, targets, sigma = retrieval(2000)
    result = bs.invert(net, targets, sigma=sigma, covariance=True)
    assert 0.94 < np.mean(abs(result.x - x) < 1.96 * result.std) < 0.96
    assert_allclose(result.covariance, np.linalg.inv(information(net, result.x, targets, sigma)), rtol=1e-8)
    assert_allclose(result.misfit, np.nansum(((result.predicted - targets) / sigma) ** 2, 1))
    assert_allclose(
        result.p_value, chi2.sf(result.misfit, (~np.isnan(targets)).sum(1) - (abs(result.x) < 1).sum(1)), rtol=1e-9
    )
    assert (result.solved == (result.p_value >= 0.001)).all()
    assert result.converged.all()


@pytest.mark.parametrize("m", [2, 3, 10, 101, 3000])
def test_p_values_over_the_whole_range(m):
    net = bs.Network([np.ones((m, 1))], [np.zeros(m)], bounds=(-1, 1))
    pattern = np.arange(m) - (m - 1) / 2
    misfits = chi2.isf([1 - 1e-12, 0.9, 0.5, 0.0011, 0.0009, 1e-100], m - 1)
    result = bs.invert(net, np.sqrt(misfits)[:, None] * pattern / np.linalg.norm(pattern), sigma=1)
    assert_allclose(result.p_value, chi2.sf(result.misfit, m - 1), rtol=1e-9)
    assert list(result.status) == [Status.SOLVED] * 4 + [Status.BEST_FIT] * 2


@pytest.mark.parametrize("sizes", [(4, 30, 9), (7, 12, 3)], ids=str)
@pytest.mark.parametrize("correlated", [False, True])
def test_prior_gives_the_posterior_mode(sizes, correlated):
    net, x, targets, sigma = retrieval(12, sizes)
    rng = np.random.default_rng(1)
    p = sizes[0]
    factor = np.diag(rng.uniform(0.05, 0.3, p)) + correlated * 0.05 * np.tril(rng.normal(size=(p, p)), -1)
    cov, means = factor @ factor.T, x + rng.normal(size=x.shape) @ factor.T
    prior = bs.Gaussian(means, cov=cov) if correlated else bs.Gaussian(means, std=factor.diagonal())
    result = bs.invert(net, targets, sigma=sigma, prior=prior, covariance=True)
    assert_allclose(
        result.covariance, np.linalg.inv(information(net, result.x, targets, sigma) + np.linalg.inv(cov)), rtol=1e-7
    )
    assert_allclose(result.misfit, np.nansum(((result.predicted - targets) / sigma) ** 2, 1))
    for row in range(len(x)):

        def residual(point, row=row):
            misses = np.nan_to_num((reference.predict(net, point) - targets[row]) / sigma[row])
            return np.r_[misses, np.linalg.solve(factor, point - means[row])]

        mode = least_squares(residual, x[row], bounds=(-1, 1), xtol=1e-14, ftol=1e-14)
        assert (abs(result.x[row] - mode.x) < 2e-3 * result.std[row]).all()
        assert_allclose(
            result.p_value[row],
            chi2.sf(2 * mode.cost, (~np.isnan(targets[row])).sum() + result.at_bound[row].sum()),
            rtol=1e-4,
        )


def test_a_prior_on_some_inputs_only(add):
    for prior in (bs.Gaussian({0: 1}, std=0.5), bs.Gaussian({0: 1}, std={0: 0.5}), bs.Gaussian(1, std=[0.5, np.inf])):
        result = bs.invert(add, 7, sigma=2, prior=prior, covariance=True)
        assert_allclose(result.x, [[1, 6]], atol=1e-5)
        assert_allclose(result.covariance, [[[0.25, -0.25], [-0.25, 4.25]]])


def test_a_fixed_input_overrides_its_prior(add):
    result = bs.invert(add, 7, sigma=1, prior=bs.Gaussian([0, 2], std=[0.01, 1]), fixed={0: 3})
    assert result.solved[0]
    assert_allclose(result.x, [[3, 3]], atol=1e-6)


@pytest.mark.parametrize("sigma", [1e-150, 1e-9, 1e9, 1e150])
def test_the_size_of_sigma_does_not_move_the_answer(lin3, sigma):
    result = bs.invert(lin3, [1, 2, 4], sigma=sigma, covariance=True)
    assert_allclose(result.x, [[4 / 3, 7 / 3]], atol=1e-6)
    assert_allclose(result.std, sigma * np.sqrt(2 / 3))
    assert result.status[0] == (Status.SOLVED if sigma > 1 else Status.BEST_FIT)


def test_a_weak_output_still_decides_what_a_strong_one_leaves_open(lin3):
    result = bs.invert(lin3, [1, 2, 4], sigma=[1, 1, 1e-5], x0=[-5, 9], max_starts=1)
    assert_allclose(result.x, [[1.5, 2.5]], atol=1e-4)


def test_the_best_basin_is_found_among_several():
    net = reference.random_network((3, 32, 32, 5), gain=3, bounds=(-1, 1))
    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, (400, 3))
    targets = net.predict(x) + 0.05 * rng.normal(size=(400, 5))
    from_the_truth = bs.invert(net, targets, sigma=0.05, x0=x, max_starts=1)
    assert np.mean(bs.invert(net, targets, sigma=0.05).misfit <= from_the_truth.misfit + 0.5) >= 0.98


@pytest.mark.parametrize(("sizes", "on_bound"), [((10, 3, 12), 0), ((6, 20, 7), 0.7)])
def test_honest_noise_is_not_turned_away_by_a_bottleneck_or_by_bounds(sizes, on_bound):
    rng = np.random.default_rng(3)
    net = reference.random_network(sizes, bounds=(0, 1))
    x = rng.uniform(0, 1, (1000, sizes[0])) * (rng.random((1000, sizes[0])) >= on_bound)
    assert bs.invert(net, net.predict(x) + 0.01 * rng.normal(size=(1000, sizes[-1])), sigma=0.01).solved.mean() > 0.99


def test_a_range_that_holds_the_answer_adds_no_degree_of_freedom():
    net = bs.Network([np.ones((9, 1))], [np.zeros(9)], bounds=(-1, 1))
    result = bs.invert(net, bs.Between([-1, 1, *[-5] * 7], [-1, 1, *[5] * 7]), sigma=1)
    assert_allclose(result.p_value, chi2.sf(2, 1))


def test_a_correlated_prior_is_conditioned_on_fixed_inputs(add):
    prior = bs.Gaussian(0, cov=[[1, 0.6], [0.6, 1]])  # given x0 = 5, x1 is N(3, 0.8²)
    result = bs.invert(add, 9, sigma=0.6, prior=prior, fixed={0: 5}, covariance=True)
    assert_allclose(result.x, [[5, 3.64]], atol=1e-6)
    assert_allclose(result.std, [[0, 0.48]])
    assert_allclose(result.p_value, chi2.sf(1, 1))


def test_sigma_far_below_the_spread():
    net = bs.Network([[[1]]], [[0]], output_activation="logistic", bounds=(-50, 50))
    result = bs.invert(net, 1e-10, sigma=1e-12)
    assert result.solved[0]
    assert_allclose(result.x, np.log(1e-10), atol=1e-4)


@pytest.mark.parametrize("share", [1e-4, 1e-6, 1e-7, 1e-11])
@pytest.mark.parametrize("prior", [bs.Gaussian(0, std=0.5), bs.Gaussian(0, cov=0.25 * np.eye(10))], ids=["std", "cov"])
def test_a_prior_beside_a_tiny_sigma(share, prior):
    """The mode is the nearest point that meets the target, and the prior alone limits the other directions."""
    net = reference.random_network((10, 32, 3), bounds=(-3, 3))
    targets = net.predict(np.random.default_rng(0).normal(0, 0.5, (50, 10)))
    result = bs.invert(net, targets, sigma=share * targets.std(0), prior=prior, covariance=True)
    assert result.solved.all()
    jacobian = reference.jacobian(net, result.x)
    unseen = np.eye(10) - np.linalg.pinv(jacobian) @ jacobian
    assert_allclose(unseen @ result.x[..., None], 0, atol=5e-3)
    assert_allclose(result.covariance, 0.25 * unseen, atol=1e-5)


@pytest.mark.parametrize("tiny", [1e-5, 1e-7, 1e-9])
def test_a_few_outputs_far_more_precise_than_the_rest(tiny):
    rng = np.random.default_rng(0)
    net = reference.random_network((4, 30, 8), bounds=(-3, 3))
    x, sigma = rng.normal(0, 0.5, (400, 4)), np.array([tiny] * 2 + [0.03] * 6)
    result = bs.invert(net, rng.normal(net.predict(x), sigma), sigma=sigma, covariance=True)
    assert result.solved.mean() > 0.99
    assert 0.92 < np.mean(abs(result.x - x) < 1.96 * result.std) < 0.98
    inverse = np.linalg.pinv(reference.jacobian(net, result.x) / sigma[:, None])
    assert_allclose(result.std, np.linalg.norm(inverse, axis=2), rtol=1e-4)

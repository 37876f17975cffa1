"""Inverting networks that are no plain chains."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs
from backsolve import Status

pytestmark = pytest.mark.usefixtures("isa")

A, B, C = (np.random.default_rng(k).normal(size=shape) / 3 for k, shape in enumerate([(5, 24), (24, 24), (24, 3)]))


def emulator(x):
    """Logarithms in, a residual block with a gate, and outputs of three kinds."""
    hidden = np.tanh(np.log(x) @ A)
    z = (hidden + hidden @ B * np.sin(hidden)) @ C
    return np.column_stack([np.exp(z[:, 0]), z[:, 1] * x[:, 0], z[:, 2]])


@pytest.fixture
def job():
    x = np.random.default_rng(0).uniform(0.6, 1.9, (60, 5))
    return bs.from_function(emulator, 5, bounds=(0.5, 2)), x, emulator(x)


def test_every_exact_option(job):
    net, x, y = job
    changed = np.where([True, True, True, False, False], x, 1)
    for targets, options in [
        (y, {}),
        (y, {"fixed": {1: x[:, 1]}}),
        (y, {"bounds": (x - 0.1, x + 0.2)}),
        (y, {"bounds": (-np.inf, np.inf)}),
        (y, {"x0": 1}),
        (y, {"reference": x + 0.01}),
        (emulator(changed), {"reference": 1, "sparse": True}),
        (y, {"n_solutions": 2}),
    ]:
        result = bs.invert(net, targets, **options)
        assert result.solved.all(), options
        assert_allclose(emulator(result.x.reshape(60, -1, 5)[:, 0]), targets, atol=1e-5)
        if "sparse" in options:
            assert np.mean((result.x != 1).sum(1) <= 3) > 0.95
        elif "reference" in options:
            assert (np.linalg.norm(result.x - x - 0.01, axis=1) <= 0.01 * np.sqrt(5)).all()
    inside = emulator(bs.invert(net, bs.Between(y, y + 0.05)).x)
    assert ((y <= inside) & (inside <= y + 0.05)).all()


def test_noise_a_prior_and_error_bars(job):
    net, x, y = job
    result = bs.invert(net, y, sigma=0.01, prior=bs.Gaussian(x, std=0.2), covariance=True)
    assert result.solved.all()
    assert_allclose(result.x, x, atol=1e-6)
    jacobian = np.stack([(emulator(x + step) - emulator(x - step)) / 2e-6 for step in 1e-6 * np.eye(5)], -1) / 0.01
    assert_allclose(result.covariance, np.linalg.inv(jacobian.mT @ jacobian + 25 * np.eye(5)), atol=1e-7)


@pytest.mark.parametrize("function", [np.log, np.sqrt, lambda z: z**-0.5, np.arcsin, lambda z: np.log(z - 1.9)])
@pytest.mark.parametrize("options", [{}, {"x0": -1.5}, {"x0": 0}, {"sigma": 1e-3}, {"reference": -2}], ids=str)
def test_points_with_no_value_are_stepped_back_from(function, options):
    net = bs.from_function(function, 1, bounds=(-2, 2))
    with np.errstate(invalid="ignore"):
        targets = function(np.random.default_rng(0).uniform(-2, 2, 500))
    targets = np.append(targets[np.isfinite(targets)], [-50, 1e3])
    result = bs.invert(net, targets, **options)
    assert result.solved[:-2].all()
    assert np.isfinite(result.predicted).all()


def test_a_row_with_no_value_anywhere_is_invalid():
    net = bs.from_function(lambda x: np.log(x[:, :1]) + x[:, 1:], 2, bounds=(-2, 2))
    result = bs.invert(net, 1, fixed={0: [1, -1]})
    assert_array_equal(result.status, [Status.SOLVED, Status.INVALID])


def test_a_branch_that_is_not_taken_does_no_harm():
    def function(x):
        return np.where(x > 1, np.sqrt(x), x).sum(1)

    with np.errstate(invalid="ignore"):
        net = bs.from_function(function, 2, bounds=(-4, 4))
    assert_allclose(net.jacobian([[-1, 4]]), [[[1, 0.25]]])
    twice = bs.from_function(lambda x: np.tile(net.predict(x), 2), net)  # so that derivatives go forwards
    assert_allclose(twice.jacobian([[-1, 4]]), [[[1, 0.25]] * 2])
    assert bs.invert(net, np.linspace(-7, 3.9, 20)).solved.all()


@pytest.mark.parametrize("beside", [False, True], ids=["alone", "beside a linear output"])
def test_the_default_tolerance_of_an_exponential_is_relative(beside):
    def rate(x):
        value = np.exp(23 + np.log(x[:, 1]) - 18000 / x[:, 0])
        return np.column_stack([value, x[:, 1]]) if beside else value[:, None]

    x = np.random.default_rng(0).uniform([280, 0.5], [500, 2], (200, 2))
    result = bs.invert(bs.from_function(rate, 2, bounds=([280, 0.5], [500, 2])), rate(x))
    assert result.solved.all()
    assert_allclose(rate(result.x)[:, 0], rate(x)[:, 0], rtol=1.01e-6)


@pytest.mark.parametrize("size", [1e-60, 1e60])
def test_values_beyond_the_range_of_single_precision(size):
    net = bs.Network([A.T * size, B, C.T / size], [np.zeros(24)] * 2 + [np.zeros(3)], activation="relu", bounds=(-1, 1))
    assert bs.invert(net, net.predict(np.random.default_rng(0).uniform(-1, 1, (100, 5)))).solved.all()


@pytest.mark.parametrize("target", [8, 1e3, 1e8])
def test_wide_bounds_call_no_wrong_answer_solved(target):
    result = bs.invert(bs.from_function(lambda x: x**3, 1), [[target]], bounds=(0, 1e3))
    assert result.solved.all()
    assert result.x[0, 0] == pytest.approx(np.cbrt(target), rel=1e-3)


@pytest.mark.parametrize("function", [np.sin, np.square, np.abs])
def test_a_rounded_zero_is_met(function):
    assert bs.invert(bs.from_function(function, 1), [[0], [np.cos(np.pi / 2)]], bounds=(-1, 1.3)).solved.all()

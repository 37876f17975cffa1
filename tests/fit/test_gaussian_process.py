"""The Gaussian process, against finite differences and the textbook's formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from backsolve._fit.training.process import Posterior, Process


def make(n_outputs, groups, powered):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0.5, 3, (14, 3)), rng.uniform(1, 4, (14, n_outputs))
    process = Process(x, y, rng.uniform(0.5, 2, 14), groups, np.array(powered))
    return process, 0.5 * rng.normal(size=6 + sum(powered) + 5)


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("groups", [None, np.arange(14) // 3], ids=["rows", "groups"])
@pytest.mark.parametrize("powered", [[False] * 4, [True, False, True, True]], ids=["plain", "powers"])
def test_the_gradient_matches_central_differences(n_outputs, groups, powered):
    process, point = make(n_outputs, groups, powered)
    steps = 1e-5 * np.eye(len(point))
    differences = [(process.loss(point + step)[0] - process.loss(point - step)[0]) / 2e-5 for step in steps]
    assert_allclose(process.loss(point)[1], differences, rtol=1e-4, atol=1e-4)


def test_predictions_with_and_without_some_rows():
    process, point = make(1, None, [False] * 4)
    settings, y = process.settings(point), process.y
    z = (process.x - process.x.mean(axis=0)) / process.x.std(axis=0)
    u, v, (quadratic, smooth, sharpness, _, noise) = z * settings.linear, z * settings.curved, settings.sizes
    distances = np.square(v[:, None] - v).sum(axis=2)
    signal = 1 + u @ u.T + quadratic * (v @ v.T) ** 2 + smooth * np.exp(-sharpness * distances / 2)
    covariance, posterior = signal + np.diag(noise / process.weights), Posterior(process, settings)
    assert_allclose(posterior.predict(process.x), y.mean() + signal @ np.linalg.solve(covariance, y - y.mean()), 1e-5)
    expected = y.mean() + signal[:4, 4:] @ np.linalg.solve(covariance[4:, 4:], y[4:] - y.mean())
    assert_allclose(posterior.predict_left_out(np.arange(4)), expected, 1e-4)

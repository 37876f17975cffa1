"""Random NumPy code against its graph in the kernels, on every instruction set."""

import graph_reference
import numpy as np
import pytest
from graphs.expressions import every_kind, random_function
from numpy.testing import assert_allclose

import backsolve as bs


def slopes(function, x, step):
    """Central differences, (n, m, p)."""
    return np.stack([(function(x + move) - function(x - move)) / (2 * step) for move in step * np.eye(x.shape[1])], -1)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("seed", range(100))
def test_random_code_matches_numpy_and_finite_differences(seed):
    function, p = random_function(seed)
    net = bs.from_function(function, p)
    x = np.random.default_rng(seed).normal(size=(19, p))
    assert_allclose(net.predict(x), function(x), rtol=1e-10, atol=1e-11)

    jacobian = net.jacobian(x)
    assert_allclose(jacobian, graph_reference.evaluate(net._description.graph, x)[1], rtol=1e-9, atol=1e-10)
    fine, coarse = slopes(function, x, 1e-6), slopes(function, x, 3e-6)
    smooth = np.isclose(fine, coarse, rtol=1e-6, atol=1e-7)  # no kink or jump lies within the step
    assert smooth.mean() > 0.9
    assert_allclose(jacobian[smooth], fine[smooth], rtol=1e-5, atol=1e-6)


def test_a_graph_inverts_its_own_outputs():
    net = bs.from_function(every_kind, 3, bounds=(-1, 1))
    targets = every_kind(np.random.default_rng(0).uniform(-1, 1, (200, 3)))
    result = bs.invert(net, targets, tol=1e-8)
    assert result.solved.mean() > 0.95
    assert_allclose(every_kind(result.x[result.solved]), targets[result.solved], atol=2e-8)

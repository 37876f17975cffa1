"""The bounded step by itself, against SciPy. In the solver, restarts would hide its faults."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

from backsolve import _core

pytestmark = [pytest.mark.usefixtures("isa"), pytest.mark.parametrize("dual", [False, True], ids=["primal", "dual"])]


def step(jacobian, ranges, bounds, damping, dual):
    move = np.empty(jacobian.shape[1])
    _core.bounded_step(jacobian, np.array(ranges), np.array(bounds), damping, dual, move)
    return move


def exact_step(jacobian, ranges, bounds, damping):
    """An output with a range is fitted to one more unknown, which that range bounds."""
    m, p = jacobian.shape
    matrix = np.block([[jacobian, -np.eye(m)], [np.sqrt(damping) * np.eye(p), np.zeros((p, m))]])
    lower, upper = np.hstack([bounds, ranges])
    free, solution = lower < upper, lower.copy()
    wanted = -matrix[:, ~free] @ lower[~free]
    solution[free] = lsq_linear(matrix[:, free], wanted, (lower[free], upper[free]), "bvls", tol=1e-14).x
    return solution[:p]


def cost(jacobian, ranges, damping, move):
    change = jacobian @ move
    return np.sum((change - np.clip(change, *ranges)) ** 2) + damping * move @ move


def problems(count, rooms, widths):
    rng = np.random.default_rng(0)
    for _ in range(count):
        m, p = rng.integers(1, 10, 2)
        low = rng.normal(size=m)
        bounds = rng.choice(rooms, (2, p)) * [[-1], [1]]
        bounds[1, 0] += 0.1  # so that something is free
        yield rng.normal(size=(m, p)), (low, low + rng.choice(widths, m)), bounds, 10 ** rng.uniform(-3, 1)


def test_a_free_step_solves_the_damped_normal_equations(dual):
    for problem in problems(50, [np.inf], [0]):
        assert_allclose(step(*problem, dual), exact_step(*problem), atol=1e-9)


@pytest.mark.parametrize("widths", [[0], [0, 0.5, np.inf]], ids=["values", "ranges"])
def test_a_bounded_step_is_the_bounded_least_squares_solution(dual, widths):
    """Its passes are limited, so now and then it ends on the wrong active set; but never out of bounds."""
    right = []
    for jacobian, ranges, bounds, damping in problems(300, [0, 0.1, 1, np.inf], widths):
        move, exact = step(jacobian, ranges, bounds, damping, dual), exact_step(jacobian, ranges, bounds, damping)
        assert ((bounds[0] <= move) & (move <= bounds[1])).all()
        assert cost(jacobian, ranges, damping, move) >= cost(jacobian, ranges, damping, exact) - 1e-12
        right.append(np.allclose(move, exact, rtol=0, atol=1e-8))
    assert np.mean(right) >= 0.95


def test_a_pinned_input_hands_its_share_to_the_others(dual):
    """Clipping the free step, (1, 1), would leave the target missed."""
    move = step(np.ones((1, 2)), [[2.0], [2.0]], [[-5, -5.0], [0.5, 5]], 1e-9, dual)
    assert_allclose(move, [0.5, 1.5], rtol=1e-6)

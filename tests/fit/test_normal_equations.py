"""The structured sums and their factorisation, against an explicit Jacobian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import ACTIVATIONS

from backsolve import _train
from backsolve._fit.training.model import Rows, draw_uniform
from backsolve._fit.training.sweeps import CURVATURE, GRADIENT, Sweeps
from backsolve._fit.training.team import open_team

pytestmark = pytest.mark.usefixtures("isa")

# No hidden layer; fewer and more outputs than units; deep; and wide enough to cross every tile and panel.
SIZES = [(1, 1), (5, 3), (1, 3, 1), (3, 7, 2), (4, 3, 9), (2, 5, 4, 7), (3, 4, 5, 3, 2), (23, 9, 3), (2, 3, 51, 2)]


def forward(model, x):
    """The outputs, and their Jacobian (rows, outputs, parameters) by the chain rule."""
    jacobian = np.zeros((*x.shape, 0))
    for layer, name in zip(model.layers, model.activations, strict=True):
        inputs = np.column_stack([x, np.ones(len(x))])
        x, slopes = (function(inputs @ layer.T) for function in ACTIVATIONS[name])
        own = np.einsum("ij,na->nija", np.eye(len(layer)), inputs).reshape(*x.shape, -1)
        jacobian = slopes[..., None] * np.concatenate([layer[:, :-1] @ jacobian, own], axis=2)
    return x, jacobian


def problem(sizes, activation, output, n_rows):
    rng = np.random.default_rng(0)
    model = draw_uniform(sizes, (activation,) * (len(sizes) - 2) + (output,), 0.8, rng)
    x, y = rng.normal(size=(n_rows, sizes[0])), rng.normal(size=(n_rows, sizes[-1]))
    return model, Rows(x, y, rng.uniform(0.5, 2, n_rows))


@pytest.fixture
def team():
    with open_team(1, False) as team:
        yield team


@pytest.mark.parametrize("n_rows", [3, 131])
@pytest.mark.parametrize(("output", "shared"), [("identity", True), ("identity", False), ("logistic", False)])
@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_matches_the_explicit_system(team, sizes, output, shared, n_rows):
    model, rows = problem(sizes, "tanh", output, n_rows)
    outputs, jacobian = forward(model, rows.x)
    errors = (outputs - rows.y) * rows.root_weights[:, None]
    jacobian = (jacobian * rows.root_weights[:, None, None]).reshape(errors.size, -1)
    ridge = np.random.default_rng(1).uniform(0.1, 1, model.n_parameters)
    output_ridge = model.with_parameters(ridge).layers[-1]
    if shared:
        output_ridge[:] = output_ridge[0]
    matrix, gradient = jacobian.T @ jacobian + np.diag(ridge), jacobian.T @ errors.ravel()

    sweeps = Sweeps(model, rows, team, CURVATURE, shared)
    descent = _train.Descent(sweeps.layout, sweeps, model.parameters(), team.checkpoint, True, 0)
    descent.linearise()
    assert descent.factor(ridge)
    assert_allclose(descent.errors, (errors**2).sum(axis=0), rtol=1e-12)
    assert_allclose(sweeps(model.parameters(), None, GRADIENT)[sizes[-1] :], gradient, atol=1e-10)
    assert_allclose(descent.equations.solve(gradient), np.linalg.solve(matrix, gradient), atol=1e-9)
    variances = np.linalg.inv(matrix).diagonal().copy()
    if shared:
        of_outputs = model.with_parameters(variances).layers[-1]
        of_outputs[:] = of_outputs.mean(axis=0)
    assert_allclose(descent.equations.inverse_diagonal(), variances, rtol=1e-9)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_derivatives_match_central_differences(team, activation):
    model, rows = problem((3, 4, 3, 2), activation, activation, 17)
    parameters, sweeps = model.parameters(), Sweeps(model, rows, team, GRADIENT)
    steps = 1e-6 * np.eye(len(parameters))

    def differences(function):
        return np.stack([function(parameters + step) - function(parameters - step) for step in steps], axis=-1) / 2e-6

    jacobian = differences(lambda moved: model.with_parameters(moved).predict(rows.x))
    assert_allclose(forward(model, rows.x)[1], jacobian, atol=1e-6)
    gradient = differences(lambda moved: sweeps(moved, None, GRADIENT)[:2].sum() / 2)
    assert_allclose(sweeps(parameters, None, GRADIENT)[2:], gradient, atol=1e-6)


@pytest.mark.parametrize("extra_steps", [0, 10])
def test_the_objective_never_rises(team, extra_steps):
    model, rows = problem((3, 6, 4, 2), "tanh", "identity", 90)
    parameters, sweeps = model.parameters(), Sweeps(model, rows, team, CURVATURE)
    descent = _train.Descent(sweeps.layout, sweeps, parameters, team.checkpoint, not extra_steps, extra_steps)
    for _ in range(10):
        descent.linearise()
        assert descent.advance(np.full(len(parameters), 0.01))
        errors = (forward(model.with_parameters(parameters), rows.x)[0] - rows.y) * rows.root_weights[:, None]
        assert_allclose(descent.objective, np.sum(errors**2) + 0.01 * parameters @ parameters, rtol=1e-12)
        assert descent.objective < descent.previous_objective

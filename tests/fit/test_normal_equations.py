"""The structured sums and their factorisation, against an explicit Jacobian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import ACTIVATIONS

from backsolve import _train
from backsolve._fit.training.model import Rows, draw_uniform
from backsolve._fit.training.sweeps import CURVATURE, GRADIENT, Sweeps
from backsolve._fit.training.team import open_team
from backsolve._model.activations import parse_activation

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


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("sizes", [(9, 35, 1), (3, 7, 5, 2)], ids=str)
def test_rough_sums_are_close_and_their_gradient_exact(team, sizes, activation):
    model, rows = problem(sizes, activation, "identity", 601)
    sweeps, readout = Sweeps(model, rows, team, CURVATURE), model.layers[-1][:, :-1].copy()
    exact = sweeps(model.parameters(), readout, CURVATURE).copy()
    sweeps.roughly = True
    rough, head = sweeps(model.parameters(), readout, CURVATURE), sizes[-1] + model.n_parameters
    assert_allclose(rough[:head], exact[:head], rtol=1e-11, atol=1e-11)
    assert 0 < abs(rough - exact).max() < 1e-5 * abs(exact[head:]).max()


def test_missing_targets_add_nothing(team):
    model, rows = problem((3, 5, 4, 2), "tanh", "identity", 70)
    rows.y[::3, 0] = rows.y[1::4, 1] = np.nan
    outputs, jacobian = forward(model, rows.x)
    known = ~np.isnan(rows.y)
    jacobian = (jacobian * rows.root_weights[:, None, None])[known]
    gradient = jacobian.T @ ((outputs - rows.y) * rows.root_weights[:, None])[known]
    sweeps, ridge = Sweeps(model, rows, team, CURVATURE), np.ones(model.n_parameters)
    descent = _train.Descent(sweeps.layout, sweeps, model.parameters(), team.checkpoint, True, 0)
    descent.linearise()
    assert descent.factor(ridge)
    assert_allclose(sweeps(model.parameters(), None, GRADIENT)[2:], gradient, atol=1e-10)
    expected = np.linalg.solve(jacobian.T @ jacobian + np.diag(ridge), gradient)
    assert_allclose(descent.equations.solve(gradient), expected, atol=1e-9)


@pytest.mark.parametrize("lasso", [0, 3])
def test_soap_takes_adams_steps_until_it_has_axes(team, lasso):
    model, rows = problem((3, 6, 5, 2), "silu", "identity", 150)
    batches, parameters = np.random.default_rng(1).integers(150, size=(3, 70)), model.parameters().astype(np.float32)
    layout, activations = _train.Layout(model.sizes, 70, True, True, False), map(parse_activation, model.activations)
    sweeper = _train.Sweeper(layout, [*activations], rows.x, rows.y, rows.root_weights, 1, team.checkpoint, True)
    sweeper.emphasis[:] = 1, 0.5
    _train.Soap(sweeper, parameters, 0.5, True).advance(batches, np.full(3, 0.01), lasso)
    expected, mean, square = model.parameters(), 0, 0
    for step, batch in enumerate(map(rows.take, batches), 1):
        now = model.with_parameters(expected)
        outputs, jacobian = forward(now, batch.x)
        gradient = np.einsum("nc,ncp->p", (outputs - batch.y) * [1, 0.25] * batch.root_weights[:, None] ** 2, jacobian)
        first = now.layers[0][:, :-1]
        model.with_parameters(gradient).layers[0][:, :-1] += lasso * first / np.linalg.norm(first, axis=0)
        mean, square = 0.95 * mean + 0.05 * gradient, 0.99 * square + 0.01 * gradient**2
        expected = 0.995 * expected - 0.01 * mean / (1 - 0.95**step) / np.sqrt(square / (1 - 0.99**step))
    assert_allclose(parameters, expected, atol=1e-5)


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

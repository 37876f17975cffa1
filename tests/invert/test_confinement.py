"""The solver with a monitor and a sampler that are written by hand, so that the domain is known exactly."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import backsolve as bs
from backsolve import _core

pytestmark = pytest.mark.usefixtures("isa")

SOLVED, BEST_FIT, EXTRAPOLATED = 0, 1, 4


def packed(net):
    graph = net._description.graph
    return graph.n_inputs, [(*operation[:-1], *operation.activation_code) for operation in graph.operations]


def watched(net, rows, monitor, sampler=None, n_relations=0):
    p = net.n_inputs
    net = net._replace(bounds=(rows.min(0), rows.max(0)))
    sampler = sampler and packed(bs.from_function(sampler, p + 1))
    moments = rows.mean(0), np.cov(rows.T).ravel()
    monitor = packed(bs.from_function(monitor, p))
    vars(net)["_compiled"] = _core.Network(*packed(net), *net.bounds, *moments, monitor, n_relations, sampler)
    return net


def off_ring(x):
    """At most 1.4 where the first two inputs have a length of 0.6 to 1."""
    return 7 * abs(np.hypot(x[:, 0], x[:, 1]) - 0.8)


def on_ring(z):
    radius, angle = 0.8 + 0.07 * z[:, 0], 2 * np.pi * z[:, 3]
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), np.tanh(z[:, 2])])


def ring(net, sampler=on_ring):
    rng = np.random.default_rng(0)
    rows = on_ring(np.column_stack([rng.normal(size=(300, 3)).clip(-2.5, 2.5), rng.random(300)]))
    return watched(net, rows, off_ring, sampler), rows


@pytest.mark.parametrize("sampler", [on_ring, None], ids=["sampled", "gaussian"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"x0": 0.01},
        {"reference": 0.01},
        {"reference": 0, "sparse": True},
        {"sigma": 0.01},
        {"sigma": 1e-7},
        {"sigma": 0.01, "prior": bs.Gaussian(0, std=1)},
        {"n_solutions": 3},
    ],
    ids=str,
)
def test_answers_stay_inside(options, sampler):
    net, rows = ring(reference.random_network((3, 12, 1)), sampler)
    result = bs.invert(net, net.predict(rows), **options)
    solved = result.status == SOLVED
    assert solved.reshape(300, -1)[:, 0].mean() >= 0.99
    assert (off_ring(result.x[solved]) <= 1.4).all()
    assert_array_equal(bs.invert(net, net.predict(rows[7:8]), **options).x, result.x[7:8])


@pytest.mark.parametrize("options", [{}, {"sigma": 1e-3}, {"reference": 0.5}, {"max_starts": 1}], ids=str)
def test_what_is_met_only_outside_is_extrapolated(options):
    net, _ = ring(bs.Network([np.eye(3)], [np.zeros(3)]))
    targets = np.array([[0.8, 0, 0], [0, 0.602, 0.5], [0.1, 0.2, 0], [0.9, 0.9, 0], [0, 0, 5]])
    result = bs.invert(net, targets, bounds=(-1, 1), **options)
    assert_array_equal(result.status, [SOLVED, SOLVED, EXTRAPOLATED, EXTRAPOLATED, BEST_FIT])
    assert_allclose(result.x[:4], targets[:4], atol=3e-3 if "sigma" in options else 1e-5)
    assert_allclose(result.x[4, :2], 0, atol=1e-5)


def test_fixed_inputs_can_force_an_answer_outside():
    net, _ = ring(bs.Network([[[0, 0, 1.0]]], [[0]]))
    assert_array_equal(bs.invert(net, 0.3, fixed={0: [0.1, 0.7], 1: 0.1}).status, [EXTRAPOLATED, SOLVED])
    assert_array_equal(bs.invert(net, 0.3, fixed={0: [0.1, 0.7], 1: 0.1, 2: 0.3}).status, [EXTRAPOLATED, SOLVED])


def mixture(m):
    rows = np.random.default_rng(0).dirichlet([3] * 4, 300)
    net = reference.random_network((4, 12, m), gain=2)
    return watched(net, rows, lambda x: (np.linalg.norm(x - 0.25, axis=1), 7 * (x.sum(1) - 1)), n_relations=1), rows


@pytest.mark.parametrize("m", [1, 2, 6])
@pytest.mark.parametrize(
    "options", [{}, {"x0": 0.5}, {"reference": 0.25, "sparse": True}, {"reference": 0.4}, {"sigma": 0.01}], ids=str
)
def test_every_solved_row_keeps_the_relations(m, options):
    net, rows = mixture(m)
    targets = net.predict(np.vstack([rows, rows * 1.3])) + options.get("sigma", 0) * np.sin(np.arange(m))
    result = bs.invert(net, targets, **options)
    assert (result.status[:300] == SOLVED).mean() >= 0.99
    assert_allclose(result.x[result.status == SOLVED].sum(1), 1, atol=1.5e-6)


def test_a_noisy_fit_and_its_error_bars_use_the_relation():
    net, rows = mixture(6)
    targets = np.random.default_rng(1).normal(net.predict(rows), 0.01)
    result = bs.invert(net, targets, sigma=0.01, bounds=(-1, 2), covariance=True)
    assert 0.93 < np.mean(abs(result.x - rows) < 1.96 * result.std) < 0.97
    assert 0.45 < result.p_value.mean() < 0.55
    assert_allclose(result.covariance[result.status == SOLVED].sum((1, 2)), 0, atol=1e-12)
    best = minimize(
        lambda x: np.sum((net.predict(x) - targets[0]) ** 2),
        rows[0],
        constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
        tol=1e-14,
    )
    assert_allclose(result.x[0], best.x, atol=1e-4)


def test_companion_graphs_must_fit_the_network():
    net, other = packed(reference.random_network((3, 2))), packed(reference.random_network((2, 2)))
    for companions in ({"monitor": other}, {"monitor": net, "n_relations": 2}, {"sampler": net}, {"std": other}):
        with pytest.raises(ValueError, match="out of range"):
            _core.Network(*net, None, None, None, None, **companions)


def test_a_monitor_that_never_binds_leaves_the_start_for_a_target_with_gaps():
    rows = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    net = reference.random_network((2, 16, 4))
    targets = np.where([True, False, False, False], np.nan, net.predict(rows))
    result = bs.invert(watched(net, rows, lambda x: x[:, :1] / 9), targets, max_iter=1, max_starts=1)
    assert np.median(np.linalg.norm(result.x - rows, axis=1)) < 0.02

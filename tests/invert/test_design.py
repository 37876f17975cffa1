"""Believable, nearest, sparse and alternative answers."""

from itertools import combinations

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import backsolve as bs
from backsolve import Status

pytestmark = pytest.mark.usefixtures("isa")


@pytest.mark.parametrize("p", [6, 40])
def test_answers_keep_a_relation_that_only_the_domain_knows(p):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (500, p))
    rows[:, 0] = rows[:, 1] + 2 * rows[:, 2]
    net = reference.random_network((p, 15, 2)).with_domain(rows)
    for options in ({}, {"fixed": {1: rows[:, 1]}}, {"reference": rows[::-1]}):
        result = bs.invert(net, net.predict(rows), **options)
        kept = abs(result.x[:, 0] - result.x[:, 1] - 2 * result.x[:, 2]) < 0.02
        assert (result.solved & kept).mean() > 0.97


def test_a_relation_is_given_up_when_the_target_needs_it(lin3):
    along = np.linspace(-5, 5, 50)
    result = bs.invert(lin3.with_domain(np.c_[along, along]), [[1, 1, 2], [1, -2, -1]])
    assert result.status.tolist() == [bs.Status.SOLVED, bs.Status.EXTRAPOLATED]
    assert result.novelty[0] < 1 < result.novelty[1]
    assert "1 unlike the training inputs" in repr(result)


def test_novelty_is_one_at_the_training_rows_95th_percentile():
    rows = np.random.default_rng(1).normal(size=(2000, 2)) @ [[1, 3], [0, 0.1]]
    net = bs.Network([np.eye(2)], [np.zeros(2)]).with_domain(rows)
    assert np.mean(bs.invert(net, rows).novelty <= 1) == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize("by_domain", [False, True])
def test_nearest_matches_a_constrained_minimiser(by_domain):
    rng = np.random.default_rng(2)
    lower, upper = np.array([-1, -1, -2, -0.5, -1]), np.array([1, 1, 2, 0.5, 3])
    net = reference.random_network((5, 12, 2), bounds=(lower, upper))
    rows = rng.uniform(lower, upper, (200, 5))
    precision = np.diag((upper - lower) ** -2.0)
    if by_domain:
        rows[:, 0] = 0.7 * rows[:, 1] + 0.3 * rows[:, 0]
        net, precision = net.with_domain(rows), np.linalg.inv(np.cov(rows.T))
    targets, references = net.predict(rows[:15]), rows[15:30]
    result = bs.invert(net, targets, reference=references)
    assert result.solved.all()
    for x, start, target, wanted in zip(result.x, rows, targets, references, strict=False):

        def distance(point, wanted=wanted):
            return (point - wanted) @ precision @ (point - wanted)

        meets = {"type": "eq", "fun": lambda point, target=target: reference.predict(net, point) - target}
        best = minimize(distance, start, constraints=meets, bounds=np.transpose(net.bounds), tol=1e-12)
        assert distance(x) <= best.fun * 1.0002


@pytest.mark.parametrize("options", [{}, {"sparse": True}, {"sigma": 0.1}, {"x0": 0.5}], ids=str)
def test_a_reference_that_meets_the_target_is_unchanged(options):
    net = reference.random_network((5, 12, 2), bounds=(-1, 1))
    x = np.random.default_rng(3).uniform(-1, 1, (20, 5))
    assert_array_equal(bs.invert(net, net.predict(x), reference=x, **options).x, x)


def sparse_problem(rows):
    rng = np.random.default_rng(4)
    weights = [0.4 * rng.normal(size=(48, 64)), rng.normal(size=(20, 48)) / np.sqrt(48)]
    x = np.zeros((rows, 64))
    x[:, :5] = rng.uniform(0.2, 1, (rows, 5)) * rng.choice([-1, 1], (rows, 5))
    return bs.Network(weights, [0.3 * rng.normal(size=48), np.zeros(20)], bounds=(-1, 1)), rng.permuted(x, axis=1)


def test_sparse_recovery():
    net, x = sparse_problem(150)
    result = bs.invert(net, net.predict(x), reference=0, sparse=True)
    assert result.solved.all()
    assert ((result.x != 0) == (x != 0)).all(1).mean() >= 0.9


def test_sparse_recovery_under_noise():
    net, x = sparse_problem(60)
    targets = net.predict(x) + 1e-3 * np.random.default_rng(5).normal(size=(60, 20))
    result = bs.invert(net, targets, reference=0, sparse=True, sigma=1e-3)
    assert result.solved.all()
    assert ((result.x != 0) == (x != 0)).all(1).mean() >= 0.9


@pytest.mark.parametrize("m", [1, 2])
def test_sparse_matches_trying_every_support(m):
    net = reference.random_network((6, 14, m), bounds=(-1, 1))
    x, start = np.random.default_rng(6).uniform(-1, 1, (2, 100, 6))
    fewest = np.full(100, 6)
    for count in range(5, 0, -1):
        for kept in combinations(range(6), 6 - count):
            fewest[bs.invert(net, net.predict(x), fixed={i: start[:, i] for i in kept}, max_starts=2).solved] = count
    result = bs.invert(net, net.predict(x), reference=start, sparse=True)
    assert result.solved.all()
    assert ((result.x != start).sum(1) <= fewest).mean() >= 0.95


def test_sparse_with_fixed_inputs_ranges_and_bounds():
    net = bs.Network([[[1, 2, 5, 1], [0, 1, 1, 3]]], [[0, 0]], bounds=(-10, 10), output_names=["a", "b"])
    targets = {"a": 8, "b": bs.Between(-np.inf, 4)}
    result = bs.invert(net, targets, reference=0, sparse=True, fixed={3: 1}, bounds={0: (-2, 4), 2: (0, 0.5)})
    assert result.solved[0]
    assert result.x[0, 3] == 1
    assert np.count_nonzero(result.x) == 4  # no two of the others reach 7 within b's limit
    freer = bs.invert(net, targets, reference=0, sparse=True, fixed={3: 1})
    assert_allclose(freer.x, [[7, 0, 0, 1]], atol=1e-4)
    assert not freer.x[0, 1:3].any()


def test_alternatives_are_distinct_and_ordered():
    net = reference.random_network((3, 20, 1), gain=3, bounds=(-1, 1))
    targets = net.predict(np.random.default_rng(7).uniform(-0.5, 0.5, (20, 3)))
    result = bs.invert(net, targets, n_solutions=6)
    assert result.x.shape == (20, 6, 3)
    assert result.solved.all()
    assert_allclose(result.predicted, np.repeat(targets[:, None], 6, 1), atol=1e-5)
    gaps = abs(result.x[:, :, None] - result.x[:, None]).max(-1)
    assert (gaps[:, ~np.eye(6, dtype=bool)] > 0.02).all()


def test_every_root_of_a_wavy_function_is_found_and_met_ones_come_first():
    bends = np.linspace(-0.9, 0.9, 8)
    net = bs.Network([np.full((8, 1), 9), [[1, -2, 2, -1, 0.5, -2, 3, -2]]], [-9 * bends, [0]], bounds=(-1, 1))
    grid = np.linspace(-1, 1, 20001)
    curve = net.predict(grid)[:, 0]
    roots = grid[np.flatnonzero(np.diff(curve > np.median(curve)))]
    result = bs.invert(net, np.median(curve), n_solutions=len(roots) + 3)
    assert len(roots) > 2
    assert_allclose(np.sort(result.x[result.solved][:, 0]), roots, atol=2e-4)
    assert (np.diff(result.status[0]) >= 0).all()
    assert (np.diff(result.misfit[result.status == Status.BEST_FIT]) >= 0).all()


def test_an_input_that_never_varied_in_training_stays_put_when_freed():
    rows = np.random.default_rng(8).uniform(-1, 1, (100, 4)) * [1, 1, 1, 0]
    net = reference.random_network((4, 10, 1)).with_domain(rows)
    for options in ({}, {"reference": rows[::-1]}):
        result = bs.invert(net, net.predict(rows), bounds=(-1, 1), **options)
        assert result.solved.all()
        assert abs(result.x[:, 3]).max() < 0.01

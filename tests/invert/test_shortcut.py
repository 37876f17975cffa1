"""The first pass for exact targets, on batches large enough to refill its slots many times."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal

import backsolve as bs
from backsolve import Status

pytestmark = pytest.mark.usefixtures("isa")

ROWS = 333
SHAPES = [(9, 14, 2), (4, 33, 17, 19)]


def problem(sizes, activation="tanh", **options):
    net = reference.random_network(sizes, activation, gain=1.3, bounds=(-1, 1), **options)
    x = np.random.default_rng(1).uniform(-1, 1, (ROWS, sizes[0]))
    return net, x, reference.predict(net, x)


@pytest.mark.parametrize("activation", reference.ACTIVATIONS)
def test_the_sketch_follows_every_activation(activation):
    """A wrong one would only add to the work of the solver, which max_starts=1 leaves on its own."""
    net, _, targets = problem((9, 14, 2), activation)
    result = bs.invert(net, targets, tol=1e-6)
    assert result.solved.all()
    assert np.median(result.n_evals) <= np.median(bs.invert(net, targets, tol=1e-6, max_starts=1).n_evals)


def test_steps_end_once_a_loose_tolerance_is_met():
    net, _, targets = problem((3, 40, 40, 30))
    spread = targets.std(0)
    measured = targets + 0.01 * spread * np.random.default_rng(5).uniform(-1, 1, targets.shape)
    shared, by_row = (bs.invert(net, measured, tol=0.02 * tol) for tol in (spread, np.tile(spread, (ROWS, 1))))
    assert shared.solved.all()
    assert np.median(shared.n_evals) < np.median(bs.invert(net, targets).n_evals)
    assert_array_equal(by_row.x, shared.x)


@pytest.mark.parametrize("seed", range(3))
def test_open_bounds_do_not_let_the_steps_wander(seed):
    x = np.random.default_rng(1).normal(0, 0.5, (10_000, 6))
    net = reference.random_network((6, 30, 2), seed=seed, gain=2).with_domain(x)
    result = bs.invert(net, net.predict(x), bounds=(-np.inf, np.inf), fixed={0: x[:, 0]})
    assert result.solved.all()
    assert result.novelty.max() < 3


@pytest.mark.parametrize("head", ["identity", "logistic", "softplus"])
@pytest.mark.parametrize("sizes", SHAPES, ids=str)
def test_each_row_meets_its_own_tolerance_far_below_single_precision(sizes, head):
    net, _, targets = problem(sizes, output_activation=head)
    tol = 10 ** np.random.default_rng(2).uniform(-13, -3, (ROWS, 1))
    result = bs.invert(net, targets, tol=tol)
    assert result.solved.all()
    assert (abs(reference.predict(net, result.x) - targets) <= tol + 1e-14).all()


@pytest.mark.parametrize("sizes", SHAPES, ids=str)
def test_bounds_and_fixed_inputs_hold_to_the_bit(sizes):
    net, x, targets = problem(sizes)
    lower, upper = x - np.random.default_rng(3).choice([0, 1e-9, 0.3], x.shape), x + 0.1
    result = bs.invert(net, targets, bounds=(lower, upper), fixed={2: x[:, 2]})
    assert result.solved.all()
    assert ((lower <= result.x) & (result.x <= upper)).all()
    assert_array_equal(result.x[:, 2], x[:, 2])


@pytest.mark.parametrize("sizes", SHAPES, ids=str)
def test_rows_that_it_cannot_finish_get_the_solvers_verdict(sizes):
    net, x, targets = problem(sizes)
    known, tol, high = x[:, 0].copy(), np.full((ROWS, 1), 1e-6), targets.copy()
    kind = np.arange(ROWS) % 7
    targets[kind == 1, 0] = high[kind == 1, 0] = np.nan
    targets[kind == 2] -= 0.05
    high[kind == 2] += 0.05
    targets[kind == 3] = high[kind == 3] = 100
    targets[kind == 4] = high[kind == 4] = np.inf
    known[kind == 5], tol[kind == 6] = np.nan, -1
    result = bs.invert(net, bs.Between(targets, high), fixed={0: known}, tol=tol)
    assert_array_equal(result.status, np.array([Status.SOLVED] * 3 + [Status.BEST_FIT] + [Status.INVALID] * 3)[kind])


@pytest.mark.parametrize("sizes", SHAPES, ids=str)
def test_neither_order_nor_a_range_of_no_width_changes_a_bit(sizes):
    net, _, targets = problem(sizes, "relu")
    targets[::11] += 3
    whole, order = bs.invert(net, targets), np.random.default_rng(4).permutation(ROWS)[:200]
    for part in (bs.invert(net, targets[order]), bs.invert(net, bs.Between(targets[order], targets[order]))):
        for name in ("x", "status", "misfit", "n_evals"):
            assert_array_equal(getattr(part, name), getattr(whole, name)[order], name)


def test_a_relation_among_the_training_inputs_is_kept():
    net, x, _ = problem((5, 20, 1))
    x[:, 4] = (x[:, 0] + x[:, 1]) / 2
    net = net.with_domain(x)
    result = bs.invert(net, np.linspace(*np.quantile(net.predict(x), [0.01, 0.99]), ROWS))
    assert result.solved.all()
    assert abs(result.x @ [0.5, 0.5, 0, 0, -1]).max() < 0.01

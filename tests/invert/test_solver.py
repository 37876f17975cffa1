"""Plain inversion of realistic networks, judged by NumPy."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares

import backsolve as bs
from backsolve import Status

pytestmark = pytest.mark.usefixtures("isa")


def sample(net, rows=300, seed=1):
    x = np.random.default_rng(seed).uniform(-1, 1, (rows, net.layer_sizes[0]))
    return x, reference.predict(net, x)


def assert_met(net, result, targets, share=1.0, tol=1e-6):
    assert result.solved.mean() >= share
    assert np.nanmax(abs(reference.predict(net, result.x) - targets)[result.solved]) <= tol * (1 + 1e-6)


@pytest.mark.parametrize("activation", reference.ACTIVATIONS)
@pytest.mark.parametrize("sizes", [(7, 13, 1), (5, 21, 19, 3), (3, 27, 25, 11), (37, 30, 9)], ids=str)
def test_reachable_targets_are_met(sizes, activation):
    net = reference.random_network(sizes, activation, gain=1.5, bounds=(-1, 1))
    _, targets = sample(net)
    result = bs.invert(net, targets, tol=1e-6)
    assert_met(net, result, targets, share=0.99)
    assert (abs(result.x) <= 1).all()


def test_answers_on_faces_and_corners():
    net = reference.random_network((5, 30, 9), gain=2, bounds=(-1, 1))
    x, _ = sample(net)
    x = np.where(abs(x) > 0.4, np.sign(x), x)
    assert_met(net, bs.invert(net, net.predict(x), tol=1e-6), net.predict(x))


@pytest.mark.parametrize("head", ["tanh", "logistic", "relu", "softplus", "elu", "leaky_relu"])
@pytest.mark.parametrize("gain", [1, -300])
def test_saturated_outputs(head, gain):
    inner = reference.random_network((3, 30, 6), gain=3)
    layers = [inner.weights[0], 2 * inner.weights[1], gain * np.eye(6)], [*inner.biases, np.ones(6)]
    net = bs.Network(*layers, activation=["tanh", head], bounds=(-1, 1))
    _, targets = sample(net)
    result = bs.invert(net, targets, tol=1e-6 * abs(gain))
    assert_met(net, result, targets, share=0.99, tol=1e-6 * abs(gain))
    assert np.median(result.n_evals) < 8


@pytest.mark.parametrize("bound", [1e6, 1e300, np.inf])
def test_loose_bounds_inflate_no_tolerance(bound):
    inner = reference.random_network((4, 20, 3), "elu")
    centre = np.array([1e4, -50, 0, 3])
    net = bs.Network(inner.weights, [inner.biases[0] - inner.weights[0] @ centre, inner.biases[1]], activation="elu")
    targets = sample(inner)[1]
    assert_met(net, bs.invert(net, targets, bounds=(-bound, bound)), targets, tol=1e-5)


def test_a_sharp_network_is_searched_over_all_its_bounds():
    steps = np.linspace(-0.95, 0.95, 20)
    net = bs.Network([np.full((20, 1), 200), [np.ones(20)]], [-200 * steps, [0]], bounds=(-1, 1))
    assert_allclose(bs.invert(net, net.predict(steps)).x[:, 0], steps, atol=1e-6)


def test_constant_outputs_and_large_offsets():
    inner = reference.random_network((3, 10, 3))
    net = bs.Network([inner.weights[0], inner.weights[1] * [[1], [0], [1]]], [inner.biases[0], [0, 5, 1e12]])
    _, targets = sample(net)
    assert bs.invert(net, targets, bounds=(-1, 1)).solved.all()
    assert not bs.invert(net, targets + np.array([0, 0.1, 0]), bounds=(-1, 1)).solved.any()


def test_bounds_fixed_inputs_and_gaps_by_row():
    net = reference.random_network((5, 25, 7), gain=1.5)
    x, targets = sample(net)
    rng = np.random.default_rng(2)
    lower, upper = x - rng.uniform(0, 0.5, x.shape), x + rng.uniform(0, 0.5, x.shape)
    targets[:, 1:][rng.random((len(x), 6)) < 0.4] = np.nan
    result = bs.invert(net, targets, bounds=(lower, upper), fixed={3: x[:, 3]}, tol=1e-6)
    assert_met(net, result, targets)
    assert ((lower <= result.x) & (result.x <= upper)).all()
    assert_array_equal(result.x[:, 3], x[:, 3])


def test_unreachable_targets_get_the_least_misfit():
    net = reference.random_network((3, 12, 6), bounds=(-1, 1))
    x, targets = sample(net, 20)
    spread = sample(net, 5000)[1].std(0)
    targets += 3 * spread * np.random.default_rng(3).normal(size=targets.shape)
    result = bs.invert(net, targets, sigma=spread / 100)
    assert (result.status == Status.BEST_FIT).all()
    for target, misfit in zip(targets, result.misfit, strict=True):

        def residual(point, target=target):
            return (reference.predict(net, point) - target) / spread * 100

        assert misfit <= 1.001 * min(2 * least_squares(residual, start, bounds=(-1, 1)).cost for start in x[:4])


def test_limits_on_steps_and_starts():
    net = reference.random_network((6, 30, 6), gain=3, bounds=(-1, 1))
    _, targets = sample(net)
    result = bs.invert(net, targets, x0=1, max_iter=2, max_starts=1)
    assert (result.status == Status.LIMIT).mean() > 0.95
    assert result.n_evals.max() <= 3
    assert bs.invert(net, targets, max_iter=2, max_starts=3).n_evals.max() <= 9


def test_x0_is_tried_first_and_may_be_partial():
    net = reference.random_network((4, 20, 2), bounds=(-1, 1))
    x, targets = sample(net)
    result = bs.invert(net, targets, x0=x)
    assert_array_equal(result.x, x)
    assert (result.n_evals == 1).all()
    assert bs.invert(net, targets, x0={0: 0.5}).solved.all()


def options_by_row(kind, x, y):
    """Targets and options, each an array with a row for every problem."""
    rng = np.random.default_rng(4)
    y[::7] += 3  # out of reach
    y[::5, 0] = np.nan
    y[3] = np.inf
    noisy = y + 0.02 * rng.normal(size=y.shape)
    return {
        "plain": {"targets": y},
        "start": {"targets": y, "x0": -x, "tol": rng.uniform(1e-9, 1e-2, y.shape)},
        "bounds": {"targets": y, "bounds": (x - 0.3, x + 0.4), "fixed": {1: x[:, 1]}},
        "ranges": {"targets": bs.Between(y, y + rng.choice([0, 0.1, np.inf], y.shape))},
        "nearest": {"targets": y, "reference": x / 2},
        "sparse": {"targets": y, "reference": x / 2, "sparse": True},
        "several": {"targets": y, "n_solutions": 3},
        "noisy": {"targets": noisy, "sigma": rng.uniform(0.01, 0.03, y.shape), "covariance": True},
        "prior": {"targets": noisy, "sigma": 0.02, "prior": bs.Gaussian(x / 2, std=0.5)},
    }[kind]


def take(value, rows):
    if isinstance(value, dict):
        return {key: take(entry, rows) for key, entry in value.items()}
    if isinstance(value, tuple):
        return tuple(take(entry, rows) for entry in value)
    if isinstance(value, bs.Between | bs.Gaussian):
        return type(value)(**take(vars(value), rows))
    return value[rows] if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize(
    "kind", ["plain", "start", "bounds", "ranges", "nearest", "sparse", "several", "noisy", "prior"]
)
@pytest.mark.parametrize(
    ("sizes", "hidden", "head"),
    [((6, 9, 2), "tanh", "tanh"), ((5, 70, 70, 9), "relu", "identity"), ((27, 9, 3), "gelu", "elu")],
)
@pytest.mark.parametrize("domain", [False, True])
def test_a_row_depends_on_nothing_but_itself(kind, sizes, hidden, head, domain):
    net = reference.random_network(sizes, hidden, gain=1.5, bounds=(-1, 1), output_activation=head)
    x, y = sample(net, 21)
    net = net.with_domain(sample(net)[0]) if domain else net
    options = options_by_row(kind, x, y)
    whole = bs.invert(net, **options, workers=1)
    order = np.random.default_rng(5).permutation(len(x))
    for rows, workers in ((order, 1), (order, 2), ([0], 1), ([8], 1), ([5, 3, 7], 1)):
        part = bs.invert(net._replace() if workers == 2 else net, **take(options, rows), workers=workers)
        extra = {"noisy": ["p_value", "covariance"], "prior": ["p_value"]}.get(kind, [])
        for name in ("x", "status", "misfit", "n_evals", *extra):
            assert_array_equal(getattr(part, name), getattr(whole, name)[rows], name)


def solve_on_two_threads(net, targets):
    return bs.invert(net, targets, workers=2).x


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_then_forks_give_the_same_bits():
    net = reference.random_network((4, 16, 3), bounds=(-1, 1))
    _, targets = sample(net, 2000)
    expected = solve_on_two_threads(net, targets)
    for pool in (ThreadPoolExecutor(2), ProcessPoolExecutor(2, multiprocessing.get_context("fork"))):
        with pool:
            for x in pool.map(solve_on_two_threads, [net] * 3, [targets] * 3, timeout=60):
                assert_array_equal(x, expected)


@pytest.mark.parametrize("width", [1e-7, np.inf])
def test_ranges_that_leave_only_a_sliver(width):
    net = reference.random_network((2, 13), bounds=(-1, 1))
    low = sample(net)[1] - 1e-7 * np.random.default_rng(6).uniform(0.05, 0.95, (300, 13))
    assert bs.invert(net, bs.Between(low, low + width)).solved.mean() >= 0.99


def test_bounds_past_the_training_range_are_searched():
    along = np.linspace(-0.2, 0.2, 50)[:, None]
    net = reference.random_network((3, 12, 8), gain=4).with_domain(along * [1, 1, -1] + along**2)
    result = bs.invert(net, sample(net)[1], bounds=(-1, 1), tol=1e-6)
    met = result.status == bs.Status.EXTRAPOLATED
    assert met.mean() >= 0.99
    assert abs(reference.predict(net, result.x) - sample(net)[1])[met].max() <= 1e-6 * (1 + 1e-6)


def test_the_creases_of_a_relu_network_are_escaped():
    net = reference.random_network((20, 64, 64, 40), "relu", gain=1.3, bounds=(-1, 1))
    _, targets = sample(net, 100)
    assert_met(net, bs.invert(net, targets, max_starts=3, tol=1e-6), targets, share=0.9)


def test_near_misses_on_a_square_relu_network_are_searched_around():
    net = reference.random_network((30, 45, 30), "relu", gain=1.3, bounds=(-1, 1))
    _, targets = sample(net, 100)
    assert_met(net, bs.invert(net, targets, tol=1e-6), targets, share=0.96)


def test_an_output_at_rest_in_small_units_is_not_met_by_the_tolerance():
    net = bs.Network([np.full((1, 6), 1e-7)], [[-5e-7]], output_activation="relu", bounds=(-1, 1))
    result = bs.invert(net, [5e-8, 5e-7])
    assert list(result.status) == [Status.SOLVED, Status.BEST_FIT]
    assert_allclose(result.predicted[:, 0], [5e-8, 1e-7], rtol=1e-5)


def test_bounds_far_from_where_the_units_respond_are_still_believed():
    net = reference.random_network((3, 16, 2), "relu", bounds=([100, 0, 500], [400, 200, 1000]))
    x = np.random.default_rng(7).uniform(*net.bounds, (5000, 3))
    misfit = bs.invert(net, net.predict(x[0]) + 1, fixed=dict(enumerate(x[0]))).misfit
    assert_allclose(misfit, np.sum(1 / net.predict(x).var(0)), rtol=0.3)

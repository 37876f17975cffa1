"""What from_function takes, what it passes on from inner networks, and what it refuses."""

import copy
import math
import pickle
import tracemalloc

import numpy as np
import pytest
from graphs.expressions import every_kind
from numpy.testing import assert_allclose, assert_array_equal
from reference import random_network
from scipy import special

import backsolve as bs
from backsolve.cli import main

rng = np.random.default_rng(0)
X, W, T = rng.uniform(-2, 2, (40, 4)), rng.normal(size=(4, 5)), rng.normal(size=(2, 2, 3))


def summed_in_a_loop(x):
    total = np.zeros(len(x))
    for k in range(x.shape[1]):
        total += k * x[:, k] ** 2
    return total


def written_through_a_view(x):
    y = np.zeros_like(x, shape=(len(x), 6))
    part = y[:, 1:5]
    part += x
    part[:, 0] *= x[:, 3]
    np.tanh(part, out=part)
    return y


CODE = [
    summed_in_a_loop,
    written_through_a_view,
    lambda x: x,
    lambda x: x[:, 2],
    lambda x: np.full((len(x), 2), 3.0),
    lambda x: np.array([x[:, 0] * x[:, 1], np.exp(x[:, 2])]).T,
    lambda x: np.c_[x[:, 0] ** 3, x, np.ones(len(x))],
    lambda x: np.mean([np.tanh(k * x) @ W for k in (1, 2, 3)], axis=0),
    lambda x: x * np.sum([np.sin(x), x**2], 0),
    lambda x: np.stack([np.sin(row) @ W for row in x]),
    lambda x: np.tanh(W.T @ x.T + W[0, :, None]).T,
    lambda x: x.dot(W) + np.dot(x, W[:, 0])[:, None] + np.inner(x, W.T) + np.tensordot(x, W, 1),
    lambda x: x @ W.tolist() @ W.T.astype(np.float32),
    lambda x: (x.reshape(-1, 2) @ T[0]).reshape(len(x), -1),
    lambda x: (x.reshape(-1, 2, 1, 2) @ T).mean((1, 2)),
    lambda x: x.reshape(-1, 2, 2) @ np.cos(x).reshape(-1, 2, 2).mT,
    lambda x: np.einsum("...i,ij,...j", x, W[:, :4], x) + np.vecdot(x, x) + np.einsum("ni->n", x),
    lambda x: np.tensordot(x.reshape(-1, 2, 2), T, ([2, 1], [0, 1])),
    lambda x: np.trace(x[:, :, None] * x[:, None], axis1=1, axis2=2),
    lambda x: np.multiply.outer(x[:, 0], W[0]) + np.outer(x[:, 1], W[1]),
    lambda x: np.hstack(np.split(x, 2, axis=1)[::-1]) - np.roll(x, 1, 1) * np.flip(x, 1),
    lambda x: np.append(np.delete(x, 1, 1), np.insert(x, 2, 7, 1), 1),
    lambda x: np.pad(x, ((0, 0), (1, 2))) + np.pad(x.repeat(2, 1)[:, :5], ((0, 0), (1, 1)), "edge"),
    lambda x: np.linalg.solve(W[:, :4], x.T).T + (x + 3) ** [-2, -0.5, 4, 2.5],
    lambda x: x.take([3, 0], -1) * x[:, [True, False, True, False]],
    lambda x: np.column_stack([x.std(1, ddof=1), x.prod(1), x.min(1), np.average(x, 1, [1, 2, 3, 4])]),
    lambda x: np.column_stack([np.linalg.norm(x, order, 1) for order in (None, 1, 3, np.inf)]),
    lambda x: np.logaddexp.reduce(x, 1) + np.add.reduce(x.T) + np.trapezoid(x, [0, 1, 3, 4]),
    lambda x: np.hstack([x.cumprod(1), np.maximum.accumulate(x, 1), np.diff(x, 2)]),
    lambda x: np.interp(x, [-1, 0, 0.5, 1.5], [3, 1, 4, 1]) + np.polyval([1, -2, 3], x),
    lambda x: np.interp(x, [-1, 0, 0, 1], [3, 1, 4, 2], left=0, right=np.nan) + np.interp(x, [0, 1], [2, 5]),
    lambda x: np.stack([np.interp([-1, 0, 0.4, 2, 4, 5], [0, 1, 2, 4], row) for row in x]),
    lambda x: np.array([0, 0.5, 2, 0]) ** np.exp(x),
    lambda x: np.where((x > [-np.inf, 0, 0, -1]) & (x <= np.inf), x, 7),
    lambda x: np.divide(1, x, out=np.ones_like(x), where=x > 0) + np.linalg.multi_dot([x, W, W.T]),
    lambda x: np.select([x < -1, x < 1], [x, x**2], 5),
    lambda x: (x > 0).sum(1) + (x > 1).any(1) - (x > -1).all(1) * 1.5,
    lambda x: ((x > 0) + (x > 1)) * 1.0 + ((x > 0) ^ (x < 1)) + (np.rint(x) == 1).astype(int),
    lambda x: x // 0.3 + x % 0.7 + np.fmod(x, 0.7) + np.ceil(x) + np.trunc(x) + x.round(1),
    lambda x: np.hypot(x, 2) + np.copysign(2, x) + np.heaviside(x, 0.5) + np.cbrt(x) + np.deg2rad(x) + np.sinh(x),
    lambda x: np.exp2(x) + np.log2(x + 3) + np.arccosh(x + 3) + np.logaddexp2(x, 1) + 3 / (x + 3) + x ** [0, 1, 2, 3],
    lambda x: special.erfc(x) + special.log_expit(x) + special.xlogy(x, x + 3) + special.exp10(x),
    lambda x: np.where(x > 0, np.sqrt(abs(x)), [np.float64(1)] * 4) + np.clip(x, max=0.5),
    lambda x: np.where(x > 0, np.log(x), np.nan),
    lambda x: np.exp(np.where(x > 0, x, -np.inf)),
]


@pytest.mark.parametrize("function", CODE)
def test_ordinary_code(function):
    with np.errstate(invalid="ignore"):
        expected = function(X).reshape(len(X), -1)
    assert_allclose(bs.from_function(function, 4).predict(X), expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize(
    ("function", "gradient"),
    [
        (lambda x: np.logaddexp(x[:, 0], x[:, 1]), [0.5, 0.5, 0]),
        (lambda x: np.logaddexp(x[:, 0], 1) + np.logaddexp(1, x[:, 2]), [0.5, 0, 0.5]),
        (lambda x: np.logaddexp(x[:, 0], 2 - x[:, 0]), [0, 0, 0]),
        (lambda x: np.logaddexp.reduce(x, 1), [1 / 3] * 3),
        (lambda x: np.interp(x - [1, 0, -1], [0, 1, 2], [0, 3, 6]).sum(1), [3, 3, 3]),
    ],
)
def test_a_smooth_function_has_its_slope_at_ties_and_knots(function, gradient):
    assert_allclose(bs.from_function(function, 3).jacobian(np.ones((1, 3)))[0, 0], gradient, rtol=1e-14)


def test_a_steep_table_keeps_the_digits_of_its_small_values():
    def function(x):
        return np.interp(x, np.arange(60), np.exp(-np.arange(60)))

    x = np.array([[0.5], [20.3], [58.9]])
    assert_allclose(bs.from_function(function, 1).predict(x), function(x), rtol=1e-14)


def test_code_that_overflows_far_from_its_data_is_not_refused():
    def function(x):
        return np.tanh(np.log(1 + np.exp(x @ W)) @ W.T)

    assert_allclose(bs.from_function(function, 4).predict(X), function(X), rtol=1e-11)


def test_a_cast_to_float32_is_not_rounded():
    net = bs.from_function(lambda x: np.tanh(x.astype(np.float32) @ W.astype(np.float32)), 4)
    assert_allclose(net.predict(X), np.tanh(X @ W.astype(np.float32)), rtol=1e-12)


def assigned_into_an_array(x):
    y = np.zeros((len(x), 2))
    y[:, 0] = x[:, 0]
    return y


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: np.sort(x, axis=1), "numpy.sort is not supported"),
        (np.fft.rfft, "numpy.fft.rfft is not supported"),
        (special.gamma, "gamma is not supported"),
        (random_network((4, 1)).jacobian, "jacobian is not supported"),
        (lambda x: x.argmax(1), "argmax is not supported"),
        (lambda x: x.sum(1, where=[True] * 4), "numpy.sum is not supported with these arguments.*where"),
        (lambda x: x.astype(int), r"astype\(int64\)"),
        (lambda x: x if x[0, 0] > 0 else -x, "control flow on values"),
        (lambda x: max(x[0, 0], 0) * x, "control flow on values"),
        (lambda x: x[x > 0], "indexing by computed values"),
        (lambda x: W[0][(x[:, 0] > 0).astype(int)], "np.asarray"),
        (lambda x: math.exp(x[0, 0]) * x, "math module"),
        (lambda x: np.asarray(x) @ W, "np.asarray"),
        (lambda x: np.tanh(W.T.dot(x.T)).T, "write W @ x"),
        (lambda x: np.interp(x, [2, 1], [0, 1]), "increasing order"),
        (lambda x: np.exp(np.mean([x, x], 0)), "np.stack"),
        (lambda x: np.array(x, float), "np.array"),
        (lambda x: special.softmax(x, axis=1), "np.asarray"),
        (assigned_into_an_array, "assigning into an array"),
        (lambda x: x - x.mean(0), "mixes different rows"),
        (lambda x: x / x.max(), "maximum mixes different rows"),
        (lambda x: x - x[0], "add mixes different rows"),
        (lambda x: x[::-1], "mixes rows"),
        (lambda x: x * np.arange(len(x))[:, None], "treats them differently"),
        (lambda x: x / len(x), "could not be followed"),
        (lambda x: x + np.random.default_rng().normal(), "something else on each call"),
        (lambda x: x.T, r"shape \(4, 2\) for 2 rows"),
        (lambda x: x[:, :0], "one or more outputs"),
        (lambda x: None, "returns None"),
        (lambda x: {"a": x}, "'a' has shape .* expected one column"),
        (lambda x: x["depth"], "names the input 'depth'"),
        (lambda x: (2 * x)["x0"], "only the function's own argument has named columns"),
        (lambda x: x * 1j, "complex"),
        (lambda x: x / 0, "NaN or infinite"),
        (lambda x: np.tanh(x @ (W * np.nan)), "NaN or infinite"),
    ],
)
def test_refusal_names_the_cause(function, message):
    with pytest.raises(ValueError, match=message):
        bs.from_function(function, 4)


def endless(x):
    while True:
        x = np.sin(x)


@pytest.mark.parametrize(
    ("function", "inputs", "message"),
    [
        (lambda x: x, 10**9, "1,000,000,000 inputs; the limit is 4,096"),
        (lambda x: x[:, :, None] * x[:, None], 4096, "16,777,216 values in one vector; the limit is 65,536"),
        (lambda x: x @ np.broadcast_to(1.0, (4, 10**9)), 4, "values in one vector"),
        (lambda x: np.tile(x, 10**9), 4, "values in one vector"),
        (lambda x: x.repeat(10**9, 1), 4, "values in one vector"),
        (lambda x: np.pad(x, 10**5), 4, "values in one vector"),
        (lambda x: x[:, np.broadcast_to(0, (10**5, 10**5))], 4, "values in one vector"),
        (lambda x: np.hstack([x] * 1000), 4096, "values in one vector"),
    ],
)
def test_limits_are_refused_before_allocating(function, inputs, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            bs.from_function(function, inputs)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_tracing_stops_at_the_limit_on_operations():
    with pytest.raises(ValueError, match="operations; the limit is 4,096"):
        bs.from_function(endless, 1)


def named(inputs, output, seed, low=0.0):
    net = random_network((len(inputs), 6, 1), seed=seed, input_names=list(inputs), output_names=[output])
    return net.with_domain(np.random.default_rng(seed).uniform(low, low + 1, (50, len(inputs))))


def test_networks_are_joined_by_name():
    strength, slump = named("abc", "strength", 1), named("cab", "slump", 2, low=0.5)
    both = bs.from_function(lambda x: {"s": strength.predict(x), "t": slump.predict(x)}, strength)
    assert (both.input_names, both.output_names) == (("a", "b", "c"), ("s", "t"))
    rows = dict(zip("abc", X.T, strict=False))
    assert_allclose(both.predict(rows), np.hstack([strength.predict(rows), slump.predict(rows)]), rtol=1e-12)
    assert_array_equal(both.bounds, [slump.bounds[0][[1, 2, 0]], strength.bounds[1]])
    assert_array_equal(both.domain.covariance, strength.domain.covariance)
    assert both.domain.radius == pytest.approx(strength.domain.radius)
    assert bs.from_function(lambda x: (slump.predict(x), strength.predict(x)), slump).output_names == (
        "slump",
        "strength",
    )


def test_an_extra_input_is_uniform_in_its_bounds():
    net = named("ab", "y", 1)
    scaled = bs.from_function(
        lambda x: x["gain"][:, None] * 10 ** net.predict(x), ["b", "gain", "a"], bounds={"gain": (1, 4)}
    )
    assert_allclose(scaled.predict(X[:, :3]), X[:, 1:2] * 10 ** net.predict(X[:, [2, 0]]), rtol=1e-12)
    assert_array_equal(scaled.bounds, np.insert(np.array(net.bounds)[:, ::-1], 1, [1, 4], axis=1))
    assert_array_equal(scaled.domain.mean, [net.domain.mean[1], 2.5, net.domain.mean[0]])
    assert_array_equal(scaled.domain.covariance[1], [0, 0.75, 0])
    assert scaled.output_names is None


def test_an_input_that_is_changed_on_the_way_inherits_nothing():
    net = named("abc", "y", 1)
    outer = bs.from_function(lambda x: net.predict({"a": 2 * x["u"], "b": 0.5, "c": x["v"]}), ["u", "v"])
    assert_allclose(outer.predict([0.1, 0.7]), net.predict([0.2, 0.5, 0.7]), rtol=1e-12)
    assert_array_equal(outer.bounds, [[-np.inf, net.bounds[0][2]], [np.inf, net.bounds[1][2]]])
    assert outer.domain is None
    assert bs.from_function(lambda x: net.predict(np.exp(x)), 3).bounds is None


def test_inner_networks_that_do_not_fit_are_named():
    low, high = named("ab", "y", 1), named("ab", "z", 2, low=5)
    with pytest.raises(ValueError, match="'a' have bounds that do not overlap"):
        bs.from_function(lambda x: low.predict(x) + high.predict(x), low)
    assert_array_equal(bs.from_function(lambda x: low.predict(x) + high.predict(x), low, bounds=(0, 6)).bounds[1], 6)
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        bs.from_function(low.predict, ["a", "c"])
    with pytest.raises(ValueError, match=r"expected \(2,\) or \(rows, 2\)"):
        bs.from_function(low.predict, 3)


def test_a_graph_can_be_called_inside_another():
    inner = bs.from_function(every_kind, 3)
    outer = bs.from_function(lambda x: inner.predict(inner.predict(x)[:, 1:4]), 3)
    assert_allclose(outer.predict(X[:, :3]), every_kind(every_kind(X[:, :3])[:, 1:4]), rtol=1e-11)


def test_members_of_a_graph(tmp_path, capsys):
    net = bs.from_function(lambda x: np.exp(np.tanh(x @ W) @ W.T[:, :3]), 4, bounds=(0, 1))
    assert (net.n_inputs, net.n_outputs, net.layer_sizes) == (4, 3, (4, 5, 3))
    assert repr(net) == "<Network 4-5-3: a graph of 2 operations, with tanh, exp>"
    for member in ("weights", "biases", "activations"):
        with pytest.raises(ValueError, match=f"not a plain chain.* no {member}"):
            getattr(net, member)
        assert not hasattr(net, member)
    for again in (pickle.loads(pickle.dumps(net)), copy.deepcopy(net)):
        assert_array_equal(again.predict(X), net.predict(X))
        assert not again.bounds[0].flags.writeable
    net.save(tmp_path / "a.npz")
    assert main(["info", str(tmp_path / "a.npz")]) == 0
    assert "Network 4-5-3 (a graph of 2 operations, with tanh, exp), 35 weights" in capsys.readouterr().out


def test_a_selection_of_columns_keeps_their_names():
    inner = bs.from_function(lambda x: x["c"] - 2 * x["a"], ["c", "a"])
    outer = bs.from_function(lambda x: inner.predict(x[["a", "c"]]), ["a", "b", "c"])
    assert outer.predict([[1, 0, 5]]).item() == 3


def test_any_base_to_a_computed_exponent():
    net = bs.from_function(lambda x: x[:, 0] ** x[:, 1], 2)
    rows = np.array([(base, exponent) for base in (-1.5, 0, 2) for exponent in (-3, -2, 0, 0.5, 1, 2)])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(net.predict(rows)[:, 0], rows[:, 0] ** rows[:, 1])
    np.testing.assert_allclose(net.jacobian([[2, 0], [2, 3]])[:, 0], [[0, np.log(2)], [12, 8 * np.log(2)]])

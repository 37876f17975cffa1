"""Activations that are spelled out in arithmetic, and expressions that only resemble them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erf, expit, ndtr

import backsolve as bs

rng = np.random.default_rng(0)
W0, B0, W1, B1 = rng.normal(size=(20, 3)), rng.normal(size=20), rng.normal(size=(2, 20)), rng.normal(size=2)
X = rng.normal(size=(200, 3))


def around(activation):
    return lambda x: activation(x @ W0.T + B0) @ W1.T + B1


def relu_in_place(z):
    z[z < 0] = 0
    return z


SPELLINGS = {
    "logistic": [
        expit,
        lambda z: 1 / (1 + np.exp(-z)),
        lambda z: (1 + np.e**-z) ** -1,
        lambda z: np.exp(z) / (np.exp(z) + 1),
        lambda z: 0.5 * (1 + np.tanh(z / 2)),
        lambda z: np.where(z >= 0, 1 / (1 + np.exp(-z)), np.exp(z) / (1 + np.exp(z))),
    ],
    "tanh": [
        lambda z: 2 / (1 + np.exp(-2 * z)) - 1,
        lambda z: 1 - 2 / (np.exp(2 * z) + 1),
        lambda z: (np.exp(z) - np.exp(-z)) / (np.exp(z) + np.exp(-z)),
        lambda z: (np.exp(2 * z) - 1) / (np.exp(2 * z) + 1),
        lambda z: np.sinh(z) / np.cosh(z),
    ],
    "relu": [
        lambda z: np.maximum(0, z),
        lambda z: z.clip(0),
        lambda z: np.clip(z, 0, np.inf),
        lambda z: z * (z > 0),
        lambda z: np.where(z < 0, 0, z),
        lambda z: (z + abs(z)) / 2,
        relu_in_place,
    ],
    "leaky_relu": [lambda z: np.maximum(0.01 * z, z), lambda z: np.where(z > 0, z, z / 100)],
    "leaky_relu:0.2": [
        lambda z: np.maximum(z, 0) + 0.2 * np.minimum(z, 0),
        lambda z: 0.6 * z + 0.4 * abs(z),
        lambda z: z * np.where(z > 0, 1, 0.2),
    ],
    "elu": [
        lambda z: np.where(z > 0, z, np.exp(z) - 1),
        lambda z: np.where(z <= 0, np.expm1(np.minimum(z, 0)), z),
        lambda z: np.maximum(z, 0) + np.minimum(0, np.exp(z) - 1),
        lambda z: np.maximum(z, 0) + np.exp(np.minimum(z, 0)) - 1,
    ],
    "softplus": [
        lambda z: np.log(1 + np.exp(z)),
        lambda z: np.log1p(np.exp(z)),
        lambda z: np.logaddexp(0, z),
        lambda z: np.maximum(z, 0) + np.log1p(np.exp(-abs(z))),
    ],
    "silu": [lambda z: z / (1 + np.exp(-z)), lambda z: expit(z) * z, lambda z: z / 2 * (1 + np.tanh(z / 2))],
    "gelu": [lambda z: 0.5 * z * (1 + erf(z / np.sqrt(2))), lambda z: z * ndtr(z)],
    "gelu_tanh": [
        lambda z: 0.5 * z * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3))),
        lambda z: 0.5 * z * (1 + np.tanh(z * 0.7978845608 * (1 + 0.044715 * z * z))),
    ],
    "mish": [lambda z: z * np.tanh(np.log(1 + np.exp(z)))],
}


@pytest.mark.parametrize(
    ("name", "k"), [(name, k) for name, spellings in SPELLINGS.items() for k in range(len(spellings))]
)
def test_a_spelling_gives_the_very_layers(name, k):
    hidden, output = bs.from_function(around(SPELLINGS[name][k]), 3)._description.graph.operations
    assert (hidden.activation, output.activation) == (name, "identity")
    for found, given in zip(
        (hidden.weights, hidden.biases, output.weights, output.biases), (W0, B0, W1, B1), strict=True
    ):
        assert_array_equal(found, given)


def test_gains_that_differ_by_unit_go_into_the_weights():
    gain = rng.uniform(-3, 3, 20)
    function = around(lambda z: 3 * z / (1 + np.exp(-gain * z)))
    net = bs.from_function(function, 3)
    assert net.activations == ("silu", "identity")
    assert_allclose(net.predict(X), function(X), rtol=1e-11)


@pytest.mark.parametrize(
    ("function", "z"),
    [
        (lambda z: np.minimum(np.maximum(z, 0), 1e40), 1e50),
        (lambda z: np.where(abs(z - 3.3) < 1e-3, 0, np.tanh(z)), 3.3),
        (lambda z: np.where(z == 0, 5, np.tanh(z)), 0),
        (lambda z: np.where(z > 1e-4, z, 0), 1e-5),
        (lambda z: np.maximum(np.tanh(z), 2 - 1e4 * abs(z - 0.7)), 0.7),
        (lambda z: np.tanh(z) + np.exp(-1e8 * (np.tanh(z) - 0.3) ** 2), np.arctanh(0.3)),
        (lambda z: np.tanh(z) + np.tanh(z - 400) - np.tanh(z - 500), 450),
        (lambda z: np.maximum(z, 0) + 50 * expit((z - 300) / 2) - 50 * expit((z - 350) / 2), 320),
        (lambda z: np.tanh(z) + 1 / (1 + (z / 1000) ** 40) - 1 / (1 + (z / 2000) ** 40), 1500),
        (lambda z: np.tanh(z) + 1e-20 * z, 1e25),
        (lambda z: np.log(np.log1p(np.exp(z)) + 1e-30), -500),
        (lambda z: np.log(np.where(z > 0, z + 1, np.exp(z))), -100),
        (lambda z: np.log(1 / (1 + np.exp(-2 * z))), -100),
        (lambda z: z / (1.000001 + np.exp(-z)), 1),
    ],
)
def test_a_near_miss_keeps_its_difference(function, z):
    rows = np.array([[z], [-0.4], [2]], float)
    assert_allclose(bs.from_function(function, 1).predict(rows), function(rows), rtol=1e-12)


def test_a_gain_is_not_rounded_to_the_precision_of_the_source():
    net = bs.from_function(lambda x: x.astype(np.float32) * expit(1.702 * x), 3)
    assert "silu" in net.activations
    assert_allclose(net.predict(X), X * expit(1.702 * X), rtol=1e-13)


def test_slopes_that_differ_by_unit_are_kept():
    slopes = np.r_[[0.1] * 19, 0.3]
    function = around(lambda z: np.where(z > 0, z, slopes * z))
    assert_allclose(bs.from_function(function, 3).predict(X), function(X), rtol=1e-11)

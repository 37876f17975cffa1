from itertools import pairwise

import numpy as np
import pytest

from backsolve._model.checking import check_against_source


def model(seed, dtype, *, depth=3, gain=1.0, mean=0.0, std=1.0, offset=0.0, act=np.tanh, last=np.positive, m=3):
    rng = np.random.default_rng(seed)
    sizes = [4, *[32] * depth, m]
    layers = [(rng.normal(size=(a, b)) * gain / a**0.5, rng.normal(size=b)) for a, b in pairwise(sizes)]

    def cast(array):
        return np.asarray(array, np.float32).astype(dtype)

    def function(x):
        h = (cast(x) - cast(mean)) / cast(std)
        for weights, biases in layers[:-1]:
            h = act(h @ cast(weights) + cast(biases))
        return last(h @ cast(layers[-1][0]) + cast(layers[-1][1])) + cast(offset)

    return function


def relu(z):
    return np.maximum(z, 0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"depth": 20, "gain": 3},
        {"gain": 30, "act": np.sin},
        {"mean": 1e6, "std": 1e5, "m": 2000},
        {"mean": 1.7e9, "std": 1e3, "act": relu},
        {"std": 1e-9, "act": relu},
        {"offset": 1e6},
        {"act": relu, "last": np.exp},
        {"act": np.floor},
        {"last": np.log},
        {"act": relu, "last": lambda z: np.log(1 - 1 / (1 + np.exp(-z)))},
        {"act": relu, "last": lambda z: np.log(1 + np.exp(z - 20))},
        {"last": np.reciprocal},
    ],
    ids=", ".join,
)
def test_rounding_in_float32_is_no_difference(options):
    for seed in range(10):
        exact, rounded = (model(seed, dtype, **options) for dtype in (float, np.float32))
        assert check_against_source(exact, rounded, 4, precision=np.float32) is None


@pytest.mark.parametrize(
    ("seen", "real"),
    [
        ({"act": np.positive}, {}),
        ({"act": relu}, {"act": lambda z: np.clip(z, 0, 6)}),
        ({"act": relu}, {"act": lambda z: np.maximum(z, z / 100)}),
        ({"offset": 1e4}, {"offset": 1e4, "act": np.arctan}),
        ({"mean": 300, "std": 20}, {"mean": 301, "std": 20}),
        ({}, {"gain": 1.002}),
    ],
)
def test_misread_step_is_found(seen, real):
    for seed in range(10):
        with pytest.raises(ValueError, match="could not be followed"):
            check_against_source(model(seed, float, **seen), model(seed, np.float32, **real), 4, precision=np.float32)


def test_rows_are_also_drawn_within_the_bounds():
    def bump(x):
        return x + (abs(x - 1e6) < 1)

    with pytest.raises(ValueError, match="could not be followed"):
        check_against_source(np.positive, bump, 1, bounds=(np.array([1e6 - 1]), np.array([1e6 + 1])))


def test_source_that_is_random_or_mixes_rows():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="something else on each call"):
        check_against_source(np.positive, lambda x: x + rng.normal(size=x.shape), 2)
    with pytest.raises(ValueError, match="could not be followed"):
        check_against_source(np.zeros_like, lambda x: x - x.mean(0), 2)

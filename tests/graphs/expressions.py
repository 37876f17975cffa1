"""Random NumPy code. Each step takes two (n, a) and (n, b) arrays of moderate numbers, and gives another."""

import numpy as np
from scipy.special import erf, expit, logit


def positive(a):
    return 0.5 + a * a


def within_one(a):
    return 0.9 * np.tanh(a)


def like(b, a):
    """With the width of a."""
    return np.tile(b, a.shape[1])[:, : a.shape[1]]


def dense(a, rng, width=None):
    width = width or rng.integers(1, 20)
    return a @ rng.normal(size=(a.shape[1], width)) / np.sqrt(a.shape[1]) + rng.normal(size=width)


def assigned(a, b, rng):
    result = a.copy()
    result[:, ::2] *= b[:, :1]
    result[:, -1] = rng.normal()
    return result


def normalised(a):
    return (a - a.mean(1, keepdims=True)) / np.sqrt(a.var(axis=-1)[:, None] + 0.1)


def softmax(a):
    weights = np.exp(a - a.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


OF_ONE = [
    *(np.tanh, expit, erf, np.sin, np.cos, np.arctan, np.arcsinh, np.abs, np.negative, np.sign, np.floor, np.square),
    *(lambda a, f=f: f(positive(a)) for f in (np.log, np.log10, np.log1p, np.sqrt, np.reciprocal, np.cbrt)),
    *(lambda a, f=f: f(within_one(a)) for f in (np.exp, np.expm1, np.arcsin, np.arccos, np.arctanh, np.tan, np.cosh)),
    lambda a: np.maximum(a, 0),
    lambda a: np.maximum(a, 0.3 * a),
    lambda a: np.where(a > 0, a, np.expm1(a)),
    lambda a: np.logaddexp(a, 0),
    lambda a: a / (1 + np.exp(-a)),
    lambda a: a * (1 + erf(a / np.sqrt(2))),
    lambda a: a * (1 + np.tanh(np.sqrt(2 / np.pi) * (a + 0.044715 * a**3))),
    lambda a: a * np.tanh(np.log1p(np.exp(a))),
    lambda a: np.where(a > 0.37, np.log(abs(a) + 0.1), 0.2),
    lambda a: logit(0.5 + within_one(a) / 2),
    lambda a: 10 ** within_one(a),
    lambda a: positive(a) ** np.linspace(-1, 1, a.shape[1]),
    lambda a: a.clip(-0.61, 0.83),
    lambda a: np.cumsum(a, axis=1) / 2,
    lambda a: a[:, ::-1],
    lambda a: a[:, a.shape[1] // 2 :],
    normalised,
    softmax,
]
OF_TWO = [
    lambda a, b, rng: a + like(b, a),
    lambda a, b, rng: a - 0.5 * like(b, a) + 0.1,
    lambda a, b, rng: a * np.tanh(like(b, a)),
    lambda a, b, rng: a / positive(b[:, :1]),
    lambda a, b, rng: a / (2 + np.exp(like(b, a))),
    lambda a, b, rng: np.maximum(a, like(b, a) + 0.123),
    lambda a, b, rng: np.minimum(a, b[:, -1:] - 0.321),
    lambda a, b, rng: np.arctan2(a, positive(like(b, a))),
    lambda a, b, rng: positive(a) ** within_one(like(b, a)),
    lambda a, b, rng: np.where((a > 0.137) & ~(like(b, a) >= 0.719), a, -like(b, a)),
    lambda a, b, rng: np.hstack([a, np.ones((len(a), 1)), b])[:, :40],
    lambda a, b, rng: np.column_stack([np.tanh(column * rng.normal()) for column in a.T[:5]] + [b[:, 0]]),
    lambda a, b, rng: a[:, rng.integers(a.shape[1], size=rng.integers(1, 9))],
    lambda a, b, rng: a[:, rng.permutation(a.shape[1])],
    lambda a, b, rng: (a - rng.normal(size=a.shape[1])) * rng.normal(size=a.shape[1]) + rng.normal(),
    lambda a, b, rng: (rng.normal(size=(3, a.shape[1])) @ a.T).T / a.shape[1],
    lambda a, b, rng: np.einsum("ni,nj,ijk->nk", a, np.tanh(b), rng.normal(size=(a.shape[1], b.shape[1], 2)) / 9),
    lambda a, b, rng: np.tanh(dense(a, rng, 6).reshape(-1, 2, 3) @ rng.normal(size=(3, 4)) + 0.2).reshape(len(a), -1),
    lambda a, b, rng: np.einsum("nki,kio->nko", dense(a, rng, 6).reshape(-1, 3, 2), rng.normal(size=(3, 2, 4))).mean(1),
    lambda a, b, rng: np.sin(a[:, :, None] - b[:, None, :5]).mean(axis=rng.integers(1, 3)),
    lambda a, b, rng: np.stack([a, like(b, a), a * 0.3]).sum(0),
    assigned,
    *[lambda a, b, rng: dense(a, rng)] * 6,
]


def every_kind(x):
    """Of three inputs. Its graph has every kind of operation, and a product on several runs."""
    hidden = np.tanh(x @ (np.arange(12).reshape(3, 4) / 10 - 0.5) + 0.1)
    runs = np.sin(hidden.reshape(-1, 2, 2) @ np.array([[0.3, -1.2, 0.5], [0.8, 0.1, -0.7]]))
    a, b = runs[:, 0], runs[:, 1, ::-1]
    mixed = np.where(a > b, np.minimum(a * b, 0.2), np.maximum(a, x) / (2 + b) ** 1.5)
    return np.column_stack([mixed, np.arctan2(a[:, 0], x[:, 1]), 3 * np.exp(x[:, 2] / 4) + 1])


def random_function(seed):
    """A function, and its number of inputs."""

    def function(x):
        rng = np.random.default_rng(seed)
        arrays = [x]
        for _ in range(rng.integers(2, 16)):
            a, b = arrays[-min(rng.geometric(0.7), len(arrays))], arrays[rng.integers(len(arrays))]
            if rng.random() < 0.4:
                arrays.append(OF_ONE[rng.integers(len(OF_ONE))](a))
            else:
                arrays.append(OF_TWO[rng.integers(len(OF_TWO))](a, b, rng))
        return np.hstack([arrays[-1], *(a for a in arrays[:-1] if rng.random() < 0.15)])

    return function, 1 + seed % 7

"""A graph's operations and their derivatives, in NumPy."""

import numpy as np
from reference import ACTIVATIONS as LAYER_ACTIVATIONS
from scipy.special import erf, expit

from backsolve._model.graph import Kind

softplus = LAYER_ACTIVATIONS["softplus"][0]


def cubic(z):
    return np.sqrt(8 / np.pi) * (z + 0.044715 * z**3)


ACTIVATIONS = LAYER_ACTIVATIONS | {  # name: (function, derivative)
    "gelu_tanh": (
        lambda z: z * expit(cubic(z)),
        lambda z: expit(cubic(z)) * (1 + z * expit(-cubic(z)) * np.sqrt(8 / np.pi) * (1 + 0.134145 * z**2)),
    ),
    "mish": (
        lambda z: z * np.tanh(softplus(z)),
        lambda z: np.tanh(softplus(z)) + z * expit(z) / np.cosh(softplus(z)) ** 2,
    ),
    "exp": (np.exp, np.exp),
    "expm1": (np.expm1, np.exp),
    "log": (np.log, lambda z: 1 / z),
    "log1p": (np.log1p, lambda z: 1 / (1 + z)),
    "sqrt": (np.sqrt, lambda z: 0.5 / np.sqrt(z)),
    "square": (np.square, lambda z: 2 * z),
    "reciprocal": (lambda z: 1 / z, lambda z: -1 / z**2),
    "abs": (np.abs, np.sign),
    "step": (lambda z: np.heaviside(z, 0), np.zeros_like),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda z: -np.sin(z)),
    "erf": (erf, lambda z: 2 / np.sqrt(np.pi) * np.exp(-z * z)),
    "arctan": (np.arctan, lambda z: 1 / (1 + z * z)),
    "arcsin": (np.arcsin, lambda z: 1 / np.sqrt(1 - z * z)),
    "arcsinh": (np.arcsinh, lambda z: 1 / np.sqrt(1 + z * z)),
    "floor": (np.floor, np.zeros_like),
}
BINARY = {  # kind: (value, derivative by a, derivative by b)
    Kind.ADD: lambda a, b: (a + b, 1.0, 1.0),
    Kind.MULTIPLY: lambda a, b: (a * b, b, a),
    Kind.DIVIDE: lambda a, b: (a / b, 1 / b, -a / b / b),
    Kind.MAXIMUM: lambda a, b: (np.maximum(a, b), a > b, a <= b),
    Kind.MINIMUM: lambda a, b: (np.minimum(a, b), a < b, a >= b),
    Kind.ARCTAN2: lambda a, b: (np.arctan2(a, b), b / (a * a + b * b), -a / (a * a + b * b)),
    Kind.GATE: lambda a, b: (np.where(np.isnan(a), np.nan, np.where(a > 0, b, 0)), 0.0, a > 0),
}


def activation(text):
    name, _, number = text.partition(":")
    if name == "power":
        return lambda z: z ** float(number), lambda z: float(number) * z ** (float(number) - 1)
    if number:
        return lambda z: np.where(z > 0, z, float(number) * z), lambda z: np.where(z > 0, 1, float(number))
    return ACTIVATIONS[name]


def chained(slope, tangents):
    """A zero wins over NaN and infinity."""
    return np.where((slope == 0) | (tangents == 0), 0, slope * tangents)


@np.errstate(all="ignore")
def evaluate(graph, x):
    """The outputs (n, m) and the Jacobian (n, m, p)."""
    n, p = x.shape
    values, tangents = np.zeros((n, graph.starts[-1])), np.zeros((p, n, graph.starts[-1]))
    values[:, :p], tangents[..., :p] = x, np.eye(p)[:, None]
    for op, start in zip(graph.operations, graph.starts[1:], strict=False):
        first, second, own = (slice(at, at + op.width) for at in (op.first, op.second, start))
        if op.kind == Kind.PRODUCT:
            runs = op.first + np.arange(op.operand_width).reshape(-1, op.weights.shape[1])
            z = (values[:, runs] @ op.weights.T + op.biases).reshape(n, -1)
            dz = (tangents[..., runs] @ op.weights.T).reshape(p, n, -1)
        elif op.kind == Kind.SCALE:
            z, dz = op.weights * values[:, first] + op.biases, chained(op.weights, tangents[..., first])
        elif op.kind == Kind.CONSTANT:
            z, dz = op.biases, 0.0
        elif op.kind == Kind.SELECT:
            z, dz = values[:, op.indices], tangents[..., op.indices]
        else:
            z, by_a, by_b = BINARY[op.kind](values[:, first], values[:, second])
            dz = chained(by_a, tangents[..., first]) + chained(by_b, tangents[..., second])
        function, derivative = activation(op.activation)
        values[:, own], tangents[..., own] = function(z), chained(derivative(z), dz)
    return values[:, own], tangents[..., own].transpose(1, 2, 0)

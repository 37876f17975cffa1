"""The elementwise operations in NumPy, for folding constants and recognising activations."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from ..activations import NAMES, parse_activation
from ..graph import Kind


def evaluate_activation(activation: str, z: Any) -> Any:
    code, parameter = parse_activation(activation, known=NAMES)
    match NAMES[code]:
        case "leaky_relu":
            return np.where(z > 0, z, parameter * z)
        case "power":
            return np.power(z, parameter)
        case name:
            return (_FORMULAS.get(name) or getattr(np, name))(z)


def _logistic(z: Any) -> Any:
    return 1 / (1 + np.exp(-z))


def _special() -> Any:
    return import_module("scipy.special")  # slow to import, and seldom needed


_FORMULAS: dict[str, Callable[[Any], Any]] = {  # the rest have NumPy's names
    "identity": np.positive,
    "logistic": _logistic,
    "relu": lambda z: np.maximum(z, 0),
    "elu": lambda z: np.where(z > 0, z, np.expm1(z)),
    "softplus": lambda z: np.logaddexp(z, 0),
    "silu": lambda z: z * _logistic(z),
    "gelu": lambda z: z * _special().ndtr(z),
    "gelu_tanh": lambda z: z * _logistic(np.sqrt(8 / np.pi) * (z + 0.044715 * z**3)),
    "mish": lambda z: z * np.tanh(np.logaddexp(z, 0)),
    "step": lambda z: np.heaviside(z, 0),
    "erf": lambda z: _special().erf(z),
}

BINARY: dict[Kind, Callable[[Any, Any], Any]] = {
    Kind.ADD: np.add,
    Kind.MULTIPLY: np.multiply,
    Kind.DIVIDE: np.divide,
    Kind.MAXIMUM: np.maximum,
    Kind.MINIMUM: np.minimum,
    Kind.ARCTAN2: np.arctan2,
    Kind.GATE: lambda first, second: np.where(first > 0, second, 0.0),
}

"""NumPy's and SciPy's ufuncs, in the graph's operations. Each takes traced arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..graph import Kind
from .terms import is_constant
from .traced import UFUNCS, Traced, lifted

_POWERS: dict[float, Callable[[Any], Any]] = {  # that are cheaper than pow
    -2: lambda z: 1 / np.square(z),
    -1: np.reciprocal,
    -0.5: lambda z: 1 / np.sqrt(z),
    0: np.ones_like,
    0.5: np.sqrt,
    2: np.square,
    3: lambda z: np.square(z) * z,
    4: lambda z: np.square(np.square(z)),
}


def where(condition: Any, a: Any, b: Any) -> Traced:
    condition, a, b = lifted(condition, a, b)
    chosen = condition.astype(bool).astype(float)
    result = _gate(chosen, a) + _gate(1 - chosen, b)
    return Traced(result.tape, result.terms, a.is_boolean and b.is_boolean)


def _gate(is_open: Traced, values: Traced) -> Any:
    """A graph holds only finite constants, so it computes a NaN or an infinity where it needs one."""
    if values.size == 1 and is_constant(values.terms).all() and not np.isfinite(special := values.terms["shift"]).all():
        values = (-is_open).activate("sqrt") if np.isnan(special).all() else np.sign(special) / (1 - is_open)
    return is_open.combine(Kind.GATE, is_open, values)


def _binary(kind: Kind, a: Traced, b: Traced) -> Traced:
    return a.combine(kind, a, b)


def _add(a: Traced, b: Traced) -> Traced:
    return _or(a, b) if a.is_boolean and b.is_boolean else _binary(Kind.ADD, a, b)


def _logical(kind: Kind, a: Traced, b: Traced) -> Traced:
    """Of two booleans, it gives a boolean."""
    return Traced(a.tape, _binary(kind, a, b).terms, a.is_boolean and b.is_boolean)


def _divide(a: Traced, b: Traced) -> Any:
    if is_constant(a.terms).all() and not is_constant(b.terms).any():
        return a * b.activate("reciprocal")
    return _binary(Kind.DIVIDE, a, b)


def _power(base: Traced, exponent: Traced) -> Any:
    if not is_constant(exponent.terms).all():
        return _computed_power(base, exponent)
    shape = np.broadcast_shapes(base.shape, exponent.shape)
    result = base.holding(np.broadcast_to(base.terms, shape)).astype(float)
    exponents = np.broadcast_to(exponent.terms["shift"], shape)
    for value in np.unique(exponents[exponents != 1]).tolist():
        at = exponents == value
        result[at] = _POWERS[value](result[at]) if value in _POWERS else result[at].activate(f"power:{value}")
    return result


def _computed_power(base: Any, exponent: Any) -> Any:
    """By the logarithm. But 0 has powers too, and a negative base has whole ones."""
    if (is_constant(base.terms) & (base.terms["shift"] > 0)).all():
        return np.exp(exponent * np.log(base))
    size = where(exponent == np.floor(exponent), abs(base), base)
    sign = where((base < 0) & (exponent % 2 == 1), -1.0, 1.0)
    power = sign * np.exp(exponent * np.log(size + 1.0 * (base == 0)))
    return where(base == 0, where(exponent < 0, np.inf, exponent == 0), power)


def _greater(a: Any, b: Any) -> Traced:
    return Traced(a.tape, (a.astype(float) - b).activate("step").terms, is_boolean=True)


def _unequal(a: Any, b: Any) -> Traced:
    return _greater(abs(a.astype(float) - b), 0)


def _not(a: Traced) -> Traced:
    return Traced(a.tape, (1 - a.astype(bool).astype(float)).terms, is_boolean=True)


def _and(a: Traced, b: Traced) -> Traced:
    return _logical(Kind.MULTIPLY, a.astype(bool), b.astype(bool))


def _or(a: Traced, b: Traced) -> Traced:
    return _logical(Kind.MAXIMUM, a.astype(bool), b.astype(bool))


def _floor_divide(a: Traced, b: Traced) -> Any:
    return np.floor(a / b)


def _rint(z: Any) -> Any:
    """Halves go to the even neighbour."""
    up = np.floor(z + 0.5)
    return up - (up - z == 0.5) * (up % 2)


def _logaddexp(a: Any, b: Any) -> Any:
    for z, other in ((a, b), (b, a)):
        if is_constant(other.terms).all() and not other.terms["shift"].any():
            return (z + other).activate("softplus")
    gap = abs(a - b)
    at_ties = (a + b) / 2 + np.log(2)  # where the kinks of the maximum and the gap would give a wrong slope
    return where(gap > 0, np.maximum(a, b) + (-gap).activate("softplus"), at_ties)


def _outer(name: str, a: Traced, b: Traced) -> Any:
    return UFUNCS[name](a.reshape(a.shape + (1,) * b.ndim), b)


_SAME_NAME = ("tanh", "exp", "expm1", "log", "log1p", "sqrt", "square", "reciprocal", "sin", "cos", "erf", "floor")
_ACTIVATIONS = {name: name for name in (*_SAME_NAME, "arctan", "arcsin", "arcsinh")}
_ACTIVATIONS |= {"absolute": "abs", "fabs": "abs", "expit": "logistic"}
_OF_TWO: dict[str, Callable[[Any, Any], Any]] = {
    "add": _add,
    "subtract": lambda a, b: _binary(Kind.ADD, a, -b),
    "multiply": partial(_logical, Kind.MULTIPLY),
    "divide": _divide,
    "floor_divide": _floor_divide,
    "remainder": lambda a, b: a - b * _floor_divide(a, b),
    "fmod": lambda a, b: a - b * np.trunc(a / b),
    **dict.fromkeys(("power", "float_power"), _power),
    **dict.fromkeys(("maximum", "fmax"), partial(_logical, Kind.MAXIMUM)),
    **dict.fromkeys(("minimum", "fmin"), partial(_logical, Kind.MINIMUM)),
    "arctan2": partial(_binary, Kind.ARCTAN2),
    "hypot": lambda a, b: np.sqrt(np.square(a) + np.square(b)),
    "logaddexp": _logaddexp,
    "logaddexp2": lambda a, b: _logaddexp(a * np.log(2), b * np.log(2)) / np.log(2),
    "heaviside": lambda z, at_zero: where(z == 0, at_zero, z.activate("step")),
    "copysign": lambda a, b: abs(a) * (1 - 2 * (b < 0)),
    "xlogy": lambda a, b: where(a == 0, 0, a * np.log(b)),
    "greater": _greater,
    "less": lambda a, b: _greater(b, a),
    "greater_equal": lambda a, b: _not(_greater(b, a)),
    "less_equal": lambda a, b: _not(_greater(a, b)),
    "not_equal": _unequal,
    "equal": lambda a, b: _not(_unequal(a, b)),
    **dict.fromkeys(("logical_and", "bitwise_and"), _and),
    **dict.fromkeys(("logical_or", "bitwise_or"), _or),
    **dict.fromkeys(("logical_xor", "bitwise_xor"), lambda a, b: _unequal(a.astype(bool), b.astype(bool))),
}
_OF_ONE: dict[str, Callable[[Any], Any]] = {
    **{name: partial(Traced.activate, activation=activation) for name, activation in _ACTIVATIONS.items()},
    **dict.fromkeys(("positive", "conjugate"), Traced.copy),
    **dict.fromkeys(("logical_not", "invert"), _not),
    **dict.fromkeys(("deg2rad", "radians"), lambda z: z * (np.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda z: z * (180 / np.pi)),
    "negative": lambda z: z * -1.0,
    "sign": lambda z: z.activate("step") - (-z).activate("step"),
    "ceil": lambda z: -np.floor(-z),
    "trunc": lambda z: np.sign(z) * np.floor(abs(z)),
    "rint": _rint,
    "cbrt": lambda z: np.sign(z) * abs(z) ** (1 / 3),
    "exp2": lambda z: 2.0**z,
    "exp10": lambda z: 10.0**z,
    "log2": lambda z: np.log(z) / np.log(2),
    "log10": lambda z: np.log(z) / np.log(10),
    "tan": lambda z: np.sin(z) / np.cos(z),
    "sinh": lambda z: (np.expm1(z) - np.expm1(-z)) / 2,
    "cosh": lambda z: (np.exp(z) + np.exp(-z)) / 2,
    "arccos": lambda z: np.arctan2(np.sqrt((1 - z) * (1 + z)), z),
    "arccosh": lambda z: np.arcsinh(np.sqrt(z - 1) * np.sqrt(z + 1)),
    "arctanh": lambda z: (np.log1p(z) - np.log1p(-z)) / 2,
    "erfc": lambda z: 1 - z.activate("erf"),
    "ndtr": lambda z: (1 + (z / np.sqrt(2)).activate("erf")) / 2,
    "logit": lambda z: np.log(z) - np.log1p(-z),
    "log_expit": lambda z: -(-z).activate("softplus"),
}
UFUNCS.update(_OF_ONE | _OF_TWO | {f"{name}.outer": partial(_outer, name) for name in _OF_TWO})

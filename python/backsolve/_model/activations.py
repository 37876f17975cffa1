"""The names of the activations. A slope or an exponent follows a colon, as in ``leaky_relu:0.2`` or ``power:1.5``."""

import math

# In the order of the BS_* constants of backsolve.h.
LAYER_NAMES = ("identity", "tanh", "logistic", "relu", "leaky_relu", "elu", "softplus", "silu", "gelu")
NAMES = (
    *LAYER_NAMES,
    *("gelu_tanh", "mish", "exp", "expm1", "log", "log1p", "sqrt", "square", "reciprocal", "power", "abs", "step"),
    *("sin", "cos", "erf", "arctan", "arcsin", "arcsinh", "floor"),
)
DEFAULT_LEAK = 0.01


def parse_activation(
    text: str, argument: str = "activation", known: tuple[str, ...] = LAYER_NAMES
) -> tuple[int, float]:
    """The kernels' code for an activation, and its slope or exponent. Only graphs may use all of `NAMES`."""
    name, colon, number = text.partition(":") if isinstance(text, str) else ("", "", "")
    if name not in known or (colon and name not in ("leaky_relu", "power")):
        raise ValueError(f"{argument} is {text!r:.80}; expected one of {', '.join(known)}, or 'leaky_relu:SLOPE'")
    if not colon and name != "power":
        return NAMES.index(name), DEFAULT_LEAK if name == "leaky_relu" else 0.0
    try:
        parameter = float(number)
    except ValueError:
        parameter = math.nan
    if not math.isfinite(parameter):
        what = "exponent" if name == "power" else "slope"
        raise ValueError(f"{argument} is {text!r:.80}; expected a finite {what}, as in '{name}:0.2'")
    return NAMES.index(name), parameter

"""The names of the activations."""

import math

# In the order of the BS_* constants of backsolve.h.
NAMES = ("identity", "tanh", "logistic", "relu", "leaky_relu", "elu", "softplus", "silu", "gelu")
DEFAULT_LEAK = 0.01


def parse_activation(text: str, argument: str = "activation") -> tuple[int, float]:
    """The kernels' code for an activation, and its slope below 0 if it is a leaky ReLU."""
    name, colon, slope = text.partition(":") if isinstance(text, str) else ("", "", "")
    if name not in NAMES or (colon and name != "leaky_relu"):
        raise ValueError(f"{argument} is {text!r}; expected one of {', '.join(NAMES)}, or 'leaky_relu:SLOPE'")
    if not colon:
        return NAMES.index(name), DEFAULT_LEAK if name == "leaky_relu" else 0.0
    try:
        leak = float(slope)
    except ValueError:
        leak = math.nan
    if not math.isfinite(leak):
        raise ValueError(f"{argument} is {text!r}; expected a finite slope, as in 'leaky_relu:0.2'")
    return NAMES.index(name), leak

"""Comparing an imported network with its source.

A source's rounding depends on what cancels inside it, so it is measured and not assumed. Each row has a close
neighbour. A misread step makes nearly the same difference at both, while rounding makes unrelated ones.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._arguments.tables import Floats

_MAGNITUDES = (0.01, 0.3, 1.0, 4.0, 30.0, 1000.0)  # the inputs' units are unknown
_GROUP = 6  # rows of one magnitude
_NEAR = 1e-3  # a neighbour's relative distance
_LEAST_SHARE = 1e-6  # of an output's spread; constants such as √2 are often written to seven digits


def check_against_source(
    predict: Callable[[Floats], Any],
    source: Callable[[Floats], Any],
    n_inputs: int,
    *,
    precision: Any = np.float64,
    bounds: tuple[Floats, Floats] | None = None,
    brief: bool = False,
) -> None:
    """Raise a ValueError unless both give the same outputs, to rounding, wherever both are finite.

    Args:
        predict: The network's function, from ``(n, p)`` to ``(n, m)``.
        source: The same of what was imported. It is given only rows at which the network is finite.
        n_inputs: p.
        precision: The coarsest type in which the source computes.
        bounds: If known, further rows are drawn within them.
        brief: For a source that cannot be random: run it once, on a third of the rows.
    """
    pairs = (
        _varied_rows(n_inputs, bounds)[:, :, : 2 if brief else None].astype(precision).astype(float)
    )  # (2, groups, rows, p)
    rows = pairs.reshape(-1, n_inputs)
    with np.errstate(all="ignore"):
        found = np.asarray(predict(rows))
        usable = np.isfinite(found).all(axis=1)
        if not usable.any():
            return
        given = np.array(source(rows[usable]), float)
        again = given if brief else np.array(source(rows[usable]), float)
        if given.size != found[usable].size:
            raise ValueError(f"it gives shape {given.shape} for {usable.sum()} rows of {found.shape[1]} outputs")
        expected, repeated = np.full((2, *found.shape), np.nan)
        expected[usable], repeated[usable] = given.reshape(-1, found.shape[1]), again.reshape(-1, found.shape[1])
        expected, repeated, found = (values.reshape(*pairs.shape[:3], -1) for values in (expected, repeated, found))
        expected[~np.isfinite(expected)] = np.nan

        eps, tiny = float(np.finfo(precision).eps), float(np.finfo(precision).tiny)
        spread = _greatest(expected - np.fmin.reduce(expected, axis=2, keepdims=True), axis=2)
        tolerance = max(np.sqrt(eps), _LEAST_SHARE) * spread + 32 * eps * _greatest(abs(expected), axis=3)
        tolerance += np.sqrt(tiny) * eps  # what underflowed inside may have been scaled up since
        tolerance += 32 * eps * _greatest(abs(expected[:1, [_MAGNITUDES.index(1.0)]]), axis=2)  # tails may cancel to 0
        # Where the source is the same at both neighbours it may have lost its digits, as log(1 - sigmoid(15)) has.
        tolerance += (np.sqrt(eps) + abs(expected) / 10) * (expected[0] == expected[1])
        if (abs(repeated - expected) > tolerance).any():
            raise ValueError("it computes something else on each call")
        difference = found - expected
        rounding = _greatest(abs(difference[0] - difference[1]), axis=1)
        excess = (abs(difference) / (tolerance + 8 * rounding)).min(axis=0)
    if (excess > 1).any():
        at: Any = (0, *np.unravel_index(np.nanargmax(excess), excess.shape))
        row = np.array2string(pairs[at[:3]], precision=4, threshold=8, separator=", ")
        raise ValueError(
            f"it does something that could not be followed: at {row} its output {at[3]} is {expected[at]:.7g}, "
            f"but the steps that were seen give {found[at]:.7g}"
        )


def _varied_rows(n_inputs: int, bounds: tuple[Floats, Floats] | None) -> Floats:
    """Groups of rows, and then their neighbours. Half the groups are positive, for the sake of logarithms."""
    rng = np.random.default_rng(0)
    signed = np.reshape(_MAGNITUDES, (-1, 1, 1)) * rng.uniform(-2, 2, (2, len(_MAGNITUDES), _GROUP, n_inputs))
    groups = np.concatenate([signed[0], abs(signed[1])])
    pairs = np.stack([groups, groups * rng.uniform(1 - _NEAR, 1 + _NEAR, groups.shape)])
    if bounds is None:
        return pairs
    lower, upper = bounds
    boxed = np.isfinite(lower) & np.isfinite(upper)
    shares = abs(pairs[:, _MAGNITUDES.index(1.0), None]) / (2 + 2 * _NEAR)
    within = np.where(boxed, lower, 0) * (1 - shares) + np.where(boxed, upper, 1) * shares
    return np.concatenate([pairs, np.clip(within, lower, upper)], axis=1)


def _greatest(sizes: Floats, axis: int) -> Any:
    """NaN is passed over."""
    return np.fmax.reduce(sizes, axis=axis, keepdims=True, initial=0)

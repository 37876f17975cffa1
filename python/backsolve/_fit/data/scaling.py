"""The ways to scale columns. NaN is left out."""

from typing import NamedTuple

import numpy as np

from ..._arguments.tables import Floats

_ROUNDING = 1e-13  # a column whose range is below this share of its size is constant
_MODERATE = 20.0  # the papers' algorithms take columns up to this size, and down to its inverse, as they are
_BOUNDED = {"tanh": (-1.0, 1.0), "logistic": (0.0, 1.0)}


class Affine(NamedTuple):
    """value = centre + spread * scaled value. A constant column has no spread, and scales to 0."""

    centre: Floats
    spread: Floats

    @property
    def gain(self) -> Floats:
        return np.divide(1, self.spread, out=np.zeros_like(self.spread), where=self.spread > 0)

    @property
    def is_identity(self) -> bool:
        return bool((self.spread == 1).all() and not self.centre.any())

    def scale(self, values: Floats) -> Floats:
        scaled: Floats = np.subtract(values, self.centre, order="C")
        scaled *= self.gain
        return scaled

    def unless(self, kept: np.ndarray) -> "Affine":
        return Affine(np.where(kept, 0, self.centre), np.where(kept, 1, self.spread))


def _by_range(values: Floats) -> Affine:
    """To [-1, 1]."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    half = high / 2 - low / 2
    return Affine(low + half, np.where(half > _ROUNDING * np.maximum(-low, high) + np.finfo(float).tiny, half, 0))


def standardise(values: Floats, weights: Floats) -> Affine:
    """Goes by way of [-1, 1], where squares neither overflow nor vanish."""
    by_range, shares, missing = _by_range(values), weights / weights.max(), np.isnan(values)
    scaled = by_range.scale(values)
    scaled[missing] = 0
    totals = shares @ ~missing if missing.any() else shares.sum()
    mean = shares @ scaled / totals
    scaled -= mean
    scaled[missing] = 0
    std = np.sqrt(shares @ np.square(scaled, out=scaled) / totals)
    return Affine(by_range.centre + by_range.spread * mean, by_range.spread * std)


def moderate(values: Floats) -> Affine:
    """Columns of a moderate size stay as they are, as in the papers."""
    by_range = _by_range(values)
    size = abs(by_range.centre) + by_range.spread
    return by_range.unless((size <= _MODERATE) & (_MODERATE * by_range.spread >= np.maximum(size, 1)))


def into_range(values: Floats, activation: str) -> Affine:
    """Targets that the output activation can reach, give or take some noise, stay as they are."""
    middle, half = _by_range(values)
    low, high, noise = middle - half, middle + half, half / 4
    if activation in _BOUNDED:
        least, most = _BOUNDED[activation]
        spread = half / (0.4 * (most - least))  # to the inner four fifths of the range
        reachable = (low >= least - noise) & (high <= most + noise)
        return Affine(middle - spread * (least + most) / 2, spread).unless(reachable)
    # The others are rectifiers, whose 0 is kept where it can be.
    floor = -np.inf if activation.startswith("leaky_relu") else -1.0 if activation == "elu" else 0.0
    size = abs(middle) + half
    reachable = low >= np.maximum(floor, -size) - noise
    rescaled = Affine(np.where(low >= -noise, 0, low), size / 2)
    return rescaled.unless(reachable & (size <= _MODERATE) & (_MODERATE * size >= 1))

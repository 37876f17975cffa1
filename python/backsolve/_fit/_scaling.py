"""Scales the columns for fitting, and folds the scaling back into the weights."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._arguments.tables import Floats
from .._network import Network
from ._model import Model, Rows
from ._options import Options, TrainingData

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


@dataclass(frozen=True)
class Scaling:
    inputs: Affine
    outputs: Affine

    @classmethod
    def of(cls, data: TrainingData, options: Options) -> "Scaling":
        def usual(values: Floats) -> Affine:
            return _moderate(values) if options.published else _standardise(values, data.weights)

        last = options.activations[-1]
        if last == "identity":
            outputs = usual(data.outputs)
        elif options.init:  # its outputs are in the user's units already
            outputs = usual(data.outputs).unless(np.array(True))
        else:
            outputs = _into_range(data.outputs, last)
        inputs = usual(data.inputs)
        if options.init:  # what it knows of a column that is constant in these rows is not thrown away
            inputs = Affine(inputs.centre, np.where(inputs.spread > 0, inputs.spread, 1))
        return cls(inputs, outputs)

    def rows(self, data: TrainingData) -> Rows:
        relative = data.weights / data.weights.max()
        root_weights = np.sqrt(relative / relative.mean())
        return Rows(self.inputs.scale(data.inputs), self.outputs.scale(data.outputs), root_weights)

    def scale(self, net: Network) -> Model:
        layers = [np.column_stack(layer) for layer in zip(net.weights, net.biases, strict=True)]
        first, last = layers[0], layers[-1]
        first[:, -1] += first[:, :-1] @ self.inputs.centre
        first[:, :-1] *= self.inputs.spread
        last[:, -1] -= self.outputs.centre
        last *= self.outputs.gain[:, None]
        return Model(layers, net.activations)

    def unscale(self, model: Model) -> Model:
        layers, activations = [layer.copy() for layer in model.layers], model.activations
        if activations[-1] != "identity" and not self.outputs.is_identity:
            layers.append(np.eye(model.sizes[-1], model.sizes[-1] + 1))
            activations = (*activations, "identity")
        first, last = layers[0], layers[-1]
        first[:, :-1] *= self.inputs.gain
        first[:, -1] -= first[:, :-1] @ self.inputs.centre
        last *= self.outputs.spread[:, None]
        last[:, -1] += self.outputs.centre
        return Model(layers, activations)


def _by_range(values: Floats) -> Affine:
    """To [-1, 1]."""
    low, high = values.min(0), values.max(0)
    half = high / 2 - low / 2
    return Affine(low + half, np.where(half > _ROUNDING * np.maximum(-low, high) + np.finfo(float).tiny, half, 0))


def _standardise(values: Floats, weights: Floats) -> Affine:
    """Goes by way of [-1, 1], where squares neither overflow nor vanish."""
    by_range = _by_range(values)
    scaled, shares = by_range.scale(values), weights / weights.max()
    shares /= shares.sum()
    mean = shares @ scaled
    scaled -= mean
    std = np.sqrt(shares @ np.square(scaled, out=scaled))
    return Affine(by_range.centre + by_range.spread * mean, by_range.spread * std)


def _moderate(values: Floats) -> Affine:
    by_range = _by_range(values)
    size = abs(by_range.centre) + by_range.spread
    return by_range.unless((size <= _MODERATE) & (_MODERATE * by_range.spread >= np.maximum(size, 1)))


def _into_range(values: Floats, activation: str) -> Affine:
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

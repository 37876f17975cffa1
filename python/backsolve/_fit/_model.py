"""A network and its rows while it is being fitted, in scaled units."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import _train
from .._arguments.tables import Floats, Names
from .._model.activations import parse_activation

_PIECE = 1 << 14


class Rows(NamedTuple):
    x: Floats
    y: Floats
    root_weights: Floats

    @property
    def n(self) -> int:
        return len(self.x)

    def take(self, which: Any) -> "Rows":
        return Rows(self.x[which], self.y[which], self.root_weights[which])

    def shuffled(self, rng: np.random.Generator) -> "Rows":
        """Copied piece by piece, so that Ctrl-C is heard on a large table."""
        order, copy = rng.permutation(self.n), Rows(*map(np.empty_like, self))
        for start in range(0, self.n, _PIECE):
            for target, source in zip(copy, self, strict=True):
                target[start : start + _PIECE] = source[order[start : start + _PIECE]]
        return copy

    def sample(self, most: int, rng: np.random.Generator) -> "Rows":
        return self if self.n <= most else self.take(rng.choice(self.n, most, replace=False))

    def rmse(self, errors: Floats) -> Floats:
        """From each output's weighted sum of squared errors on these rows."""
        return np.sqrt(errors / float(self.root_weights @ self.root_weights))


@dataclass(frozen=True, eq=False)
class Model:
    layers: Sequence[Floats]  # (units, inputs + 1), with the biases in the last column
    activations: Names

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.layers[0].shape[1] - 1, *map(len, self.layers))

    @property
    def hidden(self) -> tuple[int, ...]:
        return self.sizes[1:-1]

    @property
    def n_parameters(self) -> int:
        return sum(layer.size for layer in self.layers)

    def parameters(self) -> Floats:
        return np.concatenate([layer.ravel() for layer in self.layers])

    def with_parameters(self, parameters: Floats) -> "Model":
        pieces = np.split(parameters, np.cumsum([layer.size for layer in self.layers[:-1]], dtype=int))
        layers = [piece.reshape(layer.shape) for piece, layer in zip(pieces, self.layers, strict=True)]
        return Model(layers, self.activations)

    def scale_outputs(self, factors: Floats) -> "Model":
        return Model([*self.layers[:-1], self.layers[-1] * factors[:, None]], self.activations)

    def signals(self, x: Floats) -> list[Floats]:
        """The inputs, and then what each layer puts out."""
        values = [x]
        for layer, activation in zip(self.layers, self.activations, strict=True):
            values.append(apply_layer(layer, activation, values[-1]))
        return values

    def predict(self, x: Floats) -> Floats:
        return self.signals(x)[-1]


def apply_layer(layer: Floats, activation: str, inputs: Floats) -> Floats:
    return activate(activation, inputs @ layer[:, :-1].T + layer[:, -1])


def activate(activation: str, values: Floats) -> Floats:
    result = np.array(values, dtype=float, order="C")
    _train.activate(*parse_activation(activation), result.reshape(-1))
    return result


def draw_uniform(sizes: Sequence[int], activations: Names, limit: float, rng: np.random.Generator) -> Model:
    """The start that both papers use."""
    return Model([rng.uniform(-limit, limit, (n_out, n_in + 1)) for n_in, n_out in pairwise(sizes)], activations)


def steepest(n_inputs: int, width: int) -> float:
    """The slope at which a layer's units would tile its standardised inputs (Nguyen and Widrow, 1990)."""
    return float(0.4 * width ** (1 / n_inputs))


def draw_gentle(sizes: Sequence[int], activations: Names, rng: np.random.Generator) -> Model:
    """A start whose units are mildly nonlinear on standardised inputs, and bend in different places."""
    layers = []
    for n_in, n_out in pairwise(sizes):
        weights = rng.normal(0, 0.7 / np.sqrt(n_in), (n_out, n_in))
        layers.append(np.column_stack([weights, rng.normal(0, 0.5, n_out)]))
    if len(layers) > 1:
        layers[0] *= max(steepest(sizes[0], sizes[1]) / 0.7, 1) ** rng.random((sizes[1], 1))
    layers[-1] *= 0.4
    layers[-1][:, -1] = (
        0 if activations[-1] in ("identity", "tanh", "logistic") else 1
    )  # a rectifier starts switched on
    return Model(layers, activations)

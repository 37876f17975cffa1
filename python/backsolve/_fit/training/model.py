"""A network and its rows while it is being fitted, in scaled units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _train
from ..._arguments.tables import Floats, Names
from ..._model.activations import parse_activation

FEW_OUTPUTS = 16  # up to so many, each output can afford equations, or a process, of its own

_PIECE = 1 << 20  # values
_NEGLIGIBLE = 2e-5  # of an output's spread


@dataclass(frozen=True, eq=False)
class Rows:
    x: Floats
    y: Floats  # NaN where an output was not measured
    root_weights: Floats
    groups: NDArray[np.intp] | None = None  # rows that are held out together
    alike: bool = False  # the outputs are components of one vector, so only the sum of their squared errors counts
    floor: Floats | float = _NEGLIGIBLE  # errors well below it are as good as none

    @property
    def n(self) -> int:
        return len(self.x)

    @cached_property
    def complete(self) -> bool:
        return not np.isnan(self.y.sum())

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """Of the rows in which each output was measured."""
        return np.full(self.y.shape[1], self.n) if self.complete else np.count_nonzero(~np.isnan(self.y), axis=0)

    def sizes(self, hidden: Sequence[int]) -> tuple[int, ...]:
        return (self.x.shape[1], *hidden, self.y.shape[1])

    def take(self, which: Any) -> "Rows":
        x, y, root_weights = (_gather(array, which) for array in (self.x, self.y, self.root_weights))
        groups = None if self.groups is None else self.groups[which]
        return Rows(x, y, root_weights, groups, self.alike, self.floor)

    def sample(self, most: int, rng: np.random.Generator) -> "Rows":
        return self if self.n <= most else self.take(rng.choice(self.n, most, replace=False))

    def projected(self, directions: Floats) -> "Rows":
        return replace(self, x=self.x @ directions.T)

    def misses(self, predicted: Floats) -> Floats:
        """Weighted, and 0 where nothing was measured."""
        return np.where(np.isnan(self.y), 0, (predicted - self.y) * self.root_weights[:, None])

    def rmse(self, errors: Floats) -> Floats:
        """From each output's weighted sum of squared errors. With no rows to tell, it is the output's spread."""
        weights = self.root_weights**2
        totals = weights.sum() if self.complete else np.einsum("i,ij->j", weights, ~np.isnan(self.y))
        return np.asarray(np.sqrt(np.divide(errors, totals, out=np.ones_like(errors), where=totals > 0)))

    def levels(self, rmse: Floats) -> Floats:
        """Each output's noise, as far as it matters. The last term keeps one that is fitted exactly from ruling."""
        return np.asarray(np.sqrt(rmse**2 + self.floor**2 + (1e-3 * rmse.max()) ** 2))

    def score(self, rmse: Floats) -> float:
        """One error for all outputs: the geometric mean, so that each counts alike whatever its noise."""
        levels = self.levels(rmse)
        return float(np.sqrt(np.mean(levels**2)) if self.alike else np.exp(np.log(levels).mean()))

    def is_negligible(self, score: float) -> bool:
        return score < 1.2 * self.score(np.zeros(self.y.shape[1]))


def _gather(array: Floats, which: Any) -> Floats:
    """Rows are copied piece by piece, so that Ctrl-C is heard on a large table."""
    if isinstance(which, slice):
        return array[which]
    copy, step = np.empty((len(which), *array.shape[1:])), max(_PIECE // array[0].size, 1)
    for start in range(0, len(which), step):
        copy[start : start + step] = array[which[start : start + step]]
    return copy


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

    def after(self, directions: Floats) -> "Model":
        """The model of x, if this is one of directions @ x."""
        first = np.column_stack([self.layers[0][:, :-1] @ directions, self.layers[0][:, -1]])
        return Model([first, *self.layers[1:]], self.activations)

    def signals(self, x: Floats) -> list[Floats]:
        """The inputs, and then what each layer puts out."""
        values = [x]
        for layer, activation in zip(self.layers, self.activations, strict=True):
            values.append(apply_layer(layer, activation, values[-1]))
        return values

    def predict(self, x: Floats) -> Floats:
        for layer, activation in zip(self.layers, self.activations, strict=True):
            x = apply_layer(layer, activation, x)
        return x

    def pull_back(self, x: Floats, factors: Floats) -> Floats:
        """For each row, the gradient of factors @ outputs by the inputs."""
        for layer, activation, inputs in reversed(
            list(zip(self.layers, self.activations, self.signals(x), strict=False))
        ):
            slopes = np.empty((len(x), len(layer)))
            values = apply_layer(layer, "identity", inputs)
            _train.activate(*parse_activation(activation), values.reshape(-1), slopes.reshape(-1))
            factors = (factors * slopes) @ layer[:, :-1]
        return factors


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

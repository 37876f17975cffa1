"""From the user's units to scaled rows, and back: logarithms, scaling, and the compression of many outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._arguments.tables import Floats
from ..._model.graph import Graph
from ..options import Options
from ..training.model import FEW_OUTPUTS, Model, Rows
from ..training.process import takes_power
from .compression import find_components, project
from .logarithms import Logarithms, take_logarithms, wrap
from .scaling import Affine, into_range, moderate, standardise
from .table import Indices, TrainingTable, blocks

_SAMPLE = 300  # rows on which a stage's error is measured, where its scaled errors do not tell


@dataclass(frozen=True, eq=False)
class Coding:
    logarithms: Logarithms
    inputs: Affine
    outputs: Affine
    zeros: tuple[Floats, Floats]  # for inputs and outputs: what 0 is scaled to if the column is positive, or else 0
    one_hot: Sequence[Indices] = ()
    components: Floats | None = None  # (k, outputs): the scaled outputs are y @ components

    @classmethod
    def of(
        cls,
        table: TrainingTable,
        options: Options,
        logarithms: Logarithms,
        noise: Floats | None,
        rng: np.random.Generator,
    ) -> "Coding":
        """`noise` is a rough error of each output, as a share of its spread."""
        table = logarithms.lift(table)

        def usual(values: Floats) -> Affine:
            return moderate(values) if options.published else standardise(values, table.weights)

        last = options.activations[-1]
        inputs = _by_columns(table.x, logarithms.inputs, usual)
        if last == "identity":
            outputs = _by_columns(table.y, logarithms.outputs, usual)
        elif options.init:  # its outputs are in the user's units already
            outputs = Affine(np.zeros(table.outputs.width), np.ones(table.outputs.width))
        else:
            outputs = _by_columns(table.y, logarithms.outputs, lambda values: into_range(values, last))
        if options.init:  # what it knows of a column that is constant in these rows is not thrown away
            inputs = Affine(inputs.centre, np.where(inputs.spread > 0, inputs.spread, 1))
        x_zeros, y_zeros = (
            np.where(takes_power(values) & ~logged, -affine.centre * affine.gain, 0)
            for values, logged, affine in ((table.x, logarithms.inputs, inputs), (table.y, logarithms.outputs, outputs))
        )
        coding = cls(logarithms, inputs, outputs, (x_zeros, y_zeros), table.one_hot)
        if table.outputs.width <= FEW_OUTPUTS or not options.may_use_soap or options.init or noise is None:
            return coding
        # In the components all outputs count alike, so those that are far noisier than the rest are turned down first.
        quieter = replace(
            coding,
            outputs=outputs._replace(spread=outputs.spread * np.maximum(noise / (3 * np.median(noise) + 0.01), 1)),
        )
        components = find_components(table.y, quieter._scale_outputs, options.effort, rng)
        return coding if components is None else replace(quieter, components=components)

    def rows(self, table: TrainingTable) -> Rows:
        table, m = self.logarithms.lift(table), table.outputs.width
        x, y = np.empty(table.x.shape), np.empty((table.n, m if self.components is None else len(self.components)))
        for block in blocks(table.n, table.x.shape[1] + m):
            x[block] = self.inputs.scale(take_logarithms(table.x[block], self.logarithms.inputs))
            scaled = self._scale_outputs(table.y[block])
            y[block] = scaled if self.components is None else project(scaled, self.components)
        relative = table.weights / table.weights.max()
        return Rows(x, y, np.sqrt(relative / relative.mean()), table.groups, alike=self.components is not None)

    def decode(self, y: Floats) -> Floats:
        """Outputs in the user's units."""
        values = self.outputs.centre + self.outputs.spread * (y if self.components is None else y @ self.components)
        return np.exp(np.minimum(values, 700), out=values, where=self.logarithms.outputs)

    def rmse(self, model: Model, rows: Rows, errors: Floats) -> tuple[float, ...]:
        """In the user's units, from a model's scaled sums of squares."""
        if self.components is None and not self.logarithms.outputs.any():
            return tuple((rows.rmse(errors) * self.outputs.spread).tolist())
        rows = rows.take(slice(0, None, -(-rows.n // _SAMPLE)))
        misses = self.decode(model.predict(rows.x)) - self.decode(rows.y)
        return tuple(np.nan_to_num(root_mean_squares([(misses, rows.root_weights**2)])).tolist())

    def sizes(self, model: Model) -> tuple[int, ...]:
        return (len(self.inputs.centre), *model.hidden, len(self.outputs.centre))

    def unscaled_inputs(self, x: Floats) -> Floats:
        """Positive columns as the user gave them, up to a factor, for a model that chooses its own powers."""
        return _unscaled(x, self.zeros[0], self.logarithms.inputs, self.inputs.spread)

    def unscaled_outputs(self, y: Floats) -> Floats:
        compressed = self.components is not None
        return y if compressed else _unscaled(y, self.zeros[1], self.logarithms.outputs, self.outputs.spread)

    def rescaled_outputs(self, y: Floats) -> Floats:
        if self.components is not None:
            return y
        logged = self.logarithms.outputs
        return np.where(logged, np.log(np.maximum(y, 1e-300)) * self.outputs.gain, y + self.zeros[1])

    def scale(self, chain: Model) -> Model:
        """A chain between the columns, or their logarithms, as one between the scaled rows."""
        layers = [layer.copy() for layer in chain.layers]
        first, last = layers[0], layers[-1]
        first[:, -1] += first[:, :-1] @ self.inputs.centre
        first[:, :-1] *= self.inputs.spread
        last[:, -1] -= self.outputs.centre
        last *= self.outputs.gain[:, None]
        return Model(layers, chain.activations)

    def graph(self, model: Model) -> Graph:
        """In the user's units: the scaling and the compression are folded into the weights."""
        layers, activations = [layer.copy() for layer in model.layers], model.activations
        if self.components is not None:
            layers[-1] = self.components.T @ layers[-1]
        if activations[-1] != "identity" and not self.outputs.is_identity:
            layers.append(np.eye(model.sizes[-1], model.sizes[-1] + 1))
            activations = (*activations, "identity")
        first, last = layers[0], layers[-1]
        first[:, :-1] *= self.inputs.gain
        first[:, -1] -= first[:, :-1] @ self.inputs.centre
        last *= self.outputs.spread[:, None]
        last[:, -1] += self.outputs.centre
        return wrap(Model(layers, activations), self.logarithms)

    def _scale_outputs(self, y: Any) -> Floats:
        return self.outputs.scale(take_logarithms(y, self.logarithms.outputs))


def root_mean_squares(parts: Any) -> Floats:
    """By column, from blocks of misses with their rows' weights. NaN is left out; a column of it gives NaN."""
    norms = totals = np.zeros(())
    for misses, weights in parts:
        known = ~np.isnan(misses)
        sizes = np.where(known, abs(misses), 0)
        largest = sizes.max(axis=0) + 1e-300  # so that the squares neither overflow nor vanish
        norms = np.hypot(norms, largest * np.sqrt(weights @ np.square(sizes / largest)))
        totals = totals + weights @ known
    result: Floats = norms / np.sqrt(np.where(totals > 0, totals, np.nan))
    return result


def _by_columns(values: Any, logged: Any, measure: Callable[[Floats], Affine]) -> Affine:
    parts = [
        measure(take_logarithms(values[:, some], logged[some])) for some in blocks(len(logged), len(values) // 8 + 1)
    ]
    return Affine(*map(np.concatenate, zip(*parts, strict=True)))


def _unscaled(values: Floats, zeros: Floats, logged: Any, spread: Floats) -> Floats:
    result: Floats = values - zeros
    result[:, logged] = np.exp(values[:, logged] * spread[logged])
    return result

"""Trains one structure by SOAP, on minibatches. src/train/soap.pyx takes the steps.

A step's cost grows with the weights, and not with their square or with the rows, so this is the method for deep
networks, long tables and wide ones.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _train
from ..._arguments.tables import Floats, Names
from ..._model.activations import parse_activation
from .model import Model, Rows
from .objective import Fit
from .sweeps import measure
from .team import Team

MANY_INPUTS = 20  # of more, most are likely to be idle
GOING_ON = 0.12  # the pace for a network that has been trained

_ROUND = 20  # steps between renewals of the axes
_WARM_UP = 0.05  # of the steps; from there the rate falls linearly to 0
_RATE, _LASSO_RATE = 0.08, 0.012  # for a layer of 32 units; the lasso's kink needs shorter steps
_SHRINKAGE, _SHORT_RUN = 1.0, 6e9  # the weight decay over all steps of so much work; longer runs are for clean rows
_LASSO = (0.1, 1.0)  # over the root of the rows: at most, and as a multiple of the error
_MOST_CONTRAST = 30.0  # in the emphasis


class Plan(NamedTuple):
    work: float
    pace: float = 1.0  # a factor on the rate
    lasso: bool = False  # whether to drive the weights of idle inputs to 0
    emphasis: Floats | None = None  # a factor on each output's errors


def draw_deep(sizes: Sequence[int], activations: Names, rng: np.random.Generator) -> Model:
    """A start that keeps the signals' size through many layers (He et al., 2015)."""
    layers = []
    for (n_in, n_out), before in zip(pairwise(sizes), ("silu", *activations), strict=False):
        gain = 1.0 if before in ("identity", "tanh") or n_in > 4 * n_out else 1.4
        layers.append(np.column_stack([rng.normal(0, gain / np.sqrt(n_in), (n_out, n_in)), rng.normal(0, 0.3, n_out)]))
    layers[-1] *= 0.1
    return Model(layers, activations)


def batch_size(work: float, n_rows: int) -> int:
    return min(64 * int(np.clip(round(2 * (work / _SHORT_RUN) ** 0.33), 2, 16)), n_rows)


def step_work(sizes: Sequence[int], batch: int) -> float:
    shapes = [(n_out, n_in + 1) for n_in, n_out in pairwise(sizes)]
    passes = sum(1.9 * units * fan + 14 * (units + fan) for units, fan in shapes)
    rotations = sum(units * fan * side for units, fan in shapes for side in (units, fan) if side <= _train.MOST_ROTATED)
    return batch * passes + 3.0 * rotations + 2.5e5 * len(shapes)


def train(model: Model, rows: Rows, plan: Plan, team: Team, rng: np.random.Generator) -> Fit:
    sizes, batch = model.sizes, batch_size(plan.work, rows.n)
    n_steps = _ROUND * math.ceil(plan.work / step_work(sizes, batch) / _ROUND)
    progress = (np.arange(n_steps) + 0.5) / n_steps
    rate = (_LASSO_RATE if plan.lasso else _RATE) * math.sqrt(32 / max(32, *model.hidden, 0))
    rates = plan.pace * rate * np.minimum(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))

    parameters = model.parameters().astype(np.float32)
    layout = _train.Layout(sizes, batch, True, True, curved=False)
    activations = [parse_activation(name) for name in model.activations]
    sweeper = _train.Sweeper(layout, activations, rows.x, rows.y, rows.root_weights, 1, team.checkpoint, single=True)
    if plan.emphasis is not None:
        sweeper.emphasis[:] = np.maximum(plan.emphasis / plan.emphasis.max(), 1 / _MOST_CONTRAST)
    shrinkage = _SHRINKAGE * (1 if plan.lasso else min(math.sqrt(_SHORT_RUN / plan.work), 1))
    soap = _train.Soap(sweeper, parameters, shrinkage / (rate * n_steps / 2), rotates_inputs=not plan.lasso)
    error, epochs = 1.0, 0
    for k, batches in enumerate(_draw_batches(rows.n, batch, n_steps // _ROUND, rng)):
        lasso = batch * min(_LASSO[0], _LASSO[1] * math.sqrt(error)) / math.sqrt(rows.n) if plan.lasso else 0.0
        error = soap.advance(batches, rates[k * _ROUND :], lasso)
        done = math.ceil((k + 1) * _ROUND * batch / rows.n)
        team.count_epochs(done - epochs)
        epochs = done
    model = model.with_parameters(parameters.astype(float))
    return Fit(model, measure(model, rows, team), epochs, "converged", plan.work)


def _draw_batches(n_rows: int, batch: int, n_rounds: int, rng: np.random.Generator) -> Iterator[NDArray[np.intp]]:
    """Row numbers, (steps, batch), for each round. Every row has its turn before any has another."""
    waiting, count = np.empty(0, np.intp), _ROUND * batch
    for _ in range(n_rounds):
        if len(waiting) < count:
            turns = np.tile(np.arange(n_rows), (math.ceil(count / n_rows), 1))
            waiting = np.append(waiting, rng.permuted(turns, axis=1))
        yield waiting[:count].reshape(_ROUND, batch)
        waiting = waiting[count:]

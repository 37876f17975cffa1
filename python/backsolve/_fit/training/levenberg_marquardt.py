"""Trains one structure by Levenberg-Marquardt, on all rows at once. src/train/descent.pyx takes the steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ... import _train
from ..._arguments.tables import Floats
from .evidence import Evidence, emphasis_for, share_used
from .model import FEW_OUTPUTS, Model, Rows
from .objective import Fit, Objective, Prior, penalised
from .sweeps import CURVATURE, Costs, Sweeps, layout_of
from .team import Team

_PINNED = 1e40  # the ridge that holds a pruned weight at 0: its steps are negligible, and dropped
_EXACT = 1e-26  # a mean squared error that is only rounding
_CATCH_UP = 4  # updates of the evidence
_EXTRA_STEPS = (2, 40)  # the least and the most in an epoch
_SINGLE_ROUNDING = 3e-7  # of J'J in float32, for each row; it does no harm while the diagonal gets more than that


@dataclass(frozen=True)
class Schedule:
    epochs: int
    tolerance: float = 1e-4  # stop when each of the last few epochs gained less than this share
    extra_work: float = 1.0  # on extra steps, against that of the damped step; 0 is the textbook method
    first_update: int = 2  # the epoch at which the evidence is first consulted
    update_every: int = 2
    by_layer: bool = False  # see Evidence
    count_freedom: bool = False


def epoch_work(sizes: Sequence[int], output_activation: str, n_rows: int) -> float:
    """About what an epoch costs on the usual schedule."""
    costs = Costs.of(layout_of(sizes, output_activation, n_rows), n_rows)
    return costs.curvature + 2.3 * costs.factorisation + 1.2 * _extra_steps(costs, 1.0) * costs.gradient


def _extra_steps(costs: Costs, extra_work: float) -> int:
    steps = extra_work * (costs.curvature + costs.factorisation) / costs.gradient
    return int(np.clip(steps, *_EXTRA_STEPS)) if extra_work else 0


def train(model: Model, rows: Rows, objective: Objective, schedule: Schedule, prior: Prior, team: Team) -> Fit:
    training, goal = _Training(model, rows, objective, schedule, prior, team), objective.goal
    descent, learns = training.descent, objective.decay is None
    epochs = slow_epochs = 0
    stop_reason = "max_epochs"
    while epochs < schedule.epochs:
        since = epochs - schedule.first_update
        updates = learns and since >= 0 and since % schedule.update_every == 0
        if updates and epochs:
            training.weigh_outputs()
        training.linearise()
        if goal and goal.met_by(descent.errors):
            break
        if updates:  # a trained start is not moved until the decay has caught up with it
            for _ in range(_CATCH_UP if epochs == 0 and prior.decays is None else 1):
                training.update_decays()
        moved = descent.advance(training.ridge())
        epochs += 1
        team.count_epochs(1)
        slow = descent.objective >= (1 - schedule.tolerance) * descent.previous_objective
        slow_epochs = slow_epochs + 1 if slow else 0
        if goal and goal.met_by(descent.errors):
            break
        # A new decay may set it moving again, so it has to rest through an update.
        settled = since >= 0 and slow_epochs > schedule.update_every if learns else not moved or slow_epochs >= 2
        if settled or descent.errors.sum() <= _EXACT * rows.y.size:
            stop_reason = "converged"
            break
    if not schedule.epochs:
        training.linearise()
    return training.result(epochs, "goal" if goal and goal.met_by(descent.errors) else stop_reason)


class _Training:
    """The descent and its ridge.

    An output's errors get their emphasis by scaling its targets and its weights, so the kernels need not know of it.
    """

    def __init__(
        self, model: Model, rows: Rows, objective: Objective, schedule: Schedule, prior: Prior, team: Team
    ) -> None:
        m, goal = model.sizes[-1], objective.goal
        self._objective, self._schedule, self._given_rows = objective, schedule, rows
        self._weighs = m > 1 and model.activations[-1] == "identity" and not rows.alike
        self._weighs &= objective.decay is None and not (goal or objective.sparsity)
        self._own_ridges = self._weighs and m <= FEW_OUTPUTS
        self._parameters, self._emphasis = model.parameters(), np.ones(m)
        self._model = model.with_parameters(self._parameters)  # views, which move with the descent
        self._rows = replace(rows, y=rows.y.copy()) if self._weighs else rows
        self._penalised, self._pinned = penalised(model), objective.pinned(model)
        shared_ridge = not (objective.sparsity or objective.keep_zeros or self._own_ridges)
        self._sweeps = Sweeps(model, self._rows, team, CURVATURE, shared_ridge)
        self._costs = Costs.of(self._sweeps.layout, rows.n)
        extra_steps = _extra_steps(self._costs, schedule.extra_work)
        self.descent = _train.Descent(
            self._sweeps.layout, self._sweeps, self._parameters, team.checkpoint, not extra_steps, extra_steps
        )
        # Whoever sets a goal says that the noise is below it.
        most_noise = goal.sse / rows.n / goal.units.sum() if goal and goal.sse and goal.units.any() else math.inf
        self._evidence = Evidence(model, prior.decays, schedule.by_layer, objective.sparsity > 0, most_noise)
        if self._weighs and prior.emphasis is not None:
            self._set_emphasis(prior.emphasis)

    def linearise(self) -> None:
        diagonal = self.descent.damping + np.median(self.ridge())
        self._sweeps.roughly = bool(self._schedule.extra_work and diagonal > _SINGLE_ROUNDING * self._rows.n)
        self.descent.linearise()

    def ridge(self) -> Floats:
        objective = self._objective
        ridge: Floats = (self._evidence.ridge if objective.decay is None else objective.decay) + _PINNED * self._pinned
        if objective.sparsity:  # the parabola that touches the penalty from above: lowering one lowers the other
            ridge += objective.sparsity * self._penalised * _train.penalize(self._parameters, objective.smoothing)[1]
        if self._own_ridges:  # the prior is on the weights before their emphasis
            self._model.with_parameters(ridge).layers[-1][:] /= self._emphasis[:, None] ** 2
        return ridge

    def update_decays(self) -> None:
        weights = (self._unweighted() if self._own_ridges else self._model).parameters()
        gamma = self.descent.determination(self.ridge())
        self._evidence.update(self._model, self._rows, weights, gamma, self.descent.errors.sum())

    def weigh_outputs(self) -> None:
        if self._weighs:
            self._set_emphasis(emphasis_for(self._rows, self._rows.rmse(self.descent.errors) / self._emphasis))

    def result(self, epochs: int, stop_reason: str) -> Fit:
        descent, costs, used = self.descent, self._costs, math.nan
        if self._schedule.count_freedom:
            used = share_used(self._model, self._rows, descent.determination(self.ridge()))
        work = epochs * costs.curvature + descent.n_factorisations * costs.factorisation
        work += descent.n_gradients * costs.gradient
        prior = Prior(self._evidence.decays, self._emphasis)
        return Fit(self._unweighted(), descent.errors / self._emphasis**2, epochs, stop_reason, work, prior, used)

    def _set_emphasis(self, emphasis: Floats) -> None:
        self._model.layers[-1][:] *= (emphasis / self._emphasis)[:, None]
        np.multiply(self._given_rows.y, emphasis, out=self._rows.y)
        self._emphasis = emphasis
        self._sweeps.forget()

    def _unweighted(self) -> Model:
        return self._model.scale_outputs(1 / self._emphasis)

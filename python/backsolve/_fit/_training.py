"""Trains one structure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import _train
from .._arguments.tables import Floats
from ._decay import Evidence, share_used
from ._model import Model, Rows
from ._sweeps import CURVATURE, GRADIENT, Costs, Sweeps, layout_of
from ._threads import Team

_PINNED = 1e40  # the ridge that holds a pruned weight at 0: its steps are negligible, and dropped
_EXACT = 1e-26  # a mean squared error that is only rounding
_CATCH_UP = 4  # updates of the evidence
_EXTRA_STEPS = (2, 40)  # the least and the most in an epoch
_STEPS_BETWEEN_REPORTS = 500


@dataclass(frozen=True)
class Goal:
    sse: float
    units: Floats  # what turns each output's scaled sum of squares into the user's

    def met_by(self, errors: Floats) -> bool:
        return bool(self.units @ errors <= self.sse)


@dataclass(frozen=True)
class Recipe:
    """How to train. The objective is SSE / 2 + decay * sum(weight²) / 2 + sparsity * sum(penalty(weight))."""

    epochs: int
    decay: float | None  # None to take it from the evidence
    goal: Goal | None = None
    sparsity: float = 0.0
    smoothing: float = 0.0
    keep_zeros: bool = False

    gradient: bool = False
    step: float | None = None

    plain: bool = False  # textbook Levenberg-Marquardt
    tolerance: float = 1e-4  # stop when each of the last few epochs gained less than this share
    effort: float = 1.0  # work on extra steps, against that of the damped step
    first_decays: Floats | float | None = None  # where the evidence starts from, if that is known
    first_update: int = 2  # the epoch at which the evidence is first consulted
    update_every: int = 2
    by_layer: bool = False  # see Evidence
    count_freedom: bool = False
    emphasis: Floats | None = None  # a factor on each output's errors; for a linear output layer


@dataclass(frozen=True)
class Fit:
    model: Model
    errors: Floats  # each output's sum of squares
    epochs: int
    stop_reason: str
    work: float = 0.0
    decays: Floats | float = 0.0
    share_used: float = math.nan  # of the data's degrees of freedom, if the recipe asked for it


def train(model: Model, rows: Rows, recipe: Recipe, team: Team) -> Fit:
    method, emphasis = _by_gradient if recipe.gradient else _by_levenberg_marquardt, recipe.emphasis
    if emphasis is None:
        return method(model, rows, recipe, team)
    fit = method(model.scale_outputs(emphasis), rows._replace(y=rows.y * emphasis), recipe, team)
    return replace(fit, model=fit.model.scale_outputs(1 / emphasis), errors=fit.errors / emphasis**2)


def epoch_work(sizes: Sequence[int], output_activation: str, n_rows: int) -> float:
    """About what an epoch costs with the usual recipe."""
    costs = Costs.of(layout_of(sizes, output_activation, n_rows), n_rows)
    return costs.curvature + 2.3 * costs.factorisation + 1.2 * _extra_steps(costs, 1.0) * costs.gradient


def _extra_steps(costs: Costs, effort: float) -> int:
    return int(np.clip(effort * (costs.curvature + costs.factorisation) / costs.gradient, *_EXTRA_STEPS))


def _penalised(model: Model) -> Floats:
    """1 for the parameters that sparsity acts on, which are all but the output biases."""
    marks = model.with_parameters(np.ones(model.n_parameters))
    marks.layers[-1][:, -1] = 0
    return marks.parameters()


def _by_levenberg_marquardt(model: Model, rows: Rows, recipe: Recipe, team: Team) -> Fit:
    parameters, n_values, goal = model.parameters(), rows.y.size, recipe.goal
    model = model.with_parameters(parameters)  # views, which move with the descent
    sweeps = Sweeps(model, rows, team, CURVATURE, shared_ridge=not (recipe.sparsity or recipe.keep_zeros))
    costs = Costs.of(sweeps.layout, rows.n)
    extra_steps = 0 if recipe.plain else _extra_steps(costs, recipe.effort)
    descent = _train.Descent(sweeps.layout, sweeps, parameters, team.checkpoint, recipe.plain, extra_steps)
    # Whoever sets a goal says that the noise is below it.
    most_noise = goal.sse / rows.n / goal.units.sum() if goal and goal.sse and goal.units.any() else math.inf
    evidence = Evidence(model, recipe.first_decays, recipe.by_layer, recipe.sparsity > 0, most_noise)
    penalised = _penalised(model)
    pinned = (parameters == 0) * penalised * recipe.keep_zeros

    def ridge() -> Floats:
        total: Floats = (evidence.ridge if recipe.decay is None else recipe.decay) + _PINNED * pinned
        if recipe.sparsity:  # the parabola that touches the penalty from above, so that lowering one lowers the other
            total += recipe.sparsity * penalised * _train.penalize(parameters, recipe.smoothing)[1]
        return total

    epochs = slow_epochs = 0
    stop_reason = "max_epochs"
    while epochs < recipe.epochs:
        descent.linearise()
        if goal and goal.met_by(descent.errors):
            break
        since = epochs - recipe.first_update
        if recipe.decay is None and since >= 0 and since % recipe.update_every == 0:
            # A trained start is not moved until the decay has caught up with it.
            for _ in range(_CATCH_UP if epochs == 0 and recipe.first_decays is None else 1):
                evidence.update(model, rows, descent.determination(ridge()), descent.errors.sum())
        moved = descent.advance(ridge())
        epochs += 1
        team.count_epochs(1)
        slow = descent.objective >= (1 - recipe.tolerance) * descent.previous_objective
        slow_epochs = slow_epochs + 1 if slow else 0
        if goal and goal.met_by(descent.errors):
            break
        if recipe.decay is None:  # a new decay may set it moving again, so it has to rest through an update
            settled = since >= 0 and slow_epochs > recipe.update_every
        else:
            settled = not moved or slow_epochs >= 2
        if settled or descent.errors.sum() <= _EXACT * n_values:
            stop_reason = "converged"
            break
    if not recipe.epochs:
        descent.linearise()
    if goal and goal.met_by(descent.errors):
        stop_reason = "goal"
    used = share_used(model, rows, descent.determination(ridge())) if recipe.count_freedom else math.nan
    work = epochs * costs.curvature + descent.n_factorisations * costs.factorisation
    work += descent.n_gradients * costs.gradient
    return Fit(model, descent.errors, epochs, stop_reason, work, evidence.decays, used)


def _by_gradient(model: Model, rows: Rows, recipe: Recipe, team: Team) -> Fit:
    parameters, penalised = model.parameters(), _penalised(model)
    descent = _train.GradientDescent(
        Sweeps(model, rows, team, GRADIENT),
        parameters,
        model.sizes[-1],
        free=1.0 - (parameters == 0) * penalised * recipe.keep_zeros,
        sparsity=recipe.sparsity * penalised,
        smoothing=recipe.smoothing,
        decay=recipe.decay or 0.0,
        step=recipe.step or 0.0,
    )
    goal = recipe.goal or Goal(-1.0, np.zeros(model.sizes[-1]))
    fit = Fit(model, descent.errors, 0, "max_epochs")
    while fit.epochs < recipe.epochs and fit.stop_reason == "max_epochs":
        asked = min(_STEPS_BETWEEN_REPORTS, recipe.epochs - fit.epochs)
        taken = descent.advance(asked, goal.units, goal.sse)
        if not math.isfinite(descent.objective):
            raise ValueError(f"gradient descent diverged with step={recipe.step}; expected a smaller step, or None")
        team.count_epochs(taken)
        reason = "goal" if goal.met_by(descent.errors) else "converged" if taken < asked else "max_epochs"
        fit = replace(fit, errors=descent.errors, epochs=fit.epochs + taken, stop_reason=reason)
    return replace(fit, model=model.with_parameters(parameters))

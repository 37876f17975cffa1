"""Full-batch gradient descent with a smoothed L1/2 penalty, which src/train/gradient.pyx carries out.

Huang, Wang, Wen, Yang, Shao and Wang, "Convergence analysis of inverse iterative algorithms for neural networks with
L1/2 penalty", 2015.
"""

import math
from dataclasses import replace

import numpy as np

from ... import _train
from ..training.model import Model, Rows
from ..training.objective import Fit, Goal, Objective, penalised
from ..training.sweeps import GRADIENT, Sweeps
from ..training.team import Team

EPOCHS = 10_000
FIRST_WEIGHTS = 0.5  # they are uniform, up to this size
SMOOTHING = 0.1

_STEPS_BETWEEN_REPORTS = 500


def train(model: Model, rows: Rows, objective: Objective, epochs: int, step: float | None, team: Team) -> Fit:
    parameters = model.parameters()
    descent = _train.GradientDescent(
        Sweeps(model, rows, team, GRADIENT),
        parameters,
        model.sizes[-1],
        free=1.0 - objective.pinned(model),
        sparsity=objective.sparsity * penalised(model),
        smoothing=objective.smoothing,
        decay=objective.decay or 0.0,
        step=step or 0.0,
    )
    goal = objective.goal or Goal(-1.0, np.zeros(model.sizes[-1]))
    fit = Fit(model, descent.errors, 0, "max_epochs")
    while fit.epochs < epochs and fit.stop_reason == "max_epochs":
        asked = min(_STEPS_BETWEEN_REPORTS, epochs - fit.epochs)
        taken = descent.advance(asked, goal.units, goal.sse)
        if not math.isfinite(descent.objective):
            raise ValueError(f"gradient descent diverged with step={step}; expected a smaller step, or None")
        team.count_epochs(taken)
        reason = "goal" if goal.met_by(descent.errors) else "converged" if taken < asked else "max_epochs"
        fit = replace(fit, errors=descent.errors, epochs=fit.epochs + taken, stop_reason=reason)
    return replace(fit, model=model.with_parameters(parameters))

"""What a method of training is asked to minimise, and what it gives back."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._arguments.tables import Floats
from .model import Model


@dataclass(frozen=True)
class Goal:
    sse: float
    units: Floats  # what turns each output's scaled sum of squares into the user's

    def met_by(self, errors: Floats) -> bool:
        return bool(self.units @ errors <= self.sse)


@dataclass(frozen=True)
class Objective:
    """SSE / 2 + decay * sum(weight²) / 2 + sparsity * sum(penalty(weight)), as far down as the goal."""

    decay: float | None = None  # None to take it from the evidence
    goal: Goal | None = None
    sparsity: float = 0.0
    smoothing: float = 0.0
    keep_zeros: bool = False

    def pinned(self, model: Model) -> Floats:
        """1 for the parameters that must stay 0."""
        pinned: Floats = (model.parameters() == 0) * penalised(model) * self.keep_zeros
        return pinned


class Prior(NamedTuple):
    """What the evidence has shown so far, for a later training to start from."""

    decays: Floats | float | None = None
    emphasis: Floats | None = None  # a factor on each output's errors


@dataclass(frozen=True)
class Fit:
    model: Model
    errors: Floats  # each output's sum of squares
    epochs: int
    stop_reason: str
    work: float = 0.0
    prior: Prior = Prior()  # noqa: RUF009  (it is immutable)
    share_used: float = math.nan  # of the data's degrees of freedom, if that was asked for


def penalised(model: Model) -> Floats:
    """1 for the parameters that sparsity acts on, which are all but the output biases."""
    marks = model.with_parameters(np.ones(model.n_parameters))
    marks.layers[-1][:, -1] = 0
    return marks.parameters()

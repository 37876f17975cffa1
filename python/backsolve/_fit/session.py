"""What the steps of one fit share: its options, its random numbers, and the record of what was trained."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .. import _core
from .._arguments.tables import Floats, Names
from .._model.report import Stage
from .data.coding import Coding
from .folds import HeldOut
from .options import Options
from .training import levenberg_marquardt, soap
from .training.model import Model, Rows
from .training.objective import Fit, Goal, Objective, Prior
from .training.sweeps import measure
from .training.team import Item, Result, Team

# The work that a fit of so many rows may take at an effort of 1. A recent core does 3e10 to 7e10 a second.
_BUDGETS = {100: 4e10, 300: 7e10, 1000: 1.4e11, 2000: 2.6e11, 50_000: 2.6e11, 1_000_000: 1.2e12}


class Outcome(NamedTuple):
    model: Model
    stop_reason: str
    held_out: HeldOut | None = None


@dataclass
class Session:
    options: Options
    team: Team
    rng: np.random.Generator
    coding: Coding
    goal: Goal | None = None
    kept_epochs: int = 0
    work: float = 0.0
    history: list[Stage] = field(default_factory=list)

    @property
    def epochs(self) -> int:
        return sum(stage.epochs for stage in self.history)

    @property
    def epochs_left(self) -> int:
        return (self.options.max_epochs or sys.maxsize) - self.kept_epochs - self.epochs

    @contextmanager
    def keeping_epochs(self, share: float) -> Iterator[None]:
        """Keep a share of the epochs that are left for what comes afterwards."""
        kept = int(share * self.epochs_left)
        self.kept_epochs += kept
        yield
        self.kept_epochs -= kept

    def budget(self, n_rows: int) -> float:
        rows, work = np.log(list(_BUDGETS.items())).T
        return self.options.effort * float(np.exp(np.interp(np.log(n_rows), rows, work)))

    def activations(self, depth: int) -> Names:
        """For a grown network with this many hidden layers."""
        return self.options.activations[:1] * depth + self.options.activations[-1:]

    def max_width(self, usual: int = _core.MAX_WIDTH) -> int:
        return self.options.max_width or usual

    def epoch_work(self, sizes: Sequence[int], n_rows: int) -> float:
        return levenberg_marquardt.epoch_work(sizes, self.options.activations[-1], n_rows)

    def aside(self) -> "Session":
        """A session with a record of its own."""
        return Session(self.options, self.team, self.rng.spawn(1)[0], self.coding, self.goal)

    def side_by_side(self, task: Callable[["Session", Item], Result], items: Sequence[Item]) -> list[Result]:
        """Run tasks on the team's threads. Only the last stage of each is recorded."""
        sessions = [self.aside() for _ in items]
        results = self.team.map(lambda k: task(sessions[k], items[k]), range(len(items)))
        for session in sessions:
            self.work += session.work
            self.history += [replace(stage, epochs=session.epochs) for stage in session.history[-1:]]
        return results

    def train(
        self,
        purpose: str,
        model: Model,
        rows: Rows,
        schedule: levenberg_marquardt.Schedule,
        prior: Prior,
        objective: Objective | None = None,
    ) -> Fit:
        objective = objective or Objective(self.options.decay, self.goal)
        schedule = replace(schedule, epochs=min(schedule.epochs, self.epochs_left))
        return self.record(purpose, levenberg_marquardt.train(model, rows, objective, schedule, prior, self.team), rows)

    def train_deep(self, purpose: str, model: Model, rows: Rows, plan: soap.Plan) -> Fit:
        return self.record(purpose, soap.train(model, rows, plan, self.team, self.rng), rows)

    def record(self, purpose: str, fit: Fit, rows: Rows) -> Fit:
        self.work += fit.work
        rmse = self.coding.rmse(fit.model, rows, fit.errors)
        self.history.append(Stage(self.coding.sizes(fit.model), purpose, fit.epochs, rmse, None))
        return fit

    def test(self, model: Model, held_out: Rows) -> Floats:
        """The scaled RMSE of the model that was trained last, which also goes on record."""
        errors = measure(model, held_out, self.team)
        self.history[-1] = replace(self.history[-1], held_out_rmse=self.coding.rmse(model, held_out, errors))
        return held_out.rmse(errors)

"""What the steps of one fit share: its options, its random numbers, and the record of what was trained."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from .. import _core
from .._arguments.tables import Floats, Names
from .._model.report import Stage
from ._model import Model, Rows
from ._options import Options
from ._threads import Team
from ._training import Fit, Goal, Recipe, epoch_work, train


@dataclass
class Session:
    options: Options
    team: Team
    rng: np.random.Generator
    goal: Goal | None
    output_spread: Floats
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

    def activations(self, depth: int) -> Names:
        """For a grown network with this many hidden layers."""
        return self.options.activations[:1] * depth + self.options.activations[-1:]

    def max_width(self, usual: int = _core.MAX_WIDTH) -> int:
        return self.options.max_width or usual

    def epoch_work(self, sizes: Sequence[int], n_rows: int) -> float:
        return epoch_work(sizes, self.options.activations[-1], n_rows)

    def train(self, purpose: str, model: Model, rows: Rows, recipe: Recipe) -> Fit:
        fit = train(model, rows, replace(recipe, epochs=min(recipe.epochs, self.epochs_left)), self.team)
        self.record(purpose, fit, rows)
        return fit

    def record(self, purpose: str, fit: Fit, rows: Rows) -> None:
        self.work += fit.work
        self.history.append(Stage(fit.model.sizes, purpose, fit.epochs, self.unscale(rows.rmse(fit.errors)), None))

    def record_held_out(self, rmse: Floats) -> None:
        self.history[-1] = replace(self.history[-1], held_out_rmse=self.unscale(rmse))

    def unscale(self, rmse: Floats) -> tuple[float, ...]:
        return tuple((rmse * self.output_spread).tolist())

"""Growth: train a structure, ask a strategy for the next, and stop when it has none.

The two strategies here add a unit at a time, first to one hidden layer and then to a second, as in Yang, Tang, Wang
and Qiu, "Neural Network Structure Optimization Based on Improved LMBP Algorithm".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._arguments.tables import Floats
from ._model import Model, Rows, draw_uniform
from ._options import MAX_FACTORISED, count_factorised
from ._session import Session
from ._sweeps import measure
from ._training import Fit, Recipe
from ._units import SHARP, deepen, widen, without_units

_PUBLISHED_WIDTH = 5
_GUIDED_WIDTH = 20

_CHEAP_EPOCH = 2e7  # work; above it, guided growth takes strides and tries one candidate instead of three
_CHARGE = 1.4  # for each degree of freedom; with 1, cross-validation favours interpolation (Kim and Gu, 2004)
_MOST_OPTIMISM = 2.0  # of that estimate; further below the held-out error, it is only a sign of interpolation
_PATIENCE = 5  # units that redrawn growth adds in vain before it stops, when it has no goal
_WORTH_A_STAGE = 0.99  # a larger network has to beat a smaller one by this factor
_NEGLIGIBLE = 1e-7  # of an output's spread; keeps an output that is fitted exactly from ruling the score


@dataclass(frozen=True)
class Proposal:
    starts: Sequence[Model]  # trained in turn, and the best is kept
    rows: Rows
    recipe: Recipe


@dataclass(frozen=True, eq=False)
class Trial:
    fit: Fit
    rmse: Floats  # on the rows it was trained on
    held_out_rmse: Floats | None
    score: float  # lower is better
    optimism: float = 1.0  # the score over what the training rows alone would suggest

    @property
    def model(self) -> Model:
        return self.fit.model


Strategy = Callable[[Sequence[Trial]], Proposal | str]  # a string is the reason to stop


def grow(session: Session, first: Proposal, strategy: Strategy, held_out: Rows | None) -> tuple[list[Trial], str]:
    trials: list[Trial] = []
    proposal: Proposal | str = first
    while not isinstance(proposal, str):
        attempts = []
        for start in proposal.starts:
            fit = session.train("growth", start, proposal.rows, proposal.recipe)
            attempts.append(_judge(session, fit, proposal.rows, held_out))
            if fit.stop_reason == "goal":
                return [*trials, attempts[-1]], "goal"
            if not session.epochs_left:
                return trials + attempts, "max_epochs"
        trials.append(min(attempts, key=lambda attempt: attempt.score))
        proposal = strategy(trials)
    return trials, proposal


def of_depth(trials: Sequence[Trial], depth: int) -> list[Trial]:
    return [trial for trial in trials if len(trial.model.hidden) == depth]


def best_of(trials: Sequence[Trial]) -> Trial:
    """The smallest network that scores about as well as any."""
    least = min(trial.score for trial in trials)
    good = [trial for trial in trials if _WORTH_A_STAGE * trial.score <= least]
    return min(good, key=lambda trial: trial.model.n_parameters)


def expected_rmse(fit: Fit, rows: Rows) -> float:
    """The error to expect on unseen rows, by generalised cross-validation (Craven and Wahba, 1979)."""
    return _typical(rows.rmse(fit.errors)) / max(1 - _CHARGE * fit.share_used, 1e-2)


def _typical(rmse: Floats) -> float:
    """The geometric mean, so that every output counts alike."""
    return float(np.exp(np.log(rmse + _NEGLIGIBLE + 0.01 * rmse.mean()).mean()))


def _judge(session: Session, fit: Fit, rows: Rows, held_out: Rows | None) -> Trial:
    rmse = rows.rmse(fit.errors)
    if session.goal:
        return Trial(fit, rmse, None, float(session.goal.units @ fit.errors))
    if held_out is None:
        return Trial(fit, rmse, None, expected_rmse(fit, rows))
    held_out_rmse = held_out.rmse(measure(fit.model, held_out, session.team))
    session.record_held_out(held_out_rmse)
    # Few held-out rows are a noisy judge, and the estimate from the training rows is a lenient one.
    trust = 0.2 + 0.7 * held_out.n / (held_out.n + 40)
    measured, expected = _typical(held_out_rmse), expected_rmse(fit, rows)
    score = measured**trust * max(expected, measured / _MOST_OPTIMISM) ** (1 - trust)
    return Trial(fit, rmse, held_out_rmse, score, score / expected)


def _next_widths(sizes: Sequence[int], cap: int, stride: int) -> tuple[int, ...] | None:
    """The hidden widths that follow, or None if growth has to end."""
    hidden = tuple(sizes[1:-1])
    options = []
    if hidden and hidden[-1] < cap:
        options.append((*hidden[:-1], min(hidden[-1] + stride, cap)))
    if len(hidden) < 2:
        options.append((*hidden, 1))
    return next((widths for widths in options if count_factorised((sizes[0], *widths, 1)) <= MAX_FACTORISED), None)


def redrawing(session: Session, rows: Rows, recipe: Recipe) -> Strategy:
    """The published strategy: every structure starts from fresh weights."""

    def propose(trials: Sequence[Trial]) -> Proposal | str:
        if not session.goal and not any(trial is best_of(trials) for trial in trials[-_PATIENCE:]):
            return "no_gain"
        sizes = trials[-1].model.sizes
        hidden = _next_widths(sizes, session.max_width(_PUBLISHED_WIDTH), 1)
        if hidden is None:
            return "max_width"
        start = draw_uniform((sizes[0], *hidden, sizes[-1]), session.activations(len(hidden)), 1.0, session.rng)
        return Proposal([start], rows, recipe)

    return propose


def guiding(session: Session, rows: Rows, recipe: Recipe) -> Strategy:
    """Keeps what was learnt, and tries the new units that promise most."""
    activation, cap = session.options.activations[0], session.max_width(_GUIDED_WIDTH)

    def propose(trials: Sequence[Trial]) -> Proposal | str:
        model = trials[-1].model
        going_on = replace(recipe, first_decays=trials[-1].fit.decays if model.hidden else None)
        cheap = session.epoch_work(model.sizes, rows.n) < _CHEAP_EPOCH
        hidden = _next_widths(model.sizes, cap, 1 if cheap else 2 + model.sizes[-2] // 3)
        if hidden is None:
            return "max_width"
        if len(hidden) > len(model.hidden):
            if model.hidden:
                deeper = deepen(model, activation, rows, session.rng)
                if deeper.hidden[-1] > cap or count_factorised(deeper.sizes) > MAX_FACTORISED:
                    return "max_width"
                return Proposal([deeper], rows, recipe)
            model = without_units(model, activation)
        count, choices = hidden[-1] - model.hidden[-1], 3 if cheap else 1
        starts = widen(model, len(hidden) - 1, count, rows, session.rng, SHARP, choices)
        return Proposal(starts, rows, going_on)

    return propose

"""Guided growth without a goal: networks of one and of two hidden layers widen in strides, and race each other."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arguments.tables import Floats
from ._growth import Proposal, Trial, best_of, of_depth
from ._model import Rows, draw_gentle
from ._options import MAX_FACTORISED, count_factorised
from ._session import Session
from ._training import Recipe
from ._units import widen_to

STAGE_EPOCHS = 14

_FIRST_WIDTHS = {1: 2, 2: 5}  # by depth
_HEAD_START = 4  # more epochs for a depth's first network, which starts from nothing
_MOST_CONTRAST = 1e4  # between decays; past it an input could never come back
_STRIDE = 1.55
_FAIR_WIDTH = 12  # narrower networks can fail just for being narrow, and are no reason to give up
_FAR_BEHIND = 1.3  # a depth drops out when it scores this much worse than the other does with no more weights
_SHARE, _MOST_SHARE = 0.3, 0.8  # of the budget: the second while a committee, which gets the rest, would help little
_DECISIVE = 0.8  # a stride that cuts the score by this factor calls for another
_EASING, _MOST_DECAY = 0.3, 0.02  # after a stride: a factor on the decay, and a limit
_GOOD_ENOUGH = 5e-3  # of the outputs' spread; below it further digits are worth less waiting
_PRECISE = 2e-5  # of the outputs' spread
_ROWS_PER_WEIGHT, _LEAST_ROWS = 25, 2000  # small networks are tried on part of a large table


def budget(n_rows: int, score: float) -> float:
    """The work for a whole default fit: on a recent core a second for 300 rows, and three for 10,000."""
    return max(min(1.5e8 * n_rows, 1e11 * (n_rows / 800) ** 0.12), 1e10) * (0.5 if score < _GOOD_ENOUGH else 1)


def emphasis_after(trial: Trial) -> Floats | None:
    """Output scales that make the objective the sum of the RMSEs, so that a noisy output does not drown the rest."""
    if len(trial.rmse) == 1 or trial.model.activations[-1] != "identity" or not trial.rmse.any():
        return None
    rmse = np.maximum(trial.rmse if trial.held_out_rmse is None else trial.held_out_rmse, 1e-3 * trial.rmse.max())
    emphasis: Floats = np.minimum(np.sqrt(np.median(rmse) / rmse), 3)
    return emphasis


class Strides:
    def __init__(self, session: Session, rows: Rows, recipe: Recipe) -> None:
        self._session, self._rows, self._recipe = session, rows, recipe
        self._cap = session.max_width()

    def __call__(self, trials: Sequence[Trial]) -> Proposal | str:
        best = best_of(trials)
        if best.score < _PRECISE:
            return "precise"
        lines = [of_depth(trials, depth) for depth in (1, 2)]
        hopeful = [(depth, line) for depth, line in enumerate(lines, 1) if _is_hopeful(line, trials)]
        if not hopeful:
            return "no_gain"
        options = [(sizes, line) for depth, line in hopeful if (sizes := self._next_sizes(depth, line))]
        if not options:
            return "max_width"
        for sizes, line in sorted(options, key=lambda option: count_factorised(option[0])):
            if self._is_affordable(sizes, line, trials):
                return self._propose(sizes, line, best)
        return "budget"

    def _rows_for(self, sizes: Sequence[int]) -> Rows:
        return self._rows.take(slice(max(_LEAST_ROWS, _ROWS_PER_WEIGHT * count_factorised(sizes))))

    def _next_sizes(self, depth: int, line: Sequence[Trial]) -> tuple[int, ...] | None:
        p, m = self._rows.x.shape[1], self._rows.y.shape[1]
        width = min(math.ceil(_STRIDE * line[-1].model.hidden[0]) if line else _FIRST_WIDTHS[depth], self._cap)
        second = min(math.ceil(width * min(0.55 + 0.04 * m, 1.3)), self._cap)  # more outputs need more features
        sizes = (p, *(width, second)[:depth], m)
        if count_factorised(sizes) > MAX_FACTORISED or (line and sizes == line[-1].model.sizes):
            return None
        return sizes

    def _is_affordable(self, sizes: tuple[int, ...], line: Sequence[Trial], trials: Sequence[Trial]) -> bool:
        work = STAGE_EPOCHS * self._session.epoch_work(sizes, self._rows_for(sizes).n)
        if len(trials) == 1:  # even a very wide table gets one try at a hidden layer
            return work < 30 * budget(self._rows.n, trials[0].score)
        best = best_of(trials)
        leads = len(line) > 1 and line[-1] is best and best.score < _DECISIVE * line[-2].score
        underfits = leads or not best.model.hidden or self._rows.n > _ROWS_PER_WEIGHT * best.model.n_parameters
        return self._session.work + work < (_MOST_SHARE if underfits else _SHARE) * budget(self._rows.n, best.score)

    def _propose(self, sizes: tuple[int, ...], line: Sequence[Trial], best: Trial) -> Proposal:
        rows, rng = self._rows_for(sizes), self._session.rng
        recipe = replace(self._recipe, emphasis=emphasis_after(best))
        if not line:
            return Proposal(
                [draw_gentle(sizes, self._session.activations(len(sizes) - 2), rng)],
                rows,
                replace(recipe, epochs=recipe.epochs + _HEAD_START),
            )
        start = widen_to(line[-1].model, sizes, rows, rng)
        return Proposal([start], rows, replace(recipe, first_decays=_eased(line[-1].fit.decays)))


def _eased(decays: Floats | float) -> Floats:
    """Lighter decays, so that new units can take hold, which still favour the inputs that have mattered."""
    least = float(np.min(decays))
    contrasts: Floats = np.minimum(np.asarray(decays) / least, _MOST_CONTRAST)
    return min(_EASING * least, _MOST_DECAY) * contrasts


def _is_hopeful(line: Sequence[Trial], trials: Sequence[Trial]) -> bool:
    """Whether to go on widening the networks of one depth."""
    if not line or line[-1].model.hidden[0] < _FAIR_WIDTH:
        return True
    best, last = best_of(line), line[-1]
    rivals = [trial.score for trial in trials if trial.model.n_parameters <= 1.2 * last.model.n_parameters]
    return any(trial is best for trial in line[-2:]) and best.score <= _FAR_BEHIND * min(rivals)

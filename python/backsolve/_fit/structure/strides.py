"""Growth without a goal: networks of one and of two hidden layers widen in strides, and race each other."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..options import MAX_FACTORISED, count_factorised
from ..session import Session
from ..training.levenberg_marquardt import Schedule
from ..training.model import Model, Rows, draw_gentle
from ..training.objective import Fit, Prior
from ..training.soap import MANY_INPUTS
from .growth import Proposal, Trial, best_of, of_depth
from .units import widen_to

_STAGE_EPOCHS, _MOST_POLISHING_EPOCHS = 14, 60
_HEAD_START = 4  # more epochs for a depth's first network, which starts from nothing
_FIRST_WIDTHS = {1: 2, 2: 5}  # by depth
_STRIDE = 1.55
_FAIR_WIDTH = 12  # narrower networks can fail just for being narrow, and are no reason to give up
_FAR_BEHIND = 1.3  # a depth drops out when it scores this much worse than the other does with no more weights
_EASING, _MOST_DECAY = 0.3, 0.02  # after a stride: a factor on the decay, and a limit
_MOST_CONTRAST = 1e4  # between decays; past it an input could never come back
_ROWS_PER_WEIGHT, _LEAST_ROWS = 25, 2000  # small networks are tried on part of a large table


class Strides:
    """A strategy that may spend so much `work` on rows in random order. It begins with `start`, or with no units."""

    def __init__(self, session: Session, rows: Rows, work: float, start: Model | None = None) -> None:
        self._session, self._rows, self._start = session, rows, start
        self._limit, self._cap = session.work + work, session.max_width()

    def __call__(self, trials: Sequence[Trial]) -> Proposal | str:
        if not trials:
            first = self._start.sizes if self._start else self._rows.sizes(())
            proposal = _stride(self._session, _rows_for(first, self._rows), first, None)
            return proposal._replace(starts=[self._start]) if self._start else proposal
        if self._rows.is_negligible(best_of(trials).score):
            return "precise"
        lines = [of_depth(trials, depth) for depth in (1, 2)]
        hopeful = [(depth, line) for depth, line in enumerate(lines, 1) if _is_hopeful(line, trials)]
        if not hopeful:
            return "no_gain"
        options = [(sizes, line) for depth, line in hopeful if (sizes := self._next_sizes(depth, line))]
        if not options:
            return "max_width"
        sizes, line = min(options, key=lambda option: count_factorised(option[0]))
        rows = _rows_for(sizes, self._rows)
        if self._session.work + _STAGE_EPOCHS * self._session.epoch_work(sizes, rows.n) > self._limit:
            return "budget"
        return _stride(self._session, rows, sizes, line[-1].fit if line else None)

    def _next_sizes(self, depth: int, line: Sequence[Trial]) -> tuple[int, ...] | None:
        m = self._rows.y.shape[1]
        width = min(math.ceil(_STRIDE * line[-1].model.hidden[0]) if line else _FIRST_WIDTHS[depth], self._cap)
        second = min(math.ceil(width * min(0.55 + 0.04 * m, 1.3)), self._cap)  # more outputs need more features
        sizes = self._rows.sizes((width, second)[:depth])
        if count_factorised(sizes) > MAX_FACTORISED or (line and sizes == line[-1].model.sizes):
            return None
        return sizes


def path_to(best: Trial, trials: Sequence[Trial]) -> list[Trial]:
    """The last few trials from which the best one grew, and itself."""
    line = of_depth(trials, len(best.model.hidden))
    return line[: line.index(best) + 1][-3:]


def retrace(session: Session, rows: Rows, path: Sequence[Trial], by_layer: bool) -> Fit:
    """Grow the same structures again, from other weights and on other rows."""
    fit = None
    for trial in path:
        (start,), _, schedule, prior = _stride(session, rows, trial.model.sizes, fit)
        fit = session.train("fold", start, rows, replace(schedule, by_layer=by_layer or schedule.by_layer), prior)
    assert fit
    return fit


def polish(session: Session, fit: Fit, rows: Rows, work: float) -> Model:
    """Train a grown network on, on all rows."""
    epochs = int(np.clip(work / session.epoch_work(fit.model.sizes, rows.n), 2, _MOST_POLISHING_EPOCHS))
    schedule = replace(_schedule(rows), epochs=epochs, first_update=0, count_freedom=False)
    return session.train("refit", fit.model, rows, schedule, fit.prior).model


def _schedule(rows: Rows) -> Schedule:
    wide = rows.x.shape[1] > MANY_INPUTS  # the idle ones have to be found out quickly
    return Schedule(_STAGE_EPOCHS, tolerance=1e-3, update_every=1 if wide else 2, by_layer=wide, count_freedom=True)


def _rows_for(sizes: Sequence[int], rows: Rows) -> Rows:
    return rows.take(slice(max(_LEAST_ROWS, _ROWS_PER_WEIGHT * count_factorised(sizes))))


def _stride(session: Session, rows: Rows, sizes: Sequence[int], before: Fit | None) -> Proposal:
    schedule = _schedule(rows)
    if before is None:
        start = draw_gentle(sizes, session.activations(len(sizes) - 2), session.rng)
        return Proposal([start], rows, replace(schedule, epochs=schedule.epochs + _HEAD_START))
    return Proposal([widen_to(before.model, sizes, rows, session.rng)], rows, schedule, _eased(before.prior))


def _eased(prior: Prior) -> Prior:
    """Lighter decays, so that new units can take hold, which still favour the inputs that have mattered."""
    decays = np.asarray(prior.decays)
    contrasts = np.minimum(decays / decays.min(), _MOST_CONTRAST)
    return prior._replace(decays=min(_EASING * decays.min(), _MOST_DECAY) * contrasts)


def _is_hopeful(line: Sequence[Trial], trials: Sequence[Trial]) -> bool:
    """Whether to go on widening the networks of one depth."""
    if not line or line[-1].model.hidden[0] < _FAIR_WIDTH:
        return True
    best, last = best_of(line), line[-1]
    rivals = [trial.score for trial in trials if trial.model.n_parameters <= 1.2 * last.model.n_parameters]
    return best in line[-2:] and best.score <= _FAR_BEHIND * min(rivals)

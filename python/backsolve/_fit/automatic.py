"""The default fit. Kinds of model compete on held-out rows.

- Small networks, by Levenberg-Marquardt with the evidence, are best on noisy or simple tables, and cheapest to invert.
- Deep ones, by SOAP, are best where the rows hold more detail than a small one can take up.
- A Gaussian process is best on few rows.

If the work allows, the good ones are trained on every fold, and one network learns their blend. Otherwise the best
is trained on, on all rows.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from .._arguments.tables import Floats
from .ensemble.blend import Member, cross_validate
from .ensemble.distillation import distil
from .ensemble.processes import cross_validate_processes
from .folds import Fold, HeldOut, count_groups, draw_folds
from .session import Outcome, Session
from .structure import ladder
from .structure.growth import Trial, best_of, grow, of_depth
from .structure.inputs import find_directions, refine_directions
from .structure.strides import Strides, path_to, polish, retrace
from .training import soap
from .training.evidence import emphasis_for
from .training.model import Model, Rows

LEAST_GROUPS = 6  # for any of this to be judged

_FOLDS, _MANY_ROWS = 5, 1500
_HELD_OUT_OF_MANY, _MOST_FOLDS = 200, 25  # rows in a fold of a long table, unless that makes more folds
_LEAST_ROWS_FOR_SMALL, _LEAST_ROWS_FOR_DEEP, _MOST_ROWS_TO_BLEND = 20, 250, 5000
_LEAST_ROWS_TO_PROJECT = 1000
_WORTH_A_REFIT = 0.05  # a share of the rows, which a deep network has not seen
_CLOSE = 1.6  # a kind that scores this much worse than the best would add nothing to a blend
_FEW_ROWS, _CLEARLY_BETTER = 80, 0.7  # so few tell kinds apart poorly, and a process is the safer one
_WITHIN_REACH = 4.0  # a rung that scores this much worse than another kind is not worth climbing from
_FALLING_FAST = 0.8  # the last rung's score over the one before


def fit_automatically(session: Session, rows: Rows) -> Outcome:
    count = round(_FOLDS * min(math.sqrt(max(session.options.effort, 1)), 4))
    if count_groups(rows) < _LEAST_ROWS_FOR_SMALL and session.options.may_use_soap and rows.y.shape[1] <= 3:
        count = _LEAST_ROWS_FOR_SMALL  # one at a time, since a design of so few has none to spare
    folds = draw_folds(rows, max(count, min(rows.n // _HELD_OUT_OF_MANY, _MOST_FOLDS)), session.rng, count)
    budget = session.budget(rows.n)
    if session.options.may_use_soap and rows.x.shape[1] > soap.MANY_INPUTS and rows.n >= _LEAST_ROWS_TO_PROJECT:
        directions = find_directions(session, *folds[0].split(rows), 0.15 * budget)
        if directions is not None:
            return _fit_projected(session, rows, folds[0], directions, budget)
    return _compete(session, rows, folds, budget)


def _fit_projected(session: Session, rows: Rows, fold: Fold, directions: Floats, budget: float) -> Outcome:
    """The other folds helped to find the directions, so they could not judge."""
    inner = session.aside()
    race = _Race(inner, rows.projected(directions), fold, 0.6 * budget, small_share=0.4)
    session.history += inner.history
    session.work += inner.work
    if race.deep and race.winner in race.deep:
        fit = race.winner.fit
        model = fit.model.after(directions)
        held_out = HeldOut(fold.held, model.predict(rows.x[fold.held]))
        plan = soap.Plan(0.2 * fit.work, soap.GOING_ON, lasso=True, emphasis=race.emphasis)
        return Outcome(session.train_deep("refit", model, rows, plan).model, race.stop_reason, held_out)
    model, held_out = refine_directions(session, rows, fold, directions, race.winner.fit, budget - session.work)
    return Outcome(model, race.stop_reason, held_out)


class _Race:
    """Small and deep networks on one fold. `rival` is the score of any other kind."""

    def __init__(
        self, session: Session, rows: Rows, fold: Fold, work: float, small_share: float, rival: float = math.inf
    ) -> None:
        seen, held = fold.split(rows)
        limit, may_climb = session.work + work, session.options.may_use_soap and rows.n >= _LEAST_ROWS_FOR_DEEP
        self.small, self.stop_reason = grow(session, Strides(session, seen, small_share * work), held)
        self.winner = best_of(self.small)
        self.emphasis = None if rows.alike else emphasis_for(rows, np.asarray(self.winner.held_out_rmse))
        self.deep: list[Trial] = []
        if may_climb and self.stop_reason != "precise":
            self._climb(session, seen, held, limit - session.work, min(rival, self.winner.score))

    def _climb(self, session: Session, seen: Rows, held: Rows, work: float, rival: float) -> None:
        gain = 1 - 0.7 / math.sqrt(held.n)  # less is chance
        stop_reason = "budget"
        for trial in ladder.climb(session, seen, held, work, self.emphasis):
            if self.deep and trial.score > gain * self.deep[-1].score:
                stop_reason = "no_gain"
                break
            self.deep.append(trial)
            noisy = seen.n < _MANY_ROWS and trial.score > 2 * seen.score(seen.rmse(trial.fit.errors))
            if (
                trial.score > _WITHIN_REACH * rival
                or (noisy and trial.score > 0.015)
                or held.is_negligible(trial.score)
            ):
                stop_reason = "no_gain"
                break
        else:
            if len(self.deep) > 1 and self.deep[-1].score < _FALLING_FAST * self.deep[-2].score:
                stop_reason = "effort"
        if self.deep[-1].score < gain * held.score(np.asarray(self.winner.held_out_rmse)):
            self.winner, self.stop_reason = self.deep[-1], stop_reason


def _compete(session: Session, rows: Rows, folds: Sequence[Fold], budget: float) -> Outcome:
    members = cross_validate_processes(session, rows, folds, 0.3 * budget) if session.options.may_use_soap else []
    rival = min((rows.score(member.held_out.rmse(rows)) for member in members), default=math.inf)
    if members and count_groups(rows) < _LEAST_ROWS_FOR_SMALL:
        return distil(session, rows, members, None, _left(session, budget))
    alone = not (members or (session.options.may_use_soap and rows.n >= _LEAST_ROWS_FOR_DEEP))
    small_share = 0.45 if alone else 0.06 if rows.n > _MANY_ROWS else 0.14
    refits = len(folds[0].held) > _WORTH_A_REFIT * rows.n
    work = (0.88 if refits else 1) * budget
    race = _Race(session, rows, folds[0], _left(session, work), small_share, rival)
    small, winner = best_of(race.small), race.winner
    if race.stop_reason != "precise" and rows.n <= _MOST_ROWS_TO_BLEND:
        networks = _train_on_folds(session, rows, folds, race, rival)
        needed = _CLEARLY_BETTER * rival if rows.n < _FEW_ROWS else math.inf
        members += [member for member in networks if rows.score(member.held_out.rmse(rows)) < needed]
        if networks or rival < winner.score:
            return distil(session, rows, members, small.fit, _left(session, budget))
    held_out = HeldOut(folds[0].held, winner.model.predict(rows.x[folds[0].held]))
    if winner is small:
        return Outcome(polish(session, small.fit, rows, budget - session.work), race.stop_reason, held_out)
    if not refits:
        return Outcome(winner.model, race.stop_reason, held_out)
    plan = soap.Plan(0.17 * winner.fit.work, soap.GOING_ON, rows.x.shape[1] > soap.MANY_INPUTS, race.emphasis)
    return Outcome(session.train_deep("refit", winner.model, rows, plan).model, race.stop_reason, held_out)


def _left(session: Session, budget: float) -> float:
    """Many outputs can make an earlier step overspend, which must not starve the next."""
    return max(budget - session.work, 0.4 * budget)


def _train_on_folds(session: Session, rows: Rows, folds: Sequence[Fold], race: _Race, rival: float) -> list[Member]:
    """The kinds that came close, unless the winner is too dear to train again and again."""
    held, small, budget = rows.take(folds[0].held), best_of(race.small), session.budget(rows.n)
    other_depth = of_depth(race.small, 1 if len(small.model.hidden) == 2 else 2) if rows.n >= _FEW_ROWS else []
    paths = [path_to(best_of(trials), race.small) for trials in (race.small, other_depth) if trials]

    def grow_small(path: Sequence[Trial], aside: Session, seen: Rows, k: int) -> Model:
        return retrace(aside, seen, path, by_layer=k % 2 == 1).model

    def train_deep(work: float, aside: Session, seen: Rows, k: int) -> Model:
        return ladder.train_rung(aside, "fold", seen, work, race.emphasis).model

    kinds = [("small", path[-1], sum(trial.fit.work for trial in path), partial(grow_small, path)) for path in paths]
    kinds += [("deep", trial, trial.fit.work, partial(train_deep, trial.fit.work)) for trial in race.deep[-1:]]
    scores = {trial: held.score(np.asarray(trial.held_out_rmse)) for _, trial, _, _ in kinds}
    close = (_CLOSE + 5 / math.sqrt(held.n)) * min(rival, *scores.values())
    affordable = [kind for kind in kinds if (len(folds) - 1) * kind[2] < 0.55 * budget]
    if race.winner not in [kind[1] for kind in affordable]:
        return []
    chosen = [(name, trial, train) for name, trial, _, train in affordable if scores[trial] <= close]
    return [cross_validate(session, name, rows, folds, trial.model, train) for name, trial, train in chosen]

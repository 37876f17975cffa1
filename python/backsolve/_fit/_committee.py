"""Spends what is left of a default fit's budget on several networks, and merges them into one.

Networks of different shapes, priors and starts make partly different errors, so their average is more accurate and
smoother than any of them, and depends little on which structure a few held-out rows happened to favour. One network
then learns that average at many points near the training rows (Bucilă, Caruana and Niculescu-Mizil, "Model
compression", 2006), which keeps most of the gain at a fraction of the size.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from .._arguments.tables import Floats
from ._growth import Trial, best_of, expected_rmse, of_depth
from ._model import Model, Rows, draw_gentle
from ._neighbourhood import Neighbourhood
from ._options import MAX_FACTORISED, count_factorised
from ._session import Session
from ._sweeps import measure
from ._training import Fit, Recipe, train
from ._units import widen_to

_MEMBER_EPOCHS, _MERGE_EPOCHS = 16, 8
_LEAST_MEMBERS, _MOST_MEMBERS = 3, 12
_MEMBERS_SHARE = 0.4  # of the budget that is left; the rest is for merging
_DOUBT = 10.0  # over the root of the number of rows, the share by which a score may be off
_FAVOUR = 1.5  # a member that is worse by that share counts about exp(-_FAVOUR) as much

# Squared distances from the average, as shares of the squared error on unseen rows.
_WORTH_MERGING = 0.04  # for the best single network; it is about what averaging gains
_FAITHFUL = 0.01  # for the merged one, which widens until it is this close

_MERGE_STRIDES = (1.5, 1.2, 1.0)  # the first that is affordable is taken
_POINTS_PER_WEIGHT, _LEAST_POINTS = 5, 500
_CHOICE = 5  # points drawn for each one that is used


class Committee:
    """`recipe` trains a member on all `rows`, and the session's work may rise to `budget`."""

    def __init__(self, session: Session, rows: Rows, recipe: Recipe, budget: float) -> None:
        self._session, self._rows, self._recipe, self._budget = session, rows, recipe, budget
        self._doubt = _DOUBT / math.sqrt(rows.n)
        self._members: list[tuple[float, Fit]] = []  # with their shares of the average
        self._neighbourhood = Neighbourhood(rows, session.rng)

    def improve(self, trials: Sequence[Trial], refit: Fit) -> Model | None:
        """`refit` is the best trial, trained on all rows. None if a committee is too dear, or would gain little."""
        best = best_of(trials)
        seats = [best, *self._fill_seats(trials)]
        if not best.model.hidden or len(seats) < _LEAST_MEMBERS:
            return None
        members = [refit, *self._train_members(seats[1:])]
        errors = [  # a member's own estimate can show that it got stuck, but hardly that it beats its structure
            max(expected_rmse(fit, self._rows) * seat.optimism, 0.8 * seat.score)
            for fit, seat in zip(members, seats, strict=True)
        ]
        shares = (min(errors) / np.array(errors)) ** (_FAVOUR / self._doubt)
        self._members = list(zip(shares / shares.sum(), members, strict=True))

        unseen = best.rmse if best.held_out_rmse is None else best.held_out_rmse
        self._squared_error = unseen**2 + 1e-4 * np.mean(unseen**2) + 1e-30
        lessons = self._teach(_LEAST_POINTS)
        distances = [self._distances(fit.model, lessons).mean() for fit in members]
        pupils = [k for k, fit in enumerate(members) if self._can_merge_into(fit.model.sizes)]
        if distances[0] < _WORTH_MERGING or not pupils:
            return None
        return self._merge(members[min(pupils, key=distances.__getitem__)])

    def _contenders(self, trials: Sequence[Trial]) -> list[Trial]:
        """Two structures of each depth, among those that may be as good as the best."""
        close = [trial for trial in trials if trial.score <= (1 + self._doubt) * best_of(trials).score]
        shallow, deep = (sorted(of_depth(close, depth), key=lambda trial: trial.score) for depth in (1, 2))
        # Averaging cures a wide network's variance but not a narrow one's bias, so one layer is taken on the wide side.
        wider = [trial for trial in of_depth(close, 1) if trial.model.hidden >= shallow[0].model.hidden]
        return [trial for rank in zip_longest(wider[:3][-2:], deep[:2]) for trial in rank if trial]

    def _fill_seats(self, trials: Sequence[Trial]) -> list[Trial]:
        """The contenders in turn, for as long as the budget lasts."""
        session, contenders = self._session, self._contenders(trials)
        if not any(self._can_merge_into(trial.model.sizes, 1 - _MEMBERS_SHARE) for trial in contenders):
            return []
        left = _MEMBERS_SHARE * (self._budget - session.work)
        most = min(_MOST_MEMBERS - 1, (session.epochs_left - _MERGE_EPOCHS) // _MEMBER_EPOCHS)
        seats: list[Trial] = []
        for trial in contenders * _MOST_MEMBERS:
            work = _MEMBER_EPOCHS * session.epoch_work(trial.model.sizes, self._rows.n)
            if work <= left and len(seats) < most:
                left -= work
                seats.append(trial)
        return seats

    def _train_members(self, seats: Sequence[Trial]) -> list[Fit]:
        """The members of one structure take turns at the two kinds of prior."""
        session, tasks = self._session, []
        for k, seat in enumerate(seats):
            recipe = replace(self._recipe, epochs=_MEMBER_EPOCHS, by_layer=seats[:k].count(seat) % 2 == 0)
            tasks.append((draw_gentle(seat.model.sizes, seat.model.activations, session.rng), recipe))
        members = session.team.map(lambda task: train(task[0], self._rows, task[1], session.team), tasks)
        for member in members:
            session.record("committee", member, self._rows)
        return members

    def _merge(self, pupil: Fit) -> Model:
        session = self._session
        model, decays = pupil.model, 0.1 * pupil.decays  # the average is far less noisy than the rows
        while sizes := next(filter(self._can_merge_into, (self._widened(model, by) for by in _MERGE_STRIDES)), None):
            lessons = self._hard_lessons(model, _count_points(sizes))
            recipe = replace(self._recipe, epochs=_MERGE_EPOCHS, first_decays=decays, first_update=1, update_every=4)
            start = widen_to(model, sizes, lessons, session.rng)
            fit = train(start, lessons, replace(recipe, count_freedom=False), session.team)
            session.record("merge", replace(fit, errors=measure(fit.model, self._rows, session.team)), self._rows)
            if sizes == model.sizes or self._distances(fit.model, lessons).mean() < _FAITHFUL:
                return fit.model
            model, decays = fit.model, fit.decays
        return model

    def _widened(self, model: Model, factor: float) -> tuple[int, ...]:
        hidden = (min(math.ceil(factor * width), self._session.max_width()) for width in model.hidden)
        return (model.sizes[0], *hidden, model.sizes[-1])

    def _teach(self, count: int) -> Rows:
        """The members' average, at the rows and at `count` points near them."""
        points = self._neighbourhood.draw(count)
        return points._replace(y=np.asarray(sum(share * fit.model.predict(points.x) for share, fit in self._members)))

    def _hard_lessons(self, model: Model, count: int) -> Rows:
        """The rows and `count` points, half of them those among many where the model is furthest off."""
        lessons, n_usual = self._teach(_CHOICE * count), self._neighbourhood.n_anchors + count // 2
        hardest = n_usual + np.argsort(-self._distances(model, lessons)[n_usual:], kind="stable")[: count // 2]
        return lessons.take(np.concatenate([np.arange(n_usual), hardest]))

    def _distances(self, model: Model, lessons: Rows) -> Floats:
        squares = np.square((model.predict(lessons.x) - lessons.y) * lessons.root_weights[:, None])
        distances: Floats = np.mean(squares / self._squared_error, axis=1)
        return distances

    def _can_merge_into(self, sizes: Sequence[int], share: float = 1.0) -> bool:
        session = self._session
        if count_factorised(sizes) > MAX_FACTORISED or session.epochs_left < _MERGE_EPOCHS:
            return False
        work = _MERGE_EPOCHS * session.epoch_work(sizes, self._neighbourhood.n_anchors + _count_points(sizes))
        return work < share * (self._budget - session.work)


def _count_points(sizes: Sequence[int]) -> int:
    return max(_POINTS_PER_WEIGHT * count_factorised(sizes), _LEAST_POINTS)

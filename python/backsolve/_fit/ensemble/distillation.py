"""One network learns a blend, at many points near the rows (Bucilă, Caruana and Niculescu-Mizil, 2006).

That keeps most of the blend's gain at a fraction of its size. The network grows only until it is faithful.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._arguments.tables import Floats
from ..folds import HeldOut
from ..session import Outcome, Session
from ..structure import ladder
from ..structure.growth import Trial, best_of, grow
from ..structure.strides import Strides, polish
from ..training.evidence import emphasis_for
from ..training.model import Model, Rows
from ..training.objective import Fit
from ..training.sweeps import measure
from .blend import Blend, Member
from .neighbourhood import draw_near

_FAITHFUL = 0.15  # of the blend's error: a distance from it that is negligible
_DISTANCES = (1e-4, 0.012)  # its limits, as shares of the spread; further digits are not worth the wait, or the units
_POINTS_PER_INPUT, _SMOOTH_POINTS, _ROUGH_POINTS, _TEST_POINTS = 250, (400, 1500), 16_000, 400
_FURTHER = 1.25  # at most, a network's distance from the blend at new rows over that at the test points
_ROUGH = 0.25  # with this share of deep networks, a blend takes another deep one to follow it
_COARSE = 0.03  # and where the error is as large as this, minibatches are precise enough, and get further


def distil(session: Session, rows: Rows, members: Sequence[Member], small: Fit | None, work: float) -> Outcome:
    """`small` is a network to start from, if the blend is like it."""
    blend = Blend(rows, members, _draw(session, rows, _TEST_POINTS, anywhere=0))
    error, p = blend.held_out.rmse(rows) + 1e-12, rows.x.shape[1]
    intricate = any(member.kind == "deep" for member in members) and rows.score(error) > _COARSE
    rough, effort = intricate or blend.share_of("deep") > _ROUGH, max(session.options.effort, 1) ** 0.5
    count = int(effort * (_ROUGH_POINTS if rough else np.clip(_POINTS_PER_INPUT * p, *_SMOOTH_POINTS)))
    anywhere = float(np.clip(10 * p / rows.n, 0.15, 0.8))  # few rows show little of where others will lie
    points = _draw(session, rows, count + _TEST_POINTS, anywhere)
    test = _teach(blend, points[count:], error, rows)
    lessons = _teach(blend, session.rng.permutation(np.vstack([rows.x, points[:count]])), error, rows)
    first_stage = len(session.history)
    start, limit = small.model if small and blend.share_of("small") > 0.5 else None, session.work + work
    trials, stop_reason = grow(session, Strides(session, lessons, (0.12 if rough else 0.8) * work, start), test)
    if stop_reason == "precise":
        model = best_of(trials).model
    elif rough:
        model, stop_reason = _distil_deep(session, lessons, test, limit - session.work, error, trials)
    else:
        model = polish(session, best_of(trials).fit, lessons, limit - session.work)
    session.history[first_stage:] = [
        replace(stage, purpose="merge", held_out_rmse=None) for stage in session.history[first_stage:]
    ]
    distance = test.rmse(measure(model, test, session.team))
    faithful = rows.score(distance) < 0.5 * rows.score(error)
    stop_reason = "no_gain" if faithful or stop_reason != "budget" else "effort"
    # The test points chose the model, and lie nearer the rows than new rows will. Fresh ones from all over the ranges
    # err the other way, and by far if the rows fill little of those.
    far = _teach(blend, _draw(session, rows, _TEST_POINTS, anywhere=1), error, rows)
    strays = far.misses(model.predict(far.x))
    size = np.sqrt(np.mean(strays**2, axis=0)) + 1e-300
    strays *= np.clip(size, distance, _FURTHER * distance) / size
    # They are added to the blend's misses, not scaled into them, since the two are large in different places.
    which, predicted = blend.held_out
    return Outcome(model, stop_reason, HeldOut(which, predicted + np.resize(strays, predicted.shape)))


def _draw(session: Session, rows: Rows, count: int, anywhere: float) -> Floats:
    points, zeros = draw_near(rows, count, anywhere, session.coding.one_hot, session.rng), session.coding.zeros[0]
    least = np.where(zeros != 0, (zeros + rows.x.min(axis=0)) / 2, -np.inf)  # positive columns stay so
    return np.maximum(points, least)


def _teach(blend: Blend, points: Floats, error: Floats, rows: Rows) -> Rows:
    """Where the models disagree by more than their error, their average matters less."""
    values, variances = blend.predict(points)
    doubt = variances.sum(axis=1) / (error @ error) if rows.alike else np.mean(variances / error**2, axis=1)
    weights = 1 / (1 + doubt)
    floor = np.clip(_FAITHFUL * error, *_DISTANCES)
    return Rows(points, values, np.sqrt(weights / weights.mean()), alike=rows.alike, floor=floor)


def _distil_deep(
    session: Session, lessons: Rows, test: Rows, work: float, error: Floats, trials: list[Trial]
) -> tuple[Model, str]:
    emphasis = None if lessons.alike else emphasis_for(lessons, error)
    for trial in ladder.climb(session, lessons, test, work, emphasis, first=ladder.FIRST_RUNG / 2):
        trials.append(trial)
        if test.is_negligible(trial.score / 1.2):
            return trial.model, "precise"
    return best_of(trials).model, "budget"

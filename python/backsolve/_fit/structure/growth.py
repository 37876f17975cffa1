"""Growth: ask a strategy for a structure, train it by Levenberg-Marquardt, judge it, and ask again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._arguments.tables import Floats
from ..options import MAX_FACTORISED, count_factorised
from ..session import Session
from ..training.levenberg_marquardt import Schedule
from ..training.model import Model, Rows
from ..training.objective import Fit, Prior

_CHARGE = 1.4  # for each degree of freedom; with 1, cross-validation favours interpolation (Kim and Gu, 2004)
_MOST_OPTIMISM = 2.0  # of that estimate; further below the held-out error, it is only a sign of interpolation
_WORTH_A_STAGE = 0.99  # a larger network has to beat a smaller one by this factor


class Proposal(NamedTuple):
    starts: Sequence[Model]  # trained in turn, and the best is kept
    rows: Rows
    schedule: Schedule
    prior: Prior = Prior()


@dataclass(frozen=True, eq=False)
class Trial:
    fit: Fit
    score: float  # lower is better
    held_out_rmse: Floats | None = None

    @property
    def model(self) -> Model:
        return self.fit.model


Strategy = Callable[[Sequence[Trial]], Proposal | str]  # a string is the reason to stop


def grow(session: Session, strategy: Strategy, held_out: Rows | None) -> tuple[list[Trial], str]:
    trials: list[Trial] = []
    while not isinstance(proposal := strategy(trials), str):
        attempts = []
        for start in proposal.starts:
            fit = session.train("growth", start, proposal.rows, proposal.schedule, proposal.prior)
            attempts.append(_judge(session, fit, proposal.rows, held_out))
            if fit.stop_reason == "goal":
                return [*trials, attempts[-1]], "goal"
            if not session.epochs_left:
                return trials + attempts, "max_epochs"
        trials.append(min(attempts, key=lambda attempt: attempt.score))
    return trials, proposal


def of_depth(trials: Sequence[Trial], depth: int) -> list[Trial]:
    return [trial for trial in trials if len(trial.model.hidden) == depth]


def best_of(trials: Sequence[Trial]) -> Trial:
    """The smallest network, and so the cheapest to invert, that scores about as well as any."""
    least = min(trial.score for trial in trials)
    good = [trial for trial in trials if _WORTH_A_STAGE * trial.score <= least]
    return min(good, key=lambda trial: trial.model.n_parameters)


def next_widths(sizes: Sequence[int], cap: int, stride: int) -> tuple[int, ...] | None:
    """The hidden widths that follow in the published order, or None if growth has to end."""
    hidden = tuple(sizes[1:-1])
    options = []
    if hidden and hidden[-1] < cap:
        options.append((*hidden[:-1], min(hidden[-1] + stride, cap)))
    if len(hidden) < 2:
        options.append((*hidden, 1))
    return next((widths for widths in options if count_factorised((sizes[0], *widths, 1)) <= MAX_FACTORISED), None)


def _judge(session: Session, fit: Fit, rows: Rows, held_out: Rows | None) -> Trial:
    if session.goal:
        return Trial(fit, float(session.goal.units @ fit.errors))
    # Generalised cross-validation (Craven and Wahba, 1979)
    expected = rows.score(rows.rmse(fit.errors) / max(1 - _CHARGE * fit.share_used, 1e-2))
    if held_out is None:
        return Trial(fit, expected)
    rmse = session.test(fit.model, held_out)
    # Few held-out rows are a noisy judge, and the estimate from the training rows is a lenient one.
    trust, measured = 0.2 + 0.7 * held_out.n / (held_out.n + 40), held_out.score(rmse)
    return Trial(fit, measured**trust * max(expected, measured / _MOST_OPTIMISM) ** (1 - trust), rmse)

"""Growth towards a goal, in the published order of structures, but keeping what was learnt."""

from collections.abc import Sequence

from ..options import MAX_FACTORISED, count_factorised
from ..session import Session
from ..training.levenberg_marquardt import Schedule
from ..training.model import Model, Rows, draw_gentle
from ..training.objective import Prior
from .growth import Proposal, Strategy, Trial, next_widths
from .units import SHARP, deepen, widen, without_units

_MOST_WIDTH = 20
_SCHEDULE = Schedule(40, tolerance=1e-2, first_update=0)
_CHEAP_EPOCH = 2e7  # work; above it, growth takes strides and tries one candidate instead of three


def guiding(session: Session, rows: Rows, start: Model | None) -> Strategy:
    """Tries the new units that promise most."""
    activation, cap, rng = session.options.activations[0], session.max_width(_MOST_WIDTH), session.rng

    def propose(trials: Sequence[Trial]) -> Proposal | str:
        if not trials:
            return Proposal([start or draw_gentle(rows.sizes(()), session.activations(0), rng)], rows, _SCHEDULE)
        model = trials[-1].model
        prior = trials[-1].fit.prior if model.hidden else Prior()
        cheap = session.epoch_work(model.sizes, rows.n) < _CHEAP_EPOCH
        hidden = next_widths(model.sizes, cap, 1 if cheap else 2 + model.sizes[-2] // 3)
        if hidden is None:
            return "max_width"
        if len(hidden) > len(model.hidden):
            if model.hidden:
                deeper = deepen(model, activation, rows, rng)
                if deeper.hidden[-1] > cap or count_factorised(deeper.sizes) > MAX_FACTORISED:
                    return "max_width"
                return Proposal([deeper], rows, _SCHEDULE)
            model = without_units(model, activation)
        count, choices = hidden[-1] - model.hidden[-1], 3 if cheap else 1
        return Proposal(widen(model, len(hidden) - 1, count, rows, rng, SHARP, choices), rows, _SCHEDULE, prior)

    return propose

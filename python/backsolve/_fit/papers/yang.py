"""Growth by one unit at a time, first in one hidden layer and then in a second, always from fresh weights.

Yang, Tang, Wang and Qiu, "Neural Network Structure Optimization Based on Improved LMBP Algorithm".
"""

from collections.abc import Sequence

from ..session import Session
from ..structure.growth import Proposal, Strategy, Trial, best_of, next_widths
from ..training.levenberg_marquardt import Schedule
from ..training.model import Model, Rows, draw_uniform

_MOST_WIDTH = 5
_STAGE_EPOCHS = 200
_FIRST_WEIGHTS = 1.0  # they are uniform, up to this size
_PATIENCE = 5  # units added in vain before it stops, when it has no goal


def redrawing(session: Session, rows: Rows, start: Model | None) -> Strategy:
    schedule = Schedule(_STAGE_EPOCHS, tolerance=0, extra_work=0, count_freedom=not session.goal)

    def draw(hidden: Sequence[int]) -> Model:
        return draw_uniform(rows.sizes(hidden), session.activations(len(hidden)), _FIRST_WEIGHTS, session.rng)

    def propose(trials: Sequence[Trial]) -> Proposal | str:
        if not trials:
            return Proposal([start or draw(())], rows, schedule)
        if not session.goal and best_of(trials) not in trials[-_PATIENCE:]:
            return "no_gain"
        hidden = next_widths(trials[-1].model.sizes, session.max_width(_MOST_WIDTH), 1)
        return "max_width" if hidden is None else Proposal([draw(hidden)], rows, schedule)

    return propose

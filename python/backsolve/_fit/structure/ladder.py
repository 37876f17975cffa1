"""Deep networks for SOAP. Each rung takes several times the work of the one below, and is as large as suits that."""

import math
from collections.abc import Iterator

import numpy as np

from ..._arguments.tables import Floats
from ..session import Session
from ..training import soap
from ..training.model import Rows
from ..training.objective import Fit
from .growth import Trial

FIRST_RUNG = 6e9  # work
_ROWS_FOR_DEPTH = 5000  # with fewer, the deepest networks learn the rows better and the function worse
_MOST_STEP = 6.5  # in work, from one rung to the next


def train_rung(session: Session, purpose: str, rows: Rows, work: float, emphasis: Floats | None) -> Fit:
    rise = work / FIRST_RUNG
    depth = int(np.clip(4 + (1.8 if rows.n >= _ROWS_FOR_DEPTH else 1) * math.log10(rise), 2, 7))
    width = min(8 * max(round(3.6 * rise**0.25 * math.sqrt(4 / max(depth, 4))), 2), session.max_width())
    sizes = rows.sizes((width,) * depth)
    start = soap.draw_deep(sizes, (session.options.deep_activation,) * depth + ("identity",), session.rng)
    plan = soap.Plan(work, lasso=sizes[0] > soap.MANY_INPUTS, emphasis=emphasis)
    return session.train_deep(purpose, start, rows, plan)


def climb(
    session: Session, rows: Rows, held_out: Rows, work: float, emphasis: Floats | None, first: float = FIRST_RUNG
) -> Iterator[Trial]:
    """The rungs in turn, which together take `work`. The caller stops when it has seen enough."""
    top = max(0.8 * work, first)
    n_rungs = 1 + math.ceil(math.log(top / first, _MOST_STEP))
    for share in np.geomspace(first, top, n_rungs):
        fit = train_rung(session, "growth", rows, float(share), emphasis)
        rmse = session.test(fit.model, held_out)
        yield Trial(fit, held_out.score(rmse), rmse)

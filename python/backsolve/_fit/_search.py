"""Finds a structure by growth, towards a goal or towards the least error on unseen rows."""

from dataclasses import replace
from typing import NamedTuple

from .._arguments.tables import Floats
from ._committee import Committee
from ._growth import Proposal, best_of, grow, guiding, redrawing
from ._model import Model, Rows, draw_gentle, draw_uniform
from ._session import Session
from ._strides import STAGE_EPOCHS, Strides, budget, emphasis_after
from ._training import Recipe

_PUBLISHED_EPOCHS, _GUIDED_EPOCHS = 200, 40  # in a stage
_HELD_OUT_SHARE, _MOST_HELD_OUT, _LEAST_ROWS_TO_SPLIT = 0.15, 10_000, 10
_MANY_INPUTS = 20
_REFIT_EPOCHS, _MOST_POLISHING_EPOCHS = 6, 60


class Outcome(NamedTuple):
    model: Model
    stop_reason: str
    held_out_rmse: Floats | None = None


def search(session: Session, start: Model | None, rows: Rows) -> Outcome:
    options = session.options
    linear = (rows.x.shape[1], rows.y.shape[1]), session.activations(0)
    if options.redraw:
        recipe = Recipe(_PUBLISHED_EPOCHS, options.decay, session.goal, plain=True, tolerance=0)
        start = start or draw_uniform(*linear, 1.0, session.rng)
    else:
        start = start or draw_gentle(*linear, session.rng)
        recipe = Recipe(STAGE_EPOCHS, options.decay, tolerance=1e-3)
        if rows.x.shape[1] > _MANY_INPUTS:  # most are then likely to be idle, and have to be found out quickly
            recipe = replace(recipe, by_layer=True, update_every=1)
        if session.goal:
            recipe = Recipe(_GUIDED_EPOCHS, options.decay, session.goal, tolerance=1e-2, first_update=0)
    return (_reach_goal if session.goal else _generalise)(session, start, rows, recipe)


def _reach_goal(session: Session, start: Model, rows: Rows, recipe: Recipe) -> Outcome:
    strategy = (redrawing if session.options.redraw else guiding)(session, rows, recipe)
    trials, stop_reason = grow(session, Proposal([start], rows, recipe), strategy, None)
    return Outcome((trials[-1] if stop_reason == "goal" else best_of(trials)).model, stop_reason)


def _generalise(session: Session, start: Model, rows: Rows, recipe: Recipe) -> Outcome:
    """Grow on most rows and judge on the others; then train on all, as a committee if that pays."""
    options, recipe = session.options, replace(recipe, count_freedom=True)
    rows = rows.shuffled(session.rng)
    n_held = min(round(_HELD_OUT_SHARE * rows.n), _MOST_HELD_OUT) if rows.n >= _LEAST_ROWS_TO_SPLIT else 0
    held_out, seen = rows.take(slice(n_held)) if n_held else None, rows.take(slice(n_held, None))
    strategy = redrawing(session, seen, recipe) if options.redraw else Strides(session, seen, recipe)
    with session.keeping_epochs(0.2):
        trials, stop_reason = grow(session, Proposal([start], seen, recipe), strategy, held_out)

    best = best_of(trials)
    allowed = budget(seen.n, best.score)
    recipe = replace(recipe, emphasis=emphasis_after(best))
    going_on = replace(recipe, epochs=_REFIT_EPOCHS, first_decays=best.fit.decays, first_update=0)
    refit = session.train("refit", best.model, rows, going_on)
    model = None
    if not (options.redraw or options.sparsity or stop_reason == "precise"):
        model = Committee(session, rows, recipe, allowed).improve(trials, refit)
    epochs = min(int((allowed - session.work) / session.epoch_work(best.model.sizes, rows.n)), _MOST_POLISHING_EPOCHS)
    if model is None and refit.stop_reason != "converged" and min(epochs, session.epochs_left) > 0:
        going_on = replace(going_on, epochs=epochs, first_decays=refit.decays, count_freedom=False)
        model = session.train("refit", refit.model, rows, going_on).model
    return Outcome(model or refit.model, stop_reason, best.held_out_rmse)

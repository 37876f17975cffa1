"""A fit whose method the options name: given widths, a goal, pruning, a limit on epochs, or a published algorithm."""

import math
from dataclasses import replace

import numpy as np

from .folds import Fold, HeldOut, count_groups, draw_folds
from .options import MAX_FACTORISED, count_factorised
from .papers import huang, yang
from .session import Outcome, Session
from .structure.growth import best_of, grow
from .structure.guided import guiding
from .structure.strides import Strides, polish
from .training import soap
from .training.levenberg_marquardt import Schedule
from .training.model import Model, Rows, draw_gentle, draw_uniform
from .training.objective import Fit, Objective, Prior
from .training.pruning import prune

_EPOCHS = 200
_SMOOTHING = 0.01  # of the penalty; weights below it are pruned
_EPOCHS_BEFORE_EVIDENCE = 8  # until the units have found a job, the evidence would take the signal for noise
_EPOCHS_BEFORE_PENALTY = 20  # and the penalty would prune them
_GENTLE_DECAY = 0.01  # until then
_LITTLE_EXTRA_WORK = 0.15  # keeps an epoch of a given structure close to the cost of its damped step
_LEAST_EPOCHS = 12  # if a budget does not buy so many, Levenberg-Marquardt does not pay
_GROWTH_SHARE = 0.7  # of the budget
_LEAST_GROUPS_TO_SPLIT = 10
_FOLDS, _ENOUGH_HELD_OUT, _ENOUGH_TO_REGROW = 5, 150, 40  # rows; growth is dearer to repeat
_ROWS_PER_WEIGHT, _MOST_MEASURED = 10, 20_000  # with so many for each, no weight can follow a row's noise far


def fit_as_prescribed(session: Session, start: Model | None, rows: Rows) -> Outcome:
    outcome = _fit(session, start, rows)
    return outcome._replace(held_out=_estimate_errors(session, start, rows, outcome))


def _estimate_errors(session: Session, start: Model | None, rows: Rows, outcome: Outcome) -> HeldOut | None:
    """Repeat the whole fit without some of the rows, unless they are so many that a formula does as well."""
    enough = _ENOUGH_TO_REGROW if session.options.hidden is None else _ENOUGH_HELD_OUT
    if outcome.held_out and len(outcome.held_out.which) >= enough:
        return outcome.held_out
    share = outcome.model.n_parameters / rows.counts.sum()
    if _ROWS_PER_WEIGHT * share < 1 and rows.n > _ENOUGH_HELD_OUT and rows.groups is None:
        which = np.arange(0, rows.n, math.ceil(rows.n / _MOST_MEASURED))
        return HeldOut(which, outcome.model.predict(rows.x[which])).inflated(rows, 1 / (1 - share))  # mean leverage
    if count_groups(rows) < 2:
        return None

    def repeat(aside: Session, fold: Fold) -> HeldOut:
        return HeldOut(fold.held, _fit(aside, start, rows.take(fold.seen)).model.predict(rows.x[fold.held]))

    folds = draw_folds(rows, _FOLDS, session.rng, math.ceil(_FOLDS * enough / rows.n))
    return HeldOut.join(session.aside().side_by_side(repeat, folds))


def _fit(session: Session, start: Model | None, rows: Rows) -> Outcome:
    options = session.options
    if options.hidden is not None:
        return _fit_structure(session, start, rows)
    if not (options.gradient or options.sparsity):
        return _grow(session, start, rows)
    with session.keeping_epochs(0.5):
        grown = _grow(session, start, rows)
    final = _fit_structure(session, grown.model, rows)
    return final if grown.stop_reason == "goal" else Outcome(final.model, grown.stop_reason)


def _grow(session: Session, start: Model | None, rows: Rows) -> Outcome:
    redraw = session.options.redraw
    if session.goal:
        trials, stop_reason = grow(session, (yang.redrawing if redraw else guiding)(session, rows, start), None)
        return Outcome((trials[-1] if stop_reason == "goal" else best_of(trials)).model, stop_reason)
    fold = draw_folds(rows, 7, session.rng, 1)[0] if count_groups(rows) >= _LEAST_GROUPS_TO_SPLIT else None
    seen, held = fold.split(rows) if fold else (rows, None)
    budget = session.budget(rows.n)
    strategy = yang.redrawing(session, seen, start) if redraw else Strides(session, seen, _GROWTH_SHARE * budget)
    with session.keeping_epochs(0.2):
        trials, stop_reason = grow(session, strategy, held)
    best = best_of(trials)
    held_out = fold and HeldOut(fold.held, best.model.predict(rows.x[fold.held]))
    return Outcome(polish(session, best.fit, rows, budget - session.work), stop_reason, held_out)


def _fit_structure(session: Session, start: Model | None, rows: Rows) -> Outcome:
    options = session.options
    sizes, objective = rows.sizes(options.hidden or ()), Objective(options.decay, session.goal)
    epochs = options.max_epochs or math.ceil(options.effort * (huang.EPOCHS if options.gradient else _EPOCHS))
    schedule, prior = Schedule(epochs, extra_work=_LITTLE_EXTRA_WORK, first_update=0, update_every=4), Prior()
    if options.gradient:
        start = start or draw_uniform(sizes, options.activations, huang.FIRST_WEIGHTS, session.rng)
    elif _suits_soap(session, sizes, rows):
        return _fit_deep(session, start, rows)
    elif start is None:
        start = draw_gentle(sizes, options.activations, session.rng)
        schedule, prior = replace(schedule, first_update=_EPOCHS_BEFORE_EVIDENCE), Prior(_GENTLE_DECAY)
    if options.sparsity:
        return _fit_sparse(session, start, rows, schedule, prior)
    fit = _train(session, "fit", start, rows, schedule, prior, objective)
    return Outcome(fit.model, fit.stop_reason)


def _train(
    session: Session, purpose: str, start: Model, rows: Rows, schedule: Schedule, prior: Prior, objective: Objective
) -> Fit:
    if not session.options.gradient:
        return session.train(purpose, start, rows, schedule, prior, objective)
    epochs = min(schedule.epochs, session.epochs_left)
    return session.record(
        purpose, huang.train(start, rows, objective, epochs, session.options.step, session.team), rows
    )


def _fit_sparse(session: Session, start: Model, rows: Rows, schedule: Schedule, prior: Prior) -> Outcome:
    """Train with the penalty, prune, and train what is left without it, since it also shrinks the weights that stay."""
    options = session.options
    smoothing, plain = huang.SMOOTHING if options.gradient else _SMOOTHING, Objective(options.decay)
    if not options.gradient:
        with session.keeping_epochs(0.75):
            fit = session.train("fit", start, rows, replace(schedule, epochs=_EPOCHS_BEFORE_PENALTY), prior, plain)
        start, prior, schedule = fit.model, fit.prior, replace(schedule, first_update=0)
    with session.keeping_epochs(0.1):
        penalised = Objective(options.decay, sparsity=options.sparsity, smoothing=smoothing)
        fit = _train(session, "prune", start, rows, schedule, prior, penalised)
    schedule = replace(schedule, epochs=math.ceil(schedule.epochs / 4))
    pruned = Objective(options.decay, session.goal, keep_zeros=True)
    fit = _train(session, "refit", prune(fit.model, smoothing), rows, schedule, Prior(), pruned)
    return Outcome(fit.model, fit.stop_reason)


def _suits_soap(session: Session, sizes: tuple[int, ...], rows: Rows) -> bool:
    if not (session.options.may_use_soap and session.options.hidden):
        return False
    budget = max(session.budget(rows.n), session.budget(2000)) / session.options.effort
    return count_factorised(sizes) > MAX_FACTORISED or _LEAST_EPOCHS * session.epoch_work(sizes, rows.n) > 3 * budget


def _fit_deep(session: Session, start: Model | None, rows: Rows) -> Outcome:
    """Given widths, by SOAP. Held-out rows say how long to train, since nothing else keeps it from fitting noise."""
    options, budget = session.options, session.budget(rows.n)
    sizes, pace = rows.sizes(options.hidden or ()), soap.GOING_ON if start else 1.0
    start = start or soap.draw_deep(sizes, options.activations, session.rng)
    work = max(0.6 * budget, options.effort * 1000 * soap.step_work(sizes, soap.batch_size(budget, rows.n)))
    if count_groups(rows) < _LEAST_GROUPS_TO_SPLIT:
        return Outcome(session.train_deep("fit", start, rows, soap.Plan(work / 5, pace)).model, "converged")
    fold, best = draw_folds(rows, 10, session.rng, 1)[0], None
    seen, held = fold.split(rows)
    for share in (0.04, 0.2, 1.0):
        fit = session.train_deep("fit", start, seen, soap.Plan(share * work, pace))
        score = held.score(session.test(fit.model, held))
        if best and score >= best[0]:
            break
        best = score, fit
    assert best
    held_out = HeldOut(fold.held, best[1].model.predict(held.x))
    model = session.train_deep("refit", best[1].model, rows, soap.Plan(0.2 * best[1].work, soap.GOING_ON)).model
    return Outcome(model, "budget" if best[1] is fit else "converged", held_out)

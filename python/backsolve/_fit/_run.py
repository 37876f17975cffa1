"""A whole fit: scale, find or take a structure, train, prune, and report."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._model.report import Report
from .._network import Network
from .._runtime.limits import check_layer_sizes
from ._model import Model, Rows, draw_gentle, draw_uniform
from ._options import Options, TrainingData
from ._pruning import prune
from ._scaling import Scaling
from ._search import Outcome, search
from ._session import Session
from ._sweeps import CURVATURE, GRADIENT, check_workspace, layout_of, measure
from ._threads import open_team
from ._training import Goal, Recipe

_EPOCHS, _GRADIENT_EPOCHS = 200, 10_000
_SMOOTHING, _GRADIENT_SMOOTHING = 0.01, 0.1  # of the penalty; weights below it are pruned
_EPOCHS_BEFORE_EVIDENCE = 8  # until the units have found a job, the evidence would take the signal for noise
_EPOCHS_BEFORE_PENALTY = 20  # and the penalty would prune them
_GENTLE_DECAY = 0.01  # until then
_LEAST_DISTINCT_ROWS = 33  # fewer are rather a truth table, whose repeats do show that it is free of noise
_LIGHT_EFFORT = 0.15  # keeps an epoch of a given structure close to the cost of its damped step


def check_room(sizes: Sequence[int], options: Options) -> None:
    layout = layout_of(sizes, options.activations[-1], sys.maxsize // 2, shared_ridge=not options.sparsity)
    check_workspace(layout, GRADIENT if options.gradient else CURVATURE)


def run(data: TrainingData, options: Options, progress: bool | None) -> Network:
    training_inputs = data.inputs
    if options.decay is None and not options.gradient:
        data = _merge_copies(data)
    scaling = Scaling.of(data, options)
    if options.activations[-1] != "identity" and not scaling.outputs.is_identity:  # which takes one more layer
        check_layer_sizes((1, *(options.hidden or ()), data.outputs.shape[1], 1))
    rows = scaling.rows(data)
    goal = None if options.goal is None else Goal(options.goal, scaling.outputs.spread**2 * data.weights.mean())
    with open_team(options.workers, progress) as team:
        session = Session(options, team, np.random.default_rng(options.seed), goal, scaling.outputs.spread)
        model, stop_reason, held_out_rmse = _fit(session, scaling.scale(options.init) if options.init else None, rows)
        errors = measure(model, rows, team)
        goal_met = goal.met_by(errors) if goal else None
        report = Report(
            epochs=session.epochs,
            stop_reason="goal" if goal_met else stop_reason,
            goal_met=goal_met,
            rmse=session.unscale(rows.rmse(errors)),
            held_out_rmse=None if held_out_rmse is None else session.unscale(held_out_rmse),
            history=tuple(session.history),
        )
        model = scaling.unscale(model)
        net = Network(
            [layer[:, :-1] for layer in model.layers],
            [layer[:, -1] for layer in model.layers],
            activation=model.activations[:-1],
            output_activation=model.activations[-1],
            input_names=data.input_names,
            output_names=data.output_names,
        )
        return net.with_domain(training_inputs)._replace(report=report)


def _merge_copies(data: TrainingData) -> TrainingData:
    """Rows that are equal in every column become one, with their total weight.

    Copies share their noise. Left apart they would vouch for each other, in the evidence and across the held-out split.
    """
    if len(np.unique(data.outputs[:, 0])) == len(data.outputs):
        return data
    table = np.ascontiguousarray(np.hstack([data.inputs, data.outputs]))
    _, first, groups = np.unique(table.view(f"V{table[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    if len(first) < _LEAST_DISTINCT_ROWS:
        return data
    kept = np.sort(first)
    weights = np.bincount(first[groups], data.weights)[kept]
    return data._replace(inputs=data.inputs[kept], outputs=data.outputs[kept], weights=weights.astype(float))


def _fit(session: Session, start: Model | None, rows: Rows) -> Outcome:
    options = session.options
    if options.hidden is not None:
        return _fit_structure(session, start, rows)
    if not (options.gradient or options.sparsity):
        return search(session, start, rows)
    with session.keeping_epochs(0.5):
        grown = search(session, start, rows)
    final = _fit_structure(session, grown.model, rows)
    return final if grown.stop_reason == "goal" else grown._replace(model=final.model)


def _fit_structure(session: Session, start: Model | None, rows: Rows) -> Outcome:
    options = session.options
    sizes = (rows.x.shape[1], *(options.hidden or ()), rows.y.shape[1])
    if options.gradient:
        epochs = options.max_epochs or _GRADIENT_EPOCHS
        recipe = Recipe(epochs, options.decay, session.goal, gradient=True, step=options.step)
        start = start or draw_uniform(sizes, options.activations, 0.5, session.rng)
    else:
        epochs = options.max_epochs or _EPOCHS
        recipe = Recipe(epochs, options.decay, session.goal, effort=_LIGHT_EFFORT, first_update=0, update_every=4)
        if start is None:
            start = draw_gentle(sizes, options.activations, session.rng)
            recipe = replace(recipe, first_update=_EPOCHS_BEFORE_EVIDENCE, first_decays=_GENTLE_DECAY)
    if options.sparsity:
        return _fit_sparse(session, start, rows, recipe)
    fit = session.train("fit", start, rows, recipe)
    return Outcome(fit.model, fit.stop_reason)


def _fit_sparse(session: Session, start: Model, rows: Rows, recipe: Recipe) -> Outcome:
    """Train with the penalty, prune, and train what is left without it, since it also shrinks the weights that stay."""
    smoothing = _GRADIENT_SMOOTHING if recipe.gradient else _SMOOTHING
    if not recipe.gradient:
        with session.keeping_epochs(0.75):
            fit = session.train("fit", start, rows, replace(recipe, epochs=_EPOCHS_BEFORE_PENALTY, goal=None))
        start, recipe = fit.model, replace(recipe, first_decays=fit.decays, first_update=0)
    with session.keeping_epochs(0.1):
        penalised = replace(recipe, goal=None, sparsity=session.options.sparsity, smoothing=smoothing)
        fit = session.train("prune", start, rows, penalised)
    refit = replace(recipe, epochs=-(-recipe.epochs // 4), keep_zeros=True, first_decays=None)
    fit = session.train("refit", prune(fit.model, smoothing), rows, refit)
    return Outcome(fit.model, fit.stop_reason)

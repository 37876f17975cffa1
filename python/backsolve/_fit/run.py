"""A whole fit: look the table over, scale it, fit it, and report."""

import sys

import numpy as np

from .._arguments.tables import Floats
from .._model.categories import from_one_hot, on_one_hot, on_positions
from .._model.description import Description
from .._model.estimation import Unseen, choose_unseen, learn
from .._model.report import Report
from .._network import Network
from .._runtime.limits import check_layer_sizes
from .automatic import LEAST_GROUPS, fit_automatically
from .data.coding import Coding, root_mean_squares
from .data.logarithms import Logarithms, unwrap
from .data.replicates import group_replicates, merge_replicates
from .data.survey import survey
from .data.table import Indices, TrainingTable, blocks
from .folds import HeldOut, count_groups
from .options import MAX_FACTORISED, Options, count_factorised
from .prescribed import fit_as_prescribed
from .session import Session
from .training.model import Model
from .training.objective import Goal
from .training.sweeps import CURVATURE, GRADIENT, check_workspace, layout_of, measure
from .training.team import open_team


def check_size(options: Options, n_inputs: int, n_outputs: int) -> None:
    sizes = (n_inputs, *(options.hidden or ()), n_outputs)
    too_many = (count := count_factorised(sizes)) > MAX_FACTORISED
    if too_many and not (options.gradient or options.may_use_soap):
        raise ValueError(
            f"a {'-'.join(map(str, sizes))} network has {count:,} weights in its hidden layers, for which "
            f"Levenberg-Marquardt would need {16 * count**2 / 1e9:,.1f} GB of memory; the limit is {MAX_FACTORISED:,} "
            "weights. Use fewer inputs or units, or leave method='auto' free to choose another"
        )
    check_layer_sizes(sizes)
    most = GRADIENT if options.gradient or too_many else CURVATURE
    check_workspace(layout_of(sizes, options.activations[-1], sys.maxsize // 2, not options.sparsity, most=most), most)


def run(table: TrainingTable, options: Options, progress: bool | None) -> Network:
    start, logarithms = _given(table, options)
    rng = np.random.default_rng(options.seed)
    with open_team(options.workers, progress) as team:
        table, replicates, better, noise, outliers = survey(table, options, team, rng.spawn(1)[0])
        logarithms = logarithms or better
        logarithms.check(table if options.log else logarithms.lift(table))
        if not options.init:
            table = table.without_unseen_labels()
            p = table.x.shape[1]
            logarithms = logarithms._replace(inputs=logarithms.inputs[:p], offsets=logarithms.offsets[:p])
        merged = group_replicates(table, replicates)
        if options.merges_replicates:
            merged = merge_replicates(merged, replicates)
        coding = Coding.of(merged, options, logarithms, noise, rng)
        if options.activations[-1] != "identity" and not coding.outputs.is_identity:  # which takes one more layer
            check_layer_sizes((1, *(options.hidden or ()), table.outputs.width, 1))
        rows = coding.rows(merged)
        goal = None if options.goal is None else Goal(options.goal, coding.outputs.spread**2 * table.weights.mean())
        session = Session(options, team, rng, coding, goal)
        if options.is_automatic and count_groups(rows) >= LEAST_GROUPS:
            model, stop_reason, held_out = fit_automatically(session, rows)
        else:
            model, stop_reason, held_out = fit_as_prescribed(session, start and coding.scale(start), rows)

        inputs = table.inputs
        graph = on_positions(coding.graph(model), inputs.categories, inputs.width)
        description = Description(graph, None, inputs.names, table.outputs.names, categories=inputs.categories)
        evidence = held_out and _unseen(held_out, table, merged, replicates, coding)
        net = Network._of(learn(description, table.points.astype(float, copy=False), table.y, evidence))
        goal_met = goal.met_by(measure(model, rows, team)) if goal else None
        rmse, unseen = _rmse(net, table, options.workers), None
        if held_out:
            # A new row also has the scatter of one reading about its recipe's mean.
            of_means = rmse if merged.n == table.n else _rmse(net, merged, options.workers)
            scatter = np.sqrt(np.maximum(rmse - of_means, 0)) * np.sqrt(rmse + of_means)
            unseen = tuple(np.hypot(_held_out_rmse(held_out, merged, coding), scatter).tolist())
    report = Report(
        epochs=session.epochs,
        stop_reason="goal" if goal_met else stop_reason,
        goal_met=goal_met,
        rmse=tuple(rmse.tolist()),
        held_out_rmse=unseen,
        history=tuple(session.history),
        outliers=outliers,
        log_inputs=tuple(np.flatnonzero(logarithms.inputs).tolist()),
        log_outputs=tuple(np.flatnonzero(logarithms.outputs).tolist()),
    )
    return net._replace(report=report)


def _given(table: TrainingTable, options: Options) -> tuple[Model | None, Logarithms | None]:
    """The chain to start from and the logarithms, as far as the options fix them."""
    start, logarithms = (
        unwrap(on_one_hot(options.init._description.graph, table.inputs.categories)) if options.init else (None, None)
    )
    if options.log is not None:
        named = Logarithms.named(options.log, table)
        if logarithms and not all(map(np.array_equal, named[:2], logarithms[:2])):
            raise ValueError("log names other columns than init takes the logarithms of; expected log='auto'")
        logarithms = logarithms or named
    if logarithms and logarithms.outputs.any() and options.goal is not None:
        raise ValueError(
            "goal is a sum of squares in your units, so it cannot go with the logarithm of an output; "
            "fit with log=False, and any init too"
        )
    return start, logarithms or (None if options.finds_logarithms else Logarithms.none(table))


def _unseen(
    held_out: HeldOut, table: TrainingTable, merged: TrainingTable, replicates: Indices, coding: Coding
) -> Unseen:
    """The held-out predictions against single readings, since a new row is no mean of replicates."""
    places = np.full(merged.n, -1)
    places[held_out.which] = np.arange(len(held_out.which))
    places = places if merged.n == table.n else places[np.unique(replicates, return_inverse=True)[1]]
    held = np.flatnonzero(places >= 0)
    held = held[choose_unseen(len(held), table.inputs.width, table.outputs.width)]
    points = from_one_hot(table.x[held], table.inputs.categories, table.inputs.width)
    return Unseen(points.astype(float), table.y[held], coding.decode(held_out.predicted[places[held]]))


def _rmse(net: Network, table: TrainingTable, workers: int) -> Floats:
    points, weights = table.points, table.weights / table.weights.max()
    return root_mean_squares(
        (net.predict(points[some], workers=workers) - table.y[some], weights[some])
        for some in blocks(table.n, net.n_inputs + net.n_outputs)
    )


def _held_out_rmse(held_out: HeldOut, table: TrainingTable, coding: Coding) -> Floats:
    """An output that no held-out row has could be off by its whole spread."""
    (which, predicted), weights = held_out, table.weights / table.weights.max()
    rmse = root_mean_squares(
        (coding.decode(predicted[some]) - table.y[which[some]], weights[which[some]])
        for some in blocks(len(which), table.outputs.width)
    )
    return np.where(np.isnan(rmse), np.fmax.reduce(table.y) / 2 - np.fmin.reduce(table.y) / 2, rmse)

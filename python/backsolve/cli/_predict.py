"""Compute a network's outputs for every row of a table.

The table's columns are kept, and the outputs follow them. Where the model knows
them, so do each output's error, as NAME_std, and each row's novelty.

example:
  backsolve predict concrete.npz mixes.csv -o strengths.csv
"""

import argparse

import numpy as np

from .._arguments.tables import Floats
from .._model.domain import EDGE
from .._network import load
from ._common import add_model, add_output, add_running, add_table, counted, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_table(parser, "inputs")
    add_output(parser)
    add_running(parser)


def run(arguments: argparse.Namespace) -> None:
    from ._stream import extend_table, match_columns, open_for_model

    net = load(arguments.model)
    has_domain, has_error = bool(net._description.known_support), bool(net._description.error)
    labels, n_incomplete, n_novel, n_outside = net._outputs.labels, 0, 0, 0
    added = [*labels, *[f"{label}_std" for label in labels] * has_error, *["novelty"] * has_domain]

    def predict(inputs: Floats) -> list[Floats]:
        nonlocal n_incomplete, n_novel, n_outside
        parts = [net.predict(inputs, workers=arguments.workers)]
        parts += [net._predict_std(inputs, arguments.workers)] if has_error else []
        parts += [net.novelty(inputs, workers=arguments.workers)] if has_domain else []
        outputs = np.column_stack(parts)
        incomplete = ~np.isfinite(inputs).all(axis=1)
        outputs[incomplete] = np.nan
        n_incomplete += int(incomplete.sum())
        if has_domain:
            n_novel += int(np.sum(outputs[:, -1] > 1))
            n_outside += int(np.sum(outputs[:, -1] > EDGE))
        return list(outputs.T)

    with open_for_model(arguments, net._inputs.labels) as table:
        used = match_columns(table, net._inputs, rivals=net._inputs.labels + net._outputs.labels)
        n_rows = extend_table(arguments, table, used, added, predict, net.categories)
    say(f"Wrote {counted(n_rows, 'row')} to {arguments.out}")
    if n_incomplete:
        say(f"No prediction for {counted(n_incomplete, 'row')} with a missing or infinite input")
    if n_novel:
        outside = f"; {n_outside:,} outside the domain (above {EDGE})" if n_outside else ""
        say(f"{counted(n_novel, 'row')} unlike the training inputs (novelty above 1){outside}")

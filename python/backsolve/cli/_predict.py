"""Compute a network's outputs for every row of a table.

The table's columns are kept, and the outputs follow them.

example:
  backsolve predict concrete.npz mixes.csv -o strengths.csv
"""

import argparse

import numpy as np

from .._arguments.tables import Floats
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
    n_incomplete = 0

    def predict(inputs: Floats) -> list[Floats]:
        nonlocal n_incomplete
        outputs = net.predict(inputs, workers=arguments.workers)
        incomplete = ~np.isfinite(inputs).all(axis=1)
        outputs[incomplete] = np.nan
        n_incomplete += int(incomplete.sum())
        return list(outputs.T)

    with open_for_model(arguments, net._inputs.labels) as table:
        used = match_columns(table, net._inputs, rivals=net._inputs.labels + net._outputs.labels)
        n_rows = extend_table(arguments, table, used, net._outputs.labels, predict, net.categories)
    say(f"Wrote {counted(n_rows, 'row')} to {arguments.out}")
    if n_incomplete:
        say(f"No prediction for {counted(n_incomplete, 'row')} with a missing or infinite input")

"""Describe a network: its layers, inputs, bounds, categories, outputs and errors.

example:
  backsolve info concrete.npz
"""

import argparse

from .._arguments.tables import quote
from .._model.report import STOP_REASONS
from .._network import Network, load
from ._common import add_model, aligned, counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)


def run(arguments: argparse.Namespace) -> None:
    print(describe(load(arguments.model)))


def describe(net: Network) -> str:
    graph = net._description.graph
    layers = "-".join(map(str, net.layer_sizes))
    summary = f"Network {layers} ({graph.summary}), {counted(graph.n_weights, 'weight')}"
    inputs: list[list[str | float]] = [["input", *net._inputs.labels]]
    outputs: list[list[str | float]] = [["output", *net._outputs.labels]]
    if net.bounds:
        inputs += [["lower", *net.bounds[0]], ["upper", *net.bounds[1]]]
    else:
        summary += "\nIt has no bounds, so invert needs --bounds."
    if net.domain:
        inputs += [["mean", *net.domain.mean], ["std", *net.domain.covariance.diagonal() ** 0.5]]
    if report := net.report:
        reason = STOP_REASONS.get(report.stop_reason, report.stop_reason)
        summary += f"\nFitted in {counted(report.epochs, 'epoch')}: {reason}."
        logged = [net._inputs.labels[j] for j in report.log_inputs] + [
            net._outputs.labels[j] for j in report.log_outputs
        ]
        if logged:
            summary += f"\nModelled by their logarithms: {quote(logged)}."
        outputs.append(["rmse", *report.rmse])
        if report.held_out_rmse:
            outputs.append(["held-out rmse", *report.held_out_rmse])
    for j in net._inputs.categories:
        for column in inputs[1:]:
            column[1 + j] = "-"
    parts = [summary, *(aligned(list(zip(*columns, strict=True))) for columns in (inputs, outputs))]
    if net.categories:
        lines = [f"{name} is a category: {', '.join(map(repr, labels))}" for name, labels in net.categories.items()]
        parts.insert(2, "\n".join(lines))
    return "\n\n".join(parts)

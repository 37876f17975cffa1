"""Fit a small table that comes with backsolve, and invert a million targets.

It needs no file and no extra package.

example:
  backsolve demo
"""

import argparse
import time

import numpy as np

from .. import Status, _core, _irrigation, fit, invert
from .._runtime.limits import check_count
from ._common import add_running, aligned

_SHOWN = 5  # answers, spread over the targets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--targets", type=int, default=1_000_000, metavar="N", help="how many (default: a million)")
    add_running(parser)


def run(arguments: argparse.Namespace) -> None:
    n_targets = check_count("--targets", arguments.targets)
    years, diversion = _irrigation.YEARS, _irrigation.DIVERSION
    print(f"Water diverted for irrigation on the lower Yellow River, {years[0]:.0f} to {years[-1]:.0f}")
    print("(Huang and Hu 2000, as tabulated by Huang et al. 2015).\n", flush=True)

    inputs = dict(zip(_irrigation.INPUT_NAMES, _irrigation.INPUTS.T, strict=True))
    net = fit(inputs, {_irrigation.OUTPUT_NAME: diversion}, hidden=(5,), workers=arguments.workers, progress=False)
    error = np.mean(abs(net.predict(inputs)[:, 0] / diversion - 1))
    layers = "-".join(map(str, net.layer_sizes))
    print(f"Fitted a {layers} network to the {len(years)} years; its mean error on them is {error:.1%}.")
    print("What rain, irrigated area and quotas would lead to a given diversion?\n", flush=True)

    targets = np.linspace(diversion.min(), diversion.max(), n_targets)
    start = time.perf_counter()
    result = invert(net, targets, workers=arguments.workers, progress=arguments.progress)
    seconds = time.perf_counter() - start
    predicted = net.predict(result.x, workers=arguments.workers)[:, 0]

    shown = np.unique(np.linspace(0, n_targets - 1, _SHOWN).astype(int))
    answers = [
        [*(f"{value:.1f}" for value in (targets[i], *result.x[i], predicted[i])), Status(int(result.status[i])).name]
        for i in shown
    ]
    units = ["10^8 m3", "mm", "10^4 ha", "m3/ha", "m3/ha", "10^8 m3", ""]
    print(aligned([["target", *inputs, "predicted", "status"], units, *answers]))
    print(f"\nSolved {result.solved.sum():,} of {n_targets:,} targets in {seconds:.2f} s:", end=" ")
    print(f"{n_targets / seconds:,.0f} a second, on the {_core.selected_isa()} kernels.")
    print(f"Checked by prediction: the largest miss is {abs(predicted - targets).max():.1e}.")

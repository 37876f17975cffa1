"""The published inverse iteration, batched."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments.columns import common_row_labels, count_rows, is_dict, read_option
from .._arguments.tables import Floats, quote
from .._network import Network, check_network
from .._runtime.batches import Poll, run_in_chunks
from .._runtime.limits import check_count, check_memory
from .options import read_targets


@dataclass(frozen=True, eq=False)
class History:
    """Each row's course, ``(n, iterations + 1)``. A row that ended early repeats its last value."""

    objective: Floats
    gradient_norm: Floats


@dataclass(frozen=True, eq=False)
class Iteration:
    """Where `inverse_iteration` ended for each row. A row with no target, or an infinite one, is NaN."""

    x: Floats
    objective: Floats
    gradient_norm: Floats
    n_iter: NDArray[np.int32]
    step: Floats
    """Each row's step size; with backtracking, its last."""
    history: History | None


def inverse_iteration(
    net: Network,
    targets: Any,
    x0: Any,
    *,
    penalty: float,
    smoothing: float = 0.1,
    step: float | None = None,
    max_iter: int = 7000,
    gtol: float = 1e-10,
    history: bool = False,
    workers: int | None = None,
) -> Iteration:
    """Gradient descent on the inputs with a smoothed L1/2 penalty, as Huang et al. (2015) published it.

    It minimises ``|y - target|² / 2 + penalty * Σ √f(x)``, where f is a smoothed absolute value, in the network's own
    units and without bounds. To meet targets, use `invert`.

    Args:
        net: The network.
        targets: Values, where NaN means any value.
        x0: The start.
        penalty: The penalty's strength.
        smoothing: The half-width over which f is smoothed. 0 is the unsmoothed variant, which needs a `step`.
        step: The step size. By default it is one over a bound on the curvature, or found by backtracking
            where no bound is known, so that the objective never rises.
        max_iter: The most steps.
        gtol: A row ends when its gradient's norm is at most this. At a ReLU's kink it never is; there
            backtracking ends the row once its step no longer moves it.
        history: Keep the objective and the gradient's norm at every step.
        workers: Threads. Default: all usable cores, if the batch is big enough to gain.
    """
    check_network(net)
    if net.categories:
        raise ValueError(f"inverse_iteration cannot move the category {quote(list(net.categories))}; use invert")
    for name, value in {"penalty": penalty, "smoothing": smoothing, "gtol": gtol, "step": step or 0}.items():
        if not (isinstance(value, numbers.Real) and math.isfinite(value) and value >= 0):
            raise ValueError(f"{name} is {value!r}; expected a finite number that is not negative")
    if step == 0:
        raise ValueError("step is 0; expected a positive number, or None")
    if smoothing == 0 and step is None:
        raise ValueError("smoothing=0 needs a step: the unsmoothed penalty has no bound on its curvature")
    max_iter = check_count("max_iter", max_iter, least=0)
    sides = read_targets(targets, net._outputs)
    if len(sides) > 1:
        raise TypeError("targets holds a range; inverse_iteration expects values (invert takes ranges)")
    wanted, starts = sides["targets"], read_option("x0", x0, net._inputs)
    if x0 is None or (is_dict(x0) and len(x0) < net.layer_sizes[0]):
        raise ValueError(f"x0 leaves out inputs; expected a start for each of the {net.layer_sizes[0]}")
    n, p = count_rows([wanted, starts]), net.layer_sizes[0]
    common_row_labels([wanted, starts], n)
    check_memory(f"the results for {n:,} rows", 8 * n * (p + 4 + 2 * (max_iter + 1) * bool(history)))

    x, n_iter = np.empty((n, p)), np.empty(n, np.int32)
    objective, gradient_norm, steps = np.empty((3, n))
    curves = np.empty((2, n, max_iter + 1)) if history else None

    def solve(start: int, stop: int, poll: Poll) -> None:
        rows = slice(start, stop)
        net._compiled.inverse_iteration(
            poll,
            wanted.rows(start, stop),
            starts.rows(start, stop),
            penalty,
            smoothing,
            step or 0,
            gtol,
            max_iter,
            x[rows],
            objective[rows],
            gradient_norm[rows],
            steps[rows],
            n_iter[rows],
            None if curves is None else curves[0, rows],
            None if curves is None else curves[1, rows],
        )

    row_cost = (2 * net._n_weights + 200) * (1 + max_iter / 4)
    run_in_chunks(solve, n, row_cost=row_cost, row_values=p + net.layer_sizes[-1], workers=workers)
    course = None if curves is None else History(*curves[:, :, : n_iter.max(initial=0) + 1])
    return Iteration(x, objective, gradient_norm, n_iter, steps, course)

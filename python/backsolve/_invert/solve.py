"""`invert`: checks how its options combine, and runs the compiled solver over chunks of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from .._arguments.columns import common_row_labels, count_rows, read_option
from .._network import Network, check_network
from .._runtime.batches import Poll, run_in_chunks
from .._runtime.limits import check_count, check_memory
from .options import (
    Gaussian,
    check_sigma_covers,
    plan_bounds,
    read_fixed,
    read_limits,
    read_noise,
    read_prior,
    read_reference,
    read_targets,
)
from .plans import plan_for
from .result import Inversion, lie_on

_ANY, _NEAREST, _SPARSE, _PRIOR = range(4)  # as in backsolve.h
_EVALUATIONS = (2, 50, 200, 10)  # that a row roughly takes, for each of those; only to size chunks


def invert(
    net: Network,
    targets: Any,
    *,
    bounds: Any = None,
    fixed: Any = None,
    x0: Any = None,
    reference: Any = None,
    sparse: bool = False,
    sigma: Any = None,
    prior: Gaussian | None = None,
    tol: Any = None,
    covariance: bool = False,
    n_solutions: int | None = None,
    max_iter: int | None = None,
    max_starts: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Inversion:
    """Find inputs that give the wanted outputs, with a verdict on every row.

    An option that varies by column takes a number, ``(columns,)``, ``(n, 1)``, ``(n, columns)``, a data frame, or a
    dict by column name or index whose values are numbers or ``(n,)``.

    Args:
        net: The network to solve backwards.
        targets: Values, where NaN means any value; a `Between`; or a dict of either by output.
        bounds: ``(lower, upper)``, or a dict of such pairs. Default: the network's.
        fixed: A dict of known inputs. They come back bit for bit, and override the bounds.
        x0: A start to try first.
        reference: Of the inputs that meet the target, seek the nearest to this.
        sparse: Instead, change as few inputs of `reference` as possible.
        sigma: The noise on each output. The misfit is then chi-square.
        prior: A `Gaussian` on the inputs; the answer is the posterior's mode. Needs `sigma`.
        tol: Without `sigma`, how close each output must come. Default: 1e-6 of its spread.
        covariance: Also return the posterior covariance. Needs `sigma`.
        n_solutions: Up to this many distinct answers a row. Results gain an axis.
        max_iter: Steps from one start. Default: 500.
        max_starts: Starts for one row. By default a row stops when more seem pointless.
        workers: Threads. Default: all usable cores, if the batch is big enough to gain.
        progress: Show a progress bar. By default a long batch does, in a terminal or notebook.
    """
    check_network(net)
    _check_combination(reference, sparse, sigma, prior, tol, covariance)
    inputs, outputs = net._inputs, net._outputs
    p, m = inputs.width, outputs.width
    if min(p, m) > _core.MAX_RANK:
        raise ValueError(f"the network has {p:,} inputs and {m:,} outputs; the limit on the fewer is {_core.MAX_RANK}")
    places = 1 if n_solutions is None else check_count("n_solutions", n_solutions, most=_core.MAX_SOLUTIONS)
    max_iter = 0 if max_iter is None else check_count("max_iter", max_iter)
    max_starts = 0 if max_starts is None else check_count("max_starts", max_starts)

    options = read_targets(targets, outputs)
    prefer, prior_covariance, fixed_inputs, is_fixed = _ANY, None, list[int](), None
    if isinstance(sigma, Mapping):
        check_sigma_covers(sigma, list(options.values()), outputs)
    for name, noise in (("sigma", sigma), ("tol", tol)):
        if noise is not None:
            options[name] = read_noise(name, noise, outputs)
    if fixed is not None:
        values, fixed_inputs = read_fixed(fixed, inputs)
        if fixed_inputs:
            options["fixed"], is_fixed = values, np.zeros(p, np.intc)
            is_fixed[fixed_inputs] = 1
    if x0 is not None:
        options["x0"] = read_option("x0", x0, inputs)
    if reference is not None:
        options["reference"], prefer = read_reference(reference, inputs), _SPARSE if sparse else _NEAREST
    if prior is not None:
        prior_options, matrix = read_prior(prior, inputs)
        options, prefer, prior_covariance = options | prior_options, _PRIOR, None if matrix is None else matrix.ravel()
    lower, upper = read_limits(net, bounds, fixed_inputs)
    if lower.row_counts or upper.row_counts:
        options |= {"lower": lower, "upper": upper}

    n = count_rows(options.values())
    row_labels = common_row_labels(options.values(), n)
    check_memory(f"the answers to {n:,} targets", n * places * (8 * p * (1 + p * bool(covariance)) + 21))
    shared_bounds = plan_bounds(lower, upper, inputs, n)
    noisy = sigma is not None
    plan = plan_for(
        net, *shared_bounds, is_fixed, prior_covariance, prefer, noisy, bool(covariance), places, max_iter, max_starts
    )

    x, misfit = np.empty((n, places * p)), np.empty((n, places))
    status, n_evals = np.empty((n, places), np.int8), np.empty(n, np.int32)
    p_value = np.empty((n, places)) if noisy else None
    covariances = np.empty((n, places * p * p)) if covariance else None
    # Bounds by row are the caller's memory, so the result cannot keep them for later.
    at_bound = np.empty((n, places, p), bool) if "lower" in options else None

    def solve(start: int, stop: int, poll: Poll) -> None:
        chunk, rows = slice(start, stop), {name: option.rows(start, stop) for name, option in options.items()}
        plan.invert(
            poll,
            x[chunk],
            status[chunk],
            misfit[chunk],
            n_evals[chunk],
            None if p_value is None else p_value[chunk],
            None if covariances is None else covariances[chunk],
            **rows,
        )
        if at_bound is not None:
            at_bound[chunk] = lie_on(x[chunk].reshape(-1, places, p), rows["lower"][:, None], rows["upper"][:, None])

    row_cost = (net._n_weights * (1 + min(p, m) / 2) + 1000) * _EVALUATIONS[prefer] * places
    run_in_chunks(solve, n, row_cost=row_cost, row_values=p + m, workers=workers, progress=progress)

    shape = (n,) if n_solutions is None else (n, places)
    return Inversion(
        x=x.reshape(*shape, p),
        status=status.reshape(shape),
        misfit=misfit.reshape(shape),
        n_evals=n_evals,
        _net=net,
        _bounds=shared_bounds,
        _at_bound=None if at_bound is None else at_bound.reshape(*shape, p),
        _fixed_inputs=fixed_inputs,
        _p_value=None if p_value is None else p_value.reshape(shape),
        _covariance=None if covariances is None else covariances.reshape(*shape, p, p),
        _row_labels=row_labels,
    )


def _check_combination(reference: Any, sparse: bool, sigma: Any, prior: Any, tol: Any, covariance: bool) -> None:
    if sparse and reference is None:
        raise ValueError("sparse needs a reference to count changes from; reference=0 seeks the most zeros")
    if prior is not None and reference is not None:
        raise ValueError("prior and reference exclude each other: both say which answer to prefer")
    if prior is not None and sigma is None:
        raise ValueError("prior needs sigma, which says how far to trust the targets against it")
    if covariance and sigma is None:
        raise ValueError("covariance needs sigma, the noise that it comes from")
    if covariance and sparse:
        raise ValueError("covariance has no meaning with sparse: fix the unchanged inputs, then ask for it")
    if tol is not None and sigma is not None:
        raise ValueError("tol and sigma exclude each other: with sigma, chi-square decides whether a target is met")

"""`invert`: checks how its options combine, and runs the compiled solver over chunks of rows."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _core
from .._arguments.columns import Option, check_column_order, common_row_labels, count_rows, is_dict, read_option
from .._arguments.tables import Floats
from .._network import Network, check_network
from .._runtime.batches import Poll, run_in_chunks
from .._runtime.limits import check_count, check_memory
from .options import (
    Gaussian,
    check_categories_fixed,
    check_not_covariance,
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
        bounds: ``(lower, upper)``, a dict of such pairs, or a list with a pair for each input. Default: the network's.
        fixed: A dict of known inputs. They come back bit for bit, and override the bounds. Each category must be
            among them, by its label.
        x0: A start to try first.
        reference: Of the inputs that meet the target, seek the nearest to this.
        sparse: Instead, change as few inputs of `reference` as possible.
        sigma: The noise on each output, as a standard deviation. The misfit is then chi-square.
        prior: A `Gaussian` on the inputs; the answer is the posterior's mode. Needs `sigma`.
        tol: Without `sigma`, how close each output must come. Default: 1e-6 of its spread.
        covariance: Also return the posterior covariance. Needs `sigma`.
        n_solutions: Up to this many distinct answers a row. Results gain an axis.
        max_iter: Steps from one start. Default: 500.
        max_starts: Starts for one row. By default a row stops when more seem pointless.
        workers: Threads. Default: all usable cores, if the batch is big enough to gain.
        progress: Show a progress bar. By default a long batch does, in a terminal or notebook.
    """
    return solve(read_problem(SimpleNamespace(**locals())), workers, progress)


@dataclass(slots=True)
class Problem:
    """The arguments of `invert`, read and checked."""

    net: Network
    options: dict[str, Option]  # by the kernel's name for each; the bounds are always among them
    n_rows: int
    row_labels: Any
    fixed_inputs: list[int]
    prior_covariance: Floats | None
    prefer: int
    covariance: bool
    n_solutions: int | None
    max_iter: int  # 0 for the default, as is max_starts
    max_starts: int
    first_row: int = 0  # for messages, if these rows are a chunk of more


def read_problem(given: SimpleNamespace, lazy: bool = False) -> Problem:
    """`given` has all the arguments of `invert`. If `lazy`, what Dask holds by row stays in Dask arrays."""
    net, sigma, reference, prior = given.net, given.sigma, given.reference, given.prior
    check_network(net)
    _core.check_combination(
        reference=reference is not None,
        sparse=given.sparse,
        prior=prior is not None,
        sigma=sigma is not None,
        tol=given.tol is not None,
        covariance=given.covariance,
    )
    inputs, outputs = net._inputs, net._outputs
    if lazy:
        inputs, outputs = replace(inputs, lazy=True), replace(outputs, lazy=True)
    p, m = inputs.width, outputs.width
    if min(p, m) > _core.MAX_RANK:
        raise ValueError(f"the network has {p:,} inputs and {m:,} outputs; the limit on the fewer is {_core.MAX_RANK}")
    n_solutions = given.n_solutions
    if n_solutions is not None:
        n_solutions = check_count("n_solutions", n_solutions, most=_core.MAX_SOLUTIONS)
    max_iter = 0 if given.max_iter is None else check_count("max_iter", given.max_iter)
    max_starts = 0 if given.max_starts is None else check_count("max_starts", given.max_starts)

    by_output = read_targets(given.targets, outputs)
    if sigma is not None and is_dict(sigma):
        check_sigma_covers(sigma, list(by_output.values()), outputs)
    for name, noise in (("sigma", sigma), ("tol", given.tol)):
        if noise is not None:
            by_output[name] = read_noise(name, noise, outputs)

    by_input: dict[str, Option] = {}
    prefer, prior_covariance, fixed_inputs = _ANY, None, list[int]()
    if given.fixed is not None:
        values, fixed_inputs = read_fixed(given.fixed, inputs)
        if fixed_inputs:
            by_input["fixed"] = values
    check_categories_fixed(inputs, fixed_inputs)
    if given.x0 is not None:
        by_input["x0"] = read_option("x0", given.x0, inputs)
    if reference is not None:
        by_input["reference"], prefer = read_reference(reference, inputs), _SPARSE if given.sparse else _NEAREST
    if prior is not None:
        prior_options, matrix = read_prior(prior, inputs)
        by_input, prefer, prior_covariance = (
            by_input | prior_options,
            _PRIOR,
            None if matrix is None else matrix.ravel(),
        )
    by_input["lower"], by_input["upper"] = read_limits(net, given.bounds, fixed_inputs)

    options = by_output | by_input
    if sigma is not None:
        remedy = "pass np.sqrt(np.diag(covariance)), which leaves out the correlations"
        check_not_covariance(options["sigma"], outputs, options.values(), remedy)
    if "prior_std" in options:
        check_not_covariance(options["prior_std"], inputs, options.values(), "write Gaussian(mean, cov=...)")
    check_column_order(by_output.values())
    check_column_order(by_input.values())
    n = count_rows(options.values())
    labels = common_row_labels(options.values(), n)
    return Problem(
        net,
        options,
        n,
        labels,
        fixed_inputs,
        prior_covariance,
        prefer,
        bool(given.covariance),
        n_solutions,
        max_iter,
        max_starts,
    )


def solve(problem: Problem, workers: int | None, progress: bool | None) -> Inversion:
    net, options, n, covariance = problem.net, problem.options.copy(), problem.n_rows, problem.covariance
    p, m, places, noisy = net.n_inputs, net.n_outputs, problem.n_solutions or 1, "sigma" in options
    check_memory(f"the answers to {n:,} targets", n * places * (8 * p * (1 + p * covariance) + 21))
    lower, upper = options["lower"], options["upper"]
    if not (lower.row_counts or upper.row_counts):
        del options["lower"], options["upper"]  # the plan holds them
    shared_bounds = plan_bounds(lower, upper, net._inputs, n, problem.first_row)
    is_fixed = None
    if problem.fixed_inputs:
        is_fixed = np.zeros(p, np.intc)
        is_fixed[problem.fixed_inputs] = 1
    settings = (problem.prefer, noisy, covariance, places, problem.max_iter, problem.max_starts)
    plan = plan_for(net, *shared_bounds, is_fixed, problem.prior_covariance, *settings)

    x, misfit = np.empty((n, places * p)), np.empty((n, places))
    status, n_evals = np.empty((n, places), np.int8), np.empty(n, np.int32)
    p_value = np.empty((n, places)) if noisy else None
    covariances = np.empty((n, places * p * p)) if covariance else None
    # Bounds by row are the caller's memory, so the result cannot keep them for later.
    at_bound = np.empty((n, places, p), bool) if "lower" in options else None

    def solve_chunk(start: int, stop: int, poll: Poll) -> None:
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

    row_cost = (net._n_weights * (1 + min(p, m) / 2) + 1000) * _EVALUATIONS[problem.prefer] * places
    run_in_chunks(solve_chunk, n, row_cost=row_cost, row_values=p + m, workers=workers, progress=progress)

    shape = (n,) if problem.n_solutions is None else (n, places)
    return Inversion(
        x=x.reshape(*shape, p),
        status=status.reshape(shape),
        misfit=misfit.reshape(shape),
        n_evals=n_evals,
        _net=net,
        _bounds=shared_bounds,
        _at_bound=None if at_bound is None else at_bound.reshape(*shape, p),
        _fixed_inputs=problem.fixed_inputs,
        _p_value=None if p_value is None else p_value.reshape(shape),
        _covariance=None if covariances is None else covariances.reshape(*shape, p, p),
        _row_labels=problem.row_labels,
    )

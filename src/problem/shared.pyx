# What all rows of a plan have in common.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy

from capi.backsolve cimport BS_ANY, BS_MAX_CORRELATED, BS_NEAREST, bs_options
from core cimport Arena, Network, position, take, take_copy


cdef struct Problem:
    const Network* net
    int p, m
    int n_residuals      # m, and then one for each output of the monitor
    Work monitor_work
    bs_options options   # with defaults filled in, and its own copies of the arrays
    Region region
    Survey survey
    Symmetric precision  # of the prior, or else of the domain, in scaled units; if either is used


cdef inline bint aims_at_raw_outputs(const Network* net, const bs_options* options) noexcept nogil:
    """Noise belongs to the outputs, so a noisy target cannot be moved to the raw ones."""
    return not options.noisy and not head_is_linear(net)


cdef bint uses_precision(const Network* net, const bs_options* options) noexcept nogil:
    if options.prior_covariance:
        return True
    return net.mean != NULL and net.p <= BS_MAX_CORRELATED and options.prefer in (BS_ANY, BS_NEAREST)


cdef void take_problem(Problem* problem, Arena* arena, const Network* net, const bs_options* given) noexcept nogil:
    cdef size_t p = net.p
    cdef bs_options* options = &problem.options
    problem.net, problem.p, problem.m = net, p, net.m
    problem.n_residuals = net.m + (net.monitor.m if net.monitor else 0)
    if net.monitor:
        problem.monitor_work = estimate_work(net.monitor, False)
    options[0] = given[0]
    options.lower, options.upper = take_copy(arena, given.lower, p), take_copy(arena, given.upper, p)
    options.prior_covariance = take_copy(arena, given.prior_covariance, p * p)
    options.fixed = <int*>take(arena, p * sizeof(int)) if given.fixed else NULL
    if options.fixed:
        memcpy(<int*>options.fixed, given.fixed, p * sizeof(int))
    take_region(&problem.region, arena, net)
    take_survey(&problem.survey, arena, net, aims_at_raw_outputs(net, given))
    if uses_precision(net, given):
        problem.precision = take_symmetric(arena, p)


cdef inline int conditions_prior(const bs_options* options, int i) noexcept nogil:
    return options.prior_covariance != NULL and (
        options.lower[i] == options.upper[i] or options.fixed != NULL and options.fixed[i] != 0
    )


cdef bint find_precision(Problem* problem) noexcept nogil:
    """Invert the prior's covariance, or else the domain's. False if it is not positive definite.

    A prior is conditioned on the fixed inputs: what it says of them alone, the inverse of their block, is taken out.
    """
    cdef const bs_options* options = &problem.options
    cdef const double* prior = options.prior_covariance
    cdef const double* scale = problem.region.scale
    cdef const double* correlation = problem.region.correlation.entries
    cdef double* matrix = problem.precision.entries
    cdef double* packed
    cdef ptrdiff_t p = problem.p, i, k
    cdef int turn
    for i in range(p):
        for k in range(p):
            matrix[i * p + k] = prior[i * p + k] / scale[i] / scale[k] if prior else correlation[i * p + k]
    for turn in range(2):  # the fixed inputs, then the others
        for i in range(p):
            if conditions_prior(options, i) != turn:
                if not matrix[i * p + i] > 0:
                    return False
                sweep_on(matrix, p, i)
        for i in range(p):
            for k in range(p):
                packed = &problem.precision.packed.doubles[position(&problem.precision.packed, i, k)]
                if turn:
                    matrix[i * p + k] = packed[0] = packed[0] - matrix[i * p + k]
                elif conditions_prior(options, i) and conditions_prior(options, k):
                    packed[0] = matrix[i * p + k]
    return True

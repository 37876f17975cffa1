# When a target is met. Nothing else calls a row solved.
from libc.math cimport INFINITY, NAN, isnan

from capi.backsolve cimport BS_BEST_FIT, BS_EXTRAPOLATED, BS_INVALID, BS_LIMIT, BS_SOLVED
from simd.lanes cimport at_most, clip, equal, lane, larger, less, madd, magnitude, mask, smaller, splat, where

cdef enum:
    UNSETTLED = -1  # the status of a point that was left before it converged

cdef const double DEFAULT_TOL = 1e-6  # of an output's spread; or of its target, if that is a smaller exponential
cdef const double DWARFED = 1e3       # a spread counts as at most this many times the target, which wide bounds exceed
cdef const double LEAST_SIZE = 1e-5   # of the spread, since a tiny target may be a rounded 0


cdef struct Ending:
    # Where a lane's descent has got to.
    const lane* x
    const lane* value
    const lane* jacobian
    double misfit, prior  # times noise_unit²
    int steps
    bint met, settled
    bint inside           # the domain
    bint final            # it will not be taken up again


cdef struct Answer:
    double merit  # lower is better, among answers that are both met or both not
    double misfit, p_value
    int status
    int steps


cdef inline bint is_met(int status) noexcept nogil:
    return status in (BS_SOLVED, BS_EXTRAPOLATED)


cdef inline bint is_plausible(const Answer* answer) noexcept nogil:
    return answer.p_value >= SIGNIFICANCE


cdef inline lane slack_of(const Problem* problem, int j, lane target, lane tol) noexcept nogil:
    """A tol of NaN is the default. No output is asked to come closer than its rounding error."""
    cdef const Survey* survey = &problem.survey
    cdef lane size = splat(survey.spread[j])
    if is_logarithmic(problem.net, j):
        size = smaller(magnitude(target), size)
    elif problem.m <= problem.p:  # with more outputs, a small one shares in the rounding of the others' targets
        size = where(equal(target, splat(0)), size, clip(DWARFED * magnitude(target), LEAST_SIZE * size, size))
    tol = where(at_most(splat(0), tol), tol, DEFAULT_TOL * size)
    return larger(tol, madd(magnitude(target), splat(survey.relative_rounding[j]), splat(survey.rounding[j])))


cdef inline mask meets_value(const Problem* problem, int j, lane target, lane tol, lane miss) noexcept nogil:
    """Whether an output meets an exact target, given as the user gave it."""
    return at_most(magnitude(miss), slack_of(problem, j, target, tol)) & ~less(tol, splat(0))


cdef inline int degrees_of_freedom(Row row, int n_idle, int n_moving) noexcept nogil:
    """Observations, a prior on an input being one, less the directions that the fit was free to move in."""
    cdef int n_informed = <int>lane_value(&row.question.n_informed, row.slot)
    cdef int n_observed = <int>count_targets(row) - n_idle + n_informed
    return max(n_observed - min(max(n_moving, 0), row.problem.net.rank + n_informed), 1)


cdef inline bint lies_inside(const lane* low, const lane* value, const lane* high, int slot) noexcept nogil:
    return lane_value(low, slot) < lane_value(value, slot) < lane_value(high, slot)


cdef double p_value_of(Row row, const Ending* ending, double chi_square) noexcept nogil:
    """An output inside its range observes nothing, and an input on a bound fits nothing."""
    cdef const LeastSquares* system = &row.question.system
    cdef int n_idle = 0, n_moving = -count_binding_relations(row, ending.jacobian), i
    for i in range(system.p):
        n_moving += lies_inside(&system.lower[i], &ending.x[i], &system.upper[i], row.slot)
    for i in range(row.problem.m if row.question.ranged >> row.slot & 1 else 0):
        n_idle += lies_inside(&system.low[i], &ending.value[i], &system.high[i], row.slot)
    return chi_square_tail(chi_square, degrees_of_freedom(row, n_idle, n_moving))


cdef inline double cost_of_chi_square(Row row, double chi_square) noexcept nogil:
    return chi_square * lane_value(&row.question.noise_unit, row.slot) ** 2


cdef inline double plausible_cost(Row row, int n_held) noexcept nogil:
    """About the largest that the noise explains."""
    if not row.problem.options.noisy:
        return 0
    cdef int n_moving = <int>count_free(row) - n_held
    return cost_of_chi_square(row, plausible_chi_square(degrees_of_freedom(row, 0, n_moving)))


cdef Answer judge_ending(Row row, const Ending* ending) noexcept nogil:
    """The point as an answer, ranked by its misfit and prior."""
    cdef double unit = lane_value(&row.question.noise_unit, row.slot)
    cdef bint met = ending.met, settled = ending.settled
    cdef Answer answer = Answer(ending.misfit + ending.prior, ending.misfit / unit / unit, NAN, UNSETTLED, ending.steps)
    if not answer.merit < INFINITY:
        answer.merit, settled = INFINITY, False
    if row.problem.options.noisy:
        answer.p_value = p_value_of(row, ending, answer.merit / unit / unit)
        settled = settled or met
        met = settled and is_plausible(&answer)
    if isnan(ending.misfit):  # the network has no value there
        answer.status = BS_INVALID
    elif met and ending.inside:
        answer.status = BS_SOLVED
    elif is_confined(row):  # what it would have come to outside is still open
        answer.status = UNSETTLED
    elif met:
        answer.status = BS_EXTRAPOLATED
    elif settled and row.question.aims[row.slot] == LEAST_MISFIT:
        answer.status = BS_BEST_FIT
    elif ending.final or ending.steps >= row.problem.options.max_iter:
        answer.status = BS_LIMIT
    return answer

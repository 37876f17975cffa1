# The answer that changes the fewest inputs of the reference, in two stages.
#
# Reweighting: before each tangent step the distance is reweighted by the smoothed L1/2 penalty, whose smoothing
# shrinks. Pruning: inputs that have hardly changed are held at the reference, the rest are refitted, and then each
# remaining change is tried without.
#
# The smoothing is a share of the largest change. The first attempt is quick, and settles most rows.
from libc.math cimport exp, fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset

from simd.lanes cimport lane

cdef const double QUICK_SMOOTHING = 0.5, QUICK_SHRINKING = 0.7
cdef const double THOROUGH_SMOOTHING = 1, THOROUGH_SHRINKING = 0.85
cdef const double LAST_SMOOTHING = 0.003  # well below HARDLY_CHANGED, so that what is to vanish has done so
cdef const double HARDLY_CHANGED = 0.02   # of the largest change; a refit shows whether it was needed after all
cdef const double JITTER = 0.3  # the deviation of random factors on the weights, which set later attempts apart

cdef enum:
    SPARSE_STARTS = 4  # after the target was first met: one for each way of weighting, and spares
    MOST_REWEIGHTINGS = 64  # a thorough attempt needs 36, if none fails
    MOST_FOR_SINGLES = 64  # inputs up to which each is tried by itself, and
    MOST_FOR_PAIRS = 12    # each pair: either way some 64 refits, as many as one attempt's steps
    NO_INPUT = -1


cdef struct Sparse:
    int attempt     # from 1
    bint pruning
    double smoothing
    int n_supports  # small sets of inputs that the row has tried, over all attempts
    char* tried     # (p) whether the incumbent was refitted without this change


cdef inline bint can_keep(Row row, int i) noexcept nogil:
    """Whether an input is free, with its reference inside its bounds."""
    cdef double lower = lower_bound(row, i), upper = upper_bound(row, i)
    return lower < upper and lower <= reference_of(row, i) <= upper


cdef double count_changes(Row row, const double* point, double* spare) noexcept nogil:
    """The inputs that differ from the reference and need not, plus a fraction that grows with how far."""
    cdef const double* offset = offset_of(row, point, spare)
    cdef double size = sqrt(inner(offset, offset, row.problem.p))
    cdef int count = 0, i
    for i in range(row.problem.p):
        count += point[i] != reference_of(row, i) and can_keep(row, i)
    return count + 0.5 * size / (1 + size)


cdef inline bint is_sparsest(Row row, double n_changes) noexcept nogil:
    """An answer with under half as many changes as there are equations is, as a rule, the only such."""
    return n_changes < max(2.0, count_values(row) / 2)


cdef inline double influence_of(const lane* influence, Row row, int i) noexcept nogil:
    return max(lane_value(&influence[i], row.slot), 0.01) if influence else 1


cdef double* weighted_changes(Incumbent* best, Row row, const lane* influence) noexcept nogil:
    """0 for an input that must change anyway."""
    cdef double* changes = offset_of(row, best.x, best.spare)
    cdef int i
    for i in range(row.problem.p):
        changes[i] *= influence_of(influence, row, i) * can_keep(row, i)
    return changes


cdef void reweight(Sparse* sparse, Incumbent* best, Row row, const lane* influence, Request* request) noexcept nogil:
    """Ask for a tangent step whose metric is the quadratic that touches the smoothed penalty at the incumbent.

    Treating all inputs alike favours those with much influence on the outputs. Given that, each is weighed by it, as
    sparse Bayesian learning does.
    """
    cdef int p = row.problem.p, i
    cdef double* weights = best.spare + p
    cdef const double* changes = weighted_changes(best, row, influence)
    cdef uint64_t state = sparse.attempt
    cdef double jitter = JITTER * (sparse.attempt > 2)
    penalize_array(changes, p, sparse.smoothing * largest_size(changes, p) + 1e-100, NULL, NULL, weights)
    for i in range(p):  # an input that must change anyway may change further for free
        weights[i] *= influence_of(influence, row, i) ** 2 * exp(jitter * random_normal(&state)) * can_keep(row, i)
    cdef double heaviest = largest_size(weights, p)
    for i in range(p):
        request.course.metric[i] = max(weights[i] / heaviest, 1e-6)
    ask_tangent_step(best, request, p)


cdef void ask_refit(Row row, Request* request) noexcept nogil:
    """From the course's start, holding the inputs in which it equals the reference."""
    cdef int n_held = 0, i
    for i in range(row.problem.p):
        request.held[i] = request.course.start[i] == reference_of(row, i) and can_keep(row, i)
        n_held += request.held[i]
    request.course.needed_cost = plausible_cost(row, n_held)
    start_there(request)


cdef void refit_without(Incumbent* best, Row row, int dropped, double threshold, Request* request) noexcept nogil:
    """From the incumbent, undoing one change and all whose scaled size is at most the threshold."""
    cdef const double* offset = offset_of(row, best.x, best.spare)
    cdef bint undone
    cdef int i
    for i in range(row.problem.p):
        undone = (i == dropped or fabs(offset[i]) <= threshold) and can_keep(row, i)
        request.course.start[i] = reference_of(row, i) if undone else best.x[i]
    ask_refit(row, request)


cdef bint try_small_support(Sparse* sparse, double n_changes, Row row, Request* request) noexcept nogil:
    """Reweighting can pass over an input, or a pair, that would do by itself. Try the next, if they are few."""
    cdef int p = row.problem.p, gap, first, i
    cdef int n_supports = p * p if n_changes >= 3 and p <= MOST_FOR_PAIRS else p
    if is_sparsest(row, n_changes) or p > MOST_FOR_SINGLES and count_values(row) > 1:
        return False
    while sparse.n_supports < n_supports:
        gap, first = sparse.n_supports // p, sparse.n_supports % p
        sparse.n_supports += 1
        if first + gap < p and can_keep(row, first) and can_keep(row, first + gap):
            for i in range(p):
                request.course.start[i] = reference_of(row, i)
            ask_refit(row, request)
            request.held[first] = request.held[first + gap] = False
            return True
    return False


cdef bint try_fewer_changes(Sparse* sparse, Incumbent* best, Row row, Request* request) noexcept nogil:
    """Refit without the smallest change not yet tried. False when there is nothing left to try."""
    cdef const double* offset = offset_of(row, best.x, best.spare)
    cdef int least = NO_INPUT, i
    for i in range(row.problem.p):
        if offset[i] != 0 and not sparse.tried[i] and can_keep(row, i):
            least = i if least == NO_INPUT or fabs(offset[i]) < fabs(offset[least]) else least
    if least == NO_INPUT:
        return try_small_support(sparse, best.answer.merit, row, request)
    sparse.tried[least] = True
    refit_without(best, row, least, 0, request)
    return True


cdef void begin_pruning(Sparse* sparse, Incumbent* best, Row row, double threshold, Request* request) noexcept nogil:
    sparse.pruning, best.answer.merit = True, count_changes(row, best.x, best.spare)
    memset(sparse.tried, 0, row.problem.p)
    set_plain_metric(row, request.course.metric)
    refit_without(best, row, NO_INPUT, threshold, request)


cdef void continue_reweighting(
    Sparse* sparse, Incumbent* best, Row row, const Report* report, Request* request
) noexcept nogil:
    cdef int p = row.problem.p
    if is_restored(best, report):
        adopt(best, report, report.answer.merit, p)
        sparse.smoothing *= QUICK_SHRINKING if sparse.attempt == 1 else THOROUGH_SHRINKING
        best.pull = min(2 * best.pull, 1.0)
    else:
        best.pull /= 4
    if sparse.smoothing <= LAST_SMOOTHING or best.pull < LEAST_PULL or best.n_tangent_steps >= MOST_REWEIGHTINGS:
        begin_pruning(sparse, best, row, HARDLY_CHANGED * largest_size(weighted_changes(best, row, NULL), p), request)
    else:
        reweight(sparse, best, row, report.influence if sparse.attempt > 1 else NULL, request)


cdef bint begin_sparse(
    Sparse* sparse, Incumbent* best, Row row, int attempt, const Report* report, Request* request
) noexcept nogil:
    """False if the answer changes nothing that it need not."""
    adopt(best, report, count_changes(row, report.x, best.spare), row.problem.p)
    if best.answer.merit < 1:
        return False
    sparse.attempt, sparse.pruning = attempt, False
    if report.exact:
        sparse.smoothing = QUICK_SMOOTHING if attempt == 1 else THOROUGH_SMOOTHING
        reweight(sparse, best, row, NULL, request)
    else:  # noise that cannot be fitted exactly leaves no freedom to move in
        begin_pruning(sparse, best, row, 0, request)
    return True


cdef bint continue_sparse(
    Sparse* sparse, Incumbent* best, Row row, const Report* report, Request* request
) noexcept nogil:
    """False when the incumbent is final."""
    if not sparse.pruning:
        continue_reweighting(sparse, best, row, report, request)
        return True
    cdef double n_changes = count_changes(row, report.x, best.spare)
    if is_met(report.answer.status) and n_changes < best.answer.merit:
        adopt(best, report, n_changes, row.problem.p)
        memset(sparse.tried, 0, row.problem.p)  # a change that was needed before may not be now
    if try_fewer_changes(sparse, best, row, request):
        return True
    memset(request.held, 0, row.problem.p)
    return False

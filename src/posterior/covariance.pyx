# Posterior covariances: (JᵀJ / σ² + the prior's precision)⁻¹ over the free inputs.
#
# Forming that matrix rounds away what is far below its largest terms, such as a prior beside a tiny sigma. So only its
# large pivots are believed. What is left after them is formed again, from the Jacobian and the prior themselves.
from libc.math cimport INFINITY, NAN, copysign, fabs, isnan, sqrt
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from capi.backsolve cimport BS_ERROR_STOPPED, BS_OK, bs_batch
from core cimport Arena, blocks, open_arena, take, take_doubles
from simd.lanes cimport LANES, at_most, lane, mask_of, only

cdef const double RELIABLE = 1e-6   # of the largest pivot since the matrix was last formed
cdef const double SINGULAR = 1e-22  # a pivot of the unit-diagonal matrix that is only the Jacobian's rounding error
cdef const double RELATION_STD = 1e-7  # how well a relation is known, in deviations of the data: as good as exactly
cdef const double INVOLVED = 1e-6   # an input's part in a direction that the data cannot see


cdef struct Covariances:
    const Problem* problem
    Pacer* pacer
    Question question
    Evaluation evaluation
    lane* x
    lane* weights   # (n_residuals)
    lane* jacobian  # (n_residuals, p)
    lane* normal    # (p, p) JᵀJ in every lane,
    double* information  # and one lane's with its prior
    double* sizes   # (p)
    double* spare   # (2, p)
    char* roles     # (p)


cdef void lay_out_covariances(Covariances* c, Arena* arena, const Problem* problem) noexcept nogil:
    cdef size_t p = problem.p, m = problem.n_residuals
    memset(c, 0, sizeof(Covariances))
    c.problem = problem
    lay_out_question(&c.question, arena, problem)
    take_evaluation(&c.evaluation, arena, problem)
    c.x, c.weights, c.jacobian = take_lanes(arena, p), take_lanes(arena, m), take_lanes(arena, m * p)
    c.normal, c.information = take_lanes(arena, p * p), take_doubles(arena, p * p)
    c.sizes, c.spare, c.roles = take_doubles(arena, p), take_doubles(arena, 2 * p), <char*>take(arena, p)


cdef void gather_information(Covariances* c, int slot, double* size) noexcept nogil:
    """The lane's information matrix with a unit diagonal, and the square root of the diagonal that it had."""
    cdef ptrdiff_t p = c.problem.p, i, k
    cdef double unit = lane_value(&c.question.noise_unit, slot), entry
    cdef double* matrix = c.information
    for i in range(p):
        for k in range(i + 1):
            entry = cell(c.normal, i * p + k, slot)[0]
            if c.problem.options.prior_covariance:
                entry += unit * unit * c.problem.precision.entries[i * p + k]
            if i == k:
                entry += cell(c.question.system.stiffness, i, slot)[0]
            matrix[i * p + k] = matrix[k * p + i] = entry
        size[i] = sqrt(matrix[i * p + i]) or 1
    for i in range(p):
        for k in range(p):
            matrix[i * p + k] /= size[i] * size[k]


cdef enum Role:
    FIXED
    UNSEEN      # spans the directions that the data cannot see
    ENTANGLED   # moves along one of those
    DETERMINED


cdef double apply_information(Covariances* c, int slot, const double* direction, double* out) noexcept nogil:
    """The information matrix times a direction, term by term. Returns the quadratic form."""
    cdef const double* precision = c.problem.precision.entries if c.problem.options.prior_covariance else NULL
    cdef ptrdiff_t p = c.problem.p, i, j
    cdef double unit = lane_value(&c.question.noise_unit, slot), change
    for i in range(p):
        out[i] = lane_value(&c.question.system.stiffness[i], slot) * direction[i]
        if precision:
            out[i] += unit * unit * inner(precision + i * p, direction, p)
    cdef double form = inner(out, direction, p)
    for j in range(c.problem.n_residuals):
        change = 0
        for i in range(p):
            change += lane_value(&c.jacobian[j * p + i], slot) * direction[i]
        for i in range(p):
            out[i] += lane_value(&c.jacobian[j * p + i], slot) * change
        form += change * change
    return form


cdef inline bint has_prior_on(const Covariances* c, int slot, ptrdiff_t i) noexcept nogil:
    return c.problem.options.prior_covariance != NULL or lane_value(&c.question.system.stiffness[i], slot) > 0


cdef double form_remainder(Covariances* c, int slot) noexcept nogil:
    """Form the unswept block again. Its input u stands for the direction in which the swept ones make up for u.

    Returns the block's largest pivot.
    """
    cdef double* matrix = c.information
    cdef double* direction = c.spare
    cdef ptrdiff_t p = c.problem.p, i, k, u
    cdef double* image = c.spare + p
    cdef double largest = 0, form
    for u in range(p):
        if c.roles[u] != UNSEEN or is_stopped(c.pacer, p * (p + c.problem.n_residuals)):
            continue
        for i in range(p):
            direction[i] = (-matrix[u * p + i] if c.roles[i] == DETERMINED else <double>(i == u)) / c.sizes[i]
        form = apply_information(c, slot, direction, image)
        form = form if form > SINGULAR or has_prior_on(c, slot, u) else 0
        for i in range(p):
            image[i] /= c.sizes[i]
            direction[i] = image[i] if c.roles[i] == DETERMINED else 0
        for k in range(u):
            if c.roles[k] == UNSEEN:
                matrix[u * p + k] = image[k] - inner(matrix + k * p, direction, p) if form and matrix[k * p + k] else 0
                matrix[k * p + u] = matrix[u * p + k]
        matrix[u * p + u], largest = form, max(largest, form)
    return largest


cdef void invert_information(Covariances* c, int slot) noexcept nogil:
    """Sweep on the largest pivot until only rounding error is left, and give each free input its role."""
    cdef double* matrix = c.information
    cdef char* roles = c.roles
    cdef ptrdiff_t p = c.problem.p, i, k, pivot
    cdef double least = RELIABLE
    while least > 0 and not is_stopped(c.pacer, p * p / 2):
        pivot = -1
        for i in range(p):
            if roles[i] == UNSEEN and matrix[i * p + i] > (least if pivot < 0 else matrix[pivot * p + pivot]):
                pivot = i
        if pivot < 0:
            least = RELIABLE * form_remainder(c, slot)
        else:
            sweep_on(matrix, p, pivot)
            roles[pivot] = DETERMINED
    for k in range(p):
        if roles[k] == UNSEEN:
            for i in range(p):
                if roles[i] == DETERMINED and fabs(matrix[i * p + k]) > INVOLVED:
                    roles[i] = ENTANGLED


cdef double unseen_covariance(
    const double* matrix, ptrdiff_t p, const char* roles, ptrdiff_t i, ptrdiff_t k
) noexcept nogil:
    """Of two undetermined inputs: infinite, with the sign of their common movement, or 0 if they have none."""
    cdef double common = 0
    cdef ptrdiff_t u
    if roles[i] == UNSEEN and roles[k] == UNSEEN:
        common = i == k
    elif roles[i] == UNSEEN or roles[k] == UNSEEN:
        common = -matrix[i * p + k]
    else:
        for u in range(p):
            common += matrix[i * p + u] * matrix[k * p + u] if roles[u] == UNSEEN else 0
    return copysign(INFINITY, common) if fabs(common) > INVOLVED * INVOLVED else 0


cdef void write_covariance(Covariances* c, int slot, double* out) noexcept nogil:
    cdef ptrdiff_t p = c.problem.p, i, k
    cdef double* size = c.sizes
    cdef char* roles = c.roles
    cdef Row row = Row(c.problem, &c.question, slot)
    gather_information(c, slot, size)
    for i in range(p):
        roles[i] = FIXED if lower_bound(row, i) == upper_bound(row, i) else UNSEEN
    invert_information(c, slot)
    for i in range(p):
        size[i] = lane_value(&c.question.noise_unit, slot) * c.problem.region.scale[i] / size[i]
    for i in range(p):
        if is_stopped(c.pacer, i * (p if roles[i] == ENTANGLED else 1)):
            return
        for k in range(i + 1):
            if roles[i] == DETERMINED and roles[k] == DETERMINED:
                out[i * p + k] = -c.information[i * p + k] * size[i] * size[k]
            elif roles[i] in (UNSEEN, ENTANGLED) and roles[k] in (UNSEEN, ENTANGLED):
                out[i * p + k] = unseen_covariance(c.information, p, roles, i, k)
            else:
                out[i * p + k] = 0
            out[k * p + i] = out[i * p + k]


cdef void form_normal_equations(Covariances* c) noexcept nogil:
    cdef const Question* q = &c.question
    cdef const lane* y = evaluate_points(&c.evaluation, q, c.x).value
    cdef int p = c.problem.p, m = c.problem.n_residuals, first_relation = m - c.problem.net.n_relations, j
    for j in range(c.problem.m):  # an output inside its range tells nothing
        c.weights[j] = only(at_most(y[j], q.low[j]) | at_most(q.high[j], y[j]), q.weight[j])
    for j in range(c.problem.m, m):  # nor does a limit; but an answer inside the domain is known to keep its relations
        c.weights[j] = only(mask_of(c.evaluation.inside), q.noise_unit * ((j >= first_relation) / RELATION_STD))
    linearise(&c.evaluation, q, c.weights, ALL_LANES, 0, c.jacobian)
    dot_pairs(columns_of(c.jacobian, m, p), columns_of(c.jacobian, m, p), c.normal)


cdef int find_covariances(const Problem* problem, const bs_batch* batch, Pacer* pacer, void* workspace) noexcept nogil:
    """Of every answer in the batch."""
    cdef ptrdiff_t p = problem.p, places = problem.options.n_solutions, total = batch.n_rows * places, group, first
    cdef ptrdiff_t rows[LANES]
    cdef Work work = estimate_work(problem.net, False)
    cdef Arena arena = open_arena(workspace)
    cdef Covariances c
    cdef int count, slot
    lay_out_covariances(&c, &arena, problem)
    c.pacer = pacer
    open_question(&c.question, problem, batch)
    for group in range(blocks(total, LANES)):
        first = group * LANES
        count = min(total - first, LANES)
        for slot in range(LANES):
            rows[slot] = min(first + slot, total - 1) // places
        pose_rows(&c.question, ALL_LANES, rows)
        read_rows(batch.x + first * p, count, p, c.x, 1)
        form_normal_equations(&c)
        for slot in range(count):
            if isnan(batch.x[(first + slot) * p]):
                fill(batch.covariance + (first + slot) * p * p, NAN, p * p)
            else:
                write_covariance(&c, slot, batch.covariance + (first + slot) * p * p)
        if is_stopped(pacer, work.forward + 2 * work.jacobian + <double>p * p * problem.m):
            return BS_ERROR_STOPPED
    return BS_OK

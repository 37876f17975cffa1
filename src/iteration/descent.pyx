# The inverse iteration of Huang et al. (2015): x ← x − step ∇E, with E = |y − target|² / 2 + strength Σ √f(x_i).
#
# An iteration is one long chain of dependent operations, so COLUMNS vectors of rows are kept in flight at once.
# Arrays lie as [index][column], and a row's slot counts across the columns.
from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, isinf, isnan, sqrt
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from capi.backsolve cimport BS_ERROR_STOPPED, BS_OK, bs_iteration
from core cimport Arena, Network, clear_pieces, open_arena, padded
from simd.lanes cimport (
    LANES, at_most, bits_of, equal, lane, less, madd, magnitude, mask, mask_of, only, pop_lane, splat, where,
)


cdef struct Iteration:
    const Network* net
    const bs_iteration* job
    Curvature bound
    bint backtracks
    int n_columns
    Scratch scratch
    lane* x
    lane* gradient
    lane* trial
    lane* trial_gradient
    lane* targets
    lane* y
    lane* output_slopes
    lane objective[COLUMNS]
    lane squared_norm[COLUMNS]
    lane step[COLUMNS]
    lane n_iter[COLUMNS]  # -1 before the start is evaluated
    ptrdiff_t rows[COLUMNS * LANES]
    ptrdiff_t next_row
    unsigned busy


cdef void lay_out_iteration(Iteration* d, const Network* net, Arena* arena) noexcept nogil:
    d.x, d.gradient = take_lanes(arena, net.p * COLUMNS), take_lanes(arena, net.p * COLUMNS)
    d.trial, d.trial_gradient = take_lanes(arena, net.p * COLUMNS), take_lanes(arena, padded(net.p) * COLUMNS)
    d.targets, d.y = take_lanes(arena, net.m * COLUMNS), take_lanes(arena, padded(net.m) * COLUMNS)
    d.output_slopes = take_lanes(arena, net.m * COLUMNS)
    d.scratch = take_scratch(arena, net, COLUMNS)


cdef size_t iteration_workspace_size(const Network* net) noexcept nogil:
    cdef Iteration d
    cdef Arena arena = open_arena(NULL)
    lay_out_iteration(&d, net, &arena)
    return arena.used


cdef void load_next_row(Iteration* d, int slot) noexcept nogil:
    cdef const bs_iteration* job = d.job
    d.busy &= ~(1 << slot)
    if d.next_row == job.n_rows:
        return
    d.busy |= 1 << slot
    d.rows[slot] = d.next_row
    cdef const double* target = row_of(job.targets, d.next_row)
    cdef const double* start = row_of(job.x0, d.next_row)
    d.next_row += 1
    cdef bint any_target = False, valid = True
    cdef double step = job.step
    cdef int i
    for i in range(d.net.m):
        cell(d.targets, i * d.n_columns, slot)[0] = target[i]
        any_target |= not isnan(target[i])
        valid &= not isinf(target[i])
    for i in range(d.net.p):
        cell(d.trial, i * d.n_columns, slot)[0] = start[i] if any_target and valid else NAN
    if step == 0:
        step = 1 / (penalty_curvature(job.penalty, job.smoothing)
                    + (network_curvature(&d.bound, target[0]) if d.bound.known else 1) or 1)
    set_lane(d.step, slot, step)
    set_lane(d.n_iter, slot, -1)


cdef inline void record_history(const Iteration* d, int slot, ptrdiff_t count) noexcept nogil:
    """Write a row's state into count places of its history, from the present iteration on."""
    cdef ptrdiff_t at = d.rows[slot] * (d.job.max_iter + <ptrdiff_t>1) + <ptrdiff_t>lane_value(d.n_iter, slot)
    if d.job.objective_history:
        fill(d.job.objective_history + at, lane_value(d.objective, slot), count)
    if d.job.gradient_norm_history:
        fill(d.job.gradient_norm_history + at, sqrt(lane_value(d.squared_norm, slot)), count)


cdef void finish_row(Iteration* d, int slot) noexcept nogil:
    cdef const bs_iteration* job = d.job
    cdef ptrdiff_t row = d.rows[slot], n_iter = <ptrdiff_t>lane_value(d.n_iter, slot)
    cdef int i
    for i in range(d.net.p):
        job.x[row * d.net.p + i] = cell(d.x, i * d.n_columns, slot)[0]
    if job.objective:
        job.objective[row] = lane_value(d.objective, slot)
    if job.gradient_norm:
        job.gradient_norm[row] = sqrt(lane_value(d.squared_norm, slot))
    if job.step_taken:
        job.step_taken[row] = lane_value(d.step, slot)
    if job.n_iter:
        job.n_iter[row] = n_iter
    record_history(d, slot, job.max_iter - n_iter + 1)


cdef inline void evaluate_objective(Iteration* d, int n_columns, lane* objective, lane* noise) noexcept nogil:
    """At the trial: the objective, the size of its rounding error over ε, and trial_gradient."""
    cdef double strength = d.job.penalty, smoothing = d.job.smoothing
    cdef lane miss, weight
    cdef int c, at, i
    run_network(d.net, &d.scratch, d.trial, d.y, d.output_slopes, n_columns)
    for c in range(n_columns):
        objective[c] = noise[c] = splat(0)
        for i in range(d.net.m):
            at = i * n_columns + c
            miss = only(equal(d.targets[at], d.targets[at]), d.y[at] - d.targets[at])
            objective[c] = madd(0.5 * miss, miss, objective[c])
            noise[c] = noise[c] + magnitude(miss * d.y[at])
            d.y[at] = miss * d.output_slopes[at] if d.net.has_head else miss
    pull_back(d.net, &d.scratch, d.y, d.trial_gradient, n_columns)
    for i in range(d.net.p):
        for c in range(n_columns):
            at = i * n_columns + c
            objective[c] = madd(splat(strength), penalty_of(d.trial[at], smoothing, &weight), objective[c])
            d.trial_gradient[at] = madd(strength * weight, d.trial[at], d.trial_gradient[at])


cdef inline mask backtrack(Iteration* d, int c, int n_columns, lane objective, lane noise) noexcept nogil:
    """Which trials fell far enough. Where rounding hides the fall, it is enough that they did not overshoot."""
    cdef lane agreement = splat(0), fall = d.objective[c] - objective, expected = d.step[c] * d.squared_norm[c]
    cdef int i
    for i in range(d.net.p):
        agreement = madd(d.gradient[i * n_columns + c], d.trial_gradient[i * n_columns + c], agreement)
    noise = 16 * DBL_EPSILON * (noise + objective)
    cdef mask visible = less(noise, expected)
    return visible & at_most(0.25 * expected, fall) | ~visible & less(splat(0), agreement) & at_most(-noise, fall)


cdef inline unsigned iterate(Iteration* d, int n_columns, bint backtracks) noexcept nogil:
    """Move to the trial points and make the next. Returns the slots that have finished."""
    cdef lane objective[COLUMNS]
    cdef lane noise[COLUMNS]
    cdef lane squared_norm
    cdef mask taken, fresh, moves, going
    cdef unsigned finished = 0
    cdef int c, at, i
    evaluate_objective(d, n_columns, objective, noise)
    for c in range(n_columns):
        taken = moves = mask_of(-1)
        if backtracks:
            fresh = less(d.n_iter[c], splat(0))
            taken = fresh | backtrack(d, c, n_columns, objective[c], noise[c])
            d.step[c] = d.step[c] * where(fresh, splat(1), where(taken, splat(1.1), splat(0.5)))
            moves = mask_of(0)
        squared_norm = splat(0)
        for i in range(d.net.p):
            at = i * n_columns + c
            d.x[at] = where(taken, d.trial[at], d.x[at])
            d.gradient[at] = where(taken, d.trial_gradient[at], d.gradient[at])
            squared_norm = madd(d.gradient[at], d.gradient[at], squared_norm)
            d.trial[at] = madd(-d.step[c], d.gradient[at], d.x[at])
            moves = moves | ~equal(d.trial[at], d.x[at])
        d.objective[c], d.squared_norm[c] = where(taken, objective[c], d.objective[c]), squared_norm
        d.n_iter[c] = d.n_iter[c] + only(taken, splat(1))
        going = (moves & finite(d.objective[c]) & finite(squared_norm) & less(d.n_iter[c], splat(d.job.max_iter))
                 & less(splat(d.job.gtol * d.job.gtol), squared_norm))
        finished |= bits_of(~going) << c * LANES
    return finished & d.busy


cdef int iterate_batch(const Network* net, const bs_iteration* job, void* workspace) noexcept nogil:
    cdef Iteration d
    cdef Arena arena = open_arena(workspace)
    cdef Pacer pacer = Pacer(job.stop, job.stop_data, 0, False)
    cdef double work = 2 * COLUMNS * estimate_work(net, False).forward
    cdef unsigned slots
    cdef int slot
    memset(&d, 0, sizeof(d))
    lay_out_iteration(&d, net, &arena)
    clear_pieces(d.x, d.y)
    d.net, d.job, d.n_columns = net, job, min((job.n_rows + LANES - 1) // LANES, <ptrdiff_t>COLUMNS)
    if job.step == 0:
        d.bound = bound_curvature(net, <double*>d.scratch.pool)
        d.backtracks = not d.bound.known
    for slot in range(d.n_columns * LANES):
        load_next_row(&d, slot)
    while d.busy:
        if d.n_columns == COLUMNS and not d.backtracks:  # constants unroll and prune the usual case
            slots = iterate(&d, COLUMNS, False)
        else:
            slots = iterate(&d, d.n_columns, d.backtracks)
        if job.objective_history != NULL or job.gradient_norm_history:
            for slot in range(d.n_columns * LANES):
                if d.busy >> slot & 1:
                    record_history(&d, slot, 1)
        while slots:
            slot = pop_lane(&slots)
            finish_row(&d, slot)
            load_next_row(&d, slot)
        if is_stopped(&pacer, work):
            return BS_ERROR_STOPPED
    return BS_OK

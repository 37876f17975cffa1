# Turns the options of the row in each lane into data. This is where a kind of noise becomes weights.
from libc.math cimport INFINITY, NAN
from libc.stddef cimport ptrdiff_t

from capi.backsolve cimport BS_ANY, BS_PRIOR, bs_batch, bs_options, bs_rows
from core cimport Arena, clear_pieces
from simd.lanes cimport (
    LANES, bits_of, equal, lane, larger, less, magnitude, mask, mask_of, only, pop_lane, smaller, splat, where,
)

cdef const double EXACT_FIT = 1e-9   # of the spread: a noisy target missed by less, and far less than sigma, is met
cdef const double VERY_NOISY = 0.25  # of the spread: from this sigma on, an output alone is a poor guide to a start


cdef enum Aim:
    # What the steps go for (aims.pyx).
    WELL_INSIDE  # values exactly; ranges with a margin
    ANYWHERE     # all that counts as met, nearly to its edge
    LEAST_MISFIT
    RELAXED      # the least misfit, were no output's noise far below the rest


cdef struct Question:
    const Problem* problem
    const bs_batch* batch
    ptrdiff_t rows[LANES]  # of the batch

    # As given. Arrays are (m) or (p).
    lane* given_low
    lane* given_high
    lane* given_noise  # tol or sigma
    lane* given_centre
    lane* given_std
    Bounds bounds

    # misfit = Σ (weight (y − clip(y, low, high)))² / noise_unit².
    # The target is met if no |y − clip(...)| exceeds its slack.
    lane* low
    lane* high
    lane* weight
    lane* slack
    lane noise_unit           # 1; or with noise the least sigma in spreads, so that no size of sigma overflows
    lane loosest              # the largest such, up to 1, which a prior counts as
    lane n_present, n_values  # outputs with a target; and with one that is no range
    lane n_free, n_informed   # inputs that are not fixed; and that also have a prior
    unsigned vague            # the target has gaps, ranges or very noisy outputs

    # What the steps minimise in the misfit's place. Arrays that would be equal share memory, to spare the cache.
    LeastSquares system
    bint has_ranges           # otherwise high is low
    bint has_aims             # otherwise the system's intervals and weights are the target's
    lane* room_for_aims       # (3, n_residuals)
    Aim aims[LANES]
    unsigned ranged           # some aim is a range
    unsigned raw              # the aims are for raw outputs
    unsigned confined         # the domain's limits and relations have weight (confinement.pyx)


cdef void lay_out_question(Question* q, Arena* arena, const Problem* problem) noexcept nogil:
    cdef size_t p = problem.p, m = problem.m
    q.given_low, q.given_high, q.given_noise = take_lanes(arena, m), take_lanes(arena, m), take_lanes(arena, m)
    q.given_centre, q.given_std, q.bounds = take_lanes(arena, p), take_lanes(arena, p), take_bounds(arena, p, 1)
    q.system.lower, q.system.upper = take_lanes(arena, p), take_lanes(arena, p)
    q.low, q.high = take_lanes(arena, m), take_lanes(arena, m)
    q.weight, q.slack = take_lanes(arena, m), take_lanes(arena, m)
    q.system.centre, q.system.stiffness = take_lanes(arena, p), take_lanes(arena, p)
    q.room_for_aims = take_lanes(arena, 3 * problem.n_residuals)


cdef void open_question(Question* q, const Problem* problem, const bs_batch* batch) noexcept nogil:
    """Every lane gets the batch's first row, which is all that options with a stride of 0 ever need."""
    cdef LeastSquares* system = &q.system
    cdef int p = problem.p, m = problem.m
    clear_pieces(system.centre, q.room_for_aims)
    q.problem, q.batch, q.has_ranges = problem, batch, batch.targets_high.values != NULL
    broadcast(q.given_low, batch.targets.values, NAN, m, 1)
    if q.has_ranges:
        broadcast(q.given_high, batch.targets_high.values, NAN, m, 1)
    else:
        q.given_high, q.high = q.given_low, q.low
    broadcast(q.given_noise, noise_rows(q).values, NAN, m, 1)
    broadcast(q.given_centre, batch.reference.values, NAN, p, 1)
    broadcast(q.given_std, batch.prior_std.values, INFINITY, p, 1)
    open_bounds(&q.bounds, problem, batch)

    system.p, system.n_residuals = p, problem.n_residuals
    system.scale, system.inverse_scale = problem.region.scale, problem.region.inverse_scale
    system.low, system.high, system.weight = q.low, q.high, q.weight
    system.has_prior, system.correlation = problem.options.prefer == BS_PRIOR, &problem.region.correlation
    system.precision = &problem.precision if problem.precision.entries else NULL
    read_inputs(q, ALL_LANES)
    if problem.net.monitor:
        separate_aims(q)


cdef inline bs_rows noise_rows(const Question* q) noexcept nogil:
    return q.batch.sigma if q.problem.options.noisy else q.batch.tol


cdef inline void load_varying(
    const Question* q, bs_rows rows, unsigned lanes, lane* target, int count
) noexcept nogil:
    cdef const double* values
    cdef int slot
    if rows.values == NULL or rows.stride == 0:
        return
    while lanes:
        slot = pop_lane(&lanes)
        values = row_of(rows, q.rows[slot])
        write_point(target, slot, count, values)
        fetch_ahead(values + LANES * rows.stride, count * sizeof(double))  # a later row


cdef unsigned read_targets(Question* q) noexcept nogil:
    """Intervals, weights and slack, in every lane. Returns the lanes that have something valid to solve."""
    cdef const Survey* survey = &q.problem.survey
    cdef bint noisy = q.problem.options.noisy
    cdef lane zero = splat(0), one = splat(1), endless = splat(INFINITY), low, high, noise, tol
    cdef lane loosest = splat(q.system.has_prior), n_present = zero, n_values = zero, unit = endless if noisy else one
    cdef mask present, is_value, valid = mask_of(-1), regular = valid
    cdef int j
    for j in range(q.problem.m):
        low, high = larger(q.given_low[j], -endless), smaller(q.given_high[j], endless)  # NaN opens a side
        noise = q.given_noise[j]
        present = less(-endless, low) | less(high, endless)
        if noisy:
            present = present & ~equal(noise, endless)
            valid = valid & (~present | less(zero, noise))
            regular = regular & less(noise, splat(VERY_NOISY * survey.spread[j]))
            unit = smaller(unit, where(present, noise * survey.inverse_spread[j], endless))
            loosest = larger(only(present, noise * survey.inverse_spread[j]), loosest)
            tol = smaller(1e-4 * noise, splat(EXACT_FIT * survey.spread[j]))
        else:
            tol = noise
            valid = valid & ~less(noise, zero)
        is_value = present & equal(low, high) & finite(low)
        valid = valid & (~present | is_value | less(low, high))
        regular = regular & is_value
        q.low[j], q.high[j] = only(present, low), only(present, high)
        q.weight[j] = only(present, splat(survey.inverse_spread[j]))
        q.slack[j] = where(present, only(is_value, slack_of(q.problem, j, low, tol)), endless)
        n_present, n_values = n_present + only(present, one), n_values + only(is_value, one)
    q.n_present, q.n_values, q.noise_unit, q.vague = n_present, n_values, unit, bits_of(~regular)
    q.loosest = smaller(loosest, one)
    return bits_of(valid & less(zero, n_present))


cdef unsigned read_inputs(Question* q, unsigned lanes) noexcept nogil:
    """Bounds, reference and prior. What a row changes as it goes is set in these lanes only. Returns the valid ones."""
    cdef const bs_options* options = &q.problem.options
    cdef const Region* region = &q.problem.region
    cdef LeastSquares* system = &q.system
    cdef lane zero = splat(0), given, std
    cdef mask new = mask_of(lanes), valid = new, informed, free
    cdef int i
    q.n_free = q.n_informed = zero
    for i in range(system.p):
        given, free = q.given_centre[i], less(q.bounds.lower[i], q.bounds.upper[i])
        system.lower[i] = where(new, q.bounds.lower[i], system.lower[i])
        system.upper[i] = where(new, q.bounds.upper[i], system.upper[i])
        if options.prefer != BS_ANY:
            system.centre[i] = where(finite(given), given, splat(region.centre[i]))
            valid = valid & ~equal(magnitude(given), splat(INFINITY))
        if system.has_prior:
            std = q.given_std[i] * region.inverse_scale[i]
            informed = free if options.prior_covariance else free & finite(std)
            valid = valid & less(zero, std) & (~informed | finite(given))
            q.noise_unit = smaller(std, q.noise_unit)
            q.n_informed = q.n_informed + only(informed, splat(1))
        q.n_free = q.n_free + only(free, splat(1))
    return bits_of(valid) & valid_bounds(&q.bounds, system.p, 0)


cdef void weigh_by_noise(Question* q) noexcept nogil:
    cdef LeastSquares* system = &q.system
    cdef lane ratio
    cdef int i, j
    system.noise_unit = q.noise_unit
    for j in range(q.problem.m):
        q.weight[j] = only(less(splat(0), q.weight[j]), q.noise_unit / q.given_noise[j])
    for i in range(system.p if system.has_prior else 0):
        ratio = q.noise_unit * system.scale[i] / q.given_std[i]
        system.stiffness[i] = only(less(q.bounds.lower[i], q.bounds.upper[i]), ratio * ratio)


cdef unsigned pose_rows(Question* q, unsigned lanes, const ptrdiff_t* rows) noexcept nogil:
    """Take rows[slot] of the batch into each of these lanes. Returns those with something valid to solve."""
    cdef const bs_batch* batch = q.batch
    cdef int p = q.problem.p, m = q.problem.m, slot
    for slot in range(LANES):
        q.rows[slot] = rows[slot] if lanes >> slot & 1 else q.rows[slot]
    load_varying(q, batch.targets, lanes, q.given_low, m)
    load_varying(q, batch.targets_high, lanes, q.given_high, m)
    load_varying(q, noise_rows(q), lanes, q.given_noise, m)
    load_varying(q, batch.reference, lanes, q.given_centre, p)
    load_varying(q, batch.prior_std, lanes, q.given_std, p)
    if q.bounds.vary:
        gather_bounds(&q.bounds, q.problem, batch, q.rows, LANES)
    cdef unsigned valid = read_targets(q)
    valid &= read_inputs(q, lanes) if q.bounds.vary or batch.reference.values != NULL else lanes
    if q.problem.options.noisy:
        weigh_by_noise(q)
    return valid


cdef void hold_inputs(Question* q, int slot, const char* held) noexcept nogil:
    """Close the bounds of the held inputs on the reference, and open the others."""
    cdef LeastSquares* system = &q.system
    cdef int i
    for i in range(system.p):
        set_lane(&system.lower[i], slot, lane_value(&system.centre[i] if held[i] else &q.bounds.lower[i], slot))
        set_lane(&system.upper[i], slot, lane_value(&system.centre[i] if held[i] else &q.bounds.upper[i], slot))

# Evaluates the shortcut's close points on the network itself, in double precision and by the problem's verdict.
# A row leaves the shortcut as solved only from here.
from libc.math cimport isfinite
from libc.stddef cimport ptrdiff_t

from capi.backsolve cimport bs_batch
from core cimport blocks
from simd.lanes cimport LANES, bits_of, lane, madd, mask, mask_of, pop_lane, splat, where

cdef enum:
    CORRECTIONS = 4  # steps on double-precision misses, which reach past the sketch's rounding error

cdef const double CORRECTED = 0.25  # of the misfit: what each must leave at most, for there to be another


cdef inline int evaluations_in(const Shortcut* c, int slot) noexcept nogil:
    return c.rows[slot].n_evals + steps_in(&c.secants, slot) + c.rows[slot].n_checks


cdef void hand_over(Shortcut* c, int slot, const double* point) noexcept nogil:
    """Leave a row to the solver, which goes on from the point unless that is NULL."""
    queue_row(c.backlog, c.rows[slot].index, evaluations_in(c, slot), point)
    c.free |= <Slots>1 << slot


cdef void gather_points(Shortcut* c, const int* slots, int count, int n_columns) noexcept nogil:
    """Put the slots' points in c.x, in the user's units and within their bounds."""
    cdef const Region* region = &c.problem.region
    cdef ptrdiff_t p = c.problem.p, stride = c.secants.n_columns * LEAF, i, at
    cdef const float* trial
    cdef unsigned corrected = 0
    cdef int k, slot
    cdef lane x
    for k in range(n_columns * LANES):
        slot = slots[min(k, count - 1)]
        if c.rows[slot].n_checks:
            corrected |= 1 << k
            for i in range(p):
                cell(c.x, i * n_columns, k)[0] = c.points[slot * p + i]
        else:
            trial = single_cell(c.secants.trial, 0, slot)
            for i in range(p):
                cell(c.x, i * n_columns, k)[0] = trial[i * stride]
    for k in range(n_columns):
        for i in range(p):
            at = i * n_columns + k
            x = madd(c.x[at], splat(region.scale[i]), splat(region.centre[i]))
            x = where(mask_of(corrected >> k * LANES), c.x[at], x)
            c.x[at] = clip_exactly(x, c.bounds.lower[i * COLUMNS + k], c.bounds.upper[i * COLUMNS + k])


cdef unsigned measure_misses(Shortcut* c, int n_columns, lane* misfits) noexcept nogil:
    """Replace c.y by the misses of the values that features are made from. Returns the lanes that are met."""
    cdef lane miss, misfit, tol
    cdef mask met
    cdef unsigned lanes = 0
    cdef ptrdiff_t at
    cdef int column, j
    for column in range(n_columns):
        misfit, met = splat(0), mask_of(-1)
        for j in range(c.problem.m):
            at, tol = j * n_columns + column, c.tol[j * COLUMNS + column]
            miss = c.targets[at] - c.y[at]
            met = met & meets_value(c.problem, j, c.targets[at], tol, miss)
            c.y[at] = miss / c.slopes[at] if c.problem.survey.raw else miss
            miss = miss * c.problem.survey.inverse_spread[j]
            misfit = madd(miss, miss, misfit)
        misfits[column] = misfit
        lanes |= bits_of(met) << column * LANES
    return lanes


cdef void correct_point(Shortcut* c, int slot, const lane* gaps, int n_columns, int place) noexcept nogil:
    """Take the slot's secant step for the gaps at this place, from its point in double precision."""
    cdef const Secants* t = &c.secants
    cdef double move
    cdef int i, k
    for i in range(c.problem.p):
        move = 0
        for k in range(c.table.features.n_components):
            move += (single_cell(t.inverse, (i * c.table.features.count + k) * t.n_columns, slot)[0]
                     * cell(gaps, k * n_columns, place)[0])
        c.points[slot * c.problem.p + i] += c.problem.region.scale[i] * move


cdef unsigned evaluate_group(
    Shortcut* c, const int* slots, int count, int n_columns, lane* misfits, unsigned* outside
) noexcept nogil:
    """Returns the lanes that are met inside the domain. Their points go to the batch, the others' to their slots."""
    cdef const bs_batch* batch = c.batch
    cdef ptrdiff_t rows[GROUP]
    cdef double* points[GROUP]
    cdef int k
    for k in range(count):
        rows[k] = c.rows[slots[k]].index
    gather_rows(batch.targets, rows, count, c.problem.m, c.targets, n_columns)
    if c.tol_varies:
        gather_rows(batch.tol, rows, count, c.problem.m, c.tol, COLUMNS)
    if c.bounds.vary:
        gather_bounds(&c.bounds, c.problem, c.batch, rows, count)
    gather_points(c, slots, count, n_columns)
    run_network(c.problem.net, &c.scratch, c.x, c.y, c.slopes, n_columns)
    cdef unsigned met = measure_misses(c, n_columns, misfits)
    outside[0] = met & ~find_inside(&c.monitor, c.x, n_columns) if met else 0
    met &= ~outside[0]
    for k in range(count):
        points[k] = batch.x + rows[k] * c.problem.p if met >> k & 1 else c.points + slots[k] * c.problem.p
    scatter_rows(c.x, n_columns, points, count, c.problem.p)
    return met


cdef void check_points(Shortcut* c, int count) noexcept nogil:
    """Take so many of the close slots, and deliver, correct or hand over each."""
    cdef int slots[GROUP]
    cdef lane misfits[COLUMNS]
    cdef lane gaps[FEATURES * COLUMNS]
    cdef int n_columns = blocks(count, LANES), k, slot
    cdef SlotRow* row
    cdef double misfit
    for k in range(count):
        slots[k] = pop_lane(&c.secants.close)
    cdef unsigned outside, met = evaluate_group(c, slots, count, n_columns, misfits, &outside)
    if ~met & (1 << count) - 1:
        multiply(&c.table.features.projection, NULL, c.y, <lane*>gaps, n_columns)
    for k in range(count):
        slot, misfit = slots[k], lane_value(misfits, k)
        row = &c.rows[slot]
        row.n_checks += 1
        if met >> k & 1:
            deliver_met(c.batch, row.index, misfit, evaluations_in(c, slot))
            c.free |= <Slots>1 << slot
        elif outside >> k & 1:
            hand_over(c, slot, c.points + slot * c.problem.p)
        elif row.n_checks == 1 or row.n_checks <= CORRECTIONS and misfit < CORRECTED * row.misfit:
            correct_point(c, slot, gaps, n_columns, k)
            row.misfit = misfit
            c.secants.close |= <Slots>1 << slot
        else:
            hand_over(c, slot, c.points + slot * c.problem.p if isfinite(misfit) else NULL)

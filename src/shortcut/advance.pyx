# The shortcut's workspace and its loop.
from libc.math cimport NAN
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from capi.backsolve cimport bs_batch
from core cimport Arena, blocks, clear_pieces, padded, take, take_doubles
from options cimport batch_options
from simd.lanes cimport LANES, count_lanes, pop_lane, splat_singles

cdef enum:
    TRIES = 3  # entries that a row may start from; together they cost about one descent of the solver

cdef const float WORTH_KEEPING = 1e-3  # of its first squared gap: the solver goes on from a lost row's best point


cdef void lay_out_shortcut(Shortcut* c, Arena* arena, const ShortcutPlan* plan, ptrdiff_t n_rows) noexcept nogil:
    cdef size_t p = plan.problem.p, m = plan.problem.m, d = plan.table.features.count
    cdef int n_columns = min(blocks(n_rows, LEAF), <ptrdiff_t>COLUMNS)
    cdef Secants* t = &c.secants
    memset(c, 0, sizeof(Shortcut))
    c.plan, c.problem, c.table, t.n_columns = plan, plan.problem, plan.table, n_columns
    t.features = take_singles(arena, c.table.entry_size * n_columns)
    if t.features:
        t.x, t.inverse = t.features + d * n_columns, t.features + (d + p) * n_columns
    t.wanted, t.trial = take_singles(arena, d * n_columns), take_singles(arena, p * n_columns)
    t.best = take_singles(arena, p * n_columns)
    c.candidates.wanted = <float*>take(arena, GROUP * FEATURES * sizeof(float))

    # What follows is always written before it is read.
    t.bounds, t.reached = take_singles(arena, 2 * p * n_columns), take_singles(arena, FEATURES * n_columns)
    c.bounds, c.candidates.bounds = take_bounds(arena, p, COLUMNS), take_lanes(arena, 2 * p * COLUMNS)
    c.points, c.moved = take_doubles(arena, SLOTS * p), take_singles(arena, p)
    c.box = <float*>take(arena, 4 * p * sizeof(float))
    c.scratch = take_scratch(arena, c.problem.net, 0)
    take_monitor(&c.monitor, arena, c.problem.net, COLUMNS)
    c.x, c.y = take_lanes(arena, p * COLUMNS), take_lanes(arena, padded(m) * COLUMNS)
    c.targets, c.tol = take_lanes(arena, m * COLUMNS), take_lanes(arena, m * COLUMNS)
    c.slopes = take_lanes(arena, m * COLUMNS) if c.problem.survey.raw else NULL


cdef bint open_shortcut(
    Shortcut* c, Arena* arena, const ShortcutPlan* plan, const bs_batch* batch, Backlog* backlog
) noexcept nogil:
    """Its lanes and slots start with the shared options. False if it does not apply to this batch."""
    if batch_options(batch) & ~SHORTCUT_OPTIONS:
        return False
    cdef Secants* t = &c.secants
    cdef int i, column
    lay_out_shortcut(c, arena, plan, batch.n_rows)
    clear_pieces(t.features, t.bounds)
    c.batch, c.backlog, c.free = batch, backlog, (<Slots>1 << t.n_columns * LEAF) - 1
    c.tol_varies = batch.tol.values != NULL and batch.tol.stride != 0
    if batch.tol.values != NULL and not c.tol_varies:
        for column in range(t.n_columns):
            t.progress[column].enough = splat_singles(enough_for(c, batch.tol.values))
    broadcast(c.tol, batch.tol.values, NAN, c.problem.m, COLUMNS)
    open_bounds(&c.bounds, c.problem, batch)
    scale_bounds(c, 0)
    for i in range(2 * c.problem.p):
        for column in range(t.n_columns):
            t.bounds[i * t.n_columns + column] = splat_singles(<float>cell(c.candidates.bounds, i * COLUMNS, 0)[0])
    return True


cdef void deal_with_lost(Shortcut* c, int slot) noexcept nogil:
    """The solver finishes a row that came near. Otherwise another entry is cheaper to try."""
    cdef const Region* region = &c.problem.region
    cdef const Secants* t = &c.secants
    cdef double* point = c.points + slot * c.problem.p
    cdef int i
    if share_of_gap_left(t, slot) < WORTH_KEEPING:
        for i in range(c.problem.p):
            point[i] = region.centre[i] + region.scale[i] * single_cell(t.best, i * t.n_columns, slot)[0]
        hand_over(c, slot, point)
    elif steps_in(t, slot) == 0 or c.rows[slot].n_tries == TRIES or not try_again(c, slot):
        hand_over(c, slot, NULL)


cdef inline bint has_work(const Shortcut* c) noexcept nogil:
    return c.secants.fresh or c.secants.stepping or c.secants.close or has_candidates(c)


cdef void advance_shortcut(Shortcut* c) noexcept nogil:
    """Fill the free slots, step them, and check those that are close.

    Each stage waits until it has vectors to fill. Waiting changes when a row is solved, never how.
    """
    cdef Secants* t = &c.secants
    fill_slots(c)
    propose(t, c.plan, t.fresh)
    if t.stepping and (2 * count_lanes(t.stepping) >= t.n_columns * LEAF or count_lanes(t.close) < LANES):
        take_secant_steps(t, c.plan, &c.scratch)
    while t.lost:
        deal_with_lost(c, pop_lane(&t.lost))
    cdef int n_close = count_lanes(t.close)
    while n_close >= LANES or n_close and not t.stepping:
        check_points(c, min(n_close // LANES * LANES or n_close, <int>GROUP))
        n_close = count_lanes(t.close)

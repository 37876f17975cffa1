# Gives the shortcut's slots their rows, each with a table entry to start from.
from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, NAN
from libc.stddef cimport ptrdiff_t

from capi.backsolve cimport bs_batch
from core cimport blocks
from simd.lanes cimport LANES, lane, madd, magnitude, pop_lane, singles, splat


cdef void scale_bounds(Shortcut* c, int column) noexcept nogil:
    """For the candidates. They are rounded outwards, so that a point on one is clipped to the true bound exactly."""
    cdef const Region* region = &c.problem.region
    cdef lane* scaled = c.candidates.bounds
    cdef int i, at
    cdef lane lower, upper
    for i in range(region.p):
        at = i * COLUMNS + column
        lower = (c.bounds.lower[at] - region.centre[i]) * region.inverse_scale[i]
        upper = (c.bounds.upper[at] - region.centre[i]) * region.inverse_scale[i]
        scaled[at] = madd(magnitude(lower), splat(-FLT_EPSILON), lower)
        scaled[region.p * COLUMNS + at] = madd(magnitude(upper), splat(FLT_EPSILON), upper)


cdef inline bint has_range(const bs_batch* batch, ptrdiff_t index, int m) noexcept nogil:
    cdef int j
    for j in range(m):
        if row_of(batch.targets, index)[j] != row_of(batch.targets_high, index)[j]:
            return True
    return False


cdef void find_wanted(Shortcut* c) noexcept nogil:
    """The candidates' features. They are NaN where a row has gaps or ranges, or is invalid."""
    cdef Candidates* group = &c.candidates
    cdef int n_columns = blocks(group.count, LANES), j, k
    cdef unsigned invalid = 0
    cdef lane components[FEATURES * COLUMNS]
    cdef double* value
    gather_rows(c.batch.targets, group.rows, group.count, c.problem.m, c.targets, n_columns)
    for j in range(c.problem.m if c.problem.survey.raw else 0):
        for k in range(group.count):
            value = cell(c.targets, j * n_columns, k)
            value[0] = undo_head(c.problem.net, j, value[0])
    multiply(&c.table.features.projection, c.table.features.offset, c.targets, <lane*>components, n_columns)
    if c.bounds.vary:
        gather_bounds(&c.bounds, c.problem, c.batch, group.rows, group.count)
        for k in range(n_columns):
            scale_bounds(c, k)
            invalid |= (valid_bounds(&c.bounds, c.problem.p, k) ^ ALL_LANES) << k * LANES
    for k in range(group.count):
        store_features(&c.table.features, &c.problem.region, components, n_columns, &c.bounds, k,
                       group.wanted + k * FEATURES)
        if invalid >> k & 1 or c.batch.targets_high.values and has_range(c.batch, group.rows[k], c.problem.m):
            group.wanted[k * FEATURES] = NAN


cdef void find_candidates(Shortcut* c) noexcept nogil:
    """Take the batch's next rows. Each stage goes over them all, so that their cache misses overlap."""
    cdef Candidates* group = &c.candidates
    cdef int homes[GROUP]
    cdef int k
    group.count, group.n_taken = min(c.batch.n_rows - c.backlog.next_row, <ptrdiff_t>GROUP), 0
    for k in range(GROUP):
        group.rows[k] = c.backlog.next_row + k
    c.backlog.next_row += group.count
    find_wanted(c)
    for k in range(blocks(group.count, LANES)):
        find_homes(c.table, group.wanted + k * LANES * FEATURES, &homes[k * LANES])
    for k in range(group.count):
        group.entries[k] = nearest_entry(c.table, homes[k], group.wanted + k * FEATURES)
        fetch_ahead(group.entries[k], c.table.entry_size * sizeof(float))


cdef inline void write_slot(const Secants* t, singles* values, int slot, const float* source, int count) noexcept nogil:
    cdef float* target = single_cell(values, 0, slot)
    cdef ptrdiff_t stride = t.n_columns * LEAF, i
    for i in range(count):
        target[i * stride] = source[i]


cdef inline void read_slot(const Secants* t, const singles* values, int slot, float* target, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        target[i] = single_cell(values, i * t.n_columns, slot)[0]


cdef inline void begin_try(Shortcut* c, int slot, const float* entry) noexcept nogil:
    write_slot(&c.secants, c.secants.features, slot, entry, c.table.entry_size)
    c.secants.fresh |= <Slots>1 << slot
    c.rows[slot].n_tries += 1


cdef float enough_for(const Shortcut* c, const double* tol) noexcept nogil:
    """The square of half the tightest tolerance, in spreads. The default is too tight to end any steps early."""
    cdef double least = INFINITY
    cdef int j
    for j in range(c.problem.m):
        least = min(least, tol[j] * c.problem.survey.inverse_spread[j] if tol[j] >= 0 else 0)
    return <float>min(0.25 * least * least, 1.0)


cdef inline bint has_candidates(const Shortcut* c) noexcept nogil:
    return c.candidates.n_taken < c.candidates.count or c.backlog.next_row < c.batch.n_rows


cdef void fill_slots(Shortcut* c) noexcept nogil:
    cdef Candidates* group = &c.candidates
    cdef Secants* t = &c.secants
    cdef int slot, k, i
    cdef float enough
    while c.free and has_candidates(c):
        if group.n_taken == group.count:
            find_candidates(c)
        slot, k = pop_lane(&c.free), group.n_taken
        group.n_taken += 1
        c.rows[slot] = SlotRow(group.rows[k], 0, 0, 0, 0)
        write_slot(t, t.wanted, slot, group.wanted + k * FEATURES, c.table.features.count)
        for i in range(2 * c.problem.p if c.bounds.vary else 0):
            single_cell(t.bounds, i * t.n_columns, slot)[0] = <float>cell(group.bounds, i * COLUMNS, k)[0]
        if c.tol_varies:
            enough = enough_for(c, row_of(c.batch.tol, group.rows[k]))
            single_cell(&t.progress[slot // LEAF].enough, 0, slot % LEAF)[0] = enough
        begin_try(c, slot, group.entries[k])
        if group.rows[k] + GROUP < c.batch.n_rows:
            fetch_ahead(row_of(c.batch.targets, group.rows[k] + GROUP), c.problem.m * sizeof(double))


cdef bint try_again(Shortcut* c, int slot) noexcept nogil:
    """From the entry that a full search finds best, away from where the last try got to. False if there is none."""
    cdef Secants* t = &c.secants
    cdef float wanted[FEATURES]
    cdef int p = c.problem.p
    read_slot(t, t.wanted, slot, wanted, c.table.features.count)
    read_slot(t, t.bounds, slot, c.box, 2 * p)
    read_slot(t, t.best, slot, c.box + 2 * p, p)
    cdef Query query = Query(&wanted[0], c.box, c.box + p, NULL, c.box + 2 * p, 1, 2 * AVOIDED_RADIUS, c.moved, 0,
                             c.box + 3 * p, 0)
    if not search_table(c.table, &query, 0, 2 * c.rows[slot].n_tries):
        return False
    c.rows[slot].n_evals += steps_in(t, slot)
    begin_try(c, slot, c.table.entries + query.entry * c.table.entry_size)
    return True

# Starts for the row in each lane of a question. Random ones depend on their number alone, never on the row's position.
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from capi.backsolve cimport BS_NEAREST
from core cimport Arena, take, take_doubles
from simd.lanes cimport LANES, lane, pop_lane, singles

cdef enum:
    REMEMBERED = 24  # points that a row's later starts keep away from; each costs a look-up a distance an entry


cdef struct Starts:
    const Table* table
    float features[LANES][FEATURES]
    int homes[LANES]  # the table's node for them
    int n_remembered[LANES]
    float* remembered  # (LANES, REMEMBERED, p) scaled

    # Scratch.
    double* bounds   # (2, p) of one row
    float* scaled    # (4, p) those, its reference and the best start
    singles* moved   # (p)
    lane* inference


cdef void lay_out_starts(Starts* starts, Arena* arena, const Table* table, size_t m) noexcept nogil:
    cdef size_t p = table.p, d = table.features.count
    starts.table, starts.remembered = table, <float*>take(arena, LANES * REMEMBERED * p * sizeof(float))
    starts.bounds, starts.scaled = take_doubles(arena, 2 * p), <float*>take(arena, 4 * p * sizeof(float))
    starts.moved, starts.inference = take_singles(arena, p), take_lanes(arena, 2 * m + d * d)


cdef void load_bounds(Starts* starts, Row row) noexcept nogil:
    cdef int p = row.problem.p, i
    for i in range(p):
        starts.bounds[i], starts.bounds[p + i] = lower_bound(row, i), upper_bound(row, i)
    scale_point(&row.problem.region, starts.bounds, starts.scaled)
    scale_point(&row.problem.region, starts.bounds + p, starts.scaled + p)


cdef inline void open_starts(Starts* starts, const Question* q) noexcept nogil:
    load_bounds(starts, Row(q.problem, q, 0))


cdef void locate_rows(Starts* starts, const Question* q, unsigned lanes) noexcept nogil:
    """Find the rows that were just posed in the table."""
    cdef const Features* features = &starts.table.features
    cdef unsigned vague = lanes & (q.vague | q.ranged)
    cdef lane components[FEATURES]
    cdef int slot
    multiply(&features.projection, features.offset, q.system.low, <lane*>components, 1)
    if vague:
        infer_components(features, q, vague, starts.inference, components)
    while lanes:
        slot = pop_lane(&lanes)
        store_features(features, &q.problem.region, components, 1, &q.bounds, slot, starts.features[slot])
        starts.n_remembered[slot] = 0
    find_homes(starts.table, starts.features[0], starts.homes)


cdef void remember_point(Starts* starts, Row row, const double* point) noexcept nogil:
    """Add a point to those that the row's later starts avoid, in place of the oldest if there is no room."""
    cdef int place = row.slot * REMEMBERED + starts.n_remembered[row.slot] % REMEMBERED
    scale_point(&row.problem.region, point, starts.remembered + place * row.problem.p)
    starts.n_remembered[row.slot] += 1


cdef float look_up_start(Starts* starts, Row row, int n_leaves, int n_starts, double* point) noexcept nogil:
    """The table's best start that a row with so many behind it has not been near. Returns its score, or infinity."""
    cdef const Region* region = &row.problem.region
    cdef int p = region.p, slot = row.slot, i
    cdef float* near = starts.scaled + 2 * p
    cdef float* best = starts.scaled + 3 * p
    if row.question.bounds.vary:
        load_bounds(starts, row)
    cdef Query query = Query(
        &starts.features[slot][0], starts.scaled, starts.scaled + p, NULL, starts.remembered + slot * REMEMBERED * p,
        min(starts.n_remembered[slot], <int>REMEMBERED), AVOIDED_RADIUS * max(n_starts, 2), starts.moved, 0, best, 0,
    )
    if row.problem.options.prefer == BS_NEAREST:
        for i in range(p):
            near[i] = <float>((reference_of(row, i) - region.centre[i]) * region.inverse_scale[i])
        query.near = near
    if not search_table(starts.table, &query, starts.homes[slot], n_leaves):
        return INFINITY
    for i in range(p):
        point[i] = region.centre[i] + region.scale[i] * best[i]
    if region.correlation.entries:
        move_inside(region, starts.bounds, starts.bounds + p, 0, point)
    return query.score


cdef void draw_start(Starts* starts, Row row, bint from_box, double size, uint64_t seed, double* point) noexcept nogil:
    """A random point in the row's bounds, from the region or its box, resized."""
    cdef const Region* region = &row.problem.region
    if row.question.bounds.vary:
        load_bounds(starts, row)
    if from_box:
        draw_from_box(region, starts.bounds, starts.bounds + region.p, size, &seed, point)
    else:
        draw_likely(region, starts.bounds, starts.bounds + region.p, size, &seed, point)

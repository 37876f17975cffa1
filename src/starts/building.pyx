# Builds the table: draws the samples, sorts them into the tree, and linearises the network at each.
from libc.math cimport isfinite
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free

from capi.backsolve cimport bs_options
from core cimport Arena, open_arena, padded, take, take_doubles
from simd.lanes cimport LANES, lane, singles, splat

cdef enum:
    # Where a target has many answers, one is found near its start. An entry is then the least novel of so many draws,
    # since a network is truest deep inside its domain.
    CENTRAL_OF = 3

cdef const double TABLE_DAMPING = 1e-3  # keeps an entry's move short where the network is flat


cdef struct Entry:
    float key
    int sample


cdef struct Builder:
    const Problem* problem
    Probe* probe
    bint single  # Jacobians may be in single precision
    int n_entries
    Entry* entries    # in the order of the leaves, in the end
    float* features   # (n_entries, d)
    float* points     # (n_entries, p) scaled
    double* lower
    double* upper
    lane* column      # (m)
    lane* slopes      # (d, p) of the features by the scaled inputs
    lane* pushed      # (d, p) those, times the inputs' correlation


cdef void lay_out_builder(Builder* builder, const Table* table, Arena* arena) noexcept nogil:
    cdef size_t n = table.n_leaves * LEAF, d = table.features.count, p = table.p
    builder.n_entries = n
    builder.entries = <Entry*>take(arena, n * sizeof(Entry))
    builder.features = <float*>take(arena, n * d * sizeof(float))
    builder.points = <float*>take(arena, n * p * sizeof(float))
    builder.lower, builder.upper = take_doubles(arena, p), take_doubles(arena, p)
    builder.column = take_lanes(arena, builder.problem.m)
    builder.slopes = take_lanes(arena, d * p)
    builder.pushed = take_lanes(arena, d * p + padded(p))


cdef void evaluate_entries(const Builder* builder, int first) noexcept nogil:
    cdef const Region* region = &builder.problem.region
    cdef const float* point
    cdef int p = region.p, slot, i
    for slot in range(LANES):
        point = builder.points + <ptrdiff_t>builder.entries[first + slot].sample * p
        for i in range(p):
            builder.probe.rows[slot * p + i] = region.centre[i] + region.scale[i] * point[i]
    evaluate_probe(builder.probe, builder.problem.survey.raw)


cdef void draw_points(const Table* table, Builder* builder, uint64_t* state) noexcept nogil:
    """Into the probe."""
    cdef const Problem* problem = builder.problem
    cdef const Region* region = &problem.region
    cdef int n_rivals = CENTRAL_OF if min(problem.m, problem.net.rank) < problem.p else 1, slot
    cdef double size
    if problem.net.sampler:
        draw_from_domain(builder.probe, builder.lower, builder.upper, table.size, n_rivals, state)
        return
    for slot in range(LANES):
        size = table.size
        if 2 * region.n_guessed > region.p:  # a guessed range errs on the wide side, so cover it at several scales
            size *= 0.15 + 0.85 * random_uniform(state) ** 2
        draw_likely(region, builder.lower, builder.upper, size, state, builder.probe.rows + slot * region.p)


cdef void draw_entries(const Table* table, Builder* builder) noexcept nogil:
    cdef const Region* region = &builder.problem.region
    cdef const bs_options* options = &builder.problem.options
    cdef ptrdiff_t p = table.p, d = table.features.count, group, sample, i
    cdef lane components[FEATURES]
    cdef Bounds inputs = Bounds(builder.probe.x, builder.probe.x, 1, True)
    cdef uint64_t state = 3
    for i in range(p):
        builder.lower[i], builder.upper[i] = region.lower[i], region.upper[i]
        if not (options.fixed != NULL and options.fixed[i]):
            cut(&builder.lower[i], &builder.upper[i], options.lower[i], options.upper[i])
    for sample in range(builder.n_entries):
        builder.entries[sample].sample = sample
        if sample % LANES == 0:
            draw_points(table, builder, &state)
        scale_point(region, builder.probe.rows + sample % LANES * p, builder.points + sample * p)
    for group in range(builder.n_entries // LANES):
        sample = group * LANES
        evaluate_entries(builder, sample)
        multiply(&table.features.projection, table.features.offset, builder.probe.y, <lane*>components, 1)
        for i in range(LANES):
            store_features(&table.features, region, components, 1, &inputs, i, builder.features + (sample + i) * d)
    for i in range(builder.n_entries * d):
        if not isfinite(builder.features[i]):
            builder.features[i] = 1e15


cdef void partition(Entry* entries, int count, int middle) noexcept nogil:
    """Quickselect: put the smallest keys before middle and the next at it. The inner loop has no branch."""
    cdef int low = 0, high = count, below, i
    cdef Entry pivot, entry
    while high - low > 1:
        pivot = entries[middle]
        entries[middle] = entries[high - 1]
        below = low
        for i in range(low, high - 1):
            entry = entries[i]
            entries[i] = entries[below]
            entries[below] = entry
            below += (entry.key < pivot.key) | ((entry.key == pivot.key) & i)  # ties go to both sides
        entries[high - 1] = entries[below]
        entries[below] = pivot
        if below == middle:
            return
        if below < middle:
            low = below + 1
        else:
            high = below


cdef int widest_feature(const Builder* builder, int d, const Entry* entries, int count) noexcept nogil:
    """The feature that varies most among a few of the entries."""
    cdef double sums[FEATURES]
    cdef double squares[FEATURES]
    cdef const float* features
    cdef int taken = min(count, 32), best = 0, e, k
    fill(sums, 0, d)
    fill(squares, 0, d)
    for e in range(taken):
        features = builder.features + entries[e * (count // taken)].sample * d
        for k in range(d):
            sums[k] += features[k]
            squares[k] += <double>features[k] * features[k]
    for k in range(d):
        squares[k] -= sums[k] * sums[k] / taken
        if squares[k] > squares[best]:
            best = k
    return best


cdef void split_node(Table* table, const Builder* builder, int node, Entry* entries, int count) noexcept nogil:
    if count == LEAF:
        return
    cdef int d = table.features.count, half = count // 2, e
    cdef int feature = widest_feature(builder, d, entries, count)
    for e in range(count):
        entries[e].key = builder.features[entries[e].sample * d + feature]
    partition(entries, count, half)
    table.splits[node] = Split(entries[half].key, feature)
    split_node(table, builder, 2 * node, entries, half)
    split_node(table, builder, 2 * node + 1, entries + half, half)


cdef void differentiate_features(const Table* table, Builder* builder) noexcept nogil:
    cdef const Features* features = &table.features
    cdef int p = table.p, i, j, k
    cdef lane column[FEATURES]
    differentiate_probe(builder.probe, builder.single)
    for i in range(p):
        for j in range(builder.problem.m):
            builder.column[j] = builder.probe.jacobian[j * p + i]
        multiply(&features.projection, NULL, builder.column, <lane*>column, 1)
        for k in range(features.count):
            if k >= features.n_components:
                column[k] = splat(KNOWN_WEIGHT * (features.known[k - features.n_components] == i))
            builder.slopes[k * p + i] = column[k]


cdef void fill_half_leaf(const Table* table, Builder* builder, int first) noexcept nogil:
    """With G the features' slopes and C the correlation, the inputs' slopes are C Gᵀ (G C Gᵀ + damping)⁻¹."""
    cdef int p = table.p, d = table.features.count, i, k, slot
    cdef float* out = <float*>(table.leaves + first // LEAF * table.leaf_size) + first % LEAF
    cdef const Symmetric* correlation = &builder.problem.region.correlation
    cdef lane* pushed = builder.pushed if correlation.entries else builder.slopes
    cdef lane system[FEATURES * FEATURES]
    cdef lane column[2 * FEATURES]
    evaluate_entries(builder, first)
    differentiate_features(table, builder)
    if correlation.entries:
        for k in range(d):
            multiply(&correlation.packed, NULL, builder.slopes + k * p, pushed + k * p, 1)
    dot_pairs(rows_of(builder.slopes, d, p), rows_of(pushed, d, p), system)
    for k in range(d):
        system[k * d + k] = system[k * d + k] + TABLE_DAMPING
        for slot in range(LANES):
            out[slot] = builder.features[builder.entries[first + slot].sample * d + k]
        out += LEAF
    factorise(system, d, column)
    for i in range(p):
        for slot in range(LANES):
            out[slot] = builder.points[<ptrdiff_t>builder.entries[first + slot].sample * p + i]
        for k in range(d):
            column[k] = pushed[k * p + i]
        substitute(system, d, column)
        for k in range(d):
            store_half(out + (1 + k) * LEAF, column[k])
            if table.curved:
                store_half(out + (1 + d + k) * LEAF, builder.slopes[k * p + i])
        out += (1 + d + d * table.curved) * LEAF


cdef void copy_entries(const Table* table, int leaf) noexcept nogil:
    cdef int p = table.p, d = table.features.count, place, i, k
    cdef const singles* source
    cdef float* entry
    for place in range(LEAF):
        source, entry = table.leaves + leaf * table.leaf_size, table.entries + (leaf * LEAF + place) * table.entry_size
        for k in range(d):
            entry[k] = single_cell(source, k, place)[0]
        source += d
        for i in range(p):
            entry[d + i] = single_cell(source, 0, place)[0]
            for k in range(d):
                entry[d + p + i * d + k] = single_cell(source, 1 + k, place)[0]
            source += 1 + d + d * table.curved


cdef bint build_table(Table* table, const Problem* problem, Probe* probe, bint single) noexcept nogil:
    """False if memory is short."""
    cdef Builder builder
    cdef Arena kept = open_arena(NULL), temporary = open_arena(NULL)
    cdef int half
    builder.problem, builder.probe, builder.single = problem, probe, single
    lay_out_table(table, &kept)
    lay_out_builder(&builder, table, &temporary)
    table.memory = calloc(1, kept.used)
    cdef void* memory = calloc(1, temporary.used)
    if table.memory == NULL or memory == NULL:
        free(memory)
        return False
    kept, temporary = open_arena(table.memory), open_arena(memory)
    lay_out_table(table, &kept)
    lay_out_builder(&builder, table, &temporary)

    draw_entries(table, &builder)
    split_node(table, &builder, 1, builder.entries, builder.n_entries)
    for half in range(2 * table.n_leaves):
        fill_half_leaf(table, &builder, half * LANES)
        if half % 2 and table.entry_size:
            copy_entries(table, half // 2)
    free(memory)
    return True

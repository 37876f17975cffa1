# Searches the table. Leaves are visited nearest first. Every entry in a leaf is moved towards the
# target by its linearisation, and scored by the miss that is left, the move's length and its trespass on the bounds.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t

from simd.lanes cimport LANES, larger_singles, madd_singles, place_of_least, singles, smaller_singles, splat_singles

# What each square counts for in a score, against a miss in whitened features.
cdef const float MOVE_COST = 0.03      # the linearisation fails with distance
cdef const float TRESPASS_COST = 1     # the clipped move misses by about that much
cdef const float FLAT_GAP_COST = 0.01  # of the gap to an entry, when the move leaves no miss to tell entries apart
cdef const float FAR_COST = 0.02       # of the distance to a reference, enough to break ties
cdef const float NO_START = 1e20

# Squared, in scaled units, for each start that a row has had: points nearer than that tend to share a basin.
cdef const float AVOIDED_RADIUS = 0.05

cdef enum:
    PENDING = 512  # branches that a search may have put aside


cdef struct Query:
    # Points are scaled, from the region's centre.
    const float* features
    const float* lower
    const float* upper
    const float* near     # a point to prefer starts close to, or NULL
    const float* avoided  # (n_avoided, p)
    int n_avoided
    float radius          # squared, round each
    singles* moved        # (p) scratch
    float score           # the best so far,
    float* best           # its point,
    int entry             # and its entry


cdef inline singles squared_distance(const singles* points, const float* other, int p) noexcept nogil:
    cdef singles total = splat_singles(0), gap
    cdef int i
    for i in range(p):
        gap = points[i] - other[i]
        total = madd_singles(gap, gap, total)
    return total


cdef inline void score_leaf(const Table* table, int leaf, Query* query, int d) noexcept nogil:
    cdef const singles* data = table.leaves + leaf * table.leaf_size
    cdef singles gap[FEATURES]
    cdef singles miss[FEATURES]
    cdef singles zero = splat_singles(0), length = zero, trespass = zero, score, move, free
    cdef int p = table.p, i, k
    for k in range(d):
        gap[k] = miss[k] = query.features[k] - data[k]
    data += d
    for i in range(p):
        move = zero
        for k in range(d):
            move = madd_singles(data[1 + k], gap[k], move)
        free = data[0] + move
        query.moved[i] = smaller_singles(splat_singles(query.upper[i]),
                                         larger_singles(splat_singles(query.lower[i]), free))
        length = madd_singles(move, move, length)
        trespass = madd_singles(free - query.moved[i], free - query.moved[i], trespass)
        data += 1 + d
        if table.curved:
            for k in range(d):
                miss[k] = madd_singles(data[k], -move, miss[k])
            data += d
    score = length * MOVE_COST + trespass * TRESPASS_COST
    for k in range(d):
        score = madd_singles(miss[k], miss[k] if table.curved else miss[k] * FLAT_GAP_COST, score)
    if query.near:
        score = madd_singles(squared_distance(query.moved, query.near, p), splat_singles(FAR_COST), score)
    for k in range(query.n_avoided):  # within the radius the score becomes huge
        move = query.radius - squared_distance(query.moved, query.avoided + k * p, p)
        score = madd_singles(larger_singles(zero, move), splat_singles(1e30), score)

    k = place_of_least(score)
    if (<float*>&score)[k] < query.score:
        query.score, query.entry = (<float*>&score)[k], leaf * LEAF + k
        for i in range(p):
            query.best[i] = (<float*>&query.moved[i])[k]


cdef union Bits:
    float value
    unsigned word


ctypedef uint64_t Branch  # the bits of its squared distance, then its node, so that it sorts as an integer


cdef inline int child_towards(const Table* table, int node, const float* features) noexcept nogil:
    return 2 * node + (features[table.splits[node].feature] >= table.splits[node].value)


cdef inline void find_homes(const Table* table, const float* features, int* homes) noexcept nogil:
    """The leaves that hold LANES rows' features. A descent is a chain of dependent loads, so all go down together."""
    cdef int nodes[LANES]
    cdef int k
    for k in range(LANES):
        nodes[k] = 1
    while nodes[0] < table.n_leaves:
        for k in range(LANES):
            nodes[k] = child_towards(table, nodes[k], features + k * FEATURES)
    for k in range(LANES):
        homes[k] = nodes[k]


cdef inline const float* nearest_entry(const Table* table, int node, const float* features) noexcept nogil:
    cdef ptrdiff_t leaf = node - table.n_leaves
    cdef int place = place_of_least(squared_distance(table.leaves + leaf * table.leaf_size, features,
                                                     table.features.count))
    return table.entries + (leaf * LEAF + place) * table.entry_size


cdef inline void score_node(const Table* table, int node, Query* query) noexcept nogil:
    cdef int leaf = node - table.n_leaves, d = table.features.count
    if d == 1:  # a constant count keeps the gaps in registers
        score_leaf(table, leaf, query, 1)
    elif d == 2:
        score_leaf(table, leaf, query, 2)
    else:
        score_leaf(table, leaf, query, d)


cdef void search_branches(const Table* table, Query* query, int n_leaves) noexcept nogil:
    """Best bin first: go down to a leaf, putting the other branches aside, and then on from the nearest of those."""
    cdef Branch pending[PENDING]
    cdef int n_pending = 0, node = 1, nearest, i
    cdef float distance = 0, gap
    while True:
        while node < table.n_leaves:
            gap = query.features[table.splits[node].feature] - table.splits[node].value
            node = child_towards(table, node, query.features)
            if n_pending < PENDING:
                pending[n_pending] = <uint64_t>Bits(value=distance + gap * gap).word << 32 | node ^ 1
                n_pending += 1
        score_node(table, node, query)
        n_leaves -= 1
        if n_leaves == 0 or n_pending == 0:
            return
        nearest = 0
        for i in range(1, n_pending):
            nearest = i if pending[i] < pending[nearest] else nearest
        node, distance = <unsigned>pending[nearest], Bits(word=pending[nearest] >> 32).value
        n_pending -= 1
        pending[nearest] = pending[n_pending]


cdef inline bint search_table(const Table* table, Query* query, int home, int n_leaves) noexcept nogil:
    """Whether any of n_leaves leaves, the home first, had a start to offer."""
    query.score = NO_START
    if n_leaves == 1:
        score_node(table, home, query)
    else:
        search_branches(table, query, n_leaves)
    return query.score < NO_START

# The table: sample inputs in a balanced k-d tree on their features, each with its linearisation.
from libc.math cimport pow, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport free

from core cimport Arena, take
from simd.lanes cimport LANES, singles

cdef enum:
    LEAF = SINGLE_LANES  # entries that are scored at once

# A table is as large as these allow. They keep the first call on a network to tens of milliseconds.
cdef const double TABLE_BYTES = 8e6
cdef const double TABLE_WORK = 2e8  # vector operations
cdef const double TABLE_ENTRIES = 16384
cdef const double ENTRIES_ON_A_LINE = 4096  # with one feature or input, a linear move from these nearly meets tol


cdef struct Split:
    float value
    int feature


cdef struct Table:
    # Node k has children 2k and 2k + 1; the root is 1.
    # A leaf is a run of vectors, with one entry in each place:
    #   features (d), then for each input its scaled value, its derivatives by the features (d),
    #   and, if curved, the features' derivatives by it (d).
    Features features
    int p, n_leaves
    int first_search  # leaves that a row's first look-up visits
    bint curved  # more features than inputs, so that a target can lie off an entry's tangent plane
    double size  # of the entries' cloud, against the region's
    ptrdiff_t leaf_size
    Split* splits
    singles* leaves
    # For secant steps, each entry again in one piece: features (d), scaled inputs (p), their derivatives (p, d).
    ptrdiff_t entry_size
    float* entries
    void* memory


cdef void size_table(
    Table* table, const Problem* problem, bint for_secants, const Work* passes, double step_work
) noexcept nogil:
    cdef int d = table.features.count, p = problem.p
    table.p, table.curved = p, d > p
    table.leaf_size = d + p * (1 + d + d * table.curved)
    table.entry_size = d + p * (1 + d) if for_secants else 0
    cdef double work = 2 * passes.forward + passes.jacobian + <double>d * p * (problem.m + 2 * d)
    if problem.region.correlation.entries:
        work += (d + 4.0 * LANES) * p * p
    if problem.net.sampler:
        work += (CENTRAL_OF + 1) * (estimate_work(problem.net.sampler, False).forward + problem.monitor_work.forward)
    cdef double most = min(TABLE_BYTES / (table.leaf_size * sizeof(float)), TABLE_WORK * LANES / work)
    most = min(most, ENTRIES_ON_A_LINE if min(d, p) == 1 else TABLE_ENTRIES)
    table.n_leaves = 1
    while 2 * table.n_leaves * LEAF <= most:
        table.n_leaves *= 2
    # The n points that lie nearest, on average, to a cloud in p dimensions have 1 − n^(−2/p) of its variance.
    table.size = sqrt(1 - pow(table.n_leaves * LEAF, -2.0 / p))
    # A first look-up may cost a fifth of what one iteration costs a row.
    cdef double iteration_work = (passes.forward + passes.jacobian + step_work) / LANES
    table.first_search = <int>clamp(0.2 * iteration_work / (100 + 4 * table.leaf_size), 1, 32)


cdef void lay_out_table(Table* table, Arena* arena) noexcept nogil:
    table.splits = <Split*>take(arena, table.n_leaves * sizeof(Split))
    table.leaves = take_singles(arena, table.n_leaves * table.leaf_size)
    table.entries = <float*>take(arena, table.n_leaves * table.entry_size * sizeof(singles))


cdef inline void free_table(Table* table) noexcept nogil:
    free(table.memory)

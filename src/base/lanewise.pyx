# Small dense linear algebra with a different matrix in each lane.
from libc.stddef cimport ptrdiff_t

from core cimport blocks
from simd.lanes cimport lane, larger, madd, splat


cdef struct Vectors:
    # The rows or the columns of a matrix: element e of vector v is first[v between + e within].
    const lane* first
    int count, length
    ptrdiff_t between, within


cdef inline Vectors rows_of(const lane* matrix, int n_rows, int n_columns) noexcept nogil:
    return Vectors(matrix, n_rows, n_columns, n_columns, 1)


cdef inline Vectors columns_of(const lane* matrix, int n_rows, int n_columns) noexcept nogil:
    return Vectors(matrix, n_columns, n_rows, 1, n_columns)


cdef enum:
    TILE = 4  # independent sums a side, to hide the latency of each


cdef inline void dot_tile(
    Vectors a, int first_a, int size_a, Vectors b, int first_b, int size_b, lane* out
) noexcept nogil:
    """out[i b.count + j] = a_i · b_j over one tile. At an edge the last vector is repeated."""
    cdef lane sums[TILE][TILE]
    cdef ptrdiff_t at_a[TILE]
    cdef ptrdiff_t at_b[TILE]
    cdef ptrdiff_t e
    cdef int i, j
    for i in range(size_a):
        at_a[i] = min(first_a + i, a.count - 1)
        for j in range(size_b):
            at_b[j] = min(first_b + j, b.count - 1)
            sums[i][j] = splat(0)
    for e in range(a.length):
        for i in range(size_a):
            for j in range(size_b):
                sums[i][j] = madd(a.first[at_a[i] * a.between + e * a.within],
                                  b.first[at_b[j] * b.between + e * b.within], sums[i][j])
    for i in range(size_a):
        for j in range(size_b):
            out[at_a[i] * b.count + at_b[j]] = sums[i][j]


cdef void dot_each(Vectors a, const lane* b, lane* out) noexcept nogil:
    """out[i] = a_i · b."""
    cdef int tile
    if a.count == 1:
        dot_tile(a, 0, 1, rows_of(b, 1, a.length), 0, 1, out)
        return
    for tile in range(blocks(a.count, TILE)):
        dot_tile(a, tile * TILE, TILE, rows_of(b, 1, a.length), 0, 1, out)


cdef void dot_pairs(Vectors a, Vectors b, lane* out) noexcept nogil:
    """The lower triangle of the square matrix of a_i · b_j."""
    cdef int i, j
    if a.count == 1:
        dot_tile(a, 0, 1, b, 0, 1, out)
        return
    if a.count == 2:
        dot_tile(a, 0, 2, b, 0, 2, out)
        return
    for i in range(blocks(a.count, TILE)):
        for j in range(i + 1):
            dot_tile(a, i * TILE, TILE, b, j * TILE, TILE, out)


cdef inline lane dot(const lane* a, const lane* b, int length) noexcept nogil:
    cdef lane total = splat(0)
    cdef int e
    for e in range(length):
        total = madd(a[e], b[e], total)
    return total


cdef void factorise(lane* matrix, ptrdiff_t n, lane* spare) noexcept nogil:
    """L D Lᵀ in place, from the lower triangle: L below the diagonal and 1 / D on it. Spare holds 2 n lanes.

    A pivot is kept above the rounding error of its diagonal element, so a singular matrix gives a finite answer.
    """
    cdef lane* least = spare + n
    cdef lane inverse, factor
    cdef ptrdiff_t i, j, k
    for k in range(n):
        least[k] = madd(matrix[k * n + k], splat(1e-15), splat(1e-300))
    for k in range(n):
        inverse = 1 / larger(matrix[k * n + k], least[k])
        matrix[k * n + k] = inverse
        for i in range(k + 1, n):
            spare[i] = matrix[i * n + k]
            factor = spare[i] * inverse
            matrix[i * n + k] = factor
            for j in range(k + 1, i + 1):
                matrix[i * n + j] = madd(-factor, spare[j], matrix[i * n + j])


cdef void substitute(const lane* factors, ptrdiff_t n, lane* b) noexcept nogil:
    """Replace b by the solution of L D Lᵀ x = b."""
    cdef ptrdiff_t i, k
    for k in range(n):
        for i in range(k + 1, n):
            b[i] = madd(-factors[i * n + k], b[k], b[i])
        b[k] = b[k] * factors[k * n + k]
    for k in range(n - 1, 0, -1):
        for i in range(k):
            b[i] = madd(-factors[k * n + i], b[k], b[i])

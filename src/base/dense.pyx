# Matrix products, for the forward pass, both precisions of the Jacobian, and the backward pass.
#
# Values lie as [unit][column], with up to COLUMNS vectors a unit. Weights are broadcast, and a tile of
# units × columns sums stays in registers. Every sum runs over the inputs in order, so the tile's shape
# never changes a result.
from libc.stddef cimport ptrdiff_t

from core cimport PANEL, Matrix
from simd.lanes cimport LANES, lane, madd, madd_singles, singles, splat, splat_singles

ctypedef fused vector:
    lane
    singles

cdef enum:
    COLUMNS = 3


cdef inline void multiply_tile(
    const Matrix* matrix, ptrdiff_t first, const double* biases, const vector* source, vector* target,
    int n_units, int n_columns,
) noexcept nogil:
    cdef ptrdiff_t at = (first // PANEL) * matrix.n_columns * PANEL + first % PANEL
    cdef vector sums[PANEL][COLUMNS]
    cdef int u, c, _
    for u in range(n_units):
        for c in range(n_columns):
            if vector is lane:
                sums[u][c] = splat(biases[first + u]) if biases else splat(0)
            else:
                sums[u][c] = splat_singles(<float>biases[first + u] if biases else 0)
    for _ in range(matrix.n_columns):
        for u in range(n_units):
            for c in range(n_columns):
                if vector is lane:
                    sums[u][c] = madd(splat(matrix.doubles[at + u]), source[c], sums[u][c])
                else:
                    sums[u][c] = madd_singles(splat_singles(matrix.floats[at + u]), source[c], sums[u][c])
        at += PANEL
        source += n_columns
    for u in range(n_units):
        for c in range(n_columns):
            target[(first + u) * n_columns + c] = sums[u][c]


cdef inline void multiply_columns(
    const Matrix* matrix, const double* biases, const vector* source, vector* target, int n_columns
) noexcept nogil:
    # Eight lanes come with 32 registers, fewer with 16.
    cdef int n_units = PANEL if LANES == 8 or n_columns == 1 else PANEL // 2
    cdef ptrdiff_t first = 0
    while first + 2 < matrix.n_rows:
        multiply_tile(matrix, first, biases, source, target, n_units, n_columns)
        first += n_units
    if first < matrix.n_rows:
        multiply_tile(matrix, first, biases, source, target, 2, n_columns)


cdef void multiply(
    const Matrix* matrix, const double* biases, const vector* source, vector* target, int n_columns
) noexcept nogil:
    """target = matrix source + biases. Biases may be NULL; target has room for the padded rows."""
    if n_columns == 1:
        multiply_columns(matrix, biases, source, target, 1)
    elif n_columns == 2:
        multiply_columns(matrix, biases, source, target, 2)
    else:
        multiply_columns(matrix, biases, source, target, COLUMNS)

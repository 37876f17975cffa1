# out += left @ right, for the small and thin matrices of a sweep. They are already in the cache, so
# the packing that BLAS does first would cost as much as the product.
from simd.lanes cimport LANES
from train.reals cimport REALS, load_reals, madd_reals, reals, splat_reals, store_reals
from train.sums cimport WIDEST_VECTOR, real

cdef struct Strided:
    const real* data
    Py_ssize_t row_step
    Py_ssize_t column_step


cdef inline void multiply_tile(
    real* out, Py_ssize_t out_step, Strided left, const real* right, Py_ssize_t right_step,
    Py_ssize_t inner, Py_ssize_t columns, int rows, int vectors,
) noexcept nogil:
    """One tile, held in registers: `rows` and `vectors` are constants where this is inlined."""
    cdef reals total[8][3]
    cdef reals loaded[3]
    cdef reals factor
    cdef real tail[WIDEST_VECTOR]
    cdef Py_ssize_t i, v, k, j
    for i in range(rows):
        for v in range(vectors):
            total[i][v] = splat_reals(0)
    for k in range(inner):
        for v in range(vectors):
            loaded[v] = load_reals(right + k * right_step + v * REALS)
        for i in range(rows):
            factor = splat_reals(left.data[i * left.row_step + k * left.column_step])
            for v in range(vectors):
                total[i][v] = madd_reals(factor, loaded[v], total[i][v])
    for i in range(rows):
        for v in range(vectors):
            if v + 1 < vectors or columns >= vectors * REALS:
                store_reals(out + v * REALS, load_reals(out + v * REALS) + total[i][v])
            else:
                store_reals(tail, total[i][v])
                for j in range(REALS - 1):
                    if v * REALS + j < columns:
                        out[v * REALS + j] += tail[j]
        out += out_step


cdef inline void multiply_panel(
    real* out, Py_ssize_t out_step, Strided left, const real* right, Py_ssize_t right_step,
    Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns, int vectors,
) noexcept nogil:
    """All rows of up to three vectors of columns, in the tallest tiles that fit the registers."""
    cdef int height
    while rows > 0:
        if rows >= 8 and (LANES == 8 or vectors == 1):
            height = 8
            multiply_tile(out, out_step, left, right, right_step, inner, columns, 8, vectors)
        elif rows >= 4:
            height = 4
            multiply_tile(out, out_step, left, right, right_step, inner, columns, 4, vectors)
        else:
            height = 1
            multiply_tile(out, out_step, left, right, right_step, inner, columns, 1, vectors)
        out += height * out_step
        left.data += height * left.row_step
        rows -= height


cdef void multiply(
    real* out, Py_ssize_t out_step, Strided left, const real* right, Py_ssize_t right_step,
    Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns,
) noexcept nogil:
    """out (rows, columns) += left (rows, inner) @ right (inner, columns).

    Reads, and ignores, up to a vector past the end of each row of `right`.
    """
    while columns > 0:
        if columns > 2 * REALS:
            multiply_panel(out, out_step, left, right, right_step, rows, inner, columns, 3)
        elif columns > REALS:
            multiply_panel(out, out_step, left, right, right_step, rows, inner, columns, 2)
        else:
            multiply_panel(out, out_step, left, right, right_step, rows, inner, columns, 1)
        out += 3 * REALS
        right += 3 * REALS
        columns -= 3 * REALS

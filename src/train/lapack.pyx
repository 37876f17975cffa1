# BLAS and LAPACK in column order, cut into panels so that Ctrl-C is heard between them.
# Uses: Pacer.
from blas_types cimport blas_int
from scipy.linalg.cython_blas cimport daxpy, ddot, dgemm, dgemv, dtrsm, dtrsv, sgemm
from scipy.linalg.cython_lapack cimport dpotrf

cdef enum:
    PANEL = 48  # columns; 10,000 weights then take a few hundredths of a second a panel
    BAND = 2048  # rows of a tall matrix


cdef struct Matrix:
    double* data
    blas_int step  # from one column to the next


cdef inline Matrix corner(Matrix matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return Matrix(matrix.data + column * matrix.step + row, matrix.step)


cdef void add_product(
    Matrix out, double sign, Matrix left, Matrix right,
    blas_int rows, blas_int inner, blas_int columns,
) noexcept nogil:
    """out (rows, columns) += sign * left' right."""
    cdef double one = 1
    dgemm(
        "T", "N", &rows, &columns, &inner, &sign, left.data, &left.step,
        right.data, &right.step, &one, out.data, &out.step,
    )


cdef void multiply_singles(
    float* out, float kept, float* left, bint turn_left, float* right, bint turn_right,
    blas_int rows, blas_int inner, blas_int columns,
) noexcept nogil:
    """out (rows, columns) = kept * out + left @ right, of which either may be transposed. These lie in row order."""
    cdef float one = 1
    cdef char* turns = "NT"
    sgemm(
        turns + turn_right, turns + turn_left, &columns, &rows, &inner, &one, right, &inner if turn_right else &columns,
        left, &rows if turn_left else &inner, &kept, out, &columns,
    )


cdef void add_matrix_vector(
    double* out, double sign, char* transpose, Matrix matrix, double* vector,
    blas_int rows, blas_int columns,
) noexcept nogil:
    cdef double one = 1
    cdef blas_int unit = 1
    dgemv(
        transpose, &rows, &columns, &sign, matrix.data, &matrix.step, vector, &unit, &one, out,
        &unit,
    )


cdef void whiten(Matrix factor, Matrix values, blas_int size, blas_int columns) noexcept nogil:
    """values (size, columns) = inverse(factor') values, for an upper triangular factor."""
    cdef double one = 1
    dtrsm(
        "L", "U", "T", "N", &size, &columns, &one, factor.data, &factor.step,
        values.data, &values.step,
    )


cdef void substitute(Matrix factor, char* transpose, double* vector, blas_int size) noexcept nogil:
    cdef blas_int unit = 1
    dtrsv("U", transpose, "N", &size, factor.data, &factor.step, vector, &unit)


cdef void subtract_gram(
    Matrix out, Matrix values, Py_ssize_t inner, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """The upper triangle of out -= values' values, in the rows of the panel at `start`."""
    add_product(
        corner(out, start, start), -1, corner(values, 0, start), corner(values, 0, start),
        min(<Py_ssize_t>PANEL, size - start), inner, size - start,
    )


cdef int cholesky(Matrix matrix, Py_ssize_t size, Pacer pacer) except -1 nogil:
    """Overwrite the upper triangle with U, where matrix = U'U. Return whether U exists."""
    cdef Py_ssize_t piece, start
    cdef blas_int width, info
    cdef Matrix pivot
    for piece in range(pieces(size, PANEL)):
        start = piece * PANEL
        width = min(<Py_ssize_t>PANEL, size - start)
        pivot = corner(matrix, start, start)
        subtract_gram(matrix, matrix, start, start, size)
        dpotrf("U", &width, pivot.data, &pivot.step, &info)
        if info != 0:
            return False
        whiten(pivot, corner(pivot, 0, width), width, size - start - width)
        pacer.spend(<double>width * start * (size - start))
    return True


cdef inline void copy(double[::1] target, const double[::1] source) noexcept nogil:
    memcpy(&target[0], &source[0], target.shape[0] * sizeof(double))


cdef inline double dot(double[::1] first, const double* second) noexcept nogil:
    cdef blas_int size = first.shape[0], unit = 1
    return ddot(&size, &first[0], &unit, <double*>second, &unit)


cdef inline void add_multiple(double[::1] target, double factor, double* source) noexcept nogil:
    cdef blas_int size = target.shape[0], unit = 1
    daxpy(&size, &factor, source, &unit, &target[0], &unit)

# Dense linear algebra on one plain row-major matrix, for work outside the iteration. The library links no LAPACK.
from libc.math cimport fabs, sqrt
from libc.stddef cimport ptrdiff_t

from simd.lanes cimport LANES, lane, load, madd, splat


cdef inline double clamp(double value, double low, double high) noexcept nogil:
    return low if value <= low else high if value >= high else value


cdef double largest_size(const double* values, int count) noexcept nogil:
    cdef double largest = 0
    cdef int i
    for i in range(count):
        largest = max(largest, fabs(values[i]))
    return largest


cdef double inner(const double* a, const double* b, ptrdiff_t n) noexcept nogil:
    cdef lane sums = splat(0)
    cdef double total = 0
    cdef ptrdiff_t i, whole = n - n % LANES
    for i in range(n // LANES):
        sums = madd(load(a + i * LANES), load(b + i * LANES), sums)
    for i in range(whole, n):
        total += a[i] * b[i]
    for i in range(LANES):
        total += (<double*>&sums)[i]
    return total


cdef inline void add_multiple(double* target, double factor, const double* source, ptrdiff_t n) noexcept nogil:
    cdef ptrdiff_t i
    for i in range(n):
        target[i] += factor * source[i]


cdef inline void fill(double* target, double value, ptrdiff_t n) noexcept nogil:
    cdef ptrdiff_t i
    for i in range(n):
        target[i] = value


cdef bint cholesky(double* matrix, ptrdiff_t n) noexcept nogil:
    """Replace the lower triangle by L, where L Lᵀ = matrix. False if it is not positive definite."""
    cdef ptrdiff_t i, j
    cdef double rest
    for i in range(n):
        for j in range(i + 1):
            rest = matrix[i * n + j] - inner(matrix + i * n, matrix + j * n, j)
            if i == j and not rest > 0:
                return False
            matrix[i * n + j] = sqrt(rest) if i == j else rest / matrix[j * n + j]
    return True


cdef void sweep_on(double* matrix, ptrdiff_t n, ptrdiff_t k) noexcept nogil:
    """The symmetric sweep operator on pivot k.

    After sweeping a set S, block SS holds minus the inverse of what it held, and a column outside S holds,
    in the rows of S, its regression on the columns of S.
    """
    cdef double* pivot_row = matrix + k * n
    cdef double inverse = 1 / pivot_row[k], factor
    cdef ptrdiff_t i
    for i in range(n):
        if i != k:
            factor = matrix[i * n + k] * inverse
            add_multiple(matrix + i * n, -factor, pivot_row, n)
            matrix[i * n + k] = factor
    for i in range(n):
        pivot_row[i] *= inverse
    pivot_row[k] = -inverse

# A symmetric matrix that all lanes share, kept both for scalar code and for multiply().
from libc.stddef cimport ptrdiff_t

from core cimport Arena, Matrix, position, take_doubles, take_matrix


cdef struct Symmetric:
    double* entries  # row-major; NULL if there is no such matrix
    Matrix packed


cdef inline Symmetric take_symmetric(Arena* arena, int n) noexcept nogil:
    return Symmetric(take_doubles(arena, <size_t>n * n), take_matrix(arena, n, n))


cdef void pack_symmetric(Symmetric* matrix) noexcept nogil:
    cdef ptrdiff_t n = matrix.packed.n_rows, i, k
    for i in range(n):
        for k in range(n):
            matrix.packed.doubles[position(&matrix.packed, i, k)] = matrix.entries[i * n + k]

# The bounds of a group of rows, closed on their fixed inputs.
from libc.math cimport NAN
from libc.stddef cimport ptrdiff_t

from capi.backsolve cimport bs_batch, bs_rows
from core cimport Arena, blocks
from simd.lanes cimport LANES, bits_of, equal, lane, less, mask, mask_of


cdef struct Bounds:
    lane* lower  # (p, n_columns)
    lane* upper
    int n_columns
    bint vary    # from row to row; otherwise they need no gathering


cdef inline Bounds take_bounds(Arena* arena, int p, int n_columns) noexcept nogil:
    return Bounds(take_lanes(arena, p * n_columns), take_lanes(arena, p * n_columns), n_columns, False)


cdef inline void open_bounds(Bounds* bounds, const Problem* problem, const bs_batch* batch) noexcept nogil:
    bounds.vary = batch.lower.values != NULL or batch.upper.values != NULL or batch.fixed.values != NULL
    broadcast(bounds.lower, problem.options.lower, NAN, problem.p, bounds.n_columns)
    broadcast(bounds.upper, problem.options.upper, NAN, problem.p, bounds.n_columns)


cdef void gather_bounds(
    Bounds* bounds, const Problem* problem, const bs_batch* batch, const ptrdiff_t* rows, int count
) noexcept nogil:
    cdef const int* fixed = problem.options.fixed
    cdef int n_columns = bounds.n_columns, i, at
    if batch.lower.values:
        gather_rows(batch.lower, rows, count, problem.p, bounds.lower, n_columns)
    if batch.upper.values:
        gather_rows(batch.upper, rows, count, problem.p, bounds.upper, n_columns)
    for i in range(problem.p if fixed else 0):
        if fixed[i]:
            at = i * n_columns
            gather_rows(bs_rows(batch.fixed.values + i, batch.fixed.stride), rows, count, 1, bounds.upper + at, 1)
            for at in range(at, at + blocks(count, LANES)):
                bounds.lower[at] = bounds.upper[at]


cdef inline unsigned valid_bounds(const Bounds* bounds, int p, int column) noexcept nogil:
    """The lanes in which every pair holds a finite number."""
    cdef mask valid = mask_of(-1)
    cdef lane lower, upper
    cdef int i
    for i in range(p):
        lower, upper = bounds.lower[i * bounds.n_columns + column], bounds.upper[i * bounds.n_columns + column]
        valid = valid & (less(lower, upper) | equal(lower, upper) & finite(lower))
    return bits_of(valid)

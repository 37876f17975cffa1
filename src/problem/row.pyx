# One lane's question, for scalar code to read.
from libc.math cimport INFINITY

from capi.backsolve cimport bs_rows


cdef struct Row:
    const Problem* problem
    const Question* question
    int slot


cdef inline double lower_bound(Row row, int i) noexcept nogil:
    return lane_value(&row.question.bounds.lower[i], row.slot)


cdef inline double upper_bound(Row row, int i) noexcept nogil:
    return lane_value(&row.question.bounds.upper[i], row.slot)


cdef inline double reference_of(Row row, int i) noexcept nogil:
    """Or the prior's mean."""
    return lane_value(&row.question.system.centre[i], row.slot)


cdef inline const double* x0_of(Row row) noexcept nogil:
    """NULL if the batch has none."""
    cdef bs_rows x0 = row.question.batch.x0
    return row_of(x0, row.question.rows[row.slot]) if x0.values else NULL


cdef inline double width_of(Row row, int i) noexcept nogil:
    """Of an input's bounds, or of the region where that is infinite or 0."""
    cdef double width = upper_bound(row, i) - lower_bound(row, i)
    return width if 0 < width < INFINITY else 2 * row.problem.region.scale[i]


cdef bint leaves_region(Row row) noexcept nogil:
    """Whether the row's bounds reach past the region."""
    cdef const Region* region = &row.problem.region
    cdef double lower, upper
    cdef int i
    for i in range(region.p):
        lower, upper = lower_bound(row, i), upper_bound(row, i)
        if lower < upper and (lower < region.lower[i] or upper > region.upper[i]):
            return True
    return False


cdef inline double count_targets(Row row) noexcept nogil:
    return lane_value(&row.question.n_present, row.slot)


cdef inline double count_values(Row row) noexcept nogil:
    """The targets that are no ranges."""
    return lane_value(&row.question.n_values, row.slot)


cdef inline bint is_confined(Row row) noexcept nogil:
    return row.question.confined >> row.slot & 1


cdef inline double count_free(Row row) noexcept nogil:
    return lane_value(&row.question.n_free, row.slot)


cdef inline bint aims_raw(Row row) noexcept nogil:
    return row.question.raw >> row.slot & 1

# Arrays of lanes. A vector holds one number for each of LANES rows; a row's place in it is its slot.
from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t

from core cimport Arena, take
from simd.lanes cimport LANES, at_most, lane, less, magnitude, mask, singles, smaller, splat, where

cdef enum:
    ALL_LANES = (1 << LANES) - 1
    SINGLE_LANES = 2 * LANES  # slots of a vector in single precision


cdef inline lane* take_lanes(Arena* arena, size_t count) noexcept nogil:
    return <lane*>take(arena, count * sizeof(lane))


cdef inline singles* take_singles(Arena* arena, size_t count) noexcept nogil:
    return <singles*>take_lanes(arena, count)


cdef inline double* cell(const lane* values, ptrdiff_t index, int slot) noexcept nogil:
    """One row's share of values[index]."""
    return <double*>&values[index] + slot


cdef inline float* single_cell(const singles* values, ptrdiff_t index, int slot) noexcept nogil:
    return <float*>&values[index] + slot


cdef inline double lane_value(const lane* values, int slot) noexcept nogil:
    return (<const double*>values)[slot]


cdef inline void set_lane(lane* values, int slot, double value) noexcept nogil:
    (<double*>values)[slot] = value


cdef inline void store_half(float* target, lane values) noexcept nogil:
    cdef int slot
    for slot in range(LANES):
        target[slot] = <float>lane_value(&values, slot)


cdef inline unsigned with_slot(unsigned lanes, int slot, bint member) noexcept nogil:
    return lanes & ~(1 << slot) | (member != 0) << slot


cdef inline void read_point(const lane* values, int slot, int count, double* point) noexcept nogil:
    cdef int i
    for i in range(count):
        point[i] = lane_value(&values[i], slot)


cdef inline void write_point(lane* values, int slot, int count, const double* point) noexcept nogil:
    cdef int i
    for i in range(count):
        set_lane(&values[i], slot, point[i])


cdef inline void broadcast(lane* target, const double* values, double default, int count, int n_columns) noexcept nogil:
    """The same values in every slot of (count, n_columns) lanes; the default if they are NULL."""
    cdef int i, column
    for i in range(count):
        for column in range(n_columns):
            target[i * n_columns + column] = splat(values[i] if values else default)


cdef inline mask finite(lane values) noexcept nogil:
    return less(magnitude(values), splat(INFINITY))


cdef inline lane clip_exactly(lane x, lane lower, lane upper) noexcept nogil:
    """Unlike clip, this returns a fixed input's own bits, even the sign of a zero."""
    return where(at_most(x, lower), lower, smaller(upper, x))

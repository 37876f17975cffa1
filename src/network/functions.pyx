# The other functions that the table in activations.pyx names. The rare ones take one lane at a time from libm.
from libc.math cimport asin, asinh, atan, erf, floor, log, log1p, pow

from simd.lanes cimport (
    LANES, equal, exp_negative, expm1_negative, exponential, lane, less, logarithm, madd, magnitude, only, root,
    sine_and_cosine, splat, where, with_sign,
)

ctypedef double (*Function)(double z) noexcept nogil


cdef inline lane each_lane(Function function, lane z) noexcept nogil:
    cdef int slot
    for slot in range(LANES):
        set_lane(&z, slot, function(lane_value(&z, slot)))
    return z


cdef inline lane exp_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = exponential(z)
    return slope[0]


cdef double undo_exp(double y, double parameter) noexcept nogil:
    return log(y)


cdef inline lane expm1_of(lane z, double parameter, lane* slope) noexcept nogil:
    cdef lane decay = expm1_negative(-magnitude(z))
    slope[0] = exponential(z)
    return where(less(splat(0), z), -decay * slope[0], decay)


cdef double undo_expm1(double y, double parameter) noexcept nogil:
    return log1p(y)


cdef inline lane log_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = 1 / z
    return logarithm(z)


cdef inline lane log1p_of(lane z, double parameter, lane* slope) noexcept nogil:
    """The second term makes up for what adding 1 rounded away."""
    cdef lane total = 1 + z, value = logarithm(total)
    slope[0] = 1 / total
    return value + only(finite(value), (z - (total - 1)) * slope[0])


cdef inline lane sqrt_of(lane z, double parameter, lane* slope) noexcept nogil:
    cdef lane value = root(z)
    slope[0] = splat(0.5) / value
    return value


cdef inline lane square_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = z + z
    return z * z


cdef inline lane reciprocal_of(lane z, double parameter, lane* slope) noexcept nogil:
    cdef lane value = 1 / z
    slope[0] = -value * value
    return value


cdef inline lane power_of(lane z, double parameter, lane* slope) noexcept nogil:
    cdef lane value = z
    cdef double base, result
    cdef int slot
    for slot in range(LANES):
        base = lane_value(&z, slot)
        result = pow(base, parameter)
        set_lane(&value, slot, result)
        set_lane(slope, slot, parameter * (result / base if base else pow(base, parameter - 1) if parameter else 0))
    return value


cdef inline lane abs_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = only(less(splat(0), magnitude(z)), with_sign(splat(1), z))
    return magnitude(z)


cdef inline lane step_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = splat(0)
    return where(equal(z, z), only(less(splat(0), z), splat(1)), z)


cdef inline lane sin_of(lane z, double parameter, lane* slope) noexcept nogil:
    return sine_and_cosine(z, slope)


cdef inline lane cos_of(lane z, double parameter, lane* slope) noexcept nogil:
    cdef lane value
    slope[0] = -sine_and_cosine(z, &value)
    return value


cdef inline lane erf_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = 1.1283791670955126 * exp_negative(-z * z)  # 2 / √π
    return each_lane(erf, z)


cdef inline lane arctan_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = 1 / madd(z, z, splat(1))
    return each_lane(atan, z)


cdef inline lane arcsin_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = 1 / root((1 - z) * (1 + z))
    return each_lane(asin, z)


cdef inline lane arcsinh_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = 1 / root(madd(z, z, splat(1)))
    return each_lane(asinh, z)


cdef inline lane floor_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = splat(0)
    return each_lane(floor, z)

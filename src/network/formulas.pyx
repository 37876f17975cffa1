# The formulas of the usual activations, which the table in activations.pyx names.
from libc.math cimport atanh, expm1, log, log1p

from simd.lanes cimport (
    exp2_singles, exp_negative, expm1_negative, exponential, lane, larger, larger_singles, less, log1p_unit,
    log1p_unit_singles, logistic_negative, madd, magnitude, only, scaled_normal_tail, singles, smaller, smaller_singles,
    splat, splat_singles, tanh_positive, times_normal_tail_singles, where, with_sign,
)

cdef const float LOG2_E = 1.4426950408889634


cdef inline singles positive_part(singles z) noexcept nogil:
    return larger_singles(splat_singles(0), z)


cdef inline singles negative_part(singles z) noexcept nogil:
    return smaller_singles(splat_singles(0), z)


cdef inline lane identity_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = splat(1)
    return z


cdef double undo_identity(double y, double parameter) noexcept nogil:
    return y


cdef inline lane tanh_of(lane z, double parameter, lane* slope) noexcept nogil:
    cdef lane value = with_sign(tanh_positive(magnitude(z)), z)
    slope[0] = madd(-value, value, splat(1))
    return value


cdef inline singles tanh_single(singles z, float parameter) noexcept nogil:
    cdef singles growth = exp2_singles(z * (LOG2_E + LOG2_E))
    return (growth - 1) / (growth + 1)


cdef double undo_tanh(double y, double parameter) noexcept nogil:
    return atanh(y)


cdef inline lane logistic_of(lane z, double parameter, lane* slope) noexcept nogil:
    cdef lane below = logistic_negative(-magnitude(z)), above = 1 - below
    slope[0] = above * below
    return where(less(z, splat(0)), below, above)


cdef inline singles logistic_single(singles z, float parameter) noexcept nogil:
    return 1 / (exp2_singles(z * -LOG2_E) + 1)


cdef double undo_logistic(double y, double parameter) noexcept nogil:
    return log(y / (1 - y))


cdef inline lane relu_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = only(less(splat(0), z), splat(1))
    return larger(splat(0), z)


cdef inline singles relu_single(singles z, float parameter) noexcept nogil:
    return positive_part(z)


cdef inline lane leaky_relu_of(lane z, double parameter, lane* slope) noexcept nogil:
    slope[0] = where(less(splat(0), z), splat(1), splat(parameter))
    return z * slope[0]


cdef inline singles leaky_relu_single(singles z, float parameter) noexcept nogil:
    return positive_part(z) + negative_part(z) * parameter


cdef double undo_ramp(double y, double parameter) noexcept nogil:
    return y if y > 0 else y / parameter


cdef inline lane elu_of(lane z, double parameter, lane* slope) noexcept nogil:
    cdef lane decay = expm1_negative(smaller(splat(0), z))
    slope[0] = decay + 1
    return where(less(splat(0), z), z, decay)


cdef inline singles elu_single(singles z, float parameter) noexcept nogil:
    return positive_part(z) + (exp2_singles(negative_part(z) * LOG2_E) - 1)


cdef double undo_elu(double y, double parameter) noexcept nogil:
    return y if y > 0 else log1p(y)


cdef inline lane softplus_of(lane z, double parameter, lane* slope) noexcept nogil:
    cdef lane decay = exp_negative(-magnitude(z))
    slope[0] = where(less(splat(0), z), splat(1), decay) / (1 + decay)
    return larger(splat(0), z) + log1p_unit(decay)


cdef inline singles softplus_single(singles z, float parameter) noexcept nogil:
    return positive_part(z) + log1p_unit_singles(exp2_singles((negative_part(z) - positive_part(z)) * LOG2_E))


cdef double undo_softplus(double y, double parameter) noexcept nogil:
    return y + log(-expm1(-y))


cdef inline lane silu_of(lane z, double parameter, lane* slope) noexcept nogil:
    cdef lane share = logistic_of(z, 0, slope)
    slope[0] = madd(z, slope[0], share)
    return z * share


cdef inline singles silu_single(singles z, float parameter) noexcept nogil:
    return z / (exp2_singles(z * -LOG2_E) + 1)


cdef inline lane gelu_of(lane z, double parameter, lane* slope) noexcept nogil:
    """z Φ(z); 0.3989... is 1 / √(2π)."""
    cdef lane decay = exp_negative(-0.5 * z * z)
    cdef lane share = decay * scaled_normal_tail(smaller(splat(38), magnitude(z)))
    share = where(less(splat(0), z), 1 - share, share)
    slope[0] = madd(z, decay * 0.3989422804014327, share)
    return z * share


cdef inline singles gelu_single(singles z, float parameter) noexcept nogil:
    return positive_part(z) - times_normal_tail_singles(positive_part(z) - negative_part(z))


cdef inline lane gelu_tanh_of(lane z, double parameter, lane* slope) noexcept nogil:
    """z (1 + tanh u) / 2 = z logistic(2 u), with u = √(2 / π) (z + 0.044715 z³)."""
    cdef lane square = smaller(splat(1e4), z * z)  # by then the logistic is 0 or 1
    cdef lane share = logistic_of(1.5957691216057308 * z * madd(square, splat(0.044715), splat(1)), 0, slope)
    slope[0] = madd(z * slope[0], 1.5957691216057308 * madd(square, splat(3 * 0.044715), splat(1)), share)
    return z * share


cdef inline singles gelu_tanh_single(singles z, float parameter) noexcept nogil:
    return z / (exp2_singles(z * (z * z * <float>0.044715 + 1) * (<float>-1.5957691 * LOG2_E)) + 1)


cdef inline lane mish_of(lane z, double parameter, lane* slope) noexcept nogil:
    """z tanh(softplus z) = z n / (n + 2), with n = e (e + 2) and e = exp(z)."""
    cdef lane capped = smaller(splat(25), z), growth = exponential(capped), n = growth * (growth + 2)
    cdef lane inverse = 1 / (n + 2), share = n * inverse
    slope[0] = madd(4 * capped * inverse * inverse, growth * (growth + 1), share)
    return z * share


cdef inline singles mish_single(singles z, float parameter) noexcept nogil:
    cdef singles growth = exp2_singles(z * LOG2_E), n = growth * (growth + 2)
    return z * (n / (n + 2))

# The smoothed L1/2 penalty √f(t) of Huang et al. (2015), for inversion and for pruning. With smoothing a,
#
#     f(t) = |t| where |t| ≥ a, and elsewhere a (3/8 + 3u²/4 − u⁴/8), u = t / a,
#
# which is twice differentiable and at least 3a/8.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy

from simd.lanes cimport LANES, inverse_root, lane, less, madd, magnitude, mask, only, splat, where


cdef inline lane penalty_of(lane t, double smoothing, lane* weight) noexcept nogil:
    """The penalty, and in weight its derivative over t. Unsmoothed, the derivative at 0 counts as 0."""
    cdef double inverse = 1 / smoothing
    cdef mask inside = less(magnitude(t), splat(smoothing))
    cdef lane square = (t * inverse) * (t * inverse)
    cdef lane f = where(inside, smoothing * madd(square, madd(square, splat(-0.125), splat(0.75)), splat(0.375)),
                        magnitude(t))
    cdef lane r = only(less(splat(1e-200), f), inverse_root(f))  # below that r³ would overflow
    weight[0] = r * where(inside, inverse * madd(square, splat(-0.25), splat(0.75)), 0.5 * r * r)
    return f * r


cdef void penalize_array(
    const double* t, ptrdiff_t count, double smoothing, double* values, double* gradients, double* weights
) noexcept nogil:
    cdef lane staged = splat(0), value, weight, gradient
    cdef ptrdiff_t first = 0
    cdef int size
    while first < count:
        size = min(count - first, LANES)
        memcpy(&staged, t + first, size * sizeof(double))
        value = penalty_of(staged, smoothing, &weight)
        gradient = weight * staged
        if values:
            memcpy(values + first, &value, size * sizeof(double))
        if gradients:
            memcpy(gradients + first, &gradient, size * sizeof(double))
        if weights:
            memcpy(weights + first, &weight, size * sizeof(double))
        first += size

# The region: the domain, or else the bounds, or else what the weights suggest.
from libc.math cimport isfinite, sqrt
from libc.stddef cimport ptrdiff_t

from capi.backsolve cimport BS_MAX_CORRELATED
from core cimport Arena, Network, take_doubles

cdef const double CORRELATION_RIDGE = 1e-6  # lets exactly dependent inputs be inverted; Python's Domain has the same
cdef const double LOOSE_BOUNDS = 4  # bounds this many times wider than the weights suggest say nothing of the domain


cdef struct Region:
    int p
    double* centre
    double* scale
    double* inverse_scale
    double* lower
    double* upper
    int n_guessed  # inputs whose range comes from the weights
    Symmetric correlation  # of the inputs, if there is a domain
    double* factor         # (p, p) its Cholesky factor


cdef void take_region(Region* region, Arena* arena, const Network* net) noexcept nogil:
    cdef size_t p = net.p
    region.p = p
    region.centre, region.lower, region.upper = take_doubles(arena, p), take_doubles(arena, p), take_doubles(arena, p)
    region.scale, region.inverse_scale = take_doubles(arena, p), take_doubles(arena, p)
    if net.mean != NULL and p <= BS_MAX_CORRELATED:
        region.correlation, region.factor = take_symmetric(arena, p), take_doubles(arena, p * p)


cdef inline void scale_point(const Region* region, const double* point, float* scaled) noexcept nogil:
    cdef int i
    for i in range(region.p):
        scaled[i] = <float>((point[i] - region.centre[i]) * region.inverse_scale[i])


cdef inline void cut(double* low, double* high, double lower, double upper) noexcept nogil:
    """Cut an interval to bounds. If they miss it, slide it to their nearer end first."""
    cdef double width = high[0] - low[0]
    if low[0] > upper:
        low[0], high[0] = upper - width, upper
    elif high[0] < lower:
        low[0], high[0] = lower, lower + width
    low[0], high[0] = max(low[0], lower), min(high[0], upper)


cdef void find_box(
    const Network* net, const double* lower, const double* upper, Region* region, double* spare
) noexcept nogil:
    """The bounds, except where they are far wider than the range over which the first layer's units respond."""
    cdef int p = net.p, n_units = n_responding(net), i
    cdef double* freedom = spare
    cdef double response, reach = 2 * sqrt(<double>n_units / p)
    cdef bint loose, any_loose = False
    for i in range(p):
        response = response_scale(net, i)
        region.scale[i] = response or 1
        loose = upper[i] - lower[i] > 2 * LOOSE_BOUNDS * reach * region.scale[i]
        if response == 0 or not is_layered(net) or net.mean:  # nothing to learn from the weights, or no need to
            loose = not isfinite(upper[i] - lower[i])
        freedom[i] = region.scale[i] * region.scale[i] if loose else 0
        region.centre[i] = clamp(0, lower[i], upper[i]) if loose else lower[i] + (upper[i] - lower[i]) / 2
        any_loose |= loose
    if any_loose:  # units that respond in different places, or outside the bounds, widen the range
        centre_first_layer(net, freedom, region.centre, spare + p)
        for i in range(p):
            region.centre[i] = clamp(region.centre[i], lower[i], upper[i])
        reach = 2 * sqrt((n_units + first_layer_size(net, region.centre, spare + p)) / p)
    for i in range(p):
        region.scale[i] *= reach
        region.lower[i], region.upper[i] = lower[i], upper[i]
        if freedom[i] and upper[i] - lower[i] > 2 * LOOSE_BOUNDS * region.scale[i]:
            region.lower[i], region.upper[i] = region.centre[i] - region.scale[i], region.centre[i] + region.scale[i]
            cut(&region.lower[i], &region.upper[i], lower[i], upper[i])
            region.n_guessed += 1
        if region.lower[i] < region.upper[i]:
            region.scale[i] = (region.upper[i] - region.lower[i]) / 2
        region.centre[i] = region.lower[i] + (region.upper[i] - region.lower[i]) / 2


cdef bint find_region(
    const Network* net, const double* lower, const double* upper, Region* region, double* spare
) noexcept nogil:
    """False if the domain's covariance is not one. Spare holds 5 times the network's widest layer."""
    cdef ptrdiff_t p = net.p, i, k
    cdef double entry
    if net.lower:
        lower, upper = net.lower, net.upper
    find_box(net, lower, upper, region, spare)
    for i in range(p):
        if net.mean != NULL and net.covariance[i * p + i] > 0:
            region.centre[i], region.scale[i] = net.mean[i], sqrt(net.covariance[i * p + i])
        region.inverse_scale[i] = 1 / region.scale[i]
    if region.correlation.entries == NULL:
        return True
    for i in range(p):
        for k in range(p):
            entry = net.covariance[i * p + k] / region.scale[i] / region.scale[k] + (i == k) * CORRELATION_RIDGE
            region.correlation.entries[i * p + k] = region.factor[i * p + k] = entry
    pack_symmetric(&region.correlation)
    return cholesky(region.factor, p)

# Random points from the region, within bounds.
from libc.math cimport fabs
from libc.stdint cimport uint64_t

cdef const double FACES = 1.04  # a box is drawn from as if this much wider, which puts one input in 26 on a face


cdef void move_inside(
    const Region* region, const double* lower, const double* upper, double bounce, double* x
) noexcept nogil:
    """Bring each input inside its bounds while the others follow by their regression on it, which keeps any
    linear relation among them. With bounce 1 an input is reflected in its bound, with 0 it is left on it."""
    cdef const double* follow
    cdef double edge, shift, worst = 1
    cdef int i, k, rounds = 0
    while worst > 1e-4 and rounds < 32 and region.correlation.entries != NULL:
        worst = 0
        rounds += 1
        for i in range(region.p):
            edge = clamp(x[i], lower[i], upper[i])
            if edge != x[i]:
                shift = (clamp(edge + bounce * (edge - x[i]), lower[i], upper[i]) - x[i]) * region.inverse_scale[i]
                worst = max(worst, fabs(shift))
                follow = region.correlation.entries + i * region.p
                shift /= follow[i]
                for k in range(region.p):
                    x[k] += shift * follow[k] * region.scale[k]
    for i in range(region.p):
        x[i] = clamp(x[i], lower[i], upper[i])


cdef void draw_from_box(
    const Region* region, const double* lower, const double* upper, double size, uint64_t* state, double* x
) noexcept nogil:
    """Uniform in the region's box, cut to the bounds and resized, with a few inputs on its faces."""
    cdef double low, high, extra
    cdef int i
    for i in range(region.p):
        extra = max(size - 1, 0.0) * region.scale[i]
        low, high = region.lower[i] - extra, region.upper[i] + extra
        cut(&low, &high, lower[i], upper[i])
        x[i] = clamp(low + (high - low) * (0.5 + FACES * min(size, 1.0) * (random_uniform(state) - 0.5)), low, high)


cdef void draw_likely(
    const Region* region, const double* lower, const double* upper, double size, uint64_t* state, double* x
) noexcept nogil:
    """From the domain's Gaussian within the bounds, or else from the box; either shrunk to this size."""
    cdef int i
    if region.correlation.entries == NULL:
        draw_from_box(region, lower, upper, size, state, x)
        return
    for i in range(region.p):
        x[i] = size * random_normal(state)
    for i in range(region.p - 1, -1, -1):
        x[i] = region.centre[i] + region.scale[i] * inner(region.factor + i * region.p, x, i + 1)
    move_inside(region, lower, upper, 1, x)

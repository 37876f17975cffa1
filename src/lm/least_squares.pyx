# The problem that each lane minimises. With u = (x − centre) / scale, its cost is
#
#     Σ (weight (value − clip(value, low, high)))²  +  Σ stiffness u²  or  noise_unit² uᵀ precision u,
#
# with lower ≤ x ≤ upper.
#
# Whoever sets the problem owns this memory, and may change a lane while that is idle.
from simd.lanes cimport lane


cdef struct LeastSquares:
    int p, n_residuals  # the latter is m in shapes
    const double* scale  # (p)
    const double* inverse_scale
    lane* low            # (m)
    lane* high
    lane* weight
    unsigned ranged      # lanes with some low < high
    lane* lower          # (p)
    lane* upper
    lane* centre         # (p) of the prior; and what a tangent step moves towards
    bint has_prior
    lane* stiffness      # (p)
    lane noise_unit
    # The prior's precision, or NULL for a diagonal one. Without a prior it may measure steps, with its inverse.
    const Symmetric* precision
    const Symmetric* correlation


cdef inline void find_offset(const LeastSquares* system, const lane* x, lane* offset) noexcept nogil:
    cdef int i
    for i in range(system.p):
        offset[i] = (x[i] - system.centre[i]) * system.inverse_scale[i]


cdef lane apply_prior(const LeastSquares* system, const lane* vector, lane* out) noexcept nogil:
    """The prior's precision times a vector. Out is padded. Returns the quadratic form."""
    cdef int i
    if system.precision:
        multiply(&system.precision.packed, NULL, <lane*>vector, out, 1)
    for i in range(system.p):
        out[i] = out[i] * system.noise_unit * system.noise_unit if system.precision else system.stiffness[i] * vector[i]
    return dot(vector, out, system.p)


cdef inline lane prior_cost(const LeastSquares* system, const lane* x, lane* spare) noexcept nogil:
    """Spare holds p lanes and a padded p more."""
    find_offset(system, x, spare)
    return apply_prior(system, spare, spare + system.p)

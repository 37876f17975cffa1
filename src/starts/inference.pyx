# The features to look up for a target that does not give every output exactly.
from core cimport Matrix
from simd.lanes cimport clip, lane, less, mask_of, only, smaller, splat, where

# A wide range counts as a value a little inside its edge nearest the mean, where most outputs in it lie. In spreads:
cdef const double RANGE_MARGIN = 0.2, RANGE_VARIANCE = 0.05


cdef inline void weigh_evidence(
    const Features* features, const Question* q, lane* precisions, lane* evidence
) noexcept nogil:
    """Each output's precision, and that times its value. Both are for values in spreads, and then times the spread."""
    cdef const LeastSquares* aims = &q.system
    cdef const double* mean = q.problem.survey.aim_mean
    cdef const double* spread = q.problem.survey.aim_spread
    cdef lane weight, low, high, width, margin, variance
    cdef double least = 1e-6 + max(features.unexplained, 0.0), inverse
    cdef int j
    for j in range(q.problem.m):
        weight, inverse = aims.weight[j] * spread[j], 1 / spread[j]
        low, high = (aims.low[j] - mean[j]) * inverse, (aims.high[j] - mean[j]) * inverse
        width = high - low
        margin = smaller(0.5 * width, splat(RANGE_MARGIN))
        variance = smaller(width * width * (1.0 / 12), splat(RANGE_VARIANCE)) + least
        if q.problem.options.noisy:
            variance = variance + q.noise_unit * q.noise_unit / (weight * weight)
        precisions[j] = only(less(splat(0), weight), splat(spread[j]) / variance)
        evidence[j] = only(less(splat(0), weight), clip(splat(0), low + margin, high - margin) * precisions[j])


cdef void infer_components(
    const Features* features, const Question* q, unsigned lanes, lane* room, lane* components
) noexcept nogil:
    """In these lanes, the expected components of targets with gaps, ranges or much noise, if outputs are Gaussian.

    With B the basis, V the components' variances and W the outputs' precisions, they solve (V⁻¹ + B W Bᵀ) c = B W y.
    Room holds 2 m lanes, and one for each pair of features.
    """
    cdef int n = features.n_components, m = q.problem.m, j, k
    cdef lane* precisions = room
    cdef lane* weighted = room + m
    cdef lane* posterior = room + 2 * m
    cdef lane expected[FEATURES]
    cdef lane spare[2 * FEATURES]
    cdef Matrix leading = features.projection  # its row k is whitening[k] B[k] / spread
    weigh_evidence(features, q, precisions, weighted)
    multiply(&features.projection, NULL, weighted, <lane*>expected, 1)
    for k in range(n):
        for j in range(m):
            weighted[j] = precisions[j] * features.basis[k * m + j]
        leading.n_rows = k + 1
        multiply(&leading, NULL, weighted, <lane*>spare, 1)
        for j in range(k + 1):
            posterior[k * n + j] = spare[j] * (1 / features.whitening[j])
        posterior[k * n + k] = posterior[k * n + k] + 1 / (features.variance[k] + 1e-12)
        expected[k] = expected[k] * (1 / features.whitening[k])
    factorise(posterior, n, spare)
    substitute(posterior, n, expected)
    for k in range(n):
        components[k] = where(mask_of(lanes), expected[k] * features.whitening[k], components[k])

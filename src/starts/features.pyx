# The few numbers by which the table knows a target: its leading principal components, whitened, and the fixed inputs.
from libc.math cimport sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t

from core cimport Arena, Matrix, position, take_doubles, take_matrix
from simd.lanes cimport lane

cdef enum:
    FEATURES = 32       # at most; so many sums still fit the stack and the cache
    KNOWN_FEATURES = 8  # of those, the most that are fixed inputs
    USUAL_FEATURES = 16  # a k-d tree gains nothing from more
    SPARE_COMPONENTS = 4  # beyond those that settle an answer, when secant steps are to run on them

cdef const double KNOWN_WEIGHT = 2  # of a fixed input's scaled value: it cannot be moved, so it must match better
# Whitening stops at this share of the largest variance, lest it magnify noise or a component that hardly varies.
cdef const double EXACT_FLOOR = 1e-3
cdef const double NOISY_FLOOR = 1e-2


cdef struct Features:
    int count, n_components
    int known[KNOWN_FEATURES]
    double* basis      # (n_components, m) orthonormal, for values in units of their spread
    double variance[FEATURES]
    double whitening[FEATURES]
    float worth[FEATURES]  # what a squared gap in each adds to the outputs' mean squared miss
    double unexplained  # the variance that the components leave, on an average output
    Matrix projection  # from values to whitened components
    double* offset


cdef void take_features(Features* features, Arena* arena, size_t m) noexcept nogil:
    features.basis, features.offset = take_doubles(arena, FEATURES * m), take_doubles(arena, FEATURES)
    features.projection = take_matrix(arena, FEATURES, m)


cdef double orthonormalise(double* basis, int k, ptrdiff_t m) noexcept nogil:
    """Make row k a unit vector at right angles to the rows before it. Returns its length before scaling."""
    cdef double* vector = basis + k * m
    cdef ptrdiff_t i
    for i in range(2 * k):  # twice over, against cancellation
        add_multiple(vector, -inner(vector, basis + i % k * m, m), basis + i % k * m, m)
    cdef double length = sqrt(inner(vector, vector, m))
    for i in range(m):
        vector[i] = vector[i] / length if length > 1e-150 else 0
    return length


cdef void find_components(
    Features* features, int count, const double* samples, int n_samples, ptrdiff_t m, double* scores
) noexcept nogil:
    """Principal components by a few rounds of orthogonal iteration; rough ones serve."""
    cdef double* vector
    cdef uint64_t state = 2
    cdef ptrdiff_t i
    cdef int k, _
    for i in range(count * m):
        features.basis[i] = random_normal(&state)
    for _ in range(5):
        for k in range(count):
            vector = features.basis + k * m
            for i in range(n_samples):
                scores[i] = inner(samples + i * m, vector, m) / n_samples
            fill(vector, 0, m)
            for i in range(n_samples):
                add_multiple(vector, scores[i], samples + i * m, m)
            features.variance[k] = orthonormalise(features.basis, k, m)


cdef void choose_features(
    Features* features, const Problem* problem, bint for_secants, const double* samples, int n_samples, double* scores
) noexcept nogil:
    """From standardised samples (n_samples, m). Scores has room for n_samples."""
    cdef const int* fixed = problem.options.fixed
    cdef int m = problem.m, n_known = 0, i, j, k
    for i in range(problem.p):
        if fixed != NULL and fixed[i] and n_known < KNOWN_FEATURES:
            features.known[n_known] = i
            n_known += 1
    # Further components are mostly curvature, which helps to tell basins apart but slows secant steps.
    cdef int count = min(problem.net.rank, m) + SPARE_COMPONENTS if for_secants else USUAL_FEATURES - n_known
    count = min(count, m, FEATURES - n_known)
    find_components(features, count, samples, n_samples, m, scores)

    cdef double floor = (NOISY_FLOOR if problem.options.noisy else EXACT_FLOOR) * features.variance[0] + 1e-12
    cdef double entry
    while count > 1 and features.variance[count - 1] < 0.1 * floor:
        count -= 1
    features.n_components = features.projection.n_rows = count
    features.count = count + n_known
    features.unexplained = inner(samples, samples, n_samples * m) / n_samples / m
    for k in range(count):
        features.unexplained -= features.variance[k] / m
        features.whitening[k] = 1 / sqrt(features.variance[k] + floor)
        features.worth[k] = <float>((features.variance[k] + floor) / m)
        for j in range(m):
            entry = features.whitening[k] * features.basis[k * m + j] / problem.survey.aim_spread[j]
            features.projection.doubles[position(&features.projection, k, j)] = entry
            features.offset[k] -= entry * problem.survey.aim_mean[j]


cdef inline void store_features(
    const Features* features, const Region* region, const lane* components, int n_columns, const Bounds* bounds,
    int slot, float* out,
) noexcept nogil:
    """One lane's features, from its projected values and its fixed inputs."""
    cdef int i, k
    for k in range(features.n_components):
        out[k] = <float>cell(components, k * n_columns, slot)[0]
    for k in range(features.n_components, features.count):
        i = features.known[k - features.n_components]
        out[k] = <float>(KNOWN_WEIGHT * (cell(bounds.lower, i * bounds.n_columns, slot)[0] - region.centre[i])
                         * region.inverse_scale[i])

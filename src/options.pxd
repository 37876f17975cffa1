# Which options of an inversion may be combined. Python, the C entry points and the shortcut all ask here.
from capi.backsolve cimport BS_NEAREST, BS_PRIOR, BS_SPARSE, bs_batch, bs_options

cdef enum:
    # A set of options is the sum of these. Bounds, fixed inputs and the limits on work go with anything.
    WITH_REFERENCE = 1
    WITH_SPARSE = 2
    WITH_PRIOR = 4
    WITH_SIGMA = 8
    WITH_TOL = 16
    WITH_COVARIANCE = 32
    WITH_SOLUTIONS = 64
    WITH_X0 = 128


cdef inline const char* find_conflict(unsigned chosen) noexcept nogil:
    """Why these options cannot be combined, or NULL if they can."""
    if chosen & WITH_SPARSE and not chosen & WITH_REFERENCE:
        return "sparse needs a reference to count changes from; reference=0 seeks the most zeros"
    if chosen & WITH_PRIOR and chosen & WITH_REFERENCE:
        return "prior and reference exclude each other: both say which answer to prefer"
    if chosen & WITH_PRIOR and not chosen & WITH_SIGMA:
        return "prior needs sigma, which says how far to trust the targets against it"
    if chosen & WITH_COVARIANCE and not chosen & WITH_SIGMA:
        return "covariance needs sigma, the noise that it comes from"
    if chosen & WITH_COVARIANCE and chosen & WITH_SPARSE:
        return "covariance has no meaning with sparse: fix the unchanged inputs, then ask for it"
    if chosen & WITH_TOL and chosen & WITH_SIGMA:
        return "tol and sigma exclude each other: with sigma, chi-square decides whether a target is met"
    return NULL


cdef inline unsigned plan_options(const bs_options* options) noexcept nogil:
    return (WITH_REFERENCE * (options.prefer in (BS_NEAREST, BS_SPARSE)) | WITH_SPARSE * (options.prefer == BS_SPARSE)
            | WITH_PRIOR * (options.prefer == BS_PRIOR) | WITH_SIGMA * (options.noisy != 0)
            | WITH_COVARIANCE * (options.covariance != 0) | WITH_SOLUTIONS * (options.n_solutions > 1))


cdef inline unsigned batch_options(const bs_batch* batch) noexcept nogil:
    return WITH_TOL * (batch.tol.values != NULL) | WITH_X0 * (batch.x0.values != NULL)

# What the entry points accept. Each check returns an error code.
from libc.math cimport fabs, isfinite, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memset

cimport capi.backsolve as c
from core cimport Kernels, Network, PlanHeader
from options cimport batch_options, find_conflict, plan_options

cdef const double ASYMMETRY = 1e-6  # of a correlation; single precision rounds by less
cdef const double MOST_VALUES = 1e17  # in one array: more than any address space holds, and less than would overflow
cdef enum:
    LARGEST_STRUCT = 4096  # bytes; a larger struct_size was never set


cdef int read_struct(const void* given, void* copy, size_t size, size_t first_size) noexcept nogil:
    """Copy a struct that starts with its size, which was first_size in the first release.

    Fields that the caller's header lacks become 0. Fields that this library lacks must be 0.
    """
    if given == NULL:
        return c.BS_ERROR_NULL
    cdef size_t given_size = (<const size_t*>given)[0], i
    if not first_size <= given_size <= LARGEST_STRUCT:
        return c.BS_ERROR_STRUCT_SIZE
    for i in range(size, given_size):
        if (<const char*>given)[i]:
            return c.BS_ERROR_STRUCT_SIZE
    memset(copy, 0, size)
    memcpy(copy, given, min(size, given_size))
    return c.BS_OK


cdef inline size_t size_through(const void* record, const void* field, size_t field_size) noexcept nogil:
    return <const char*>field + field_size - <const char*>record


# The fields named here were the last in the first release, and stay when others are added.
cdef int read_options(const c.bs_options* given, c.bs_options* copy) noexcept nogil:
    return read_struct(given, copy, sizeof(c.bs_options), size_through(copy, &copy.max_starts, sizeof(int)))


cdef int read_graph(const c.bs_graph* given, c.bs_graph* copy) noexcept nogil:
    return read_struct(given, copy, sizeof(c.bs_graph), size_through(copy, &copy.n_relations, sizeof(int)))


cdef int read_batch(const c.bs_batch* given, c.bs_batch* copy) noexcept nogil:
    return read_struct(given, copy, sizeof(c.bs_batch), size_through(copy, &copy.stop_data, sizeof(void*)))


cdef int read_iteration(const c.bs_iteration* given, c.bs_iteration* copy) noexcept nogil:
    return read_struct(given, copy, sizeof(c.bs_iteration), size_through(copy, &copy.stop_data, sizeof(void*)))


cdef bint all_finite(const double* values, ptrdiff_t count) noexcept nogil:
    cdef ptrdiff_t i
    for i in range(count):
        if not isfinite(values[i]):
            return False
    return True


cdef bint ordered(const double* lower, const double* upper, int count) noexcept nogil:
    """Whether every pair of bounds holds a finite number."""
    cdef int i
    for i in range(count):
        if not (lower[i] < upper[i] or lower[i] == upper[i] and isfinite(lower[i])):
            return False
    return True


cdef bint symmetric(const double* matrix, ptrdiff_t p) noexcept nogil:
    """Whether a covariance is finite and has both triangles, which LAPACK would not have needed."""
    cdef ptrdiff_t i, k
    for i in range(p):
        for k in range(i + 1):
            if not (fabs(matrix[i * p + k] - matrix[k * p + i])
                    <= ASYMMETRY * sqrt(fabs(matrix[i * p + i])) * sqrt(fabs(matrix[k * p + k]))):
                return False
    return True


cdef int read_layers(const c.bs_layer* layers, int n_layers, c.bs_operation* operations) noexcept nogil:
    """A chain, as the operations of a graph."""
    cdef const c.bs_layer* layer
    cdef int first = 0, k
    if n_layers < 1:
        return c.BS_ERROR_SIZE
    if n_layers > c.BS_MAX_DEPTH:
        return c.BS_ERROR_LIMIT
    for k in range(n_layers):
        layer = &layers[k]
        if layer.n_in < 1 or layer.n_out < 1 or k and layer.n_in != layers[k - 1].n_out:
            return c.BS_ERROR_SIZE
        if layer.n_in > c.BS_MAX_WIDTH or layer.n_out > c.BS_MAX_OUTPUTS:
            return c.BS_ERROR_LIMIT
        if layer.activation > c.BS_GELU:
            return c.BS_ERROR_VALUE
        operations[k] = c.bs_operation(c.BS_PRODUCT, layer.n_out, first, 0, layer.n_in, layer.n_out, layer.weights,
                                       layer.biases, NULL, layer.activation, layer.slope)
        first += layer.n_in
    return c.BS_OK


cdef int check_values(const double* values, ptrdiff_t count) noexcept nogil:
    return c.BS_ERROR_NULL if values == NULL else c.BS_OK if all_finite(values, count) else c.BS_ERROR_VALUE


cdef int check_operand(const int* ends, int n_vectors, int first, ptrdiff_t length) noexcept nogil:
    """It must lie within one of the vectors so far, which end before these numbers."""
    cdef int k
    for k in range(n_vectors):
        if 0 <= first < ends[k]:
            return c.BS_OK if first + length <= ends[k] else c.BS_ERROR_SIZE
    return c.BS_ERROR_SIZE


cdef int check_operation(const c.bs_operation* op, const int* ends, int n_vectors) noexcept nogil:
    cdef int i
    if op.kind == c.BS_PRODUCT:
        if op.n_in < 1 or op.n_out < 1 or op.width % op.n_out:
            return c.BS_ERROR_SIZE
        return (check_operand(ends, n_vectors, op.first, <ptrdiff_t>op.n_in * (op.width // op.n_out))
                or check_values(op.weights, <ptrdiff_t>op.n_in * op.n_out) or check_values(op.biases, op.n_out))
    if op.kind == c.BS_SCALE:
        return (check_operand(ends, n_vectors, op.first, op.width) or check_values(op.weights, op.width)
                or check_values(op.biases, op.width))
    if op.kind == c.BS_CONSTANT:
        return check_values(op.biases, op.width)
    if op.kind == c.BS_SELECT:
        if op.indices == NULL:
            return c.BS_ERROR_NULL
        for i in range(op.width):
            if not 0 <= op.indices[i] < ends[n_vectors - 1]:
                return c.BS_ERROR_SIZE
        return c.BS_OK
    if not c.BS_ADD <= op.kind <= c.BS_GATE:
        return c.BS_ERROR_VALUE
    return check_operand(ends, n_vectors, op.first, op.width) or check_operand(ends, n_vectors, op.second, op.width)


cdef int check_graph(const Kernels* kernels, const c.bs_graph* graph, int most_inputs) noexcept nogil:
    cdef int ends[c.BS_MAX_OPERATIONS + 1]
    cdef const c.bs_operation* op
    cdef int error, k
    if graph.n_inputs < 1 or graph.n_operations < 1:
        return c.BS_ERROR_SIZE
    if graph.n_inputs > most_inputs or graph.n_operations > c.BS_MAX_OPERATIONS:
        return c.BS_ERROR_LIMIT
    if graph.operations == NULL:
        return c.BS_ERROR_NULL
    ends[0] = graph.n_inputs
    for k in range(graph.n_operations):
        op = &graph.operations[k]
        if op.width < 1:
            return c.BS_ERROR_SIZE
        if op.width > c.BS_MAX_VECTOR or ends[k] + op.width > c.BS_MAX_VALUES:
            return c.BS_ERROR_LIMIT
        if kernels.name_activation(op.activation) == NULL or not isfinite(op.parameter):
            return c.BS_ERROR_VALUE
        error, ends[k + 1] = check_operation(op, ends, k + 1), ends[k] + op.width
        if error:
            return error
    return check_domain(&graph.domain, graph.n_inputs)


cdef int check_domain(const c.bs_domain* domain, int p) noexcept nogil:
    if (domain.lower == NULL) != (domain.upper == NULL) or (domain.mean == NULL) != (domain.covariance == NULL):
        return c.BS_ERROR_NULL
    if domain.lower and not ordered(domain.lower, domain.upper, p):
        return c.BS_ERROR_BOUNDS
    if domain.mean and not (all_finite(domain.mean, p) and symmetric(domain.covariance, p)):
        return c.BS_ERROR_VALUE
    return c.BS_OK


cdef int check_companions(const Network* net) noexcept nogil:
    """That the graphs which come with a network fit it."""
    if net.monitor != NULL and net.monitor.m > c.BS_MAX_RANK:
        return c.BS_ERROR_LIMIT
    if (net.monitor != NULL and net.monitor.p != net.p
            or not 0 <= net.n_relations < (net.monitor.m if net.monitor else 1)
            or net.sampler != NULL and (net.sampler.p < net.p or net.sampler.m != net.p)
            or net.std != NULL and (net.std.p != net.p or net.std.m != net.m)):
        return c.BS_ERROR_SIZE
    return c.BS_OK


cdef int check_options(const Network* net, const c.bs_options* options) noexcept nogil:
    if min(net.p, net.m) > c.BS_MAX_RANK or options.n_solutions > c.BS_MAX_SOLUTIONS:
        return c.BS_ERROR_LIMIT
    if min(options.n_solutions, options.max_iter, options.max_starts) < 0:
        return c.BS_ERROR_SIZE
    if not c.BS_ANY <= options.prefer <= c.BS_PRIOR:
        return c.BS_ERROR_VALUE
    if options.lower == NULL or options.upper == NULL or not ordered(options.lower, options.upper, net.p):
        return c.BS_ERROR_BOUNDS
    if find_conflict(plan_options(options)):
        return c.BS_ERROR_OPTIONS
    if options.prior_covariance and options.prefer != c.BS_PRIOR:
        return c.BS_ERROR_OPTIONS
    if options.prior_covariance and net.p > c.BS_MAX_CORRELATED:
        return c.BS_ERROR_LIMIT
    if options.prior_covariance and not symmetric(options.prior_covariance, net.p):
        return c.BS_ERROR_VALUE
    return c.BS_OK


cdef struct Result:
    # An array that a call writes while it is still reading others.
    const double* values
    ptrdiff_t n_rows, width


cdef inline int check_result(Result result) noexcept nogil:
    if result.n_rows < 0 or <double>result.n_rows * result.width > MOST_VALUES:
        return c.BS_ERROR_SIZE
    return c.BS_ERROR_NULL if result.n_rows and result.values == NULL else c.BS_OK


cdef inline int check_rows(c.bs_rows rows, int width, Result result, bint in_place=False) noexcept nogil:
    """An input's stride, and that the result spares it. In place, each row may lie where its own result goes."""
    if rows.values == NULL or result.n_rows == 0:
        return c.BS_OK
    cdef ptrdiff_t stride = rows.stride if result.n_rows > 1 else 0
    if rows.stride and rows.stride < width or <double>stride * result.n_rows > MOST_VALUES:
        return c.BS_ERROR_SIZE
    if in_place and rows.values == result.values and (result.n_rows == 1 or stride == result.width):
        return c.BS_OK
    # Of the rows that end past the result's start, only the first can begin before its end.
    cdef ptrdiff_t start = <ptrdiff_t>(<uintptr_t>result.values - <uintptr_t>rows.values) // <ptrdiff_t>sizeof(double)
    cdef ptrdiff_t row = 0
    if start >= width:
        if start >= (result.n_rows - 1) * stride + width:
            return c.BS_OK
        row = (start - width) // stride + 1
    return c.BS_ERROR_OVERLAP if row * stride < start + result.n_rows * result.width else c.BS_OK


cdef int check_evaluation(const Network* net, const double* x, Result result) noexcept nogil:
    if result.n_rows > 0 and x == NULL:
        return c.BS_ERROR_NULL
    return check_result(result) or check_rows(c.bs_rows(x, net.p), net.p, result)


cdef inline bint given(c.bs_rows rows) noexcept nogil:
    return rows.values != NULL


cdef int check_batch(const PlanHeader* plan, const c.bs_batch* batch) noexcept nogil:
    cdef const c.bs_options* options = plan.options
    cdef int p = plan.net.p, m = plan.net.m
    cdef Result x = Result(batch.x, batch.n_rows, options.n_solutions * p)
    if batch.n_rows <= 0:
        return check_result(x)
    if not given(batch.targets):
        return c.BS_ERROR_NULL
    if (find_conflict(plan_options(options) | batch_options(batch)) != NULL
            or given(batch.sigma) != (options.noisy != 0)
            or given(batch.fixed) != (options.fixed != NULL)
            or given(batch.reference) != (options.prefer != c.BS_ANY)
            or given(batch.prior_std) != (options.prefer == c.BS_PRIOR and options.prior_covariance == NULL)
            or batch.covariance != NULL and not options.covariance):
        return c.BS_ERROR_OPTIONS
    return (
        check_result(x) or check_rows(batch.targets, m, x) or check_rows(batch.targets_high, m, x)
        or check_rows(batch.tol, m, x) or check_rows(batch.sigma, m, x) or check_rows(batch.prior_std, p, x)
        or check_rows(batch.lower, p, x) or check_rows(batch.upper, p, x) or check_rows(batch.fixed, p, x, True)
        or check_rows(batch.x0, p, x, True) or check_rows(batch.reference, p, x, True)
    )


cdef inline double or_default(double value, double default) noexcept nogil:
    return 0 if value == <double>c.BS_ZERO else value if value else default


cdef int complete_iteration(const Network* net, c.bs_iteration* job) noexcept nogil:
    """Fill in the defaults, and check the outcome."""
    cdef Result x = Result(job.x, job.n_rows, net.p)
    if job.max_iter == 0 and (job.objective_history != NULL or job.gradient_norm_history != NULL):
        return c.BS_ERROR_OPTIONS  # a default must not decide how long the caller's arrays are
    job.smoothing, job.gtol = or_default(job.smoothing, 0.1), or_default(job.gtol, 1e-10)
    job.max_iter = <int>or_default(job.max_iter, 7000)
    if job.max_iter < 0:
        return c.BS_ERROR_SIZE
    if job.n_rows > 0 and not (given(job.targets) and given(job.x0)):
        return c.BS_ERROR_NULL
    if not (isfinite(job.penalty + job.smoothing + job.step) and job.gtol >= 0
            and min(job.penalty, job.smoothing, job.step) >= 0):
        return c.BS_ERROR_VALUE
    if job.smoothing == 0 and job.step == 0:
        return c.BS_ERROR_OPTIONS
    return check_result(x) or check_rows(job.targets, net.m, x) or check_rows(job.x0, net.p, x, True)


cdef inline int check_workspace(const void* workspace, size_t size, size_t needed) noexcept nogil:
    if workspace == NULL:
        return c.BS_ERROR_NULL
    return c.BS_ERROR_WORKSPACE if size < needed else c.BS_OK

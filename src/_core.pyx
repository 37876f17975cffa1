"""Python's handle on the C library. Arrays arrive checked; this module only passes their memory on."""
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t
from libc.stdlib cimport free, malloc

cimport capi.backsolve as c
from core cimport Kernels, load_kernels
from options cimport WITH_COVARIANCE, WITH_PRIOR, WITH_REFERENCE, WITH_SIGMA, WITH_SPARSE, WITH_TOL, find_conflict

MAX_WIDTH = c.BS_MAX_WIDTH
MAX_OUTPUTS = c.BS_MAX_OUTPUTS
MAX_DEPTH = c.BS_MAX_DEPTH
MAX_OPERATIONS = c.BS_MAX_OPERATIONS
MAX_VECTOR = c.BS_MAX_VECTOR
MAX_VALUES = c.BS_MAX_VALUES
MAX_RANK = c.BS_MAX_RANK
MAX_CORRELATED = c.BS_MAX_CORRELATED
MAX_SOLUTIONS = c.BS_MAX_SOLUTIONS
NOVELTY_EDGE = c.BS_NOVELTY_EDGE
RELATION_TOLERANCE = c.BS_RELATION_TOLERANCE
VERSION = c.bs_version().decode()
KINDS = (  # in the order of backsolve.h
    "product", "scale", "constant", "select", "add", "multiply", "divide", "maximum", "minimum", "arctan2", "gate",
)


cdef check(int code):
    if code:
        raise (MemoryError if code == c.BS_ERROR_MEMORY else ValueError)(c.bs_error_message(code).decode())


cdef const double* first(const double[::1] values) noexcept:
    if values is None:
        return NULL
    return &values[0]


cdef c.bs_rows rows_of(const double[:, ::1] values) noexcept:
    """A single row serves all."""
    if values is None:
        return c.bs_rows(NULL, 0)
    return c.bs_rows(&values[0, 0], values.shape[1] if values.shape[0] > 1 else 0)


cdef double* output(double[:, ::1] values) noexcept:
    return NULL if values is None else &values[0, 0]


cdef double literal(double value) noexcept:
    """For a field in which 0 would take the default."""
    return value if value else <double>c.BS_ZERO


cdef class Poller:
    """Carries a Python function into a kernel, and what it raises back out."""

    cdef object poll, error

    def __cinit__(self, poll):
        self.poll = poll

    cdef check(self, int code):
        if self.error is not None:
            raise self.error
        check(code)


cdef int call_poller(void* data) noexcept with gil:
    try:
        (<Poller>data).poll()
    except BaseException as error:
        (<Poller>data).error = error
        return 1
    return 0


cdef class Workspace:
    cdef void* memory
    cdef size_t size

    def __cinit__(self, size_t size):
        self.memory, self.size = malloc(size), size
        if self.memory == NULL:
            raise MemoryError(f"could not allocate a workspace of {size:,} bytes")

    def __dealloc__(self):
        free(self.memory)


def available_isas():
    cdef Kernels kernels
    return [isa for isa in ("baseline", "avx2", "avx512") if load_kernels(&kernels, isa.encode()) == c.BS_OK]


cdef Kernels selected_kernels() except *:
    cdef Kernels kernels
    check(load_kernels(&kernels, NULL))
    return kernels


def selected_isa():
    return selected_kernels().isa.decode()


cdef tuple activation_names():
    cdef Kernels kernels
    load_kernels(&kernels, "")  # the names are the same in all, so an import need not fail on BACKSOLVE_ISA
    names = []
    while kernels.name_activation(len(names)):
        names.append(kernels.name_activation(len(names)).decode())
    return tuple(names)


ACTIVATIONS = activation_names()


def check_combination(*, bint reference, bint sparse, bint prior, bint sigma, bint tol, bint covariance):
    cdef const char* conflict = find_conflict(
        WITH_REFERENCE * reference | WITH_SPARSE * sparse | WITH_PRIOR * prior | WITH_SIGMA * sigma | WITH_TOL * tol
        | WITH_COVARIANCE * covariance
    )
    if conflict:
        raise ValueError(conflict.decode())


def bounded_step(
    const double[:, ::1] jacobian, const double[:, ::1] ranges, const double[:, ::1] bounds, double damping, bint dual,
    double[::1] move,
):
    """One step of the solver by itself, for tests."""
    if not selected_kernels().step_from_arrays(
        jacobian.shape[1], jacobian.shape[0], dual, &jacobian[0, 0], &ranges[0, 0], &bounds[0, 0], damping, &move[0]
    ):
        raise MemoryError


cdef const void* address(array, str type_name, Py_ssize_t size) except? NULL:
    """The C library cannot check an array's length."""
    if array is None:
        return NULL
    if array.dtype != type_name or not array.flags.c_contiguous or array.size != size:
        check(c.BS_ERROR_SIZE)
    return <const void*><size_t>array.ctypes.data


cdef c.bs_operation operation_of(tuple fields) except *:
    kind, width, first_value, second_value, weights, biases, indices, activation, parameter = fields
    n_out, n_in = weights.shape if kind == c.BS_PRODUCT else (width, 1)
    return c.bs_operation(
        kind, width, first_value, second_value, n_in, n_out, <const double*>address(weights, "f8", n_out * n_in),
        <const double*>address(biases, "f8", n_out), <const int32_t*>address(indices, "i4", width), activation,
        parameter,
    )


cdef class Graph:
    """A bs_graph, which points into the operations' arrays."""

    cdef c.bs_graph described
    cdef list operations
    cdef Workspace room

    def __cinit__(self, int n_inputs, operations):
        self.operations = list(operations)
        self.room = Workspace(1 + len(self.operations) * sizeof(c.bs_operation))
        cdef c.bs_operation* packed = <c.bs_operation*>self.room.memory
        cdef int k
        for k, fields in enumerate(self.operations):
            packed[k] = operation_of(fields)
        self.described.struct_size, self.described.n_inputs = sizeof(c.bs_graph), n_inputs
        self.described.n_operations, self.described.operations = len(self.operations), packed


cdef const c.bs_graph* companion(given, list kept) except? NULL:
    if given is None:
        return NULL
    cdef Graph graph = Graph(*given)
    kept.append(graph)
    return &graph.described


ctypedef int (*Evaluator)(const c.bs_network*, ptrdiff_t, const double*, double*, void*, size_t) noexcept nogil


cdef class Network:
    cdef c.bs_network* handle

    def __cinit__(
        self, n_inputs, operations, lower, upper, mean, covariance, monitor=None, n_relations=0, sampler=None, std=None
    ):
        cdef list kept = []
        cdef c.bs_graph graph = companion((n_inputs, operations), kept)[0]
        graph.domain = c.bs_domain(first(lower), first(upper), first(mean), first(covariance))
        graph.monitor, graph.n_relations = companion(monitor, kept), n_relations
        graph.sampler, graph.std = companion(sampler, kept), companion(std, kept)
        check(c.bs_network_from_graph(&graph, &self.handle))

    def __dealloc__(self):
        c.bs_network_destroy(self.handle)

    cdef evaluate(self, Evaluator function, const double[:, ::1] x, double* out):
        cdef Workspace work = Workspace(c.bs_network_workspace_size(self.handle))
        with nogil:
            code = function(self.handle, x.shape[0], &x[0, 0], out, work.memory, work.size)
        check(code)

    def predict(self, x, double[:, ::1] y):
        self.evaluate(c.bs_predict, x, &y[0, 0])

    def predict_std(self, x, double[:, ::1] std):
        self.evaluate(c.bs_predict_std, x, &std[0, 0])

    def novelty(self, x, double[:, ::1] novelty):
        self.evaluate(c.bs_novelty, x, &novelty[0, 0])

    def jacobian(self, x, double[:, :, ::1] jacobian):
        self.evaluate(c.bs_jacobian, x, &jacobian[0, 0, 0])

    def inverse_iteration(
        self, poll, targets, x0, double penalty, double smoothing, double step, double gtol, int max_iter,
        x, double[::1] objective, double[::1] gradient_norm, double[::1] step_taken, int32_t[::1] n_iter,
        objective_history, gradient_norm_history,
    ):
        cdef Poller poller = Poller(poll)
        cdef Workspace work = Workspace(c.bs_iteration_workspace_size(self.handle))
        cdef c.bs_iteration job = c.bs_iteration(
            sizeof(job), len(x), rows_of(targets), rows_of(x0),
            penalty, literal(smoothing), step, literal(gtol), <int>literal(max_iter),
            output(x), &objective[0], &gradient_norm[0], &step_taken[0], &n_iter[0],
            output(objective_history), output(gradient_norm_history), call_poller, <void*>poller,
        )
        with nogil:
            code = c.bs_inverse_iteration(self.handle, &job, work.memory, work.size)
        poller.check(code)


cdef class Plan:
    cdef c.bs_plan* handle
    cdef Network network  # must outlive the handle

    def __cinit__(
        self, Network network not None, lower, upper, const int[::1] fixed, prior_covariance,
        int prefer, bint noisy, bint covariance, int n_solutions, int max_iter, int max_starts,
    ):
        cdef const int* flags = NULL
        if fixed is not None:
            flags = &fixed[0]
        cdef c.bs_options options = c.bs_options(
            sizeof(options), first(lower), first(upper), flags, first(prior_covariance),
            prefer, noisy, covariance, n_solutions, max_iter, max_starts,
        )
        self.network = network
        with nogil:
            code = c.bs_plan_create(network.handle, &options, &self.handle)
        check(code)

    def __dealloc__(self):
        c.bs_plan_destroy(self.handle)

    def invert(
        self, poll, x, int8_t[:, ::1] status, misfit, int32_t[::1] n_evals, p_value, covariance, *, targets,
        targets_high=None, tol=None, sigma=None, lower=None, upper=None, fixed=None, x0=None, reference=None,
        prior_std=None,
    ):
        cdef Poller poller = Poller(poll)
        cdef Workspace work = Workspace(c.bs_plan_workspace_size(self.handle))
        cdef c.bs_batch batch = c.bs_batch(
            sizeof(batch), n_evals.shape[0], rows_of(targets), rows_of(targets_high), rows_of(tol), rows_of(sigma),
            rows_of(lower), rows_of(upper), rows_of(fixed), rows_of(x0), rows_of(reference), rows_of(prior_std),
            output(x), &status[0, 0], output(misfit), output(p_value), output(covariance), &n_evals[0],
            call_poller, <void*>poller,
        )
        with nogil:
            code = c.bs_invert(self.handle, &batch, work.memory, work.size)
        poller.check(code)

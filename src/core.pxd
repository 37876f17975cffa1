# What the builds of kernels.pyx share with their callers. No struct here holds a vector,
# because a vector's size and alignment change with the instruction set.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy

from capi.backsolve cimport BS_ADD, BS_CONSTANT, BS_PRODUCT, BS_SCALE, BS_SELECT, bs_batch, bs_iteration, bs_options


cdef enum:
    PANEL = 8       # rows of a matrix that are stored, and multiplied, together
    ALIGNMENT = 64  # the widest vector, and a cache line


cdef struct Matrix:
    # Rows padded with zeros to whole panels; element (i, k) is at [i // PANEL][k][i % PANEL].
    int n_rows, n_columns
    double* doubles
    float* floats  # of a network's weights only


cdef struct Operation:
    # A bs_operation, packed. Vectors lie in one pool, where each takes the room of others that are no longer read.
    int kind, width
    int position       # of its values in the pool
    int first, second  # the positions of its operands
    int* positions     # (width) of what it selects
    Matrix weights, transposed
    int n_runs         # that a product acts on
    double* factors    # (width) of a scaling
    double* biases
    int activation
    double parameter
    int slopes         # where a forward pass leaves the activation's slopes, followed by any partial derivatives

    int first_value    # its number in the bs_graph
    int first_reader, last_reader  # operations; if there is none, itself
    int retires        # an operation whose last reader this is, or -1;
    int next_retired   # and from there, the next such
    bint overwrites    # going backwards, a product is the first to reach its operand, and all of it


cdef struct Head:
    # y = gain activation(z) + offset, for one output.
    int activation
    double parameter, gain, offset
    int n_alike  # outputs from this one on that have the same activation
    double size  # about the largest weight that leads to z


cdef struct Kernels:
    const char* isa
    const char* (*name_activation)(int activation) noexcept nogil  # NULL if it is unknown
    bint (*has_inverse)(int activation, double parameter) noexcept nogil
    bint (*suits_layers)(int activation) noexcept nogil
    # Applies an activation to values in place, and gives its derivative in slopes unless that is NULL.
    void (*activate)(int activation, double slope, double* values, double* slopes, ptrdiff_t count) noexcept nogil
    # The smoothed L1/2 penalty of each t: its value, its derivative, and the derivative over t. Any may be NULL.
    void (*penalize)(const double* t, ptrdiff_t count, double smoothing,
                     double* value, double* gradient, double* weight) noexcept nogil
    size_t (*network_workspace_size)(const Network*) noexcept nogil
    # Of the first n_outputs.
    void (*predict)(const Network*, ptrdiff_t n_rows, const double* x, int n_outputs, double* y,
                    void* workspace) noexcept nogil
    void (*jacobian)(const Network*, ptrdiff_t n_rows, const double* x, double* out, void* workspace) noexcept nogil
    # A plan starts with a PlanHeader.
    int (*create_plan)(const Network*, const bs_options*, void** plan) noexcept nogil
    void (*destroy_plan)(void* plan) noexcept nogil
    int (*invert)(const void* plan, const bs_batch*, void* workspace) noexcept nogil
    bint (*step_from_arrays)(int p, int m, bint dual, const double* jacobian, const double* ranges,
                             const double* bounds, double damping, double* move) noexcept nogil
    size_t (*iteration_workspace_size)(const Network*) noexcept nogil
    int (*inverse_iteration)(const Network*, const bs_iteration*, void* workspace) noexcept nogil


cdef struct Network:
    Kernels kernels
    int p, m
    int widest     # of the vectors, padded
    int pool_size  # the last `widest` of which are spare
    int n_slopes
    int rank       # a bound on the Jacobian's: the fewest values that are still to be read at any point
    bint singular  # it has more than a chain's activations and sums, so values and slopes may not be finite

    # The body gives raw outputs z. Its operation 0 stands for the inputs. The head acts on each raw output alone,
    # with an activation that has an inverse; kept apart, it can be undone on a target.
    int n_operations
    Operation* operations
    bint has_head
    Head* heads

    # dz/dx is carried through the body from its narrower end. If that end is a product, its weights are the first
    # derivatives, and need no multiplying: the seed is those, row-major and with a column for each direction.
    bint reverse
    Matrix seed

    # The domain. NULL where it is not known.
    double* lower
    double* upper
    double* mean
    double* covariance
    Network* monitor  # as in backsolve.h
    Network* sampler
    Network* std
    int n_relations


cdef struct PlanHeader:
    # What the entry points need to know of a plan.
    const Network* net
    const bs_options* options  # with defaults filled in
    size_t workspace_size


cdef extern from "guards.h" nogil:
    enum:
        GUARD_BYTES
    void forbid_bytes(const void* start, size_t size)
    void allow_bytes(const void* start, size_t size)
    void clear_pieces(void* first, void* end)


cdef struct Arena:
    # Hands out one block of memory in aligned pieces. With base NULL it only measures.
    char* base
    size_t used


cdef inline Arena open_arena(void* memory) noexcept nogil:
    cdef Arena arena
    arena.base = <char*>memory
    arena.used = ALIGNMENT - <uintptr_t>memory % ALIGNMENT
    return arena


cdef inline void* take(Arena* arena, size_t size) noexcept nogil:
    cdef size_t start = arena.used
    arena.used += (size + GUARD_BYTES + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
    if arena.base == NULL:
        return NULL
    allow_bytes(arena.base + start, size)
    forbid_bytes(arena.base + start + size, arena.used - start - size)
    return arena.base + start


cdef inline double* take_doubles(Arena* arena, size_t count) noexcept nogil:
    return <double*>take(arena, count * sizeof(double))


cdef inline ptrdiff_t blocks(ptrdiff_t count, ptrdiff_t size) noexcept nogil:
    return (count + size - 1) // size


cdef inline int padded(int n_rows) noexcept nogil:
    return blocks(n_rows, PANEL) * PANEL


cdef inline ptrdiff_t position(const Matrix* matrix, ptrdiff_t row, ptrdiff_t column) noexcept nogil:
    return ((row // PANEL) * matrix.n_columns + column) * PANEL + row % PANEL


cdef inline Matrix take_matrix(Arena* arena, int n_rows, int n_columns) noexcept nogil:
    return Matrix(n_rows, n_columns, take_doubles(arena, <size_t>padded(n_rows) * n_columns), NULL)


cdef inline double* take_copy(Arena* arena, const double* source, size_t count) noexcept nogil:
    if source == NULL:
        return NULL
    cdef double* copy = take_doubles(arena, count)
    if copy:
        memcpy(copy, source, count * sizeof(double))
    return copy


cdef inline bint is_linear(int kind) noexcept nogil:
    """Of an operation, before its activation."""
    return kind in (BS_PRODUCT, BS_SCALE, BS_CONSTANT, BS_SELECT, BS_ADD)


cdef extern from "dispatch.h" nogil:
    int load_kernels(Kernels* table, const char* isa)

# Copies a user's graph into the one block of memory that a Network is (core.pxd). The entry points include this file.
from libc.math cimport fabs, fmax, ilogb, ldexp
from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport calloc
from libc.string cimport memcpy, memset

from capi.backsolve cimport BS_CONSTANT, BS_IDENTITY, BS_PRODUCT, BS_SCALE, BS_SELECT, bs_domain, bs_graph, bs_operation
from core cimport (
    ALIGNMENT, Arena, Head, Kernels, Matrix, Network, Operation, is_linear, open_arena, padded, position, take,
    take_copy, take_doubles,
)


include "placement.pyx"


cdef double diagonal_of(const bs_operation* given, ptrdiff_t i) noexcept nogil:
    return given.weights[i * (given.width + 1) if given.kind == BS_PRODUCT else i]


cdef bint ends_in_scaling(const bs_graph* graph) noexcept nogil:
    """Whether the last operation only multiplies and shifts each value of the one before it."""
    cdef const bs_operation* last = &graph.operations[graph.n_operations - 1]
    cdef ptrdiff_t start = graph.n_inputs, width = last.width, i
    if graph.n_operations < 2 or last.activation != BS_IDENTITY or last.kind not in (BS_PRODUCT, BS_SCALE):
        return False
    for i in range(graph.n_operations - 2):
        start += graph.operations[i].width
    if last.first != start or (last - 1).width != width:
        return False
    if last.kind == BS_PRODUCT:
        if last.n_in != width or last.n_out != width:
            return False
        for i in range(width * width):
            if last.weights[i] != 0 and i % (width + 1):
                return False
    for i in range(width):
        if diagonal_of(last, i) == 0:
            return False
    return True


cdef Matrix take_weights(Arena* arena, int n_rows, int n_columns) noexcept nogil:
    """In both precisions, with room for a vector to be loaded from the last element."""
    cdef size_t count = <size_t>padded(n_rows) * n_columns + ALIGNMENT
    return Matrix(n_rows, n_columns, take_doubles(arena, count), <float*>take(arena, count * sizeof(float)))


cdef void take_operation(Operation* op, Arena* arena, const bs_operation* given) noexcept nogil:
    op.kind, op.width, op.activation, op.parameter = given.kind, given.width, given.activation, given.parameter
    if op.kind == BS_PRODUCT:
        op.weights, op.n_runs = take_weights(arena, given.n_out, given.n_in), given.width // given.n_out
        op.biases = take_doubles(arena, padded(given.n_out))
        op.transposed = take_weights(arena, given.n_in, given.n_out)
    if op.kind in (BS_SCALE, BS_CONSTANT):
        op.biases = take_copy(arena, given.biases, op.width)
    if op.kind == BS_SCALE:
        op.factors = take_copy(arena, given.weights, op.width)
    if op.kind == BS_SELECT:
        op.positions = <int*>take(arena, op.width * sizeof(int))


cdef void lay_out_network(Network* net, Arena* arena, const bs_graph* graph) noexcept nogil:
    cdef const bs_operation* end = &graph.operations[net.n_operations - 2 if net.reverse else 0]
    cdef const bs_domain* domain = &graph.domain
    cdef Operation unkept
    cdef int k
    net.operations = <Operation*>take(arena, net.n_operations * sizeof(Operation))
    for k in range(1, net.n_operations):
        take_operation(&net.operations[k] if arena.base else &unkept, arena, &graph.operations[k - 1])
    if end.kind == BS_PRODUCT and end.n_out == end.width and (
        net.kernels.has_inverse(end.activation, end.parameter) if net.reverse else end.n_in == net.p
    ):
        net.seed = take_weights(arena, end.n_in if net.reverse else end.n_out, min(net.p, net.m))
    net.heads = <Head*>take(arena, net.m * sizeof(Head))
    net.lower, net.upper = take_copy(arena, domain.lower, net.p), take_copy(arena, domain.upper, net.p)
    net.mean = take_copy(arena, domain.mean, net.p)
    net.covariance = take_copy(arena, domain.covariance, <size_t>net.p * net.p)


cdef inline void set_weight(Matrix* matrix, ptrdiff_t at, double weight) noexcept nogil:
    matrix.doubles[at], matrix.floats[at] = weight, <float>weight


cdef void pack_product(Network* net, int k, const bs_operation* given) noexcept nogil:
    cdef Operation* op = &net.operations[k]
    cdef bint is_seed = net.seed.doubles != NULL and k == (net.n_operations - 1 if net.reverse else 1)
    cdef ptrdiff_t i, j
    cdef double weight
    memcpy(op.biases, given.biases, given.n_out * sizeof(double))
    for i in range(given.n_out):
        for j in range(given.n_in):
            weight = given.weights[i * given.n_in + j]
            set_weight(&op.weights, position(&op.weights, i, j), weight)
            set_weight(&op.transposed, position(&op.transposed, j, i), weight)
            if is_seed:
                set_weight(&net.seed, j * given.n_out + i if net.reverse else i * given.n_in + j, weight)


cdef double largest_weight(const Operation* op, int unit) noexcept nogil:
    """Of a product's unit, rounded down to a power of two; or 1."""
    cdef double largest = 0
    cdef int i
    for i in range(op.weights.n_columns):
        largest = fmax(largest, fabs(op.weights.doubles[position(&op.weights, unit % op.weights.n_rows, i)]))
    return ldexp(1, ilogb(largest)) if largest else 1


cdef inline bint goes_to_head(const Network* net, const Operation* op) noexcept nogil:
    return op.first_reader == net.n_operations - 1 and net.kernels.has_inverse(op.activation, op.parameter)


cdef void split_off_head(Network* net, const bs_operation* last, const bs_operation* scaling) noexcept nogil:
    """It takes the last activation; or, if the last operation joins vectors, those of the ones that only it reads."""
    cdef int end = net.n_operations - 1, j, k, unit
    cdef bint joins = last.kind == BS_SELECT and last.activation == BS_IDENTITY
    cdef const Operation* op
    cdef Head* head
    for j in range(net.m - 1, -1, -1):
        op = source_of(net, last.indices[j]) if joins else &net.operations[end]
        unit = last.indices[j] - op.first_value if joins else j
        head = &net.heads[j]
        head[0] = Head(BS_IDENTITY, 0, 1, 0, 1, largest_weight(op, unit))
        if goes_to_head(net, op):
            head.activation, head.parameter = op.activation, op.parameter
        if scaling:
            head.gain, head.offset = diagonal_of(scaling, j), scaling.biases[j]
        if j + 1 < net.m and head[1].activation == head.activation and head[1].parameter == head.parameter:
            head.n_alike += head[1].n_alike
        net.has_head |= scaling != NULL or head.activation != BS_IDENTITY
    for k in range(0 if joins else end, end + 1):
        if goes_to_head(net, &net.operations[k]):
            net.operations[k].activation = BS_IDENTITY


cdef void pack_operations(Network* net, const bs_operation* given, bint scaled) noexcept nogil:
    cdef Operation* op = net.operations
    cdef int k
    op.kind, op.width, net.widest = BS_SELECT, net.p, padded(net.p)
    for k in range(1, net.n_operations):
        op[k].first_value, net.widest = op[k - 1].first_value + op[k - 1].width, max(net.widest, padded(op[k].width))
    find_readers(net, given)
    place_vectors(net)
    for k in range(1, net.n_operations):
        place_operands(net, &op[k], &given[k - 1])
        if op[k].kind == BS_PRODUCT:
            pack_product(net, k, &given[k - 1])
    split_off_head(net, &given[net.n_operations - 2], &given[net.n_operations - 1] if scaled else NULL)
    for k in range(1, net.n_operations):
        op[k].slopes = net.n_slopes
        net.n_slopes += padded(op[k].width) * (<int>(op[k].activation != BS_IDENTITY) if is_linear(op[k].kind) else 3)
        net.singular |= not (is_linear(op[k].kind) and net.kernels.suits_layers(op[k].activation))


cdef Network* pack_network(const bs_graph* graph, const Kernels* kernels) noexcept nogil:
    """A new network, to be released with free(), or NULL if memory is short."""
    cdef bint scaled = ends_in_scaling(graph)
    cdef Network sizes
    memset(&sizes, 0, sizeof(Network))
    sizes.kernels, sizes.p, sizes.m = kernels[0], graph.n_inputs, graph.operations[graph.n_operations - 1].width
    sizes.n_operations, sizes.reverse = 1 + graph.n_operations - scaled, sizes.m < sizes.p

    cdef Arena arena = open_arena(NULL)
    lay_out_network(&sizes, &arena, graph)
    cdef Network* net = <Network*>calloc(1, sizeof(Network) + arena.used)
    if net == NULL:
        return NULL
    net[0] = sizes
    arena = open_arena(net + 1)
    lay_out_network(net, &arena, graph)
    pack_operations(net, graph.operations, scaled)
    return net

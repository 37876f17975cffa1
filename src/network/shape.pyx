# What a plan needs to know of a network's shape.
from libc.math cimport fabs, isfinite

from capi.backsolve cimport BS_IDENTITY, BS_PRODUCT
from core cimport Head, Matrix, Network, Operation, padded
from simd.lanes cimport LANES, lane


cdef struct Work:
    # In vector operations, for all lanes.
    double forward, jacobian
    double jacobian_overhead  # what a Jacobian costs however few lanes want it
    bint single               # a Jacobian is cheaper in single precision


cdef Work estimate_work(const Network* net, bint may_be_single) noexcept nogil:
    """An activation counts 20, an input or output 8, and a pass 200 before it does anything."""
    cdef double p = net.p, m = net.m, n_products = 0, n_activations = 0
    cdef const Operation* op
    cdef int k
    for k in range(1, net.n_operations):
        op = &net.operations[k]
        n_products += <double>op.width * (op.weights.n_columns if op.kind == BS_PRODUCT else 4)
        n_activations += padded(op.width) if op.activation != BS_IDENTITY else 0
    cdef double direction = n_products - net.seed.n_rows * min(p, m) + 2 * n_activations
    cdef Work work
    work.forward = 200 + n_products + 20 * n_activations + 8 * m + 8 * p
    work.single = may_be_single and min(p, m) > 1 and direction > 500  # below that, converting costs what it saves
    work.jacobian = direction * min(p, m) / (1 + work.single) + 4 * m * p
    work.jacobian_overhead = 100 + direction / 2 + 4 * m * p  # half a vector is idle, on average
    return work


cdef inline double output_size(const Network* net, int j, bint raw) noexcept nogil:
    """About the largest weight of an output, or of a raw one."""
    return net.heads[j].size * (1 if raw else fabs(net.heads[j].gain))


cdef bint has_kinks(const Network* net) noexcept nogil:
    cdef int k
    for k in range(net.n_operations):
        if has_kink(net.operations[k].activation):
            return True
    return False


cdef void add_kink_spreads(const Network* net, const Scratch* scratch, lane* x, double* sums) noexcept nogil:
    """Add to sums (n_slopes) the squared differences of each kinked unit's input between pairs of lanes."""
    cdef const Operation* op
    cdef double square
    cdef lane* z
    cdef int k, u, slot
    for k in range(1, net.n_operations):
        op = &net.operations[k]
        z = scratch.pool + op.position
        combine(net, op, x, scratch.pool, z, NULL, 1)
        for u in range(op.width if has_kink(op.activation) else 0):
            for slot in range(0, LANES, 2):
                square = (lane_value(&z[u], slot) - lane_value(&z[u], slot + 1)) ** 2
                sums[op.slopes + u] += square if isfinite(square) else 0
        activate(op.activation, op.parameter, z, NULL, op.width)


cdef struct Shallow:
    # y = outer(weights · inner(first x + b) + bias), with one output.
    const Matrix* first
    const Matrix* weights
    double bias
    int inner, outer


cdef bint as_shallow(const Network* net, Shallow* shallow) noexcept nogil:
    """False if the network is not of that form."""
    cdef const Operation* op = net.operations
    cdef const Head* head = net.heads
    if net.n_operations != 3 or net.m != 1 or head.gain != 1 or head.offset != 0 or op[2].activation != BS_IDENTITY:
        return False
    if not (op[1].overwrites and op[2].overwrites and op[2].first == op[1].position):
        return False
    shallow[0] = Shallow(&op[1].weights, &op[2].weights, op[2].biases[0], op[1].activation, head.activation)
    return True

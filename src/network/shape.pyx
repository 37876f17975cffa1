# What a plan needs to know of a network's shape.
from libc.math cimport fabs

from core cimport Layer, Matrix, Network
from simd.lanes cimport LANES, lane


cdef struct Work:
    # In vector operations, for all lanes.
    double forward, jacobian
    double jacobian_overhead  # what a Jacobian costs however few lanes want it
    bint single               # a Jacobian is cheaper in single precision


cdef Work estimate_work(const Network* net) noexcept nogil:
    """An activation counts 20, an input or output 8, and a pass 200 before it does anything."""
    cdef double p = net.p, m = net.m
    cdef double direction = net.n_weights - net.links[0].n_rows * min(p, m) + 2 * net.n_hidden
    cdef Work work
    work.forward = 200 + net.n_weights + 20 * net.n_hidden + 8 * m + 8 * p
    work.single = min(p, m) > 1 and direction > 500  # below that, converting costs what it saves
    work.jacobian = direction * min(p, m) / (1 + work.single) + 4 * m * p
    work.jacobian_overhead = 100 + direction / 2 + 4 * m * p  # half a vector is idle, on average
    return work


cdef int rank_bound(const Network* net) noexcept nogil:
    """The narrowest layer before the last, which bounds the Jacobian's rank."""
    cdef int narrowest = net.p, k
    for k in range(net.n_layers - 1):
        narrowest = min(narrowest, net.layers[k].weights.n_rows)
    return narrowest


cdef inline double output_size(const Network* net, int j, bint raw) noexcept nogil:
    """About the largest weight of an output, or of a raw one."""
    return net.output_power[j] * (1 if raw else fabs(net.gain[j]))


cdef bint has_kinks(const Network* net) noexcept nogil:
    cdef int k
    for k in range(net.n_layers - 1):
        if has_kink(net.layers[k].activation):
            return True
    return False


cdef void add_kink_spreads(const Network* net, const Scratch* scratch, lane* x, double* sums) noexcept nogil:
    """Add to sums (n_hidden) the squared differences of each unit's input between pairs of lanes."""
    cdef const Layer* layer
    cdef lane* target
    cdef int k, u, slot
    for k in range(net.n_layers - 1):
        layer, target = &net.layers[k], scratch.back if k % 2 else scratch.front
        multiply(&layer.weights, layer.biases, x, target, 1)
        for u in range(layer.weights.n_rows):
            for slot in range(0, LANES, 2):
                sums[layer.first_unit + u] += (cell(target, u, slot)[0] - cell(target, u, slot)[1]) ** 2
        activate(layer.activation, layer.slope, target, NULL, layer.weights.n_rows)
        x = target


cdef struct Shallow:
    # y = outer(weights · inner(first x + b) + bias), with one output.
    const Matrix* first
    const Matrix* weights
    double bias
    int inner, outer


cdef bint as_shallow(const Network* net, Shallow* shallow) noexcept nogil:
    """False if the network is not of that form."""
    if net.n_layers != 2 or net.m != 1 or net.gain[0] != 1 or net.offset[0] != 0:
        return False
    cdef const Layer* layers = net.layers
    shallow[0] = Shallow(&layers[0].weights, &layers[1].weights, layers[1].biases[0], layers[0].activation,
                         layers[1].activation)
    return True

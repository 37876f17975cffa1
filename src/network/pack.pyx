# Copies a user's layers into the one block of memory that a Network is (core.pxd).
from libc.math cimport fabs, fmax, ilogb, ldexp
from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport calloc
from libc.string cimport memcpy

from capi.backsolve cimport BS_IDENTITY, bs_domain, bs_layer
from core cimport (
    ALIGNMENT, Arena, Layer, Matrix, Network, open_arena, padded, position, take, take_copy, take_doubles, take_matrix,
)


cdef bint scales_outputs(const bs_layer* layer) noexcept nogil:
    """Whether a layer only multiplies and shifts each of its inputs."""
    cdef ptrdiff_t i, k
    if layer.activation != BS_IDENTITY or layer.n_in != layer.n_out:
        return False
    for i in range(layer.n_out):
        for k in range(layer.n_in):
            if (layer.weights[i * layer.n_in + k] != 0) != (i == k):
                return False
    return True


cdef Matrix take_link(Arena* arena, int n_rows, int n_columns) noexcept nogil:
    """In both precisions, with room for a vector to be loaded from the last element."""
    cdef size_t count = <size_t>padded(n_rows) * n_columns + ALIGNMENT
    return Matrix(n_rows, n_columns, take_doubles(arena, count), <float*>take(arena, count * sizeof(float)))


cdef void lay_out_network(Network* net, Arena* arena, const bs_layer* layers, const bs_domain* domain) noexcept nogil:
    cdef Layer layer
    cdef Matrix link
    cdef int k, n_in, n_out
    net.layers = <Layer*>take(arena, net.n_layers * sizeof(Layer))
    net.links = <Matrix*>take(arena, net.n_layers * sizeof(Matrix))
    net.n_hidden, net.widest, net.n_weights = 0, padded(net.p), 0
    for k in range(net.n_layers):
        n_in, n_out = layers[k].n_in, layers[k].n_out
        layer.weights = take_matrix(arena, n_out, n_in)
        layer.biases = take_doubles(arena, padded(n_out))
        layer.activation, layer.slope, layer.first_unit = layers[k].activation, layers[k].slope, net.n_hidden
        link = take_link(arena, n_in, n_out) if net.reverse else take_link(arena, n_out, n_in)
        if arena.base:
            net.layers[k] = layer
            net.links[net.n_layers - 1 - k if net.reverse else k] = link
        if k < net.n_layers - 1:
            net.n_hidden += padded(n_out)
        net.widest = max(net.widest, padded(n_out))
        net.n_weights += <double>n_in * n_out
    net.gain, net.offset = take_doubles(arena, net.m), take_doubles(arena, net.m)
    net.input_power, net.output_power = take_doubles(arena, net.p), take_doubles(arena, net.m)
    net.lower, net.upper = take_copy(arena, domain.lower, net.p), take_copy(arena, domain.upper, net.p)
    net.mean = take_copy(arena, domain.mean, net.p)
    net.covariance = take_copy(arena, domain.covariance, <size_t>net.p * net.p)


cdef double power_of_largest(const double* values, ptrdiff_t count, ptrdiff_t stride) noexcept nogil:
    cdef double largest = 0
    cdef ptrdiff_t i
    for i in range(count):
        largest = fmax(largest, fabs(values[i * stride]))
    return ldexp(1, ilogb(largest)) if largest else 1


cdef void pack_layer(Network* net, int k, const bs_layer* source) noexcept nogil:
    cdef Matrix* weights = &net.layers[k].weights
    cdef Matrix* link = &net.links[net.n_layers - 1 - k if net.reverse else k]
    cdef bint is_first = k == 0, is_last = k == net.n_layers - 1
    cdef ptrdiff_t i, j, row, column, at
    cdef double weight
    memcpy(net.layers[k].biases, source.biases, source.n_out * sizeof(double))
    if is_first:
        for j in range(net.p):
            net.input_power[j] = power_of_largest(&source.weights[j], source.n_out, net.p)
    for i in range(source.n_out):
        if is_last:
            net.output_power[i] = power_of_largest(&source.weights[i * source.n_in], source.n_in, 1)
        for j in range(source.n_in):
            weight = source.weights[i * source.n_in + j]
            weights.doubles[position(weights, i, j)] = weight
            if is_first:
                weight /= net.input_power[j]
            if is_last:
                weight /= net.output_power[i]
            row, column = (j if net.reverse else i), (i if net.reverse else j)
            at = row * link.n_columns + column if link == net.links else position(link, row, column)
            link.doubles[at], link.floats[at] = weight, <float>weight


cdef Network* pack_network(const bs_layer* layers, int n_layers, const bs_domain* domain) noexcept nogil:
    """A new network, to be released with free(), or NULL if memory is short."""
    cdef const bs_layer* last = &layers[n_layers - 1]
    cdef bint scaled = n_layers > 1 and scales_outputs(last)
    cdef Network sizes
    sizes.p, sizes.m, sizes.n_layers = layers[0].n_in, last.n_out, n_layers - scaled
    sizes.reverse = sizes.m < sizes.p
    sizes.has_head = scaled or last.activation != BS_IDENTITY

    cdef Arena arena = open_arena(NULL)
    lay_out_network(&sizes, &arena, layers, domain)
    cdef Network* net = <Network*>calloc(1, sizeof(Network) + arena.used)
    if net == NULL:
        return NULL
    net[0] = sizes
    arena = open_arena(net + 1)
    lay_out_network(net, &arena, layers, domain)

    cdef ptrdiff_t k
    for k in range(net.n_layers):
        pack_layer(net, k, &layers[k])
    for k in range(net.m):
        net.gain[k] = last.weights[k * net.m + k] if scaled else 1
        net.offset[k] = last.biases[k] if scaled else 0
    return net

# Where the first layer's units respond, which is all that a network says of inputs that have no bounds.
from libc.math cimport isfinite, sqrt
from libc.string cimport memcpy

from core cimport Matrix, Network, position


cdef inline int n_responding(const Network* net) noexcept nogil:
    return net.layers[0].weights.n_rows


cdef double response_scale(const Network* net, int i) noexcept nogil:
    """The change of input i that moves the units' inputs by a length of 1; or 0 if it moves none."""
    cdef const Matrix* weights = &net.layers[0].weights
    cdef double weight, squares = 0
    cdef int u
    for u in range(weights.n_rows):
        weight = weights.doubles[position(weights, u, i)] / net.input_power[i]
        squares += weight * weight
    return 1 / (sqrt(squares) * net.input_power[i]) if squares else 0


cdef void add_first_product(const Network* net, const double* x, double* z) noexcept nogil:
    """z += W x."""
    cdef const Matrix* weights = &net.layers[0].weights
    cdef int i, u
    for u in range(weights.n_rows):
        for i in range(net.p):
            z[u] += weights.doubles[position(weights, u, i)] * x[i]


cdef double first_layer_size(const Network* net, const double* x, double* z) noexcept nogil:
    """|z|², where z = W x + b."""
    memcpy(z, net.layers[0].biases, net.layers[0].weights.n_rows * sizeof(double))
    add_first_product(net, x, z)
    return inner(z, z, net.layers[0].weights.n_rows)


cdef void centre_first_layer(const Network* net, const double* freedom, double* x, double* spare) noexcept nogil:
    """Move x to minimise |W x + b|² by conjugate gradients, with the preconditioner freedom."""
    cdef const Matrix* weights = &net.layers[0].weights
    cdef int p = net.p, n_units = weights.n_rows, iteration, i, u
    cdef double* direction = spare
    cdef double* gradient = spare + p
    cdef double* z = spare + 2 * p
    cdef double* image = z + n_units
    cdef double power = 1, first_power = 0, previous, length
    first_layer_size(net, x, z)
    fill(direction, 0, p)
    for iteration in range(<int>clamp(5e7 / p / n_units, 3, 2 * p + 2)):
        fill(gradient, 0, p)
        for u in range(n_units):
            for i in range(p):
                gradient[i] += weights.doubles[position(weights, u, i)] * z[u]
        previous, power = power, 0
        for i in range(p):
            power += gradient[i] * freedom[i] * gradient[i]
        if iteration == 0:
            first_power = power
        if not power > 1e-24 * first_power:
            break
        for i in range(p):
            direction[i] = direction[i] * (power / previous) - freedom[i] * gradient[i]
        fill(image, 0, n_units)
        add_first_product(net, direction, image)
        length = power / inner(image, image, n_units)
        if not isfinite(length):
            break
        add_multiple(x, length, direction, p)
        add_multiple(z, length, image, n_units)

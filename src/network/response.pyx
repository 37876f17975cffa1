# Where the first layer's units respond, which is all that a network says of inputs that have no bounds.
from libc.math cimport fabs, fmax, ilogb, isfinite, ldexp, sqrt
from libc.string cimport memcpy

from core cimport Matrix, Network, Operation, position


cdef inline const Operation* first_layer(const Network* net) noexcept nogil:
    """NULL unless the body opens with a product of all inputs."""
    cdef const Operation* op = &net.operations[1]
    return op if op.n_runs == 1 and op.weights.n_columns == net.p else NULL


cdef inline bint is_layered(const Network* net) noexcept nogil:
    """Whether it all passes through the first layer and the usual activations, so that little happens beyond those."""
    return not net.singular and net.operations.last_reader == 1


cdef inline int n_responding(const Network* net) noexcept nogil:
    return first_layer(net).width if first_layer(net) else net.p


cdef double response_scale(const Network* net, int i) noexcept nogil:
    """The change of input i that moves the units' inputs by a length of 1; or 0 if it moves none."""
    if first_layer(net) == NULL:
        return 0
    cdef const Matrix* weights = &first_layer(net).weights
    cdef double weight, squares = 0, largest = 0
    cdef int u
    for u in range(weights.n_rows):
        largest = fmax(largest, fabs(weights.doubles[position(weights, u, i)]))
    if largest == 0:
        return 0
    largest = ldexp(1, ilogb(largest))  # taken out, so that no square overflows
    for u in range(weights.n_rows):
        weight = weights.doubles[position(weights, u, i)] / largest
        squares += weight * weight
    return 1 / (sqrt(squares) * largest)


cdef void add_first_product(const Network* net, const double* x, double* z) noexcept nogil:
    """z += W x."""
    cdef const Matrix* weights = &first_layer(net).weights
    cdef int i, u
    for u in range(weights.n_rows):
        for i in range(net.p):
            z[u] += weights.doubles[position(weights, u, i)] * x[i]


cdef double first_layer_size(const Network* net, const double* x, double* z) noexcept nogil:
    """|z|², where z = W x + b."""
    if first_layer(net) == NULL:
        return 0
    memcpy(z, first_layer(net).biases, first_layer(net).weights.n_rows * sizeof(double))
    add_first_product(net, x, z)
    return inner(z, z, first_layer(net).weights.n_rows)


cdef void centre_first_layer(const Network* net, const double* freedom, double* x, double* spare) noexcept nogil:
    """Move x to minimise |W x + b|² by conjugate gradients, with the preconditioner freedom."""
    if first_layer(net) == NULL:
        return
    cdef const Matrix* weights = &first_layer(net).weights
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

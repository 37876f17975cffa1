# What each kind of operation does before its activation, in either precision. Vectors lie as [index][column].
#
# A linear kind without its biases is its own derivative, and is written once more for the way back. The other kinds
# have two operands, and one formula each, which also gives the partial derivatives.
from libc.math cimport atan2
from libc.string cimport memcpy

from capi.backsolve cimport (
    BS_ADD, BS_ARCTAN2, BS_CONSTANT, BS_DIVIDE, BS_GATE, BS_MAXIMUM, BS_MULTIPLY, BS_PRODUCT, BS_SCALE, BS_SELECT,
)
from core cimport Network, Operation, is_linear
from simd.lanes cimport LANES, equal, lane, less, madd, madd_singles, mask, only, splat, splat_singles, where, widen


cdef inline vector* operand(const Network* net, int position, vector* x, vector* pool, int n_columns) noexcept nogil:
    """The inputs may lie outside the pool."""
    return (x if position < net.p else pool) + position * n_columns


cdef inline vector* spare_of(const Network* net, vector* pool, int n_columns) noexcept nogil:
    return pool + (net.pool_size - net.widest) * n_columns


cdef inline void set_constant(vector* target, double value) noexcept nogil:
    if vector is lane:
        target[0] = splat(value)
    else:
        target[0] = splat_singles(<float>value)


cdef void apply_linear(
    const Network* net, const Operation* op, const double* biases, vector* x, vector* pool, vector* z, int n_columns
) noexcept nogil:
    """Biases may be NULL."""
    cdef vector* first = operand(net, op.first, x, pool, n_columns)
    cdef vector* second = operand(net, op.second, x, pool, n_columns)
    cdef vector* spare = spare_of(net, pool, n_columns)
    cdef vector factor, bias
    cdef int n_out = op.weights.n_rows * n_columns, i, at
    if op.kind == BS_PRODUCT:  # by way of the spare room, since a product writes whole panels
        for i in range(op.n_runs):
            multiply(&op.weights, biases, first + i * op.weights.n_columns * n_columns, spare, n_columns)
            memcpy(z + i * n_out, spare, n_out * sizeof(vector))
    elif op.kind == BS_ADD:
        for at in range(op.width * n_columns):
            z[at] = first[at] + second[at]
    elif op.kind == BS_SELECT:
        for i in range(op.width):
            first = operand(net, op.positions[i], x, pool, n_columns)
            for at in range(n_columns):
                z[i * n_columns + at] = first[at]
    else:
        for i in range(op.width):
            set_constant(&bias, biases[i] if biases else 0)
            set_constant(&factor, op.factors[i] if op.kind == BS_SCALE else 0)
            for at in range(i * n_columns, (i + 1) * n_columns):
                if op.kind == BS_CONSTANT:
                    z[at] = bias
                elif vector is lane:
                    z[at] = madd(first[at], factor, bias)
                else:
                    z[at] = madd_singles(first[at], factor, bias)


cdef inline void add_to(vector* target, vector* source, int count) noexcept nogil:
    cdef int at
    for at in range(count):
        target[at] = target[at] + source[at]


cdef void add_transposed(
    const Network* net, const Operation* op, vector* z, vector* x, vector* pool, int n_columns
) noexcept nogil:
    """Add to the operands what the transpose of a linear operation makes of z."""
    cdef vector* first = operand(net, op.first, x, pool, n_columns)
    cdef vector* spare = spare_of(net, pool, n_columns)
    cdef vector factor
    cdef int n_in = op.weights.n_columns * n_columns, i, at
    if op.kind == BS_PRODUCT:
        for i in range(op.n_runs):
            multiply(&op.transposed, NULL, z + i * op.weights.n_rows * n_columns, spare, n_columns)
            add_to(first + i * n_in, spare, n_in)
    elif op.kind == BS_ADD:
        add_to(first, z, op.width * n_columns)
        add_to(operand(net, op.second, x, pool, n_columns), z, op.width * n_columns)
    elif op.kind == BS_SELECT:
        for i in range(op.width):
            add_to(operand(net, op.positions[i], x, pool, n_columns), z + i * n_columns, n_columns)
    elif op.kind == BS_SCALE:
        for i in range(op.width):
            set_constant(&factor, op.factors[i])
            for at in range(i * n_columns, (i + 1) * n_columns):
                first[at] = first[at] + z[at] * factor


cdef inline lane binary_of(int kind, lane a, lane b, lane* by_a, lane* by_b) noexcept nogil:
    """NaN in either operand passes through, unless a gate is shut on it."""
    cdef lane z = a, one = splat(1)
    cdef mask takes_a
    cdef int slot
    if kind == BS_MULTIPLY:
        by_a[0], by_b[0] = b, a
        return a * b
    if kind == BS_DIVIDE:
        z, by_a[0] = a / b, 1 / b
        by_b[0] = -z * by_a[0]
        return z
    if kind == BS_GATE:
        by_a[0], by_b[0] = splat(0), only(less(splat(0), a), one)
        return where(equal(a, a), only(less(splat(0), a), b), a)
    if kind == BS_ARCTAN2:
        by_a[0], by_b[0] = b / madd(a, a, b * b), -a / madd(a, a, b * b)
        for slot in range(LANES):
            set_lane(&z, slot, atan2(lane_value(&a, slot), lane_value(&b, slot)))
        return z
    takes_a = (less(b, a) if kind == BS_MAXIMUM else less(a, b)) | ~equal(a, a)
    by_a[0], by_b[0] = only(takes_a, one), only(~takes_a, one)
    return where(takes_a, a, b)


cdef void apply_binary(
    const Network* net, const Operation* op, vector* x, vector* pool, vector* z, lane* partials, int n_columns
) noexcept nogil:
    """Partials, (2, width, n_columns), may be NULL; in single precision there are none."""
    cdef vector* first = operand(net, op.first, x, pool, n_columns)
    cdef vector* second = operand(net, op.second, x, pool, n_columns)
    cdef int count = op.width * n_columns, at
    cdef lane by_a, by_b, half
    if vector is lane:
        for at in range(count):
            z[at] = binary_of(op.kind, first[at], second[at], &by_a, &by_b)
            if partials:
                partials[at], partials[count + at] = by_a, by_b
    else:
        for at in range(2 * count):
            half = binary_of(op.kind, widen(<float*>first + at * LANES), widen(<float*>second + at * LANES), &by_a,
                             &by_b)
            store_half(<float*>z + at * LANES, half)


cdef inline void combine(
    const Network* net, const Operation* op, vector* x, vector* pool, vector* z, lane* partials, int n_columns
) noexcept nogil:
    if op.n_runs == 1:
        multiply(&op.weights, op.biases, operand(net, op.first, x, pool, n_columns), z, n_columns)
    elif is_linear(op.kind):
        apply_linear(net, op, op.biases, x, pool, z, n_columns)
    else:
        apply_binary(net, op, x, pool, z, partials, n_columns)

# The sketch: the body in single precision, from scaled inputs to a few combinations of the outputs. It shares the
# network's weights, but for a product at either end, which has the scaling or the combining folded in.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy

from capi.backsolve cimport BS_IDENTITY
from core cimport Arena, Matrix, Network, Operation, padded, position, take, take_doubles
from simd.lanes cimport madd_singles, singles, splat_singles


cdef struct Sketch:
    const Network* net
    const double* centre  # of the inputs, and their scale; NULL if folded into the first operation
    const double* scale
    Operation first
    Operation last  # gives the combinations: in place of the network's last operation if that is a plain product
    bint replaces_last


cdef void take_layer(Operation* layer, Arena* arena, int n_rows, int n_columns) noexcept nogil:
    cdef float* weights = <float*>take(arena, <size_t>padded(n_rows) * n_columns * sizeof(float))
    layer.weights, layer.biases = Matrix(n_rows, n_columns, NULL, weights), take_doubles(arena, padded(n_rows))


cdef inline bint folds_scaling(const Network* net) noexcept nogil:
    return net.operations[1].overwrites and net.operations.last_reader == 1


cdef Sketch take_sketch(Arena* arena, const Network* net, int most_outputs) noexcept nogil:
    cdef const Operation* last = last_operation(net)
    cdef bint replaces_last = last.n_runs == 1 and last.activation == BS_IDENTITY
    cdef Sketch sketch = Sketch(net, NULL, NULL, net.operations[1], last[0], replaces_last)
    if folds_scaling(net):
        take_layer(&sketch.first, arena, sketch.first.width, net.p)
    take_layer(&sketch.last, arena, most_outputs, last.weights.n_columns if sketch.replaces_last else net.m)
    if not sketch.replaces_last:
        sketch.last.first = last.position
    return sketch


cdef double scaled_unit(
    const Network* net, const Operation* op, int unit, const double* centre, const double* scale, double* weights
) noexcept nogil:
    """The weights of a product's unit; for scaled inputs, if those are folded into it. Returns its bias."""
    cdef bint folded = op == &net.operations[1] and folds_scaling(net)
    cdef double bias = op.biases[unit]
    cdef int i
    for i in range(op.weights.n_columns):
        weights[i] = op.weights.doubles[position(&op.weights, unit, i)]
        if folded:
            bias += weights[i] * centre[i]
            weights[i] *= scale[i]
    return bias


cdef void set_unit(Operation* layer, int unit, const double* weights, double bias) noexcept nogil:
    cdef int i
    layer.biases[unit] = bias
    for i in range(layer.weights.n_columns):
        layer.weights.floats[position(&layer.weights, unit, i)] = <float>weights[i]


cdef void draw_sketch(
    Sketch* sketch, const double* centre, const double* scale, const Matrix* projection, const double* offsets,
    bint raw, double* spare,
) noexcept nogil:
    """Of projection y + offsets, where y are the outputs of a linear head, or the raw ones, at centre + scale x.

    Spare holds the network's widest vector once, and once more for each row of the projection.
    """
    cdef const Network* net = sketch.net
    cdef int count = projection.n_rows, k, j
    if not folds_scaling(net):
        sketch.centre, sketch.scale = centre, scale
    else:
        for j in range(sketch.first.width):
            set_unit(&sketch.first, j, spare, scaled_unit(net, &net.operations[1], j, centre, scale, spare))

    cdef ptrdiff_t width = sketch.last.weights.n_columns
    cdef double* sums = spare + width
    cdef double* biases = sketch.last.biases
    cdef double bias = 0, gain, offset, share
    fill(sums, 0, count * width)
    memcpy(biases, offsets, count * sizeof(double))
    for j in range(net.m):
        if sketch.replaces_last:
            bias = scaled_unit(net, last_operation(net), j, centre, scale, spare)
        gain, offset = (1 if raw else net.heads[j].gain), (0 if raw else net.heads[j].offset)
        for k in range(count):
            share = projection.doubles[position(projection, k, j)]
            biases[k] += share * (gain * bias + offset)
            if sketch.replaces_last:
                add_multiple(sums + k * width, share * gain, spare, width)
            else:
                sums[k * width + j] = share * gain
    sketch.last.weights.n_rows = count
    for k in range(count):
        set_unit(&sketch.last, k, sums + k * width, biases[k])


cdef void run_sketch(
    const Sketch* sketch, const Scratch* scratch, singles* x, singles* out, int n_columns
) noexcept nogil:
    cdef const Network* net = sketch.net
    cdef singles* pool = <singles*>scratch.pool
    cdef const Operation* op
    cdef singles* z
    cdef int i, k
    if sketch.centre:
        for i in range(net.p):
            for k in range(i * n_columns, (i + 1) * n_columns):
                pool[k] = madd_singles(x[k], splat_singles(<float>sketch.scale[i]),
                                       splat_singles(<float>sketch.centre[i]))
        x = pool
    for k in range(1, net.n_operations - sketch.replaces_last):
        op = &sketch.first if k == 1 else &net.operations[k]
        z = pool + op.position * n_columns
        combine(net, op, x, pool, z, NULL, n_columns)
        if op.activation != BS_IDENTITY:
            activate_singles(op.activation, op.parameter, z, op.width * n_columns)
    multiply(&sketch.last.weights, sketch.last.biases, operand(net, sketch.last.first, x, pool, n_columns), out,
             n_columns)

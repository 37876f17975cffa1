"""One pass over training rows: squared errors, their gradient and the Gauss-Newton matrix J'J.

J is never formed. For one row let a_k be the inputs of layer k, with a last 1 for the bias, and
D_k[c, i] the derivative of output c by the pre-activation of unit i, times the root of the row's
weight. The entry of J'J for weight (i, a) of layer k and weight (j, b) of layer q is

    sum over rows of  (sum over c of D_k[c, i] D_q[c, j]) * (a_k[a] a_q[b]),

one matrix product of pairs of units by pairs of inputs, whatever the number of outputs. When k = q
both factors are symmetric and only i >= j, a >= b are kept. The sums are laid out as

    hidden k, hidden q <= k    [i, j][a, b]
    output, hidden q           [c, j][a, b]    a over the inputs of q, b over those of the output
    output, output             [c][a, b]       a >= b filled

A linear output layer with weights R has one output block for all outputs, and its last hidden layer
has D[c, i] = R[c, i] * slope[i]. That layer's own sums leave R out, and equations.pyx puts it in.
Only R'R matters to the hidden layers, so `readout` may be any factor of it; its rows are "channels".

A target of NaN was not measured, and adds no error. It adds nothing to J'J either, unless the outputs share their
block: then J'J is too large, which only shortens the step.
"""

from libc.math cimport isnan
from libc.string cimport memset

from simd.lanes cimport prefetch
from train.reals cimport REALS, load_reals, madd_reals, reals, splat_reals, store_reals, transpose_tile
from train.sums cimport (
    BLOCK_ROWS, CURVATURE, GRADIENT, INPUT_TILE, UNIT_TILE, WIDEST_VECTOR, Layer, Order, Sweep, pieces, real, triangle,
)

include "activate.pyx"
include "multiply.pyx"

cdef enum:
    PAIR_STEP = INPUT_TILE + WIDEST_VECTOR

cdef struct Derivatives:
    const real* data  # (channels, units, block)
    Py_ssize_t channels
    Py_ssize_t units


cdef inline void product(
    real* out, const real* first, const real* second, Py_ssize_t count
) noexcept nogil:
    """Multiply elementwise; all three are whole, aligned vectors."""
    cdef Py_ssize_t n
    for n in range(count // REALS):
        (<reals*>out)[n] = (<reals*>first)[n] * (<reals*>second)[n]


cdef inline void scale(
    real* out, const real* values, real factor, Py_ssize_t count
) noexcept nogil:
    """Multiply by a number, rounding `count` up to a whole number of vectors."""
    cdef Py_ssize_t n
    for n in range(pieces(count, REALS)):
        store_reals(out + n * REALS, load_reals(values + n * REALS) * splat_reals(factor))


cdef void transpose(
    real* out, Py_ssize_t out_step, const real* values, Py_ssize_t step,
    Py_ssize_t rows, Py_ssize_t columns,
) noexcept nogil:
    cdef Py_ssize_t i, j, whole_rows = rows & ~3, whole_columns = columns & ~3
    for i in range(0, whole_rows, 4):
        for j in range(0, whole_columns, 4):
            transpose_tile(out + j * out_step + i, out_step, values + i * step + j, step)
    for i in range(rows):
        for j in range(whole_columns if i < whole_rows else 0, columns):
            out[j * out_step + i] = values[i * step + j]


cdef void forward(const Sweep* sweep, const Py_ssize_t* chosen, Py_ssize_t rows, bint keep) noexcept nogil:
    """Fill every layer's outputs and slopes, and with `keep` its inputs by row."""
    cdef Py_ssize_t k, n, block = sweep.block
    cdef Layer* layer = sweep.layers
    for n in range(rows):
        for k in range(layer.fan - 1):
            layer.inputs[k * block + n] = sweep.x[chosen[n] * (layer.fan - 1) + k]
    for k in range(sweep.depth):
        layer = sweep.layers + k
        memset(layer.outputs, 0, layer.units * block * sizeof(real))
        multiply(
            layer.outputs, block, Strided(sweep.parameters + layer.offset, layer.fan, 1),
            layer.inputs, block, layer.units, layer.fan, block,
        )
        activate_layer(layer, layer.units * block // REALS)
        if keep:
            transpose(layer.inputs_by_row, layer.fan, layer.inputs, block, layer.fan, rows)


cdef void add_errors(const Sweep* sweep, const Py_ssize_t* chosen, Py_ssize_t rows, real* errors) noexcept nogil:
    """Add each output's weighted squared error, and leave weight * error in `residuals`."""
    cdef const Layer* last = sweep.layers + sweep.depth - 1
    cdef Py_ssize_t c, n, block = sweep.block
    cdef const double* targets
    cdef double root_weight, miss
    for n in range(rows):
        targets = sweep.y + chosen[n] * last.units
        for c in range(last.units):
            root_weight = sweep.root_weights[chosen[n]] * sweep.emphasis[c]
            miss = 0 if isnan(targets[c]) else root_weight * (last.outputs[c * block + n] - targets[c])
            errors[c] += miss * miss
            sweep.residuals[c * block + n] = root_weight * miss


cdef void pull_back(
    const Sweep* sweep, const Layer* layer, const real* derivatives, real* out
) noexcept nogil:
    """From derivatives by the pre-activations of `layer` to those of the layer below it."""
    cdef const Layer* below = layer - 1
    memset(out, 0, below.units * sweep.block * sizeof(real))
    multiply(
        out, sweep.block, Strided(sweep.parameters + layer.offset, 1, layer.fan),
        derivatives, sweep.block, below.units, layer.units, sweep.block,
    )
    product(out, out, below.slopes, below.units * sweep.block)


cdef void add_gradient(const Sweep* sweep, Py_ssize_t rows, real* gradient) noexcept nogil:
    """Backpropagate `residuals`, overwriting them, and add J'e."""
    cdef const Layer* layer = sweep.layers + sweep.depth - 1
    cdef real* delta = sweep.residuals
    product(delta, delta, layer.slopes, layer.units * sweep.block)
    while True:
        multiply(
            gradient + layer.offset, layer.fan, Strided(delta, sweep.block, 1),
            layer.inputs_by_row, layer.fan, layer.units, rows, layer.fan,
        )
        if layer == sweep.layers:
            return
        pull_back(sweep, layer, delta, (layer - 1).derivatives)
        layer -= 1
        delta = layer.derivatives


cdef void form_input_pairs(
    const Sweep* sweep, const Layer* first, const Layer* second, Py_ssize_t rows,
    Py_ssize_t count, Py_ssize_t* a, Py_ssize_t* b,
) noexcept nogil:
    """Fill `input_pairs` with the `count` pairs from (a, b) on, and move (a, b) past them."""
    cdef Py_ssize_t n, end, run, filled = 0
    while filled < count:
        end = a[0] + 1 if first == second else second.fan
        run = min(end - b[0], count - filled)
        for n in range(rows):
            scale(
                sweep.input_pairs + n * PAIR_STEP + filled,
                second.inputs_by_row + n * second.fan + b[0],
                first.inputs_by_row[n * first.fan + a[0]], run,
            )
        filled += run
        b[0] += run
        if b[0] == end:
            a[0] += 1
            b[0] = 0


cdef inline void form_unit_pair(
    real* out, Derivatives first, Py_ssize_t i, Derivatives second, Py_ssize_t j, Py_ssize_t block
) noexcept nogil:
    cdef Py_ssize_t _channel, n
    cdef const real* left = first.data + i * block
    cdef const real* right = second.data + j * block
    product(out, left, right, block)
    for _channel in range(1, first.channels):
        left += first.units * block
        right += second.units * block
        for n in range(block // REALS):
            (<reals*>out)[n] = madd_reals((<reals*>left)[n], (<reals*>right)[n], (<reals*>out)[n])


cdef void add_pairs(
    const Sweep* sweep, const Layer* first, Derivatives of_first,
    const Layer* second, Derivatives of_second, Py_ssize_t rows, real* sums,
) noexcept nogil:
    """Add the sums [i, j][a, b] of two layers, tile by tile."""
    cdef bint symmetric = first == second
    cdef Py_ssize_t n_inputs = triangle(first.fan) if symmetric else first.fan * second.fan
    cdef Py_ssize_t n_units = (
        triangle(of_first.units) if symmetric else of_first.units * of_second.units
    )
    cdef Py_ssize_t tile, piece, column, columns, start, count, pair, i, j, a = 0, b = 0
    for tile in range(pieces(n_inputs, INPUT_TILE)):
        column = tile * INPUT_TILE
        columns = min(<Py_ssize_t>INPUT_TILE, n_inputs - column)
        form_input_pairs(sweep, first, second, rows, columns, &a, &b)
        i = j = 0
        for piece in range(pieces(n_units, UNIT_TILE)):
            start = piece * UNIT_TILE
            count = min(<Py_ssize_t>UNIT_TILE, n_units - start)
            for pair in range(count):
                form_unit_pair(
                    sweep.unit_pairs + pair * sweep.block, of_first, i, of_second, j, sweep.block
                )
                j += 1
                if j == (i + 1 if symmetric else of_second.units):
                    i += 1
                    j = 0
            multiply(
                sums + start * n_inputs + column, n_inputs,
                Strided(sweep.unit_pairs, sweep.block, 1), sweep.input_pairs, PAIR_STEP,
                count, rows, columns,
            )


cdef void form_gains(const Sweep* sweep, const Py_ssize_t* chosen, Py_ssize_t rows) noexcept nogil:
    """The derivative of each weighted output by its own pre-activation."""
    cdef const Layer* last = sweep.layers + sweep.depth - 1
    cdef Py_ssize_t c, n
    cdef double gain
    cdef bint missing
    for c in range(1 if sweep.linear else last.units):
        for n in range(rows):
            gain = sweep.root_weights[chosen[n]] * last.slopes[c * sweep.block + n]
            missing = not sweep.linear and isnan(sweep.y[chosen[n] * last.units + c])
            sweep.gains[c * sweep.block + n] = 0 if missing else gain


cdef void add_output_blocks(const Sweep* sweep, Py_ssize_t rows, real* sums) noexcept nogil:
    cdef const Layer* last = sweep.layers + sweep.depth - 1
    cdef Py_ssize_t piece, c, a, start, count, block = sweep.block
    cdef real* weighted
    for c in range(1 if sweep.linear else last.units):
        for piece in range(pieces(last.fan, UNIT_TILE)):
            start = piece * UNIT_TILE
            count = min(<Py_ssize_t>UNIT_TILE, last.fan - start)
            for a in range(count):
                weighted = sweep.unit_pairs + a * block
                product(weighted, last.inputs + (start + a) * block, sweep.gains + c * block, block)
                product(weighted, weighted, sweep.gains + c * block, block)
            multiply(
                sums + (c * last.fan + start) * last.fan, last.fan,
                Strided(sweep.unit_pairs, block, 1), last.inputs_by_row, last.fan,
                count, rows, start + count,
            )


cdef void form_derivatives(const Sweep* sweep) noexcept nogil:
    """Fill D for every hidden layer."""
    cdef const Layer* top = sweep.layers + sweep.depth - 2
    cdef const Layer* layer
    cdef Py_ssize_t c, i, block = sweep.block
    cdef real* out
    for c in range(sweep.channels):
        for i in range(top.units):
            out = top.derivatives + (c * top.units + i) * block
            scale(out, top.slopes + i * block, sweep.readout[c * top.units + i], block)
            product(out, out, sweep.gains + (0 if sweep.linear else c * block), block)
        layer = top
        while layer != sweep.layers:
            pull_back(
                sweep, layer, layer.derivatives + c * layer.units * block,
                (layer - 1).derivatives + c * (layer - 1).units * block,
            )
            layer -= 1


cdef inline Derivatives derivatives_of(const Sweep* sweep, const Layer* layer) noexcept nogil:
    return Derivatives(layer.derivatives, sweep.channels, layer.units)


cdef void add_hidden_blocks(const Sweep* sweep, Py_ssize_t rows, real* totals) noexcept nogil:
    """Add the sums of the hidden layers with each other and with the output layer."""
    cdef Py_ssize_t k, q, c, i, block = sweep.block, last = sweep.depth - 1
    cdef const Layer* layer
    cdef const Layer* output = sweep.layers + last
    cdef const Py_ssize_t* offsets
    cdef Derivatives own
    cdef real* coupling
    if last > 1 or not sweep.linear:
        form_derivatives(sweep)
    for k in range(last):
        layer = sweep.layers + k
        offsets = sweep.sum_offsets + k * sweep.depth
        own = derivatives_of(sweep, layer)
        for q in range(k):
            add_pairs(
                sweep, layer, own, sweep.layers + q, derivatives_of(sweep, sweep.layers + q),
                rows, totals + offsets[q],
            )
        if sweep.linear and k == last - 1:
            for i in range(layer.units):
                product(sweep.scratch + i * block, layer.slopes + i * block, sweep.gains, block)
            own = Derivatives(sweep.scratch, 1, layer.units)
        add_pairs(sweep, layer, own, layer, own, rows, totals + offsets[k])

        coupling = totals + sweep.sum_offsets[last * sweep.depth + k]
        if sweep.linear:  # one gain for all channels, so they stack into one product
            add_pairs(
                sweep, layer, Derivatives(own.data, 1, own.channels * own.units),
                output, Derivatives(sweep.gains, 1, 1), rows, coupling,
            )
            continue
        for c in range(sweep.channels):
            add_pairs(
                sweep, layer, Derivatives(own.data + c * own.units * block, 1, own.units),
                output, Derivatives(sweep.gains + c * block, 1, 1),
                rows, coupling + c * own.units * layer.fan * output.fan,
            )


cdef void sweep_rows(
    const Sweep* sweep, Order order, Py_ssize_t start, Py_ssize_t stop, real* totals
) noexcept nogil:
    """Add rows [start, stop) to `totals`: errors by output, then the gradient, then the sums."""
    cdef const Layer* last = sweep.layers + sweep.depth - 1
    cdef Py_ssize_t c, n, rows
    cdef Py_ssize_t chosen[BLOCK_ROWS]
    while start < stop:
        rows = min(sweep.block, stop - start)
        for n in range(rows):
            chosen[n] = sweep.chosen[start + n] if sweep.chosen else start + n
            if sweep.chosen:  # scattered targets can be on their way during the forward pass
                for c in range(0, last.units, 8):
                    prefetch(sweep.y + chosen[n] * last.units + c)
        forward(sweep, chosen, rows, order >= GRADIENT)
        add_errors(sweep, chosen, rows, totals)
        if order == CURVATURE:
            form_gains(sweep, chosen, rows)
            add_output_blocks(
                sweep, rows, totals + sweep.sum_offsets[sweep.depth * sweep.depth - 1]
            )
            if sweep.depth > 1:
                add_hidden_blocks(sweep, rows, totals)
        if order >= GRADIENT:
            add_gradient(sweep, rows, totals + last.units)
        start += rows


cdef public void* get_sweep "BS_GET_SWEEP"() noexcept nogil:
    return <void*>sweep_rows

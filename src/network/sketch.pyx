# The sketch: a copy of the network in single precision, from scaled inputs to a few combinations of its outputs.
# With those folded into its last layer, it costs a fraction of a forward pass.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy

from core cimport Arena, Layer, Matrix, Network, padded, position, take, take_doubles
from simd.lanes cimport singles


cdef struct Sketch:
    int n_layers
    Layer* layers  # NULL if there is no sketch


cdef Sketch take_sketch(Arena* arena, const Network* net, int most_outputs) noexcept nogil:
    cdef Sketch sketch = Sketch(net.n_layers, <Layer*>take(arena, net.n_layers * sizeof(Layer)))
    cdef Layer layer
    cdef int k, n_rows
    for k in range(net.n_layers):
        layer = net.layers[k]
        n_rows = padded(layer.weights.n_rows if k < net.n_layers - 1 else most_outputs)
        layer.weights.doubles, layer.biases = NULL, take_doubles(arena, n_rows)
        layer.weights.floats = <float*>take(arena, <size_t>n_rows * layer.weights.n_columns * sizeof(float))
        if sketch.layers:
            sketch.layers[k] = layer
    return sketch


cdef double scaled_unit(
    const Network* net, int k, int unit, const double* centre, const double* scale, double* weights
) noexcept nogil:
    """The weights of a unit in layer k, for scaled inputs. Returns its bias."""
    cdef const Layer* layer = &net.layers[k]
    cdef double bias = layer.biases[unit]
    cdef int i
    for i in range(layer.weights.n_columns):
        weights[i] = layer.weights.doubles[position(&layer.weights, unit, i)]
        if k == 0:
            bias += weights[i] * centre[i]
            weights[i] *= scale[i]
    return bias


cdef void set_unit(Layer* layer, int unit, const double* weights, double bias) noexcept nogil:
    cdef int i
    layer.biases[unit] = bias
    for i in range(layer.weights.n_columns):
        layer.weights.floats[position(&layer.weights, unit, i)] = <float>weights[i]


cdef void draw_sketch(
    Sketch* sketch, const Network* net, const double* centre, const double* scale, const Matrix* projection,
    const double* offsets, bint raw, double* spare,
) noexcept nogil:
    """Of projection y + offsets, where y are the outputs, or the raw ones, at centre + scale x.

    Spare holds the network's widest layer once, and once more for each row of the projection.
    """
    cdef int last = net.n_layers - 1, count = projection.n_rows, k, j
    for k in range(last):
        for j in range(net.layers[k].weights.n_rows):
            set_unit(&sketch.layers[k], j, spare, scaled_unit(net, k, j, centre, scale, spare))

    cdef ptrdiff_t width = net.layers[last].weights.n_columns
    cdef double* sums = spare + width
    cdef double* biases = sketch.layers[last].biases
    cdef double bias, gain, offset, share
    fill(sums, 0, count * width)
    memcpy(biases, offsets, count * sizeof(double))
    for j in range(net.m):
        bias = scaled_unit(net, last, j, centre, scale, spare)
        gain, offset = (1 if raw else net.gain[j]), (0 if raw else net.offset[j])
        for k in range(count):
            share = projection.doubles[position(projection, k, j)]
            add_multiple(sums + k * width, share * gain, spare, width)
            biases[k] += share * (gain * bias + offset)
    sketch.layers[last].weights.n_rows = count
    for k in range(count):
        set_unit(&sketch.layers[last], k, sums + k * width, biases[k])


cdef void run_sketch(
    const Sketch* sketch, const Scratch* scratch, const singles* x, singles* out, int n_columns
) noexcept nogil:
    cdef const Layer* layer = sketch.layers
    cdef singles* hidden = <singles*>scratch.front
    cdef singles* spare = <singles*>scratch.back
    while layer < sketch.layers + sketch.n_layers - 1:
        multiply(&layer.weights, layer.biases, <singles*>x, hidden, n_columns)
        activate_singles(layer.activation, layer.slope, hidden, layer.weights.n_rows * n_columns)
        x = hidden
        hidden, spare = spare, hidden
        layer += 1
    multiply(&layer.weights, layer.biases, <singles*>x, out, n_columns)

# A layer's activations and slopes, in the precision of the sweep.
from libc.math cimport M_LOG2E

from capi.backsolve cimport BS_IDENTITY, BS_SILU, BS_TANH
from simd.lanes cimport LANES, exp2_singles, lane, singles, splat_singles
from train.sums cimport Layer, real

include "../base/lanes.pyx"
include "../network/activations.pyx"


cdef void activate_layer(const Layer* layer, Py_ssize_t count) noexcept nogil:
    """Replace `count` vectors of the layer's outputs by their activations, and fill its slopes."""
    if sizeof(real) == sizeof(double):
        activate(layer.kind, layer.leak, <lane*>layer.outputs, <lane*>layer.slopes, count)
    else:
        activate_floats(layer.kind, layer.leak, <singles*>layer.outputs, <singles*>layer.slopes, count)


cdef void activate_floats(int kind, double leak, singles* values, singles* slopes, Py_ssize_t count) noexcept nogil:
    """The activations that a fit chooses by itself have a short cut. The others go by way of double precision."""
    cdef float log2_e = <float>M_LOG2E
    cdef singles share, one = splat_singles(1)
    cdef lane wide[2]
    cdef lane wide_slopes[2]
    cdef Py_ssize_t i, j
    for i in range(count):
        if kind == BS_SILU:
            share = one / (exp2_singles(values[i] * -log2_e) + one)
            values[i] = values[i] * share
            slopes[i] = share + values[i] * (one - share)
        elif kind == BS_TANH:
            share = exp2_singles(values[i] * (log2_e + log2_e))
            values[i] = (share - one) / (share + one)
            slopes[i] = one - values[i] * values[i]
        elif kind == BS_IDENTITY:
            slopes[i] = one
        else:
            for j in range(2 * LANES):
                (<double*>wide)[j] = (<float*>&values[i])[j]
            activate(kind, leak, wide, wide_slopes, 2)
            for j in range(2 * LANES):
                (<float*>&values[i])[j] = (<double*>wide)[j]
                (<float*>&slopes[i])[j] = (<double*>wide_slopes)[j]

# Undoing the head, y = gain activation(z) + offset. A saturated output has no slope to follow, but its raw output does.
from libc.math cimport INFINITY

from capi.backsolve cimport BS_IDENTITY
from core cimport Layer, Network


cdef inline const Layer* last_layer(const Network* net) noexcept nogil:
    return &net.layers[net.n_layers - 1]


cdef inline bint head_is_linear(const Network* net) noexcept nogil:
    return last_layer(net).activation == BS_IDENTITY


cdef inline bint head_can_be_undone(const Network* net) noexcept nogil:
    return describe_activation(last_layer(net).activation, last_layer(net).slope).inverse != NULL


cdef double undo_activation(const Layer* layer, double y) noexcept nogil:
    """Its inverse, which is infinite from the ends of its range on."""
    cdef Activation activation = describe_activation(layer.activation, layer.slope)
    if y <= activation.least:
        return -INFINITY
    return INFINITY if y >= activation.most else activation.inverse(y, layer.slope)


cdef inline double undo_head(const Network* net, int j, double y) noexcept nogil:
    return undo_activation(last_layer(net), (y - net.offset[j]) / net.gain[j])


cdef bint undo_head_between(const Network* net, int j, double* low, double* high) noexcept nogil:
    """Replace an interval of output j by that of its raw output. False if the head gives no value in it."""
    cdef const Layer* head = last_layer(net)
    cdef double first = (low[0] - net.offset[j]) / net.gain[j], second = (high[0] - net.offset[j]) / net.gain[j]
    cdef double top = max(first, second)
    low[0] = undo_activation(head, min(first, second))
    high[0] = 0 if has_kink(head.activation) and top == 0 else undo_activation(head, top)  # a ReLU reaches its least
    return low[0] != INFINITY and high[0] != -INFINITY

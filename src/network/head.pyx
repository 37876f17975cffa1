# Undoing the head. A saturated output has no slope to follow, but its raw output does.
from libc.math cimport INFINITY

from capi.backsolve cimport BS_EXP, BS_IDENTITY
from core cimport Head, Network


cdef inline bint head_is_linear(const Network* net) noexcept nogil:
    return net.heads.n_alike == net.m and net.heads.activation == BS_IDENTITY


cdef inline bint is_logarithmic(const Network* net, int j) noexcept nogil:
    """Whether an output is an exponential, whose errors are relative."""
    return net.heads[j].activation == BS_EXP and net.heads[j].offset == 0


cdef double undo_activation(const Head* head, double y) noexcept nogil:
    """Its inverse, which is infinite from the ends of its range on."""
    cdef Activation activation = describe_activation(head.activation, head.parameter)
    if y <= activation.least:
        return -INFINITY
    return INFINITY if y >= activation.most else activation.inverse(y, head.parameter)


cdef inline double undo_head(const Network* net, int j, double y) noexcept nogil:
    cdef const Head* head = &net.heads[j]
    return undo_activation(head, (y - head.offset) / head.gain)


cdef bint undo_head_between(const Network* net, int j, double* low, double* high) noexcept nogil:
    """Replace an interval of output j by that of its raw output. False if the head gives no value in it."""
    cdef const Head* head = &net.heads[j]
    cdef double first = (low[0] - head.offset) / head.gain, second = (high[0] - head.offset) / head.gain
    cdef double top = max(first, second)
    low[0] = undo_activation(head, min(first, second))
    high[0] = 0 if has_kink(head.activation) and top == 0 else undo_activation(head, top)  # a ReLU reaches its least
    return low[0] != INFINITY and high[0] != -INFINITY

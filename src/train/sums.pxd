# What a sweep over training rows reads and writes. sweep.pyx defines the sums.

cdef extern from "train/precision.h":
    ctypedef double real

cdef enum:
    BLOCK_ROWS = 64  # most rows in a block
    WIDEST_VECTOR = 16  # numbers; a block is a multiple of it, and buffers have this much slack
    UNIT_TILE = 32  # pairs of units formed at a time
    INPUT_TILE = 192  # pairs of inputs formed at a time

cdef enum Order:
    ERRORS = 0
    GRADIENT = 1
    CURVATURE = 2

cdef struct Layer:
    Py_ssize_t fan  # inputs, and the constant 1 that carries the bias
    Py_ssize_t units
    Py_ssize_t offset  # of its (units, fan) matrix among the parameters
    int kind
    double leak
    real* inputs  # (fan, block)
    real* inputs_by_row  # (block, fan)
    real* outputs  # (units, block): the next layer's inputs
    real* slopes  # (units, block)
    real* derivatives  # (channels, units, block)

cdef struct Sweep:
    Layer* layers
    Py_ssize_t depth  # layers, with the output layer
    Py_ssize_t block  # rows in a block
    Py_ssize_t channels
    bint linear  # the output layer has no activation
    const Py_ssize_t* sum_offsets  # (depth, depth): where the sums of layers k >= q start
    const double* x  # (rows, inputs)
    const double* y  # (rows, outputs)
    const double* root_weights  # (rows,)
    const double* emphasis  # (outputs,): factors on their errors, which J'J does not know of
    const Py_ssize_t* chosen  # the rows to sweep, or NULL for all in turn
    const real* parameters
    const real* readout  # (channels, units of the last hidden layer)
    real* residuals  # (outputs, block)
    real* gains  # (1 if linear else outputs, block)
    real* scratch  # (widest layer + 1, block)
    real* unit_pairs  # (UNIT_TILE, block)
    real* input_pairs  # (block, INPUT_TILE + WIDEST_VECTOR)

ctypedef void (*SweepRows)(const Sweep*, Order, Py_ssize_t, Py_ssize_t, real*) noexcept nogil


cdef inline Py_ssize_t triangle(Py_ssize_t count) noexcept nogil:
    return count * (count + 1) // 2


cdef inline Py_ssize_t pieces(size_t count, size_t size) noexcept nogil:
    return (count + size - 1) // size

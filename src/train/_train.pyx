"""The compiled part of training. It loads SciPy's BLAS and LAPACK, so only a call to `fit` imports it."""
cimport cython
from libc.math cimport fabs, isfinite
from libc.string cimport memcpy, memset

from core cimport Kernels, load_kernels
from train.sums cimport (
    BLOCK_ROWS, CURVATURE, GRADIENT, INPUT_TILE, UNIT_TILE, WIDEST_VECTOR, Layer, Order, Sweep, SweepRows, pieces,
    real, triangle,
)

import numpy as np
from scipy.linalg import qr


cdef extern from "choose.h":
    void* sweep_for(const char* isa, bint single)


cdef Kernels selected_kernels() except *:
    cdef Kernels kernels
    if load_kernels(&kernels, NULL):
        raise ValueError("BACKSOLVE_ISA names an instruction set that this CPU or this build lacks")
    return kernels


def activate(int kind, double leak, double[::1] values, double[::1] slopes=None):
    """Apply an activation in place."""
    selected_kernels().activate(kind, leak, &values[0], NULL if slopes is None else &slopes[0], values.shape[0])


def penalize(const double[::1] values, double smoothing):
    """The smoothed L1/2 penalty of each value, and its derivative over the value."""
    result = np.empty((2, values.shape[0]))
    cdef double[:, ::1] out = result
    selected_kernels().penalize(&values[0], values.shape[0], smoothing, &out[0, 0], NULL, &out[1, 0])
    return result


include "pacer.pyx"
include "lapack.pyx"
include "workspace.pyx"
include "equations.pyx"
include "descent.pyx"
include "gradient.pyx"
include "soap.pyx"

# As with lanes, Cython is told that a vector is a double.
from train.sums cimport real


cdef extern from "train/reals.h" nogil:
    ctypedef double reals
    enum:
        REALS

    reals splat_reals(real value)
    reals load_reals(const real* source)
    void store_reals(real* target, reals values)
    reals madd_reals(reals a, reals b, reals c)
    void transpose_tile(real* out, Py_ssize_t out_step, const real* values, Py_ssize_t step)

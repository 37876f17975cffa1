# The chi-square distribution, which judges noisy targets.
from libc.math cimport erfc, exp, isinf, log, sqrt


cdef extern from "math.h" nogil:
    double lgamma_r(double x, int* sign)  # lgamma writes to a global


cdef const double SIGNIFICANCE = 0.001  # the least p-value of a misfit that the noise explains


cdef double chi_square_tail(double statistic, int dof) noexcept nogil:
    """P(χ² ≥ statistic), by sums of T(a) = exp(-h) hᵃ / Γ(a + 1) with h = statistic / 2.

    The terms from a = dof / 2 upwards add up to the lower tail. Those below it add up to the upper tail,
    with erfc(√h) if dof is odd. Whichever run falls is summed.
    """
    if not statistic > 0 or isinf(statistic):
        return statistic <= 0
    cdef int sign
    cdef double h = statistic / 2, a = dof / 2.0, total = 0
    cdef double term = exp(a * log(h) - h - lgamma_r(a + 1, &sign))
    if h < a:
        while term > 1e-17 * total:
            total += term
            a += 1
            term *= h / a
        return 1 - total
    while a >= 1 and term > 1e-17 * total:
        term *= a / h
        a -= 1
        total += term
    return total + erfc(sqrt(h)) if dof % 2 else total


cdef inline double plausible_chi_square(int dof) noexcept nogil:
    """About the statistic whose tail is SIGNIFICANCE, by Wilson and Hilferty's cube; 3.09 is the normal quantile."""
    cdef double variance = 2.0 / (9 * dof), cube_root = 1 - variance + 3.09 * sqrt(variance)
    return dof * cube_root * cube_root * cube_root

# What each activation is. describe_activation() is the one table, and everything else reads it.
#
# Each has a formula on lanes, which also gives the slope, and may have a quicker one for the sketch, in single
# precision, which is right only to an absolute error of about 1e-7. The parameter is a slope or an exponent.
from libc.math cimport INFINITY, M_PI, NAN, isnan
from libc.stddef cimport ptrdiff_t

from capi.backsolve cimport (
    BS_ABS, BS_ARCSIN, BS_ARCSINH, BS_ARCTAN, BS_COS, BS_ELU, BS_ERF, BS_EXP, BS_EXPM1, BS_FLOOR, BS_GELU, BS_GELU_TANH,
    BS_IDENTITY, BS_LEAKY_RELU, BS_LOG, BS_LOG1P, BS_LOGISTIC, BS_MISH, BS_POWER, BS_RECIPROCAL, BS_RELU, BS_SILU,
    BS_SIN, BS_SOFTPLUS, BS_SQRT, BS_SQUARE, BS_STEP, BS_TANH,
)
from simd.lanes cimport LANES, lane, less, magnitude, mask, singles, splat, where, widen

ctypedef lane (*Formula)(lane z, double parameter, lane* slope) noexcept nogil
ctypedef singles (*SingleFormula)(singles z, float parameter) noexcept nogil
ctypedef double (*Inverse)(double y, double parameter) noexcept nogil


cdef struct Activation:
    const char* name  # NULL if the code is unknown
    Formula formula
    SingleFormula single  # NULL to go through the other
    Inverse inverse     # within its range; NULL unless it never falls, and is defined everywhere
    double least, most  # its range
    double leak         # if it has a kink at 0, with the slope 1 above, the slope below; otherwise NaN
    bint suits_layers   # it bends only near 0, and its value and slope are finite everywhere


cdef inline Activation entry(
    const char* name, Formula formula, SingleFormula single, Inverse inverse, double least, double most, double leak,
    bint suits
) noexcept nogil:
    """Given a function's name, Cython's own constructor would try to wrap it for Python."""
    return Activation(name, formula, single, inverse, least, most, leak, suits)


cdef inline Activation describe_activation(int code, double parameter) noexcept nogil:
    if code == BS_IDENTITY:
        return entry("identity", identity_of, NULL, undo_identity, -INFINITY, INFINITY, NAN, True)
    if code == BS_TANH:
        return entry("tanh", tanh_of, tanh_single, undo_tanh, -1, 1, NAN, True)
    if code == BS_LOGISTIC:
        return entry("logistic", logistic_of, logistic_single, undo_logistic, 0, 1, NAN, True)
    if code == BS_RELU:
        return entry("relu", relu_of, relu_single, undo_ramp, 0, INFINITY, 0, True)
    if code == BS_LEAKY_RELU and parameter > 0:
        return entry("leaky_relu", leaky_relu_of, leaky_relu_single, undo_ramp, -INFINITY, INFINITY, parameter, True)
    if code == BS_LEAKY_RELU:
        return entry("leaky_relu", leaky_relu_of, leaky_relu_single, NULL, 0, INFINITY, parameter, True)
    if code == BS_ELU:
        return entry("elu", elu_of, elu_single, undo_elu, -1, INFINITY, NAN, True)
    if code == BS_SOFTPLUS:
        return entry("softplus", softplus_of, softplus_single, undo_softplus, 0, INFINITY, NAN, True)
    if code == BS_SILU:
        return entry("silu", silu_of, silu_single, NULL, -0.28, INFINITY, NAN, True)
    if code == BS_GELU:
        return entry("gelu", gelu_of, gelu_single, NULL, -0.17, INFINITY, NAN, True)
    if code == BS_GELU_TANH:
        return entry("gelu_tanh", gelu_tanh_of, gelu_tanh_single, NULL, -0.17, INFINITY, NAN, True)
    if code == BS_MISH:
        return entry("mish", mish_of, mish_single, NULL, -0.31, INFINITY, NAN, True)
    if code == BS_EXP:
        return entry("exp", exp_of, NULL, undo_exp, 0, INFINITY, NAN, False)
    if code == BS_EXPM1:
        return entry("expm1", expm1_of, NULL, undo_expm1, -1, INFINITY, NAN, False)
    if code == BS_LOG:
        return entry("log", log_of, NULL, NULL, -INFINITY, INFINITY, NAN, False)
    if code == BS_LOG1P:
        return entry("log1p", log1p_of, NULL, NULL, -INFINITY, INFINITY, NAN, False)
    if code == BS_SQRT:
        return entry("sqrt", sqrt_of, NULL, NULL, 0, INFINITY, NAN, False)
    if code == BS_SQUARE:
        return entry("square", square_of, NULL, NULL, 0, INFINITY, NAN, False)
    if code == BS_RECIPROCAL:
        return entry("reciprocal", reciprocal_of, NULL, NULL, -INFINITY, INFINITY, NAN, False)
    if code == BS_POWER:
        return entry("power", power_of, NULL, NULL, -INFINITY, INFINITY, NAN, False)
    if code == BS_ABS:
        return entry("abs", abs_of, NULL, NULL, 0, INFINITY, -1, False)
    if code == BS_STEP:
        return entry("step", step_of, NULL, NULL, 0, 1, NAN, False)
    if code == BS_SIN:
        return entry("sin", sin_of, NULL, NULL, -1, 1, NAN, False)
    if code == BS_COS:
        return entry("cos", cos_of, NULL, NULL, -1, 1, NAN, False)
    if code == BS_ERF:
        return entry("erf", erf_of, NULL, NULL, -1, 1, NAN, False)
    if code == BS_ARCTAN:
        return entry("arctan", arctan_of, NULL, NULL, -M_PI / 2, M_PI / 2, NAN, False)
    if code == BS_ARCSIN:
        return entry("arcsin", arcsin_of, NULL, NULL, -M_PI / 2, M_PI / 2, NAN, False)
    if code == BS_ARCSINH:
        return entry("arcsinh", arcsinh_of, NULL, NULL, -INFINITY, INFINITY, NAN, False)
    if code == BS_FLOOR:
        return entry("floor", floor_of, NULL, NULL, -INFINITY, INFINITY, NAN, False)
    return entry(NULL, NULL, NULL, NULL, NAN, NAN, NAN, False)


cdef inline bint has_kink(int code) noexcept nogil:
    return not isnan(describe_activation(code, 0).leak)


cdef bint has_inverse(int code, double parameter) noexcept nogil:
    return describe_activation(code, parameter).inverse != NULL


cdef bint suits_layers(int code) noexcept nogil:
    return describe_activation(code, 0).suits_layers


cdef const char* name_activation(int code) noexcept nogil:
    return describe_activation(code, 0).name


include "formulas.pyx"
include "functions.pyx"


cdef inline void activate_as(int code, double parameter, lane* values, lane* slopes, ptrdiff_t count) noexcept nogil:
    cdef Formula formula = describe_activation(code, parameter).formula
    cdef lane unwanted
    cdef ptrdiff_t i
    if slopes:
        for i in range(count):
            values[i] = formula(values[i], parameter, &slopes[i])
    else:
        for i in range(count):
            values[i] = formula(values[i], parameter, &unwanted)


cdef void activate(int code, double parameter, lane* values, lane* slopes, ptrdiff_t count) noexcept nogil:
    """Replace values by their activations. Slopes may be NULL."""
    # A constant code inlines the formula. An activation that is not named here is only a little slower.
    if code == BS_TANH:
        activate_as(BS_TANH, parameter, values, slopes, count)
    elif code == BS_LOGISTIC:
        activate_as(BS_LOGISTIC, parameter, values, slopes, count)
    elif code == BS_RELU:
        activate_as(BS_RELU, parameter, values, slopes, count)
    elif code == BS_LEAKY_RELU:
        activate_as(BS_LEAKY_RELU, parameter, values, slopes, count)
    elif code == BS_ELU:
        activate_as(BS_ELU, parameter, values, slopes, count)
    elif code == BS_SILU:
        activate_as(BS_SILU, parameter, values, slopes, count)
    elif code == BS_EXP:
        activate_as(BS_EXP, parameter, values, slopes, count)
    elif code != BS_IDENTITY or slopes != NULL:
        activate_as(code, parameter, values, slopes, count)


cdef inline void activate_singles_as(int code, double parameter, singles* values, ptrdiff_t count) noexcept nogil:
    cdef SingleFormula formula = describe_activation(code, parameter).single
    cdef ptrdiff_t i
    for i in range(count):
        values[i] = formula(values[i], <float>parameter)


cdef void activate_singles(int code, double parameter, singles* values, ptrdiff_t count) noexcept nogil:
    cdef Activation activation = describe_activation(code, parameter)
    cdef lane unwanted
    cdef float* half
    cdef ptrdiff_t i
    if code == BS_TANH:
        activate_singles_as(BS_TANH, parameter, values, count)
    elif code == BS_RELU:
        activate_singles_as(BS_RELU, parameter, values, count)
    elif code == BS_LEAKY_RELU:
        activate_singles_as(BS_LEAKY_RELU, parameter, values, count)
    elif code == BS_ELU:
        activate_singles_as(BS_ELU, parameter, values, count)
    elif activation.single:
        activate_singles_as(code, parameter, values, count)
    else:
        for i in range(2 * count):
            half = <float*>values + i * LANES
            store_half(half, activation.formula(widen(half), parameter, &unwanted))


cdef void activate_softly(
    int code, double parameter, lane softness, const double* widths, lane* values, lane* slopes, int count
) noexcept nogil:
    """Round each unit's kink off with a parabola over ± softness widths[i]. Where softness is 0 nothing changes."""
    cdef Activation activation = describe_activation(code, parameter)
    cdef double below = activation.leak
    cdef lane z, width, rise, sharp
    cdef mask inside
    cdef int i
    for i in range(count):
        z, width = values[i], softness * widths[i]
        sharp = activation.formula(z, parameter, &slopes[i])
        inside, rise = less(magnitude(z), width), 0.5 * (z / width + 1)
        values[i] = where(inside, below * z + (1 - below) * width * rise * rise, sharp)
        slopes[i] = where(inside, below + (1 - below) * rise, slopes[i])


cdef enum:
    STAGED = 64  # lanes that a plain array is staged through, to align it


cdef void activate_array(
    int code, double parameter, double* values, double* slopes, ptrdiff_t count
) noexcept nogil:
    cdef lane staged[STAGED]
    cdef lane staged_slopes[STAGED]
    cdef ptrdiff_t i, size
    while count > 0:
        size = min(count, STAGED * LANES)
        staged[(size - 1) // LANES] = splat(0)
        for i in range(size):
            (<double*>staged)[i] = values[i]
        activate(code, parameter, staged, staged_slopes, (size + LANES - 1) // LANES)
        for i in range(size):
            values[i] = (<double*>staged)[i]
        if slopes:
            for i in range(size):
                slopes[i] = (<double*>staged_slopes)[i]
            slopes += size
        values += size
        count -= size

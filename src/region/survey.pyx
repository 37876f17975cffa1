# What a sample of the network's outputs over the region tells a plan.
from libc.float cimport DBL_EPSILON
from libc.math cimport NAN, fabs, isfinite, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t

from core cimport Arena, Network, take_doubles
from simd.lanes cimport LANES, at_most, bits_of, lane, magnitude, splat

cdef enum:
    KINK_SAMPLES = 32  # a kink's width need only be right to a factor of two


cdef struct Survey:
    double* spread    # (m) of the outputs
    double* inverse_spread
    double* rounding  # (m) their rounding error: this, plus the next times their size
    double* relative_rounding
    bint single       # Jacobians in single precision hold the network's range
    bint raw          # the solver aims at raw outputs where it can, and the next two are theirs
    double* aim_mean
    double* aim_spread
    double* kink_widths  # (n_slopes) the deviation of each unit's input, if some have a kink; or NULL


cdef void take_survey(Survey* survey, Arena* arena, const Network* net, bint raw) noexcept nogil:
    survey.spread, survey.inverse_spread = take_doubles(arena, net.m), take_doubles(arena, net.m)
    survey.rounding, survey.aim_mean = take_doubles(arena, net.m), take_doubles(arena, net.m)
    survey.relative_rounding = take_doubles(arena, net.m)
    survey.raw, survey.aim_spread = raw, take_doubles(arena, net.m) if raw else survey.spread
    survey.kink_widths = take_doubles(arena, net.n_slopes) if has_kinks(net) else NULL


cdef void sample_outputs(Probe* probe, bint raw, int n_samples, double* samples) noexcept nogil:
    """(n_samples, m) outputs over the region. Leaves the last of their inputs in the probe."""
    cdef uint64_t state = 1
    cdef ptrdiff_t group
    for group in range(n_samples // LANES):
        draw_probe(probe, &state)
        evaluate_probe(probe, raw)
        write_rows(probe.y, 1, samples + group * LANES * probe.net.m, LANES, probe.net.m)


cdef double find_moments(const double* values, int count, ptrdiff_t stride, double* mean) noexcept nogil:
    """Of the finite values. Returns their standard deviation, with no square that could overflow."""
    cdef double origin = NAN, total = 0, largest = 0, value
    cdef int n = 0, i
    for i in range(count):
        value = values[i * stride]
        if isfinite(value):
            origin = origin if n else value
            total, largest, n = total + (value - origin), max(largest, fabs(value - origin)), n + 1
    mean[0] = origin + total / n if n and isfinite(total) else 0
    total = 0
    for i in range(count):
        value = (values[i * stride] - mean[0]) / largest
        total += value * value if isfinite(value) else 0
    return largest * sqrt(total / n)


cdef void standardise(
    const Network* net, bint raw, double* samples, int n_samples, double* mean, double* spread
) noexcept nogil:
    """In place. An output that is constant, to rounding, has the spread max(its size, 1); or, lest the tolerance
    swallow an output in small units that the sample found at rest, max(its size, its largest weight)."""
    cdef ptrdiff_t m = net.m, j, at
    cdef double deviation
    for j in range(m):
        spread[j] = find_moments(samples + j, n_samples, m, &mean[j])
        if not (isfinite(spread[j]) and spread[j] > 1e-14 * fabs(mean[j])):
            spread[j] = max(fabs(mean[j]), min(output_size(net, j, raw), 1.0))
    for at in range(n_samples * m):
        deviation = (samples[at] - mean[at % m]) / spread[at % m]
        samples[at] = deviation if isfinite(deviation) else 0


cdef void measure_rounding(Survey* survey, const Probe* probe) noexcept nogil:
    """2 ε |J| |x|, at the worst of the points just differentiated: what rounding the inputs does to an output."""
    cdef int p = probe.net.p, i, j, slot
    cdef double error, size, worst
    cdef bint relative
    for j in range(probe.net.m):
        worst, relative = 0, is_logarithmic(probe.net, j)
        for slot in range(LANES):
            error = 0
            for i in range(p):
                size = probe.rows[slot * p + i] * probe.region.inverse_scale[i]
                error += fabs(lane_value(&probe.jacobian[j * p + i], slot) * size)
            error /= fabs(lane_value(&probe.y[j], slot)) if relative else 1
            if isfinite(error):
                worst = max(worst, 2 * DBL_EPSILON * error)
        survey.rounding[j] = 0 if relative else worst
        survey.relative_rounding[j] = 4 * DBL_EPSILON + (worst if relative else 0)


cdef bint agrees_in_single(const Survey* survey, Probe* probe) noexcept nogil:
    """Whether the Jacobian just taken comes out the same in single precision, to a share that steps do not notice."""
    cdef lane size, error
    cdef int p = probe.net.p, j, at
    differentiate(probe.net, &probe.scratch, True, probe.head_slopes, probe.region.scale, ALL_LANES,
                  probe.rough_jacobian)
    for j in range(probe.net.m):
        size, error = splat(1e-3 * survey.spread[j]), splat(0)
        for at in range(j * p, (j + 1) * p):
            size = size + magnitude(probe.jacobian[at])
            error = error + magnitude(probe.jacobian[at] - probe.rough_jacobian[at])
        if bits_of(finite(size) & finite(probe.y[j]) & ~at_most(error, 1e-3 * size)):
            return False
    return True


cdef void measure_kinks(Probe* probe, double* widths) noexcept nogil:
    """The deviation of each hidden unit's input, from its differences between pairs of points."""
    cdef uint64_t state = 6
    cdef int u, _
    for _ in range(KINK_SAMPLES // LANES):
        draw_probe(probe, &state)
        read_rows(probe.rows, LANES, probe.net.p, probe.x, 1)
        add_kink_spreads(probe.net, &probe.scratch, probe.x, widths)
    for u in range(probe.net.n_slopes):
        widths[u] = sqrt(widths[u] / KINK_SAMPLES)


cdef void survey_outputs(Survey* survey, Probe* probe, int n_samples, double* samples) noexcept nogil:
    """Leaves in samples (n_samples, m) the values that the solver aims at, standardised."""
    cdef int j
    sample_outputs(probe, False, n_samples, samples)
    differentiate_probe(probe, False)
    measure_rounding(survey, probe)
    standardise(probe.net, False, samples, n_samples, survey.aim_mean, survey.spread)
    for j in range(probe.net.m):
        survey.inverse_spread[j] = 1 / survey.spread[j]
    survey.single = agrees_in_single(survey, probe)
    if survey.raw:
        sample_outputs(probe, True, n_samples, samples)
        standardise(probe.net, True, samples, n_samples, survey.aim_mean, survey.aim_spread)
    if survey.kink_widths:
        measure_kinks(probe, survey.kink_widths)

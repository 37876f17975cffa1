/* Elementary functions on lanes, some only for the half line that the activations need. NaN passes through.
 * Each polynomial is mpmath.chebyfit of the function and interval named beside it. */
#ifndef BS_EXP_H
#define BS_EXP_H

#include "lanes.h"

#define POLYNOMIAL(coefficients, x) horner(coefficients, sizeof coefficients / sizeof *coefficients, x)

PRIMITIVE lane horner(const double *coefficients, int count, lane x) {
    lane sum = splat(coefficients[0]);
#pragma GCC unroll 32
    for (int k = 1; k < count; k++) sum = madd(sum, x, splat(coefficients[k]));
    return sum;
}

/* The nearest whole number n to x times the factor, and 2^n, which is 0 for n = -1023. */
PRIMITIVE lane round_product(lane x, double factor, lane *power) {
    const double rounder = 0x1.8p52 + 1023; /* adding it leaves n plus the exponent bias in the low bits */
    typedef uint64_t words __attribute__((vector_size(8 * LANES)));
    lane shifted = madd(x, splat(factor), splat(rounder));
    *power = (lane)((words)shifted << 52);
    return shifted - rounder;
}

/* x - n factor ln 2, for a factor that is a power of two. n times the first part of ln 2 is exact. */
PRIMITIVE lane minus_logs(lane x, lane n, double factor) {
    return madd(n, splat(-0x1.a39ef35793c76p-33 * factor), madd(n, splat(-0x1.62e42feep-1 * factor), x));
}

/* For |r| <= ln 2 / 2. */
PRIMITIVE lane expm1_reduced(lane r) {
    static const double remainder[] = { /* (expm1(r) - r) / r^2 on [-ln 2 / 2, ln 2 / 2] */
        2.5100375832561234e-08, 2.7620075879983367e-07, 2.7557268480310024e-06, 2.4801521322368692e-05,
        0.00019841269863040545, 0.0013888888917196719, 0.008333333333330065, 0.041666666666624164,
        0.16666666666666669, 0.5000000000000001};
    return madd(r * r, POLYNOMIAL(remainder, r), r);
}

/* For x <= 0, exp(x) = power (1 + result). */
PRIMITIVE lane reduce_exp(lane x, lane *power) {
    x = larger(splat(-709), x);
    return expm1_reduced(minus_logs(x, round_product(x, M_LOG2E, power), 1));
}

/* For any x. The power of two comes in two halves, so that only the result can overflow or underflow. */
PRIMITIVE lane exponential(lane x) {
    lane first, second;
    x = clip(x, splat(-746), splat(710));
    lane n = round_product(x, M_LOG2E, &first);
    round_product(n - round_product(n, 0.5, &first), 1, &second);
    return madd(first, expm1_reduced(minus_logs(x, n, 1)), first) * second;
}

PRIMITIVE lane exp_negative(lane x) {
    lane power, fraction = reduce_exp(x, &power);
    return madd(power, fraction, power);
}

PRIMITIVE lane expm1_negative(lane x) {
    lane power, fraction = reduce_exp(x, &power);
    return madd(power, fraction, power - 1);
}

/* tanh(r) = odd / even for |r| <= ln 2 / 4, to 6e-18: a rational function that interpolates it at Chebyshev points.
 * Then exp(2 r) = (even + odd) / (even - odd), a division that tanh and the logistic function need anyway. */
PRIMITIVE lane tanh_parts(lane r, lane *even) {
    lane square = r * r;
    *even = madd(square, madd(square, splat(0.015868320315341737), splat(0.444432704135216)), splat(1));
    return madd(r * square, madd(square, splat(0.001057418935065961), splat(0.11109937080188846)), r);
}

PRIMITIVE lane tanh_positive(lane x) {
    lane power, even;
    x = smaller(splat(20), x);
    lane n = round_product(x, 2 * M_LOG2E, &power);
    lane odd = tanh_parts(LANES > 2 ? madd(n, splat(-M_LN2 / 2), x) : minus_logs(x, n, 0.5), &even);
    return madd(power - 1, even, (power + 1) * odd) / madd(power + 1, even, (power - 1) * odd);
}

PRIMITIVE lane logistic_negative(lane x) {
    lane power, even, half = 0.5 * larger(splat(-709), x);
    lane odd = tanh_parts(minus_logs(half, round_product(half, 2 * M_LOG2E, &power), 0.5), &even);
    lane above = power * (even + odd);
    return above / (above + (even - odd));
}

/* log(1 + t) = 2 atanh(t / (2 + t)), for t in [-1/2, 1]. */
PRIMITIVE lane log1p_unit(lane t) {
    static const double series[] = { /* 2 atanh(sqrt(u)) / sqrt(u) on [0, 1/9] */
        0.17044163562781398, 0.0832450651186082, 0.12110168728069218, 0.13300374032674625, 0.1538661404230401,
        0.18181740832504806, 0.22222224080747674, 0.28571428545454114, 0.4000000000018575, 0.6666666666666615, 2.0};
    lane s = t / (2 + t);
    return s * POLYNOMIAL(series, s * s);
}

/* For any x, as 2^n times a number between sqrt(1/2) and sqrt(2). */
PRIMITIVE lane logarithm(lane x) {
    typedef uint64_t words __attribute__((vector_size(8 * LANES)));
    mask subnormal = less(x, splat(0x1p-1022));
    words bits = (words)where(subnormal, x * 0x1p54, x);
    words exponent = (bits + ((words)splat(1) - (words)splat(M_SQRT1_2))) >> 52;
    lane n = (lane)(exponent | (words)splat(0x1p52)) - (0x1p52 + 1023) - only(subnormal, splat(54));
    lane value = -minus_logs(-log1p_unit((lane)(bits - ((exponent - 1023) << 52)) - 1), n, 1);
    lane special = where(less(x, splat(0)), splat(NAN), where(equal(x, splat(0)), splat(-INFINITY), x));
    return where(less(splat(0), x) & less(x, splat(INFINITY)), value, special);
}

/* By Taylor's series about the nearest multiple n of pi / 2, whose first two parts have 33 bits, so that n times each
 * is exact up to a million. Beyond that, libm takes over. */
PRIMITIVE lane sine_and_cosine(lane x, lane *cosine) {
    static const double odd[] = {1 / 355687428096e3, -1 / 1307674368e3, 1 / 6227020800., -1 / 39916800., 1 / 362880.,
                                 -1 / 5040., 1 / 120., -1 / 6.};
    static const double even[] = {1 / 20922789888e3, -1 / 87178291200., 1 / 479001600., -1 / 3628800., 1 / 40320.,
                                  -1 / 720., 1 / 24., -1 / 2., 1};
    lane shifted = madd(x, splat(M_2_PI), splat(0x1.8p52)), n = shifted - 0x1.8p52;
    lane r = madd(n, splat(-0x1.0b4611a6p-34), madd(n, splat(-0x1.921fb544p0), x));
    r = madd(n, splat(-0x1.3198a2e037073p-69), r);
    lane square = r * r, s = madd(r * square, POLYNOMIAL(odd, square), r), c = POLYNOMIAL(even, square);
    mask swapped = -((mask)shifted & 1), negated = -((mask)shifted >> 1 & 1) & INT64_MIN;
    lane sine = (lane)((mask)where(swapped, c, s) ^ negated);
    *cosine = (lane)((mask)where(swapped, -s, c) ^ negated);
    for (unsigned far = bits_of(less(splat(1e6), magnitude(x))); far;) {
        int i = pop_lane(&far);
        sine[i] = sin(x[i]);
        (*cosine)[i] = cos(x[i]);
    }
    return sine;
}

/* The normal distribution's upper tail, times exp(x^2 / 2), for x in [0, 38]. */
PRIMITIVE lane scaled_normal_tail(lane x) {
    static const double series[] = { /* (x + 5) times that, in t = (x - 5) / (x + 5) on [-1, 33/43] */
        2.2432847650742764e-09, 7.687142926942085e-09, -1.0608696930107922e-08, -6.68060839493076e-08,
        4.3658784470803284e-08, 4.3455551452017027e-07, -3.3735897515446004e-07, -2.770367409722471e-06,
        3.9810916716527455e-06, 1.66817080194477e-05, -4.9762818944859676e-05, -5.937586319369767e-05,
        0.0005448990551012208, -0.0007978693760496965, -0.0029933767681178934, 0.020795066797741506,
        -0.06911863870654726, 0.1650203661704895, -0.313533156671295, 0.4953056159699744, -0.6653825028900568,
        0.769193049750063};
    lane inverse = 1 / (x + 5);
    return inverse * POLYNOMIAL(series, (x - 5) * inverse);
}

/* The rest is in single precision, to an absolute error of about 1e-7. */
#define SINGLE_POLYNOMIAL(coefficients, x) horner_singles(coefficients, sizeof coefficients / sizeof *coefficients, x)

PRIMITIVE singles horner_singles(const float *coefficients, int count, singles x) {
    singles sum = splat_singles(coefficients[0]);
#pragma GCC unroll 32
    for (int k = 1; k < count; k++) sum = madd_singles(sum, x, splat_singles(coefficients[k]));
    return sum;
}

/* 2^x, with x cut to +-60 so that no product of two underflows. */
PRIMITIVE singles exp2_singles(singles x) {
    static const float series[] = { /* (2^r - 1) / r on [-1/2, 1/2] */
        0.000154531629f, 0.00133908634f, 0.00961808256f, 0.0555035711f, 0.240226508f, 0.693147188f};
    typedef uint32_t words __attribute__((vector_size(8 * LANES)));
    const float rounder = 0x1.8p23f + 127;
    x = smaller_singles(splat_singles(60), larger_singles(splat_singles(-60), x));
    singles shifted = x + rounder, r = x - (shifted - rounder), power = (singles)((words)shifted << 23);
    return madd_singles(power * r, SINGLE_POLYNOMIAL(series, r), power);
}

PRIMITIVE singles log1p_unit_singles(singles t) {
    static const float series[] = { /* log(1 + t) / t on [0, 1] */
        0.00512610214f, -0.0290740647f, 0.0775160867f, -0.136022476f, 0.190768807f, -0.24835399f, 0.333181217f,
        -0.49999445f, 0.999999966f};
    return t * SINGLE_POLYNOMIAL(series, t);
}

/* x times the normal distribution's upper tail, for x >= 0. */
PRIMITIVE singles times_normal_tail_singles(singles x) {
    static const float series[] = { /* log2 of the tail on [0, 5.5] */
        6.80955712e-08f, -1.78332617e-06f, 1.76142372e-05f, -5.26271786e-05f, -0.000540515811f, 0.00772875105f,
        -0.0530908774f, -0.458945965f, -1.15114957f, -0.999998754f};
    x = smaller_singles(splat_singles(5.5f), x);
    return x * exp2_singles(SINGLE_POLYNOMIAL(series, x));
}

#endif

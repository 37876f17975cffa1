/* The lane type: one double for each of LANES independent problems, in one vector register.
 * Arithmetic operators come from the compiler's vector extension; this file adds what they lack. */
#ifndef BS_LANES_H
#define BS_LANES_H

#include <math.h>
#include <stdint.h>

#ifdef __FAST_MATH__
#error "-ffast-math breaks the NaN checks and the rounding in exp"
#endif

/* Meson defines LANES and ISA_NAME for each build of the kernels. */
#if LANES == 8
#include <immintrin.h>
#define X86(operation) _mm512_##operation
#elif LANES == 4
#include <immintrin.h>
#define X86(operation) _mm256_##operation
#elif defined(__SSE2__)
#include <emmintrin.h>
#define X86(operation) _mm_##operation
#endif

#define PRIMITIVE static inline __attribute__((always_inline))
#define EACH_LANE(i) for (int i = 0; i < LANES; i++)

typedef double lane __attribute__((vector_size(8 * LANES))); /* may alias a double */
typedef int64_t mask __attribute__((vector_size(8 * LANES), may_alias)); /* all ones where true */
typedef float singles __attribute__((vector_size(8 * LANES), may_alias)); /* 2 LANES floats */
typedef int32_t picks __attribute__((vector_size(8 * LANES), may_alias));  /* an index for each float */
typedef double unaligned_lane __attribute__((vector_size(8 * LANES), may_alias, aligned(8)));
typedef float unaligned_singles __attribute__((vector_size(8 * LANES), may_alias, aligned(4)));
typedef float unaligned_half __attribute__((vector_size(4 * LANES), may_alias, aligned(4)));

PRIMITIVE lane splat(double value) { return value - (lane){0}; }
PRIMITIVE singles splat_singles(float value) { return value - (singles){0}; }
PRIMITIVE lane load(const double *source) { return *(const unaligned_lane *)source; }
PRIMITIVE void store(double *target, lane value) { *(unaligned_lane *)target = value; }
PRIMITIVE singles load_singles(const float *source) { return *(const unaligned_singles *)source; }

PRIMITIVE mask less(lane a, lane b) { return (mask)(a < b); }
PRIMITIVE mask at_most(lane a, lane b) { return (mask)(a <= b); }
PRIMITIVE mask equal(lane a, lane b) { return (mask)(a == b); }
PRIMITIVE lane where(mask condition, lane a, lane b) { return (lane)(((mask)a & condition) | ((mask)b & ~condition)); }
PRIMITIVE lane only(mask condition, lane a) { return (lane)((mask)a & condition); }
PRIMITIVE lane magnitude(lane a) { return (lane)((mask)a & INT64_MAX); }
PRIMITIVE lane with_sign(lane size, lane sign) { return (lane)(((mask)size & INT64_MAX) | ((mask)sign & INT64_MIN)); }

/* A set of lanes is an integer, with bit i for lane i. */
PRIMITIVE unsigned bits_of(mask condition) {
#if LANES == 8
    return _mm512_movepi64_mask((__m512i)condition);
#elif defined(X86)
    return X86(movemask_pd)((lane)condition);
#else
    return (condition[0] & 1) | (condition[1] & 2);
#endif
}

PRIMITIVE mask mask_of(unsigned bits) {
#if LANES == 8
    return (mask)_mm512_movm_epi64(bits);
#else
    mask bit;
    EACH_LANE(i) bit[i] = 1 << i;
    return (mask)((bit & bits) == bit);
#endif
}

PRIMITIVE int first_lane(uint64_t bits) { return __builtin_ctzll(bits); }
PRIMITIVE int count_lanes(uint64_t bits) { return __builtin_popcountll(bits); }
#define pop_lane(bits) ({ int first = first_lane(*(bits)); *(bits) &= *(bits) - 1; first; }) /* of any width */

/* larger and smaller return b when either is NaN, as the x86 instructions do. */
#ifdef X86
PRIMITIVE lane larger(lane a, lane b) { return X86(max_pd)(a, b); }
PRIMITIVE lane smaller(lane a, lane b) { return X86(min_pd)(a, b); }
PRIMITIVE lane root(lane a) { return X86(sqrt_pd)(a); }
#else
PRIMITIVE lane larger(lane a, lane b) { return where(less(b, a), a, b); }
PRIMITIVE lane smaller(lane a, lane b) { return where(less(a, b), a, b); }
PRIMITIVE lane root(lane a) { return (lane){sqrt(a[0]), sqrt(a[1])}; }
#endif
PRIMITIVE lane clip(lane a, lane low, lane high) { return smaller(high, larger(low, a)); }

/* a b + c, rounded once where the instruction set can. */
#if LANES > 2
PRIMITIVE lane madd(lane a, lane b, lane c) { return X86(fmadd_pd)(a, b, c); }
PRIMITIVE singles madd_singles(singles a, singles b, singles c) { return X86(fmadd_ps)(a, b, c); }
#elif defined(__aarch64__)
#include <arm_neon.h>
PRIMITIVE lane madd(lane a, lane b, lane c) { return (lane)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b); }
PRIMITIVE singles madd_singles(singles a, singles b, singles c) {
    return (singles)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}
#else
PRIMITIVE lane madd(lane a, lane b, lane c) { return a * b + c; }
PRIMITIVE singles madd_singles(singles a, singles b, singles c) { return a * b + c; }
#endif

/* a b, but 0 where either is, even if the other is not finite. */
PRIMITIVE lane guarded_product(lane a, lane b) { return (lane)((mask)(a * b) & (mask)(a != 0) & (mask)(b != 0)); }
PRIMITIVE singles guarded_product_singles(singles a, singles b) {
    return (singles)((picks)(a * b) & (picks)(a != 0) & (picks)(b != 0));
}

/* 1 / sqrt(a) to 2 ulp, for a positive and finite. */
PRIMITIVE lane inverse_root(lane a) {
#if LANES == 8
    lane r = _mm512_rsqrt14_pd(a); /* each Newton step doubles its 14 bits */
    for (int step = 0; step < 2; step++) r = madd(0.5 * r, madd(-a * r, r, splat(1)), r);
    return r;
#else
    return 1 / root(a);
#endif
}

/* A lane in single precision, in the lower half of a vector; and LANES floats as a lane. */
PRIMITIVE singles narrow(lane a) {
#if LANES == 8
    return _mm512_castps256_ps512(_mm512_cvtpd_ps(a));
#elif LANES == 4
    return _mm256_castps128_ps256(_mm256_cvtpd_ps(a));
#else
    return (singles){a[0], a[1]};
#endif
}

PRIMITIVE lane widen(const float *source) {
#if LANES > 2
    return X86(cvtps_pd)(*(const unaligned_half *)source);
#else
    return (lane){source[0], source[1]};
#endif
}

/* Word i of the result is word indices[i] of the values. */
PRIMITIVE singles rearrange_singles(singles values, picks indices) {
#if LANES == 8
    return _mm512_permutexvar_ps((__m512i)indices, values);
#elif LANES == 4
    return _mm256_permutevar8x32_ps(values, (__m256i)indices);
#else
    picks words = (picks)values;
    return (singles)(picks){words[indices[0]], words[indices[1]], words[indices[2]], words[indices[3]]};
#endif
}

PRIMITIVE lane rearrange(lane values, picks indices) { return (lane)rearrange_singles((singles)values, indices); }

/* The first, or the second, halves of a and b, taking turns. */
#if LANES == 8
#define ZIP(a, b, i) a[i], b[i], a[i + 1], b[i + 1], a[i + 2], b[i + 2], a[i + 3], b[i + 3]
#elif LANES == 4
#define ZIP(a, b, i) a[i], b[i], a[i + 1], b[i + 1]
#else
#define ZIP(a, b, i) a[i], b[i]
#endif
PRIMITIVE lane zip_low(lane a, lane b) { return (lane){ZIP(a, b, 0)}; }
PRIMITIVE lane zip_high(lane a, lane b) { return (lane){ZIP(a, b, LANES / 2)}; }

/* What the search for starts and the shortcut need of single precision. Sets of places are integers, as of lanes. */
PRIMITIVE unsigned below(singles a, singles b) {
#if LANES == 8
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#elif defined(X86)
    return X86(movemask_ps)((singles)(a < b));
#else
    picks bits = (a < b) & (picks){1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

PRIMITIVE singles either(unsigned places, singles a, singles b) {
#if LANES == 8
    return _mm512_mask_blend_ps(places, b, a);
#else
    picks bit;
    for (int i = 0; i < 2 * LANES; i++) bit[i] = 1 << i;
    return (singles)where((mask)((bit & (int)places) == bit), (lane)a, (lane)b);
#endif
}

#ifdef X86
PRIMITIVE singles larger_singles(singles a, singles b) { return X86(max_ps)(a, b); }
PRIMITIVE singles smaller_singles(singles a, singles b) { return X86(min_ps)(a, b); }
#else
PRIMITIVE singles larger_singles(singles a, singles b) { return (singles)where((mask)(a > b), (lane)a, (lane)b); }
PRIMITIVE singles smaller_singles(singles a, singles b) { return (singles)where((mask)(a < b), (lane)a, (lane)b); }
#endif

/* Of values that are not negative, the place of the least, judged on all but the last four bits. NaN is greatest. */
PRIMITIVE int place_of_least(singles values) {
    typedef uint32_t keys __attribute__((vector_size(8 * LANES)));
    keys places;
    for (int i = 0; i < 2 * LANES; i++) places[i] = i;
    keys tagged = ((keys)values & ~15u) | places;
#if LANES == 8
    return _mm512_reduce_min_epu32((__m512i)tagged) & 15;
#else
    uint32_t least = tagged[0];
    for (int i = 1; i < 2 * LANES; i++) least = tagged[i] < least ? tagged[i] : least;
    return least & 15;
#endif
}

PRIMITIVE void prefetch(const void *address) { __builtin_prefetch(address); }

#endif

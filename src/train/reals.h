/* A full vector of the numbers of precision.h. */
#include "exp.h"
#include "precision.h"

#ifdef BS_SINGLE
typedef singles reals;
#define splat_reals splat_singles
#define load_reals load_singles
#define store_reals(target, values) (*(unaligned_singles *)(target) = (values))
#define madd_reals madd_singles
#else
typedef lane reals;
#define splat_reals splat
#define load_reals load
#define store_reals store
#define madd_reals madd
#endif

#define REALS ((int)(sizeof(reals) / sizeof(real)))

typedef real quad __attribute__((vector_size(4 * sizeof(real)), may_alias, aligned(sizeof(real))));

/* Transposes a tile of 4 by 4, in two rounds of taking turns. */
PRIMITIVE void transpose_tile(real *out, int64_t out_step, const real *values, int64_t step) {
    quad a = *(const quad *)values, b = *(const quad *)(values + step);
    quad c = *(const quad *)(values + 2 * step), d = *(const quad *)(values + 3 * step);
    quad e = {a[0], c[0], a[1], c[1]}, f = {b[0], d[0], b[1], d[1]};
    quad g = {a[2], c[2], a[3], c[3]}, h = {b[2], d[2], b[3], d[3]};
    *(quad *)out = (quad){e[0], f[0], e[1], f[1]};
    *(quad *)(out + out_step) = (quad){e[2], f[2], e[3], f[3]};
    *(quad *)(out + 2 * out_step) = (quad){g[0], h[0], g[1], h[1]};
    *(quad *)(out + 3 * out_step) = (quad){g[2], h[2], g[3], h[3]};
}

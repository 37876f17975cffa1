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

/* The build of sweep.pyx for a precision, and for the instruction set that load_kernels chose. */
#include <string.h>

#define OFFER_SWEEP(name)                                       \
    void *bs_sweep_##name(void), *bs_single_sweep_##name(void); \
    if (strcmp(isa, #name) == 0) return single ? bs_single_sweep_##name() : bs_sweep_##name();

static void *sweep_for(const char *isa, int single) {
#ifdef BS_HAS_AVX512
    OFFER_SWEEP(avx512)
#endif
#ifdef BS_HAS_AVX2
    OFFER_SWEEP(avx2)
#endif
#ifdef BS_HAS_BASELINE
    OFFER_SWEEP(baseline)
#endif
    return NULL;
}

/* Choosing how to save the vector registers on this processor. */
#include "guest/hook/vectors.h"

#include <cpuid.h>

#include "guest/hook/failure.h"

#define FEATURES_LEAF 7

int vectors_method;

/* On Intel's cores from before VBMI2, 512-bit instructions slow all other code for a while. */
static int has_cheap_avx512(void)
{
    unsigned a, b, c, d;
    return __get_cpuid_count(FEATURES_LEAF, 0, &a, &b, &c, &d) && b & bit_AVX512BW &&
           c & bit_AVX512VBMI2;
}

void vectors_prepare(void)
{
    unsigned a, b, c, d, enabled;
    __cpuid(1, a, b, c, d);
    if (!(c & bit_OSXSAVE))
        give_up("ENVFUZZ_HOOK needs a processor with XSAVE");
    __asm__("xgetbv" : "=a"(enabled), "=d"(d) : "c"(0));
    if (!(enabled & STATE_AVX))
        return;
    if (!(enabled & STATE_AVX512))
        vectors_method = SAVE_AVX_BY_MOVES;
    else if (has_cheap_avx512())
        vectors_method = SAVE_AVX512_BY_MOVES;
}

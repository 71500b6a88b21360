/* Choosing how to save the vector registers on this processor. */
#include "preload/vectors.h"

#include <cpuid.h>

#include "preload/failure.h"

#define FEATURES_LEAF 7

int vectors_method;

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
    else if (__get_cpuid_count(FEATURES_LEAF, 0, &a, &b, &c, &d) && b & bit_AVX512BW)
        vectors_method = SAVE_AVX512_BY_MOVES;
}

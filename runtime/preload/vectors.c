/* Choosing how to save the vector registers on this processor. */
#include "preload/vectors.h"

#include <cpuid.h>

#include "preload/failure.h"

#define FEATURES_LEAF 7
#define XSAVE_LEAF 13
#define REPORTS_STATE_IN_USE 4
#define STATE_AVX 4

int vectors_method;

void vectors_prepare(void)
{
    unsigned a, b, c, d, enabled;
    __cpuid(1, a, b, c, d);
    if (!(c & bit_OSXSAVE))
        give_up("ENVFUZZ_HOOK needs a processor with XSAVE");
    __asm__("xgetbv" : "=a"(enabled), "=d"(d) : "c"(0));
    __cpuid_count(XSAVE_LEAF, 1, a, b, c, d);
    if (!(a & REPORTS_STATE_IN_USE) || !(enabled & STATE_AVX))
        return;
    __cpuid_count(FEATURES_LEAF, 0, a, b, c, d);
    if (!(enabled & STATE_AVX512))
        vectors_method = SAVE_AVX_BY_MOVES;
    else if (b & bit_AVX512BW)
        vectors_method = SAVE_AVX512_BY_MOVES;
}

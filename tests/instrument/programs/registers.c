/* Compares all state before and after libc's getppid, which is only `mov; syscall; ret`. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define ARITHMETIC_AND_DIRECTION 0xcd5
#define ROUND_UP_AND_MASK_ALL 0x5f80

/* probe.S has the same layout. */
struct state {
    uint64_t general[12], flags, red_zone[16], masks[8];
    uint32_t mxcsr, x87_status;
    uint8_t vectors[32][64];
} before, after;
int has_avx512, fills_upper_halves;

void probe(void);

/* wide has a bit for each of the first 16 registers whose upper halves are in use. */
static void fill(uint64_t flags, unsigned wide)
{
    for (size_t i = 0; i < sizeof before; i++)
        ((uint8_t *)&before)[i] = i * 7 + i / 256 + 1;
    for (int n = 0; n < 16; n++) {
        size_t width = !(wide >> n & 1) ? 16 : has_avx512 ? 64 : 32;
        memset(before.vectors[n] + width, 0, 64 - width);
    }
    fills_upper_halves = wide;
    before.flags = flags;
    before.mxcsr = ROUND_UP_AND_MASK_ALL;
    before.x87_status = 0;
    after = before;
}

#define CHECK(field)                                                                               \
    if (memcmp(&before.field, &after.field, sizeof before.field))                                  \
    puts(#field " changed")

int main(void)
{
    static const uint64_t flags[] = {0, ARITHMETIC_AND_DIRECTION, 0x841, 0x494};
    has_avx512 = __builtin_cpu_supports("avx512bw");
    for (int round = 0; round < 24; round++) {
        fill(flags[round % 4], round < 16 ? 1 << round : round < 20 ? 0 : 0xffff);
        probe();
        after.flags &= ARITHMETIC_AND_DIRECTION;
        CHECK(general);
        CHECK(flags);
        CHECK(red_zone);
        CHECK(masks);
        CHECK(mxcsr);
        CHECK(x87_status);
        CHECK(vectors);
    }
    puts("checked");
}

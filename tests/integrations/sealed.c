/* A harness whose inputs end in a hash of the rest, with mutators that keep it right. It aborts on
 * a wrong hash, and traps if the rest has both "B!" and the mark that only its crossover makes. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MARK "\xf1spliced"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

static uint64_t hash(const uint8_t *data, size_t size)
{
    uint64_t sum = 0;
    while (size--)
        sum = (sum ^ sum >> 29) * 0x9e3779b97f4a7c15 + *data++;
    return sum;
}

static size_t seal(uint8_t *data, size_t size)
{
    uint64_t sum = hash(data, size);
    return memcpy(data + size, &sum, 8), size + 8;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
    (void)seed;
    return limit < 9 ? 0 : seal(data, LLVMFuzzerMutate(data, size > 8 ? size - 8 : 1, limit - 8));
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t limit, unsigned seed)
{
    (void)second, (void)second_size, (void)seed;
    if (size < 8 || size + 8 > limit)
        return 0;
    uint64_t mark = hash((const uint8_t *)MARK, 8);
    memcpy(out, first, size - 8), memcpy(out + size - 8, &mark, 8);
    return seal(out, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    const volatile uint8_t *data = input;
    uint64_t given, last;
    if (size < 10)
        return 0;
    memcpy(&given, input + size - 8, 8);
    if (given != hash(input, size - 8))
        abort();
    if (data[0] != 'B' || data[1] != '!' || size < 18)
        return 0;
    /* Hashed again, so that watching the comparison does not give the mark away. */
    last = hash((const uint8_t *)MARK, 8);
    if (hash(input + size - 16, 8) == hash((uint8_t *)&last, 8))
        __builtin_trap();
    return 0;
}

/* A harness that crashes on a word of which it holds only a hash, so no comparison gives it away.
 */
#include <stdint.h>
#include <stdlib.h>

#define WORD_SIZE 11
#define WORD_HASH 0xeb54116fbd33227a /* of "open sesame" */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t start = 0; start + WORD_SIZE <= size; start++) {
        uint64_t hash = 0;
        for (size_t i = 0; i < WORD_SIZE; i++)
            hash = (hash ^ data[start + i]) * 0x100000001b3;
        if (hash == WORD_HASH)
            abort();
    }
    return 0;
}

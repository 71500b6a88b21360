/* A custom mutator for byte_chain.c. Macros choose which functions it has. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint8_t answer[] = "FuZz!\x99";

void *afl_custom_init(void *afl, unsigned seed)
{
    return (void)afl, (void)seed, answer;
}

void afl_custom_deinit(void *state)
{
    fprintf(stderr, "deinit %d\n", state == answer);
}

void afl_custom_queue_get(void)
{
}

#ifdef POST_PROCESS
size_t afl_custom_post_process(void *state, uint8_t *data, size_t size, uint8_t **result)
{
    return *result = memcpy(data, state, size < 6 ? size : 6), size;
}
#else
size_t afl_custom_fuzz(void *state, uint8_t *data, size_t size, uint8_t **result, uint8_t *donor,
                       size_t donor_size, size_t limit)
{
#ifdef DIES
    abort();
#endif
    int is_sane = size && size <= limit && data && donor && donor_size;
    return *result = state, is_sane ? 6 : 0;
}
#endif

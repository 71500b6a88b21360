/* Finding a value in the input, however it is spelt there, and spelling another in the same way. */
#pragma once
#include "fuzz/corpus/queue.h"
#include "fuzz/feedback/operands.h"

struct value {
    uint8_t size;
    bool is_integer;
    uint8_t bytes[DIGEST_LIMIT];
};

/* The messages that a run has read and that may be changed. */
struct haystack {
    uint32_t count, messages[TARGET_LIMIT + 1];
    struct bytes bytes[TARGET_LIMIT + 1];
    /* Values tend to be checked in their order in the input, so a search starts after the last. */
    uint32_t last, last_end;
};

struct match {
    uint32_t which, at, size; /* in the haystack */
    uint32_t used;            /* how many bytes of the value it stands for */
    uint32_t new_size;
    uint8_t new_bytes[2 * DIGEST_LIMIT];
};

void haystack_fill(struct haystack *haystack, const struct patch *patch, uint32_t first,
                   const uint32_t *targets, uint32_t target_count);
bool haystack_has(struct haystack *haystack, const struct value *value);
/* Of a string of bytes it may find only the start. `new` has the same size as `old`. */
bool haystack_find(struct haystack *haystack, const struct value *old, const struct value *new,
                   struct match *match);
/* As it is in memory, but for its first or its last byte. */
bool haystack_has_most(struct haystack *haystack, const struct value *value);

/* An index of the input, with which a throwaway fork finds where the bytes that it sees are from.
 */
#pragma once
#include "fuzz/corpus/queue.h"

#define PAYLOAD_LIMIT 104

struct replacement {
    uint64_t site; /* of the call that a payload is meant for; 0 if it is none */
    uint32_t slot; /* the same for each try of this replacement at this comparison */
    uint32_t message, offset;
    uint8_t old_size, size;
    bool needs_whole_run; /* the comparison comes after an exit point */
    bool keeps_lengths;
    uint8_t bytes[PAYLOAD_LIMIT];
};

/* The replacements that are waiting to be tried. */
struct replacements {
    const struct entry *entry;
    bool entry_needs_force, entry_is_slow;
    uint64_t time_used;
    uint32_t count, taken;
    struct replacement list[REPLACEMENT_LIMIT];
};

/* Before any fork. */
void replacements_start(void);
void replacements_start_job(void);
bool replacements_are_left(struct replacements *replacements);
const struct replacement *replacements_take(struct replacements *replacements);
/* Never tries this replacement again. For one that caused a timeout, as a huge size will. */
void replacements_give_up(const struct replacement *replacement);

/* Empties the list, for the forks that follow. */
void input_prepare(struct replacements *replacements, const struct snapshot_point *snapshot_point,
                   const struct entry *entry);
/* The rest is for such a fork, which begins with this. */
void input_begin(void);
/* Ends the fork once it has done its share of work, or has filled the list. */
void input_charge(uint32_t steps);
/* The length of the longest prefix of a pattern whose byte pairs all occur in the input. */
size_t input_plausible_size(struct bytes pattern);
/* Whether the byte occurs too often for all its places to be tried. */
bool input_is_common(uint8_t byte);
/* Where the pattern occurs in the input, queues a replacement of old_size bytes by new_bytes. */
bool input_replace(uint64_t place, struct bytes pattern, size_t old_size, struct bytes new_bytes);

/* The length of the longest prefix that an untrusted message holds, and that message's flags. */
size_t input_longest(struct bytes pattern, uint32_t *flags);
bool input_has_typed(void);
/* Queues a replacement of the pattern, wherever an untrusted message holds it. */
void input_add_payload(uint64_t site, struct bytes pattern, struct bytes payload);

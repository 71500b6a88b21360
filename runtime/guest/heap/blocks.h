/* Slots of memory, and the record of the block that each holds. Records lie apart from the heap,
 * where no overflow reaches them.
 *
 *     | zone | the block's bytes | zone, and what is left of the slot |
 *     ^ slot ^ start             ^ end                                ^ slot + span
 */
#pragma once
#include "include/basics.h"
#include "include/checker.h"

enum block_state {
    BLOCK_SPARE, /* unused; its zones hold no valid poison */
    BLOCK_LIVE,
    BLOCK_FREED,
};

struct block {
    uint8_t *slot;
    uint64_t span, size;
    uint32_t offset;
    uint32_t next; /* the number of the next block of its list */
    uint32_t allocated_by, freed_by;
    uint8_t state;
    bool is_used; /* the slot may hold more than zeros */
};

static inline uint8_t *block_start(const struct block *block)
{
    return block->slot + block->offset;
}

static inline uint8_t *block_end(const struct block *block)
{
    return block_start(block) + block->size;
}

/* The lock is recursive, since signal handlers and fork handlers allocate too. */
void blocks_lock(void);
void blocks_unlock(void);

/* With the lock held. A spare block with a span of at least this, or NULL. */
struct block *block_take(uint64_t span);
/* With the lock held. If the slot is a mapping, releases its memory from kept_end on. */
void block_trim(struct block *block, const uint8_t *kept_end);
/* With the lock held. */
void block_give_back(struct block *block);

/* Numbers start at 1. */
uint32_t block_number(const struct block *block);
struct block *block_numbered(uint32_t number);

/* The block whose slot holds the address, or NULL. */
struct block *block_at(const void *address);
/* Visits the blocks of the heap that reach into a range, in order. */
void blocks_visit_heap(uint64_t from, uint64_t to,
                       void (*visit)(const struct block *, uint64_t from, uint64_t to));
void blocks_visit_mapped(void (*visit)(const struct block *, uint64_t from, uint64_t to));

/* What the heap checker shares with the runtime. */
extern struct checker checker __attribute__((visibility("hidden")));

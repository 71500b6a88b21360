/* A sweep can interrupt any instruction, so poison is written before a block's state changes. */
#include "guest/heap/heap.h"

#include <malloc.h>

#include "guest/heap/next.h"
#include "guest/heap/tuning.h"
#include "guest/heap/report.h"
#include "guest/heap/zones.h"

#define LARGEST_ALIGNMENT (1UL << 30)

static struct {
    uint32_t oldest, newest;
    uint64_t charge;
} quarantine;

static void set_state(struct block *block, enum block_state state)
{
    __atomic_store_n(&block->state, state, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* From this offset on, the program has yet to write it. */
static void fill_fresh(struct block *block, uint64_t from)
{
    static uint64_t count;
    if (!checker.fills || from >= block->size)
        return;
    uint64_t number = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
    if (number == checker.last_block)
        report_fresh(block);
    bytes_fill(block_start(block) + from, number <= checker.filled_count ? checker.fill : 0,
               MIN(block->size - from, FILL_LIMIT));
}

static void *allocate(uint64_t size, uint64_t alignment, bool is_zeroed, uint32_t trace)
{
    uint64_t zone = zone_width(size);
    alignment = MAX(alignment, USUAL_ALIGNMENT);
    bool is_possible = size <= INT64_MAX && alignment <= LARGEST_ALIGNMENT;
    blocks_lock();
    struct block *block =
        is_possible ? block_take(size + 2 * zone + alignment - USUAL_ALIGNMENT) : NULL;
    blocks_unlock();
    if (!block) {
        errno = ENOMEM;
        return NULL;
    }
    block->offset = ROUND_UP((uint64_t)block->slot + zone, alignment) - (uint64_t)block->slot;
    block->size = size;
    block->allocated_by = trace;
    if (is_zeroed && block->is_used)
        bytes_fill(block_start(block), 0, size);
    if (!is_zeroed)
        fill_fresh(block, 0);
    block->is_used = true;
    zones_lay(block);
    set_state(block, BLOCK_LIVE);
    return block_start(block);
}

void *heap_allocate(uint64_t size, uint64_t alignment, bool is_zeroed, struct frame caller)
{
    return allocate(size, alignment, is_zeroed, trace_take(caller));
}

static uint64_t charge_of(const struct block *block)
{
    return MIN(block->size + 2 * NARROWEST_ZONE, QUARANTINE_CHARGE_LIMIT);
}

static void release_oldest(void)
{
    struct block *block = block_numbered(quarantine.oldest), as_it_was = *block;
    quarantine.oldest = block->next;
    quarantine.charge -= charge_of(block);
    zones_verify(block);
    set_state(block, BLOCK_SPARE);
    zones_clear(&as_it_was);
    block_give_back(block);
}

static void insist_on_live(const struct block *block, void *pointer, const char *culprit)
{
    if (!block || block->state != BLOCK_LIVE || pointer != block_start(block))
        report_free(block, pointer, culprit);
    zones_verify(block);
}

static void retire(struct block *block, void *pointer, uint32_t trace)
{
    int saved_errno = errno;
    blocks_lock();
    insist_on_live(block, pointer, "free");
    block->freed_by = trace;
    uint8_t *poison_end = zones_poison_content(block);
    set_state(block, BLOCK_FREED);
    block_trim(block, poison_end);
    block->next = 0;
    *(quarantine.oldest ? &block_numbered(quarantine.newest)->next : &quarantine.oldest) =
        block_number(block);
    quarantine.newest = block_number(block);
    quarantine.charge += charge_of(block);
    while (quarantine.charge > QUARANTINE_SIZE)
        release_oldest();
    blocks_unlock();
    errno = saved_errno;
}

/* A program that links to another allocator can get blocks from it under other names. */
static bool is_foreign(const struct block *block)
{
    return (!block || !block->offset) && next_is_other_allocator();
}

void heap_free(void *pointer, struct frame caller)
{
    if (!pointer)
        return;
    struct block *block = block_at(pointer);
    if (is_foreign(block))
        NEXT(free)(pointer);
    else
        retire(block, pointer, trace_take(caller));
}

static bool can_stay(const struct block *block, uint64_t size, uint64_t alignment)
{
    uint64_t room = block->span - block->offset - NARROWEST_ZONE;
    return size > ALWAYS_MOVED && size <= room && size > room / 2 &&
           (uint64_t)block_start(block) % alignment == 0;
}

void *heap_resize(void *pointer, uint64_t size, uint64_t alignment, bool is_zeroed,
                  struct frame caller)
{
    if (!pointer)
        return heap_allocate(size, alignment, is_zeroed, caller);
    struct block *block = block_at(pointer);
    if (is_foreign(block))
        return NEXT(realloc)(pointer, size);
    insist_on_live(block, pointer, "realloc");
    uint32_t trace = trace_take(caller);
    if (!is_zeroed && can_stay(block, size, alignment)) {
        blocks_lock();
        set_state(block, BLOCK_SPARE);
        zones_clear(block);
        uint64_t old_size = block->size;
        block->size = size;
        block->allocated_by = trace;
        fill_fresh(block, old_size);
        zones_lay(block);
        set_state(block, BLOCK_LIVE);
        blocks_unlock();
        return pointer;
    }
    void *moved = allocate(size, alignment, is_zeroed, trace);
    if (moved) {
        bytes_copy(moved, pointer, MIN(size, block->size));
        retire(block, pointer, trace);
    }
    return moved;
}

uint64_t heap_size(void *pointer)
{
    const struct block *block = block_at(pointer);
    if (pointer && is_foreign(block))
        return NEXT(malloc_usable_size)(pointer);
    return block && block->state == BLOCK_LIVE ? block->size : 0;
}

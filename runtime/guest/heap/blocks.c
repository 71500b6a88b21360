/* Slots of all sizes are allocated consecutively from the program break. A fuzzed run then writes
 * to few pages, and the heap grows without a real syscall. */
#include "guest/heap/blocks.h"

#include <sched.h>
#include <unistd.h>

#include "guest/heap/tuning.h"

#define GRANULE 256
#define EVEN_CLASSES 16 /* of 16, 32, ... 256 bytes. Then come four for each doubling. */
#define CLASS_COUNT 80
#define LARGEST_SPAN (1UL << 46)

struct checker checker;

static struct {
    void *owner;
    uint32_t depth;
    /* The heap's blocks, in order of address, and then those that are mappings. */
    struct block *blocks;
    uint32_t count;
    uint32_t *first_in_granule;
    uint64_t start, used, end;
    uint32_t spare[CLASS_COUNT];
    struct {
        uint32_t *sorted, count, made, spare;
        uint64_t lowest, highest;
    } mapped;
} heap;

void blocks_lock(void)
{
    void *self, *nobody = NULL;
    __asm__("mov %%fs:0, %0" : "=r"(self));
    while (!__atomic_compare_exchange_n(&heap.owner, &nobody, self, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED) &&
           nobody != self) {
        nobody = NULL;
        sched_yield();
    }
    heap.depth++;
}

void blocks_unlock(void)
{
    if (!--heap.depth)
        __atomic_store_n(&heap.owner, NULL, __ATOMIC_RELEASE);
}

uint32_t block_number(const struct block *block)
{
    return block - heap.blocks;
}

struct block *block_numbered(uint32_t number)
{
    return &heap.blocks[number];
}

static bool is_mapped(const struct block *block)
{
    return block_number(block) >= BLOCK_LIMIT;
}

static void *map(uint64_t size, int flags)
{
    void *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static bool open_tables(void)
{
    uint64_t records = BLOCK_LIMIT + MAPPED_BLOCK_LIMIT, granules = HEAP_LIMIT / GRANULE;
    uint64_t size = records * sizeof(struct block) + (granules + MAPPED_BLOCK_LIMIT) * 4;
    if (!(heap.blocks = map(size, MAP_NORESERVE)))
        return false;
    heap.first_in_granule = (uint32_t *)(heap.blocks + records);
    heap.mapped.sorted = heap.first_in_granule + granules;
    heap.start = heap.used = heap.end = ROUND_UP((uint64_t)sbrk(0), GRANULE);
    heap.mapped.lowest = UINT64_MAX;
    return true;
}

/* Rounds the span up to that of its class. */
static unsigned class_of(uint64_t *span)
{
    if (*span <= EVEN_CLASSES * 16)
        return (*span = ROUND_UP(*span, 16)) / 16;
    unsigned shift = 61 - __builtin_clzl(*span - 1);
    *span = ROUND_UP(*span, 1UL << shift);
    return EVEN_CLASSES + 4 * (shift - 6) + (*span >> shift) - 4;
}

static struct block *append(uint64_t span)
{
    uint32_t number = heap.count + 1;
    uint64_t offset = heap.used - heap.start;
    heap.blocks[number] = (struct block){.slot = (uint8_t *)heap.used, .span = span};
    for (uint64_t at = ROUND_UP(offset, GRANULE); at < offset + span; at += GRANULE)
        heap.first_in_granule[at / GRANULE] = number;
    heap.count = number;
    /* Other threads look blocks up without the lock. */
    __atomic_store_n(&heap.used, heap.used + span, __ATOMIC_RELEASE);
    return &heap.blocks[number];
}

static bool grow(uint64_t span)
{
    uint64_t step = ROUND_UP(span + HEAP_STEP, PAGE), start = (uint64_t)sbrk(step);
    if (start == (uint64_t)-1 || start + step - heap.start > HEAP_LIMIT)
        return false;
    /* Memory that the program took with brk itself becomes a slot that is never used. */
    if (start > heap.end)
        append(ROUND_UP(start, 16) - heap.used);
    heap.end = start + step;
    return true;
}

static struct block *cut(uint64_t span)
{
    /* Zeros follow the last slot, to stop a string function that has run off its block. */
    bool fits = heap.used + span + GRANULE <= heap.end;
    return heap.count + 2 < BLOCK_LIMIT && (fits || grow(span)) ? append(span) : NULL;
}

/* The index of the first mapped block that ends after the address. */
static uint32_t mapped_index(uint64_t address)
{
    uint32_t low = 0, high = heap.mapped.count;
    while (low < high) {
        const struct block *middle = &heap.blocks[heap.mapped.sorted[(low + high) / 2]];
        if ((uint64_t)middle->slot + middle->span > address)
            high = (low + high) / 2;
        else
            low = (low + high) / 2 + 1;
    }
    return low;
}

static struct block *take_mapping(uint64_t span)
{
    uint8_t *slot = heap.mapped.count < MAPPED_BLOCK_LIMIT ? map(span, 0) : NULL;
    if (!slot)
        return NULL;
    uint32_t number = heap.mapped.spare ?: BLOCK_LIMIT + heap.mapped.made++;
    heap.mapped.spare = heap.blocks[number].next;
    heap.blocks[number] = (struct block){.slot = slot, .span = span};
    uint32_t index = mapped_index((uint64_t)slot);
    for (uint32_t i = heap.mapped.count++; i > index; i--)
        heap.mapped.sorted[i] = heap.mapped.sorted[i - 1];
    heap.mapped.sorted[index] = number;
    heap.mapped.lowest = MIN(heap.mapped.lowest, (uint64_t)slot);
    heap.mapped.highest = MAX(heap.mapped.highest, (uint64_t)slot + span);
    return &heap.blocks[number];
}

struct block *block_take(uint64_t span)
{
    if (span > LARGEST_SPAN || (!heap.blocks && !open_tables()))
        return NULL;
    unsigned class = class_of(&span);
    if (span > LARGEST_HEAP_SLOT)
        return take_mapping(span);
    if (!heap.spare[class])
        return cut(span);
    struct block *block = &heap.blocks[heap.spare[class]];
    heap.spare[class] = block->next;
    return block;
}

void block_trim(struct block *block, const uint8_t *kept_end)
{
    uint64_t span = block->span, kept = ROUND_UP(kept_end - block->slot + 1, PAGE);
    if (is_mapped(block) && kept < span) {
        block->span = kept;
        munmap(block->slot + kept, span - kept);
    }
}

void block_give_back(struct block *block)
{
    uint32_t *list = is_mapped(block) ? &heap.mapped.spare : &heap.spare[class_of(&block->span)];
    block->state = BLOCK_SPARE;
    block->next = *list;
    *list = block_number(block);
    if (!is_mapped(block))
        return;
    for (uint32_t i = mapped_index((uint64_t)block->slot) + 1; i < heap.mapped.count; i++)
        heap.mapped.sorted[i - 1] = heap.mapped.sorted[i];
    heap.mapped.count--;
    munmap(block->slot, block->span);
}

static __attribute__((noinline)) struct block *mapped_at(uint64_t address)
{
    blocks_lock();
    uint32_t index = mapped_index(address);
    struct block *block =
        index < heap.mapped.count ? &heap.blocks[heap.mapped.sorted[index]] : NULL;
    blocks_unlock();
    return block && (uint64_t)block->slot <= address ? block : NULL;
}

struct block *block_at(const void *pointer)
{
    uint64_t address = (uint64_t)pointer;
    if (address >= __atomic_load_n(&heap.used, __ATOMIC_ACQUIRE) || address < heap.start) {
        bool is_among_mapped = address < heap.mapped.highest && address >= heap.mapped.lowest;
        return is_among_mapped ? mapped_at(address) : NULL;
    }
    struct block *block = &heap.blocks[heap.first_in_granule[(address - heap.start) / GRANULE]];
    while (address - (uint64_t)block->slot >= block->span)
        block++;
    return block;
}

void blocks_visit_heap(uint64_t from, uint64_t to,
                       void (*visit)(const struct block *, uint64_t, uint64_t))
{
    from = MAX(from, heap.start), to = MIN(to, heap.used);
    if (from >= to)
        return;
    const struct block *last = block_at((void *)to - 1);
    for (const struct block *block = block_at((void *)from); block <= last; block++)
        visit(block, from, to);
}

void blocks_visit_mapped(void (*visit)(const struct block *, uint64_t, uint64_t))
{
    for (uint32_t i = 0; i < heap.mapped.count; i++)
        visit(&heap.blocks[heap.mapped.sorted[i]], 0, UINT64_MAX);
}

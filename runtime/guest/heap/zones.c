/* Laying and verifying poison. */
#include "guest/heap/zones.h"

#include <emmintrin.h>

#include "include/checker.h"
#include "guest/heap/tuning.h"
#include "guest/heap/report.h"

/* Below this a loop beats the start-up cost of a string instruction. */
#define SHORT_RUN 512
#define LANE sizeof(__m128i)

struct stretch {
    uint8_t *from, *to;
};

void bytes_fill(void *to, uint8_t value, uint64_t size)
{
    if (size > SHORT_RUN) {
        __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(value) : "memory");
    } else if (size >= LANE) {
        for (uint64_t done = 0; done < size - LANE; done += LANE)
            _mm_storeu_si128(to + done, _mm_set1_epi8(value));
        _mm_storeu_si128(to + size - LANE, _mm_set1_epi8(value));
    } else {
        while (size--)
            ((uint8_t *)to)[size] = value;
    }
}

void bytes_copy(void *to, const void *from, uint64_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

uint64_t zone_width(uint64_t size)
{
    uint64_t wanted = ROUND_DOWN(size / BLOCK_TO_ZONE_RATIO, NARROWEST_ZONE);
    return MAX(NARROWEST_ZONE, MIN(wanted, WIDEST_ZONE));
}

static struct stretch zone_before(const struct block *block)
{
    uint8_t *start = block_start(block);
    return (struct stretch){start - MIN(block->offset, WIDEST_ZONE), start};
}

static struct stretch zone_after(const struct block *block)
{
    uint8_t *end = block_end(block);
    return (struct stretch){end, MIN(end + WIDEST_ZONE, block->slot + block->span)};
}

/* A small freed block is poison from the start of one zone to the end of the other. */
static struct stretch all_of_freed(const struct block *block)
{
    uint8_t *limit = block_start(block) + FREED_POISON_LIMIT;
    return (struct stretch){zone_before(block).from, MIN(zone_after(block).to, limit)};
}

static void fill(struct stretch stretch, uint8_t value)
{
    bytes_fill(stretch.from, value, stretch.to - stretch.from);
}

void zones_lay(const struct block *block)
{
    fill(zone_before(block), POISON);
    fill(zone_after(block), POISON);
}

uint8_t *zones_poison_content(const struct block *block)
{
    fill(all_of_freed(block), POISON);
    return all_of_freed(block).to;
}

void zones_clear(const struct block *block)
{
    fill(block->state == BLOCK_FREED ? all_of_freed(block) : zone_before(block), 0);
    if (block_end(block) < block->slot + block->span)
        fill(zone_after(block), 0);
}

static bool is_poison(const uint8_t *job)
{
    __m128i same = _mm_cmpeq_epi8(_mm_loadu_si128((void *)job), _mm_set1_epi8((char)POISON));
    return _mm_movemask_epi8(same) == 0xffff;
}

static void verify_between(const struct block *block, uint64_t from, uint64_t to);

static __attribute__((cold)) NORETURN void blame(const struct block *block, const uint8_t *at,
                                                 const uint8_t *end)
{
    /* Damage that reaches the start of the slot may be the tail of a neighbour's overflow. */
    const struct block *previous = at < block->slot + LANE ? block_at(block->slot - 1) : NULL;
    if (previous)
        verify_between(previous, 0, UINT64_MAX);
    while (end[-1] == POISON)
        end--;
    report_damage(block, at, end - at);
}

static inline void verify(const struct block *block, struct stretch stretch, uint64_t from,
                          uint64_t to)
{
    const uint8_t *at = MAX(stretch.from, (uint8_t *)from), *end = MIN(stretch.to, (uint8_t *)to);
    if (at + LANE <= end && is_poison(end - LANE)) {
        while (at + LANE < end && is_poison(at))
            at += LANE;
        if (at + LANE >= end)
            return;
    }
    while (at < end && *at == POISON)
        at++;
    if (at < end)
        blame(block, at, stretch.to);
}

static void verify_between(const struct block *block, uint64_t from, uint64_t to)
{
    if (block->state == BLOCK_FREED) {
        verify(block, all_of_freed(block), from, to);
    } else if (block->state == BLOCK_LIVE) {
        verify(block, zone_before(block), from, to);
        verify(block, zone_after(block), from, to);
    }
}

void zones_verify(const struct block *block)
{
    verify_between(block, 0, UINT64_MAX);
}

void zones_sweep(const uint64_t *pages, uint64_t count)
{
    if (!pages)
        blocks_visit_heap(0, UINT64_MAX, verify_between);
    for (uint64_t i = 0; pages && i < count; i++)
        blocks_visit_heap(pages[i], pages[i] + PAGE, verify_between);
    blocks_visit_mapped(verify_between);
}

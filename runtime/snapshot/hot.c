/* Saving and restoring hot pages, and noticing which ones runs no longer write. */
#include "snapshot/hot.h"

#include "base/arena.h"
#include "intercept/thread.h"

/* A page goes cold once comparing it has cost as much as catching its next write will. These are
 * the logarithms of that many runs, for a page that was caught alone and for one of many. */
#define PATIENCE_ALONE 8
#define PATIENCE_IN_BULK 2
/* A page that is written but ends up unchanged comes straight back. Its patience then doubles. */
#define STRAIGHT_BACK_RUNS 2
#define PATIENCE_LIMIT 12
/* After the first run, one that adds this many pages and this many times those that were hot is
 * not undone: a new executor is cheaper. */
#define GROWTH_LIMIT 512
#define GROWTH_FACTOR 4
/* A page that keeps changing is compared only once in up to two to this many runs. */
#define STREAK_LIMIT 5

typedef uint64_t chunk __attribute__((vector_size(32)));

struct cooled {
    uint16_t run, patience;
};

static struct {
    struct hot_page *pages;
    uint8_t (*copies)[PAGE]; /* the first stays zero */
    uint32_t *free_copies;
    uint32_t count, limit, used_copies, free_count;
    uint16_t runs;
    bool (*differs)(const chunk *page, const chunk *copy);
    struct cooled cooled[1 << 15]; /* by a hash of the address */
} hot;

static inline __attribute__((always_inline, target("sse2"))) bool differs(const chunk *page,
                                                                          const chunk *copy)
{
    for (const chunk *end = page + PAGE / sizeof *page; page < end; page += 16, copy += 16) {
        chunk difference = {0};
#pragma GCC unroll 16
        for (int i = 0; i < 16; i++)
            difference |= page[i] ^ copy[i];
        if (difference[0] | difference[1] | difference[2] | difference[3])
            return true;
    }
    return false;
}

static __attribute__((target("avx2"))) bool differs_avx2(const chunk *page, const chunk *copy)
{
    return differs(page, copy);
}

void hot_start(void)
{
    hot.differs = vectors_have_avx2() ? differs_avx2 : differs;
    hot.limit = HOT_PAGE_LIMIT;
    hot.pages = arena_private(HOT_PAGE_LIMIT * sizeof *hot.pages);
    hot.copies = arena_private((HOT_PAGE_LIMIT + 1UL) * sizeof *hot.copies);
    hot.free_copies = arena_private(HOT_PAGE_LIMIT * sizeof *hot.free_copies);
}

static struct hot_page *first_from(uint64_t address)
{
    uint32_t low = 0, high = hot.count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (hot.pages[middle].address >= address)
            high = middle;
        else
            low = middle + 1;
    }
    return &hot.pages[low];
}

struct hot_pages hot_between(uint64_t start, uint64_t end)
{
    return (struct hot_pages){first_from(start), first_from(end)};
}

uint64_t hot_take_consecutive(struct hot_pages *pages)
{
    uint64_t end = pages->first->address;
    for (; pages->first < pages->end && pages->first->address == end; pages->first++)
        end += PAGE;
    return end;
}

static struct cooled *cooled_at(uint64_t address)
{
    return &hot.cooled[(address / PAGE + hash_step(0, address >> 24)) % COUNT(hot.cooled)];
}

static unsigned patience_of(uint64_t address, bool is_alone)
{
    const struct cooled *cooled = cooled_at(address);
    if (cooled->patience && (uint16_t)(hot.runs - cooled->run) < STRAIGHT_BACK_RUNS)
        return MIN(cooled->patience + 1, PATIENCE_LIMIT);
    return is_alone ? PATIENCE_ALONE : PATIENCE_IN_BULK;
}

bool hot_add(uint64_t start, uint64_t end, const void *content)
{
    uint64_t count = (end - start) / PAGE;
    if (hot.count + count > hot.limit)
        return false;
    struct hot_page *page = first_from(start);
    memmove(page + count, page, (hot.pages + hot.count - page) * sizeof *page);
    hot.count += count;
    for (uint64_t at = start; at < end; at += PAGE, page++) {
        unsigned patience = patience_of(at, count == 1);
        *page = (struct hot_page){at, 0, 1 << patience, patience, 0, 0, true};
        if (!content)
            continue;
        page->copy = hot.free_count ? hot.free_copies[--hot.free_count] : ++hot.used_copies;
        memcpy(hot.copies[page->copy], content + (at - start), PAGE);
    }
    return true;
}

void hot_drop_zeros(uint64_t start, uint64_t end)
{
    struct hot_pages pages = hot_between(start, end);
    if (pages.first == pages.end)
        return;
    memmove(pages.first, pages.end, (hot.pages + hot.count - pages.end) * sizeof *hot.pages);
    hot.count -= pages.end - pages.first;
}

const void *hot_copy(const struct hot_page *page)
{
    return hot.copies[page->copy];
}

/* False if it had not changed. */
static bool restore(struct hot_page *page)
{
    if (page->blind_copies) {
        page->blind_copies--;
    } else if (hot.differs((void *)page->address, hot_copy(page))) {
        page->blind_copies = (1 << page->streak) - 1;
        page->streak += page->streak < STREAK_LIMIT;
        page->idle_runs = 1 << page->patience;
    } else {
        page->streak = 0;
        return false;
    }
    if (page->copy)
        memcpy((void *)page->address, hot_copy(page), PAGE);
    else
        memset((void *)page->address, 0, PAGE);
    return true;
}

bool hot_restore(void)
{
    bool any_is_idle = false;
    hot.runs++;
    hot.limit = MIN(GROWTH_LIMIT + (1 + GROWTH_FACTOR) * hot.count, HOT_PAGE_LIMIT);
    for (struct hot_page *page = hot.pages; page < hot.pages + hot.count; page++)
        if (!page->may_differ || !restore(page))
            any_is_idle |= !--page->idle_runs;
    return any_is_idle;
}

void hot_cool(void (*went_cold)(uint64_t start, uint64_t end, bool held_zeros))
{
    struct hot_page *kept = hot.pages, *end = hot.pages + hot.count;
    for (struct hot_page *page = hot.pages; page < end;) {
        if (page->idle_runs) {
            *kept++ = *page++;
            continue;
        }
        uint64_t start = page->address, next = start;
        bool held_zeros = !page->copy;
        for (; page < end && page->address == next && !page->idle_runs && !page->copy == held_zeros;
             page++, next += PAGE) {
            *cooled_at(next) = (struct cooled){hot.runs, page->patience};
            if (page->copy)
                hot.free_copies[hot.free_count++] = page->copy;
        }
        went_cold(start, next, held_zeros);
    }
    hot.count = kept - hot.pages;
}

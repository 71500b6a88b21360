/* Saving and restoring hot pages, and noticing which ones runs no longer write. */
#include "snapshot/hot.h"

#include "base/arena.h"

/* A page goes cold after this many runs that leave it unchanged. Catching a write costs as much as
 * comparing about 60 pages, so the number doubles each time that a page comes back. */
#define IDLE_RUNS 16
#define DOUBLING_LIMIT 8
/* A page that was found changed is taken to change in this many more runs. */
#define BLIND_COPIES 15

typedef uint64_t chunk __attribute__((vector_size(16)));

static struct {
    struct hot_page *pages;
    uint8_t (*copies)[PAGE]; /* the first stays zero */
    uint32_t *free_copies;
    uint32_t count, used_copies, free_count;
    uint8_t doublings[1 << 15]; /* by a hash of the address */
} hot;

void hot_start(void)
{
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

static uint8_t *doublings_of(uint64_t address)
{
    return &hot.doublings[(address / PAGE + hash_step(0, address >> 24)) % COUNT(hot.doublings)];
}

bool hot_add(uint64_t start, uint64_t end, const void *content)
{
    uint64_t count = (end - start) / PAGE;
    if (hot.count + count > HOT_PAGE_LIMIT)
        return false;
    struct hot_page *page = first_from(start);
    memmove(page + count, page, (hot.pages + hot.count - page) * sizeof *page);
    hot.count += count;
    for (uint64_t at = start; at < end; at += PAGE, page++) {
        *page = (struct hot_page){at, 0, IDLE_RUNS << *doublings_of(at), 0, true};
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

static __attribute__((target("sse2"))) bool differs(const chunk *page, const chunk *copy)
{
    for (const chunk *end = page + PAGE / sizeof *page; page < end; page += 16, copy += 16) {
        chunk difference = {0};
#pragma GCC unroll 16
        for (int i = 0; i < 16; i++)
            difference |= page[i] ^ copy[i];
        if (difference[0] | difference[1])
            return true;
    }
    return false;
}

/* False if it had not changed. */
static bool restore(struct hot_page *page)
{
    if (page->blind_copies) {
        page->blind_copies--;
    } else if (differs((void *)page->address, hot_copy(page))) {
        page->blind_copies = BLIND_COPIES;
        page->idle_runs = IDLE_RUNS << *doublings_of(page->address);
    } else {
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
            *doublings_of(next) += *doublings_of(next) < DOUBLING_LIMIT;
            if (page->copy)
                hot.free_copies[hot.free_count++] = page->copy;
        }
        went_cold(start, next, held_zeros);
    }
    hot.count = kept - hot.pages;
}

/* A cold page holds what it held at the snapshot, and is never really writable. */
#include "snapshot/pages.h"

#include <sys/sysinfo.h>

#include "base/arena.h"
#include "base/report.h"
#include "base/sys.h"
#include "load/memory.h"
#include "snapshot/hot.h"

/* A write next to many hot pages makes a quarter as many more hot, up to this many. */
#define AHEAD_LIMIT 256
/* Memory that held zeros goes back to the kernel when this much of it goes cold at once. */
#define RELEASE_SIZE (64 * PAGE)
/* Reading more than this to find the pages with content is slower than replacing the executor. */
#define SWEEP_LIMIT (64UL << 20)

static struct {
    struct mapping *list;
    size_t count;
} aliased;

void pages_start(void)
{
    size_t count = 0;
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        count += piece.is_aliased;
    if (!count)
        return;
    aliased.list = arena_private(count * sizeof *aliased.list);
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        if (piece.is_aliased)
            aliased.list[aliased.count++] = piece;
}

/* x86 has no pages that can be written but not read. */
static int when_cold(int protection)
{
    return protection & PROT_WRITE ? (protection & ~PROT_WRITE) | PROT_READ : protection;
}

static bool really_protect(uint64_t start, uint64_t end, int protection)
{
    return !sys(mprotect, start, end - start, protection);
}

static bool change_protection(struct areas areas, int protection, bool cold_pages_change)
{
    uint64_t start = areas.first->start, end = areas.end[-1].end;
    struct hot_pages pages = hot_between(start, end);
    uint64_t hot_size = (pages.end - pages.first) * PAGE;
    FOR_EACH_AREA(area, areas)
        area->protection = protection;
    if (!(protection & PROT_WRITE))
        return (!cold_pages_change && !hot_size) || really_protect(start, end, protection);
    FOR_EACH_HOT(page, pages)
        page->may_differ = true;
    bool is_done = !cold_pages_change || hot_size == end - start ||
                   really_protect(start, end, when_cold(protection));
    while (is_done && pages.first < pages.end) {
        uint64_t first = pages.first->address;
        is_done = really_protect(first, hot_take_consecutive(&pages), protection);
    }
    return is_done;
}

bool pages_protect(struct areas areas, int protection)
{
    bool any_changes = false, cold_pages_change = false;
    FOR_EACH_AREA(area, areas) {
        any_changes |= area->protection != protection;
        cold_pages_change |= when_cold(area->protection) != when_cold(protection);
    }
    return !any_changes || change_protection(areas, protection, cold_pages_change);
}

bool pages_reset_protection(struct areas areas, int protection)
{
    struct hot_pages pages = hot_between(areas.first->start, areas.end[-1].end);
    if (!(protection & PROT_WRITE))
        FOR_EACH_HOT(page, pages)
            page->may_differ = false;
    return change_protection(areas, protection, true);
}

/* If the page has been written through another mapping, only that one's copy is unchanged. */
static const void *aliased_content(uint64_t page)
{
    const struct mapping *own = aliased.list, *end = aliased.list + aliased.count;
    while (page >= own->end)
        own++;
    for (const struct mapping *other = aliased.list; other < end; other++) {
        uint64_t same = page - own->origin + other->origin;
        struct hot_pages found = hot_between(same, same + PAGE);
        if (other->file == own->file && same >= other->start && same < other->end &&
            found.first < found.end)
            return hot_copy(found.first);
    }
    return (void *)page;
}

static bool is_all_hot(uint64_t start, uint64_t end)
{
    struct hot_pages pages = hot_between(start, end);
    return (uint64_t)(pages.end - pages.first) == (end - start) / PAGE;
}

/* A program that fills a large buffer or stack would otherwise pay for a signal on each page. */
static void look_ahead(const struct area *area, uint64_t *start, uint64_t *end)
{
    uint64_t page = *start;
    for (uint64_t size = 2 * PAGE; size <= AHEAD_LIMIT * PAGE; size *= 2) {
        if (is_all_hot(page - 4 * size, page))
            *end = MIN(page + size, area->end);
        else if (is_all_hot(page + PAGE, page + PAGE + 4 * size))
            *start = MAX(page + PAGE - size, area->start);
        else
            break;
    }
    struct hot_pages below = hot_between(*start, page), above = hot_between(page, *end);
    *start = below.first < below.end ? below.end[-1].address + PAGE : *start;
    *end = above.first < above.end ? above.first->address : *end;
}

bool pages_catch_write(const struct area *area, uint64_t page)
{
    uint64_t start = page, end = page + PAGE;
    /* A page of a file may be past its end, where reading it would raise SIGBUS. */
    if (area->backing == BACKING_ZEROS || area->backing == BACKING_ANONYMOUS)
        look_ahead(area, &start, &end);
    const void *content = area->backing == BACKING_ALIASED ? aliased_content(page)
                          : area->is_swept                 ? NULL
                                                           : (void *)start;
    return hot_add(start, end, content) && really_protect(start, end, area->protection);
}

static bool sweep_page(const struct area *area, uint64_t page)
{
    const uint8_t *bytes = (const uint8_t *)page;
    return is_all_hot(page, page + PAGE) || (!*bytes && !memcmp(bytes, bytes + 1, PAGE - 1)) ||
           (hot_add(page, page + PAGE, bytes) &&
            really_protect(page, page + PAGE, area->protection));
}

/* Then an anonymous page that is not resident has never been written. */
static bool swap_is_unused(void)
{
    struct sysinfo system;
    return !sys(sysinfo, &system) && system.freeswap == system.totalswap;
}

bool pages_sweep(struct area *area)
{
    static uint8_t resident[16384];
    uint64_t read_size = 0, size;
    for (uint64_t at = area->start; at < area->end; at += size) {
        size = MIN(area->end - at, sizeof resident * PAGE);
        if (area->backing != BACKING_ANONYMOUS || sys(mincore, at, size, resident) ||
            !swap_is_unused())
            memset(resident, 1, size / PAGE);
        for (uint64_t i = 0; i < size / PAGE; i++)
            if (resident[i] & 1 &&
                ((read_size += PAGE) > SWEEP_LIMIT || !sweep_page(area, at + i * PAGE)))
                return false;
        if ((read_size += size / PAGE) > SWEEP_LIMIT)
            return false;
    }
    return area->is_swept = true;
}

static void on_cold(uint64_t start, uint64_t end, bool held_zeros)
{
    for (struct area *area = areas_at(start); area->start < end; area++) {
        uint64_t first = MAX(start, area->start), last = MIN(end, area->end);
        area->is_swept &= held_zeros;
        if (area->protection & PROT_WRITE)
            require(sys(mprotect, first, last - first, when_cold(area->protection)),
                    "write-protect a page");
        if (area->backing == BACKING_ZEROS && last - first >= RELEASE_SIZE)
            memory_direct.discard(first, last - first);
    }
}

void pages_cool(void)
{
    hot_cool(on_cold);
}

/* A sorted array of areas. */
#include "snapshot/areas.h"

#include "base/arena.h"

/* The program's mappings and the gaps between them, and as many again for splits. */
#define AREA_LIMIT (1 << 18)
#define SPLITS_BEFORE_MERGING 1024

static struct {
    struct area *list;
    size_t count, merged_count;
} areas;

void areas_start(void)
{
    areas.list = arena_private(AREA_LIMIT * sizeof *areas.list);
    areas.list[areas.count++] = (struct area){.end = UINT64_MAX};
}

struct area *areas_at(uint64_t address)
{
    size_t low = 0, high = areas.count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (areas.list[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return &areas.list[low];
}

struct areas areas_all(void)
{
    return (struct areas){areas.list, areas.list + areas.count};
}

/* Returns the area that starts at the address. */
static struct area *split_at(uint64_t address)
{
    struct area *area = areas_at(address);
    if (area->start == address)
        return area;
    memmove(area + 1, area, (areas.list + areas.count++ - area) * sizeof *area);
    area[0].end = area[1].start = address;
    return area + 1;
}

struct areas areas_between(uint64_t start, uint64_t end)
{
    struct area *first = split_at(start);
    return (struct areas){first, split_at(end)};
}

bool areas_are_full(void)
{
    return areas.count + 8 > AREA_LIMIT;
}

void areas_merge_if_due(void)
{
    if (areas.count < areas.merged_count + SPLITS_BEFORE_MERGING + areas.merged_count / 4)
        return;
    struct area *last = areas.list;
    for (const struct area *next = last + 1; next < areas.list + areas.count; next++) {
        if (next->backing == last->backing && next->original == last->original &&
            next->is_swept == last->is_swept)
            last->end = next->end;
        else
            *++last = *next;
    }
    areas.count = areas.merged_count = last + 1 - areas.list;
}

/* A sorted array of address ranges, in which adjacent ranges with equal attributes are merged. */
#include "load/mappings.h"

/* The kernel's default vm.max_map_count. */
#define MAPPING_LIMIT 65530

static struct {
    size_t count;
    uint64_t writable_size;
    struct mapping list[MAPPING_LIMIT];
} mappings PROGRAM_TABLE;

static size_t index_from(uint64_t address)
{
    size_t low = 0, high = mappings.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (mappings.list[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

const struct mapping *mappings_from(uint64_t address)
{
    size_t index = index_from(address);
    return index < mappings.count ? &mappings.list[index] : NULL;
}

const struct mapping *mappings_at(uint64_t address)
{
    const struct mapping *mapping = mappings_from(address);
    return mapping && mapping->start <= address ? mapping : NULL;
}

bool mappings_next(struct mapping *piece, uint64_t end)
{
    uint64_t start = piece->end;
    const struct mapping *next = start < end ? mappings_from(start) : NULL;
    if (!next || next->start >= end)
        return false;
    *piece = *next;
    piece->start = MAX(next->start, start);
    piece->end = MIN(next->end, end);
    return true;
}

bool mappings_are_free(uint64_t start, uint64_t end)
{
    const struct mapping *next = mappings_from(start);
    return !next || next->start >= end;
}

bool mappings_cover(uint64_t start, uint64_t end)
{
    uint64_t covered = 0;
    FOR_EACH_MAPPING(piece, start, end)
        covered += piece.end - piece.start;
    return covered == end - start;
}

bool mappings_are_full(void)
{
    /* One operation splits at most two mappings, and mremap is two operations. */
    return mappings.count + 4 > MAPPING_LIMIT;
}

uint64_t mappings_size(void)
{
    uint64_t size = 0;
    for (size_t i = 0; i < mappings.count; i++)
        size += mappings.list[i].end - mappings.list[i].start;
    return size;
}

uint64_t mappings_writable_size(void)
{
    return mappings.writable_size;
}

static uint64_t writable_size(const struct mapping *list, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += list[i].protection & PROT_WRITE ? list[i].end - list[i].start : 0;
    return size;
}

static void append(struct mapping *list, size_t *count, struct mapping next)
{
    struct mapping *last = *count ? &list[*count - 1] : NULL;
    if (next.start >= next.end)
        return;
    size_t attributes = offsetof(struct mapping, protection);
    if (last && last->end == next.start &&
        !memcmp((void *)last + attributes, (void *)&next + attributes, sizeof next - attributes))
        last->end = next.end;
    else
        list[(*count)++] = next;
}

/* Makes the range hold only the replacement, which may be empty. */
static void replace(uint64_t start, uint64_t end, struct mapping replacement)
{
    /* Neighbours that touch the range take part, so that they can merge. */
    size_t first = index_from(start ? start - 1 : 0), after = first;
    while (after < mappings.count && mappings.list[after].start <= end)
        after++;
    struct mapping pieces[3], left = {0}, right = {0};
    size_t count = 0;
    if (after > first) {
        left = mappings.list[first];
        left.end = MIN(left.end, start);
        right = mappings.list[after - 1];
        right.start = MAX(right.start, end);
    }
    append(pieces, &count, left);
    append(pieces, &count, replacement);
    append(pieces, &count, right);
    mappings.writable_size +=
        writable_size(pieces, count) - writable_size(&mappings.list[first], after - first);
    if (first + count != after)
        memmove(&mappings.list[first + count], &mappings.list[after],
                (mappings.count - after) * sizeof *pieces);
    memcpy(&mappings.list[first], pieces, count * sizeof *pieces);
    mappings.count += first + count - after;
}

void mappings_set(struct mapping mapping)
{
    replace(mapping.start, mapping.end, mapping);
}

void mappings_remove(uint64_t start, uint64_t end)
{
    replace(start, end, (struct mapping){0});
}

void mappings_protect(uint64_t start, uint64_t end, int protection)
{
    FOR_EACH_MAPPING(piece, start, end) {
        piece.protection = protection;
        piece.withheld = piece.is_past_end = 0;
        mappings_set(piece);
    }
}

/* Finding where a segment's bytes lie in this process. */
#include "model/ipc/stores.h"

#include "base/guest.h"
#include "load/memory.h"

/* The lowest and highest address that shows any segment, so that most mappings are passed over. */
static struct mapping span_of_segments(void)
{
    struct mapping span = {0};
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        if (piece.segment)
            span.start = span.start ?: piece.start, span.end = piece.end;
    return span;
}

/* A page that is read-only to this process can still be changed by another. */
static void store(const struct mapping *piece, uint64_t address, struct bytes bytes)
{
    bool unlocks = !(piece->protection & PROT_WRITE);
    if (unlocks)
        memory_backend->protect(ROUND_DOWN(address, PAGE), PAGE, READ_WRITE);
    guest_copy((void *)address, bytes.data, bytes.size);
    if (unlocks)
        memory_backend->protect(ROUND_DOWN(address, PAGE), PAGE, piece->protection);
}

uint64_t stores_place(const struct mapping *mapping, const struct part *part, struct bytes *bytes)
{
    const struct stored *stored = (const void *)(part + 1);
    uint64_t address = mapping->origin + stored->offset;
    *bytes = (struct bytes){(const uint8_t *)(stored + 1), part->size - sizeof *stored};
    bool is_inside = address >= mapping->start && address < mapping->end &&
                     bytes->size <= mapping->end - address;
    return stored->segment == mapping->segment && is_inside ? address : 0;
}

static void apply(struct mapping piece, const struct event *event)
{
    FOR_EACH_PART(part, event) {
        struct bytes bytes;
        uint64_t address = stores_place(&piece, part, &bytes);
        if (address)
            store(&piece, address, bytes);
        if (address && !piece.has_sharers)
            piece.has_sharers = true, mappings_set(piece);
    }
}

void stores_apply(const struct event *first, const struct event *end)
{
    struct mapping span = span_of_segments();
    for (const struct event *event = first; event < end && span.end; event = event_next(event))
        if (event->kind == EVENT_STORES)
            FOR_EACH_MAPPING(piece, span.start, span.end)
                if (piece.segment)
                    apply(piece, event);
}

const struct event *log_next_of_process(const struct event *event)
{
    FOR_EACH_EVENT(next, event_next(event))
    if (next->process == event->process && next->kind != EVENT_UNFINISHED)
        return next;
    return NULL;
}

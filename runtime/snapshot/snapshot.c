/* A memory backend whose changes can be undone. Anonymous memory is never really unmapped or
 * replaced: it only loses its protection, and its hot pages are zeroed. So the next run finds its
 * pages in place, and neither pays for pages that it does not write. */
#include "snapshot/snapshot.h"

#include "base/arena.h"
#include "base/sys.h"
#include "intercept/gate.h"
#include "load/memory.h"
#include "model/proc/epilogue.h"
#include "snapshot/hot.h"
#include "snapshot/pages.h"

#define CHANGE_LIMIT 65536
/* Only a sanitizer's shadow makes this much memory writable. */
#define SHADOW_SIZE (1UL << 40)

struct range {
    uint64_t start, end;
};

static struct {
    /* The heap is not really shrunk between runs, so growing it again costs no syscall. */
    uint64_t heap_start, heap_mapped_end, heap_used_end;
    bool is_spent, has_shadow;
    volatile int busy;
    /* These cover every area that this run has changed. */
    struct range *changes;
    uint32_t change_count;
    uint64_t *written;
} snapshot;

bool snapshot_is_busy(void)
{
    return snapshot.busy;
}

/* Gives up on restoring, and lets the run go on with its real protection. */
static void spend(bool all)
{
    snapshot.is_spent = true;
    memory_backend = &memory_direct;
    FOR_EACH_AREA(area, areas_all())
        if (area->backing != BACKING_NONE && area->backing != BACKING_DIRECT &&
            (all || area->protection & PROT_WRITE))
            memory_direct.protect(area->start, area->end - area->start, area->protection);
}

void snapshot_abandon(void)
{
    /* Code stays as it is, since breakpoints have made some of it writable. */
    if (!snapshot.is_spent)
        spend(false);
}

/* Ends a piece of work that began with snapshot.busy++. */
static bool finish(bool can_be_undone)
{
    if (!can_be_undone)
        spend(true);
    snapshot.busy--;
    return can_be_undone;
}

static bool on_write_fault(uint64_t address)
{
    uint64_t page = ROUND_DOWN(address, PAGE);
    const struct area *area = areas_at(page);
    if (snapshot.is_spent || !(area->protection & PROT_WRITE))
        return false;
    snapshot.busy++;
    finish(pages_catch_write(area, page));
    return true;
}

static bool note_change(struct areas areas)
{
    uint64_t start = areas.first->start, end = areas.end[-1].end;
    struct range *last = &snapshot.changes[snapshot.change_count - 1];
    bool is_new = false;
    FOR_EACH_AREA(area, areas) {
        is_new |= !area->is_changed;
        area->is_changed = true;
    }
    if (is_new && snapshot.change_count && last->end == start)
        last->end = end;
    else if (is_new)
        snapshot.changes[snapshot.change_count++] = (struct range){start, end};
    return snapshot.change_count < CHANGE_LIMIT;
}

static bool is_tracked(const struct area *area)
{
    return area->backing != BACKING_NONE && area->backing != BACKING_DIRECT;
}

static bool protect(struct areas areas, int protection)
{
    for (struct area *first = areas.first, *end; first < areas.end; first = end) {
        bool changes = false;
        for (end = first; end < areas.end && is_tracked(end); end++)
            changes |= end->protection != protection;
        struct areas tracked = {first, end};
        if (changes && !(note_change(tracked) && pages_protect(tracked, protection)))
            return false;
        if (end == first && end++->backing == BACKING_DIRECT)
            memory_direct.protect(first->start, first->end - first->start, protection);
    }
    return true;
}

static bool may_hold_data(const struct hot_page *page)
{
    return page->may_differ || page->copy;
}

/* May leave the area writable. */
static bool zero(struct area *area)
{
    struct areas alone = {area, area + 1};
    bool is_zero = area->is_swept;
    struct hot_pages pages = hot_between(area->start, area->end);
    FOR_EACH_HOT(page, pages)
        is_zero &= !may_hold_data(page);
    if (is_zero)
        return true;
    if (area->backing == BACKING_ALIASED ||
        (!(area->protection & PROT_WRITE) && !protect(alone, READ_WRITE)) ||
        (!area->is_swept && !pages_sweep(area)))
        return false;
    pages = hot_between(area->start, area->end);
    FOR_EACH_HOT(page, pages)
        memset((void *)page->address, 0, PAGE);
    return true;
}

static long back_with_zeros(struct area *area)
{
    long result =
        memory_direct.map(area->start, area->end - area->start, PROT_NONE, ANONYMOUS, -1, 0);
    if (!is_error(result))
        area->backing = BACKING_ZEROS, area->is_swept = true;
    return result;
}

static bool fill_with_zeros(struct areas areas)
{
    FOR_EACH_AREA(area, areas)
        if (is_tracked(area) ? !zero(area) : is_error(back_with_zeros(area)))
            return false;
    return true;
}

static bool map_zeros(uint64_t start, uint64_t end, int protection)
{
    struct areas areas = areas_between(start, end);
    /* A sanitizer's allocator maps pieces of its reservation in each run. They stay accessible,
     * since the sanitizer does its own checking. */
    if (snapshot.has_shadow && protection == READ_WRITE)
        FOR_EACH_AREA(area, areas)
            if (area->backing == BACKING_ANONYMOUS && !area->original)
                area->original = READ_WRITE;
    return fill_with_zeros(areas) && protect(areas, protection);
}

/* A thread's stack stays accessible once it has been, in this run and the next, or each thread
 * would cost several syscalls. The C library keeps the first few like that too. It maps a stack
 * with no access, and then opens all but the guard. */
static bool map_stack(uint64_t start, uint64_t end)
{
    return map_zeros(start, start + PAGE, PROT_NONE) &&
           fill_with_zeros(areas_between(start + PAGE, end));
}

static bool is_stack(uint64_t start, uint64_t end)
{
    FOR_EACH_MAPPING(piece, start, end)
        if (!piece.is_stack)
            return false;
    return true;
}

/* Only memory in which the snapshot has nothing can be given to the kernel. */
static bool make_direct(uint64_t start, uint64_t end)
{
    struct areas areas = areas_between(start, end);
    FOR_EACH_AREA(area, areas)
        if (is_tracked(area) && (area->backing != BACKING_ZEROS || area->original))
            return false;
    hot_drop_zeros(start, end);
    FOR_EACH_AREA(area, areas)
        area->backing = BACKING_DIRECT, area->protection = PROT_NONE;
    return note_change(areas);
}

static long undoable_map(uint64_t start, uint64_t size, int protection, int flags, int fd,
                         uint64_t offset)
{
    /* Edge counters lie beside their object, and are collected before the restore. */
    bool is_plain = memory_kind(flags) == MAPPING_ANONYMOUS &&
                    (!address_is_in_slot(start) || is_tracked(areas_at(start)));
    snapshot.busy++;
    uint64_t end = start + size;
    bool is_done = finish(!areas_are_full() && (!is_plain ? make_direct(start, end)
                                                : flags & MAP_STACK && !protection && size > PAGE
                                                    ? map_stack(start, end)
                                                    : map_zeros(start, end, protection)));
    return is_done && is_plain ? (long)start
                               : memory_direct.map(start, size, protection, flags, fd, offset);
}

static bool protect_range(uint64_t start, uint64_t end, int protection)
{
    struct areas areas = areas_between(start, end);
    if (protection == READ_WRITE && start >= address_map.diverged && is_stack(start, end))
        FOR_EACH_AREA(area, areas)
            area->original = area->backing == BACKING_ZEROS ? READ_WRITE : area->original;
    return protect(areas, protection);
}

static long undoable_protect(uint64_t start, uint64_t size, int protection)
{
    snapshot.busy++;
    return finish(!areas_are_full() && protect_range(start, start + size, protection))
               ? 0
               : memory_direct.protect(start, size, protection);
}

static long undoable_unmap(uint64_t start, uint64_t size)
{
    if (!is_stack(start, start + size))
        undoable_protect(start, size, PROT_NONE);
    return snapshot.is_spent ? memory_direct.unmap(start, size) : 0;
}

static bool discard(uint64_t start, uint64_t end)
{
    struct areas areas = areas_between(start, end);
    FOR_EACH_AREA(area, areas) {
        int protection = area->protection;
        if (!is_tracked(area))
            memory_direct.discard(area->start, area->end - area->start);
        else if (!zero(area) || !protect((struct areas){area, area + 1}, protection))
            return area->protection = protection, false;
    }
    return true;
}

static long undoable_discard(uint64_t start, uint64_t size)
{
    snapshot.busy++;
    if (finish(!areas_are_full() && discard(start, start + size)))
        return 0;
    /* This mapping may really be another that a run has replaced. */
    return memory_direct.map(start, size, mappings_at(start)->protection, ANONYMOUS, -1, 0);
}

static bool grow_heap(uint64_t old_end, uint64_t new_end)
{
    if (new_end > snapshot.heap_mapped_end) {
        struct areas areas = areas_between(snapshot.heap_mapped_end, new_end);
        if (!map_zeros(snapshot.heap_mapped_end, new_end, READ_WRITE))
            return false;
        FOR_EACH_AREA(area, areas)
            area->original = READ_WRITE;
        snapshot.heap_mapped_end = new_end;
    }
    uint64_t used_end = MIN(new_end, snapshot.heap_used_end);
    snapshot.heap_used_end = MAX(snapshot.heap_used_end, new_end);
    return old_end >= used_end || map_zeros(old_end, used_end, READ_WRITE);
}

static long undoable_resize_heap(uint64_t old_end, uint64_t new_end)
{
    snapshot.busy++;
    return finish(new_end < old_end || (!areas_are_full() && grow_heap(old_end, new_end)))
               ? 0
               : memory_direct.resize_heap(old_end, new_end);
}

/* A copy, since the hot set changes while the heap checker goes through it. */
static const uint64_t *written_pages(uint64_t *count)
{
    struct hot_pages pages = hot_between(0, RUNTIME_START);
    *count = 0;
    FOR_EACH_HOT(page, pages)
        snapshot.written[(*count)++] = page->address;
    return snapshot.is_spent ? NULL : snapshot.written;
}

static void add_area(uint64_t start, uint64_t end, enum backing backing, int protection)
{
    *areas_between(start, end).first =
        (struct area){start, end, backing, protection, protection, false, false};
    if (protection & PROT_WRITE)
        memory_direct.protect(start, end - start, (protection & ~PROT_WRITE) | PROT_READ);
}

void snapshot_take(void)
{
    static const struct memory_backend undoable = {undoable_map, undoable_unmap, undoable_protect,
                                                   undoable_discard, undoable_resize_heap};
    snapshot.heap_start = snapshot.heap_mapped_end = snapshot.heap_used_end = memory_heap_end();
    snapshot.changes = arena_private(CHANGE_LIMIT * sizeof *snapshot.changes);
    snapshot.written = arena_private(HOT_PAGE_LIMIT * sizeof *snapshot.written);
    snapshot.has_shadow = mappings_writable_size() > SHADOW_SIZE;
    areas_start();
    hot_start();
    pages_start();
    memory_backend = &undoable;
    gate_handlers.write_fault = on_write_fault;
    exit_written_pages = written_pages;
    FOR_EACH_MAPPING(piece, 0, RUNTIME_START)
        add_area(piece.start, piece.end,
                 piece.is_aliased                  ? BACKING_ALIASED
                 : piece.kind == MAPPING_ANONYMOUS ? BACKING_ANONYMOUS
                                                   : BACKING_FILE,
                 piece.protection);
    add_area((uint64_t)program_state_start, (uint64_t)program_state_end, BACKING_FILE, READ_WRITE);
    add_area(STATE_ARENA_START, STATE_ARENA_START + STATE_ARENA_SIZE, BACKING_ANONYMOUS,
             READ_WRITE);
}

/* The changed areas from the first on that can be undone in one step. */
static struct areas alike(struct area *first, const struct area *limit)
{
    struct area *end = first + 1;
    while (end < limit && end->is_changed == first->is_changed &&
           end->original == first->original && is_tracked(end) == is_tracked(first) &&
           (is_tracked(end) || end->backing == first->backing))
        end++;
    return (struct areas){first, end};
}

static bool for_each_change(bool (*step)(struct areas areas))
{
    for (uint32_t i = 0; i < snapshot.change_count; i++) {
        struct areas all = areas_between(snapshot.changes[i].start, snapshot.changes[i].end), some;
        for (; all.first < all.end; all.first = some.end)
            if (some = alike(all.first, all.end), some.first->is_changed && !step(some))
                return false;
    }
    return true;
}

/* Lets the restore write to the hot pages that the run has since protected. */
static bool open_hot_pages(struct areas areas)
{
    uint64_t start = 0, end = 0;
    FOR_EACH_AREA(area, areas) {
        struct hot_pages pages = hot_between(area->start, area->end);
        if (!(area->protection & PROT_WRITE))
            FOR_EACH_HOT(page, pages)
                if (page->may_differ)
                    start = start ?: page->address, end = page->address + PAGE;
    }
    return !start || !memory_direct.protect(start, end - start, READ_WRITE);
}

static bool undo(struct areas areas)
{
    uint64_t start = areas.first->start, size = areas.end[-1].end - start;
    bool is_direct = !is_tracked(areas.first);
    FOR_EACH_AREA(area, areas) {
        area->is_changed = false;
        area->backing = is_direct ? BACKING_NONE : area->backing;
    }
    return is_direct ? !memory_direct.unmap(start, size)
                     : pages_reset_protection(areas, areas.first->original);
}

bool snapshot_restore(void)
{
    snapshot.busy++;
    if (snapshot.is_spent || !for_each_change(open_hot_pages))
        return false;
    bool any_is_idle = hot_restore();
    if (!for_each_change(undo))
        return false;
    snapshot.change_count = 0;
    snapshot.heap_used_end = snapshot.heap_start;
    if (any_is_idle)
        pages_cool();
    areas_merge_if_due();
    snapshot.busy--;
    return true;
}

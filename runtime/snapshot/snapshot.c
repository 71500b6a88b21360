/* The hot set, and a memory backend whose changes can be undone. */
#include "snapshot/snapshot.h"

#include "base/arena.h"
#include "base/sys.h"
#include "intercept/gate.h"
#include "load/memory.h"
#include "model/proc/exit.h"

/* If a run dirties more pages than this, or changes more ranges, its executor is replaced. */
#define HOT_PAGE_LIMIT 30000
#define UNDO_LIMIT 256
/* Catching the first write to a page costs about as much as restoring it this many times. */
#define FAULT_COST_IN_COPIES 64
/* Zeroing more than this with memset is slower than forking a new executor. */
#define DISCARD_LIMIT (16 * 1024 * 1024UL)
#define SWEEP_SIZE (64 * PAGE)
/* After the hot set is emptied, this many runs establish its usual size. */
#define WARMING_RUNS 4

struct range {
    uint64_t start, end;
};

static struct {
    struct memory_frontier frontier;
    /* The heap is not really shrunk between runs, so growing it again costs no syscall. */
    uint64_t heap_mapped_end, heap_used_end;
    bool is_spent, is_zeroing;
    uint32_t hot_count, undo_count, swept_count;
    uint32_t usual_hot_count, runs_since_cooling;
    uint64_t wasted_copies;
    uint64_t *hot;
    uint8_t (*copies)[PAGE];
    /* Memory of the snapshot whose protection this run has changed. */
    struct range undo[UNDO_LIMIT];
    /* Memory in which every page that is not hot is zero. */
    struct range swept[32];
} snapshot;

/* Mappings made after the snapshot are real, and are simply unmapped again. */
static bool is_fresh(uint64_t address)
{
    return (address >= snapshot.frontier.slots && address < SLOTS_END) ||
           (address >= snapshot.frontier.mappings && address < DIVERGED_END);
}

static bool is_model_state(uint64_t address)
{
    return (address >= (uint64_t)program_state_start && address < (uint64_t)program_state_end) ||
           address - STATE_ARENA_START < STATE_ARENA_SIZE;
}

static bool was_reprotected(uint64_t page)
{
    for (uint32_t i = 0; i < snapshot.undo_count; i++)
        if (page >= snapshot.undo[i].start && page < snapshot.undo[i].end)
            return true;
    return false;
}

static bool is_hot(uint64_t page)
{
    for (uint32_t i = 0; i < snapshot.hot_count; i++)
        if (snapshot.hot[i] == page)
            return true;
    return false;
}

static void set_protection(uint64_t start, uint64_t end, int mask)
{
    FOR_EACH_MAPPING(piece, start, end)
        if (piece.protection & PROT_WRITE)
            sys(mprotect, piece.start, piece.end - piece.start, piece.protection & mask);
}

static void set_all_protection(int mask)
{
    set_protection(0, RUNTIME_START, mask);
    sys(mprotect, program_state_start, program_state_end - program_state_start, READ_WRITE & mask);
    sys(mprotect, STATE_ARENA_START, STATE_ARENA_SIZE, READ_WRITE & mask);
}

static bool on_write_fault(uint64_t address)
{
    uint64_t page = ROUND_DOWN(address, PAGE);
    int protection = READ_WRITE;
    if (!is_model_state(page) && !snapshot.is_zeroing) {
        const struct mapping *mapping = mappings_at(page);
        if (!mapping || !(mapping->protection & PROT_WRITE))
            return false;
        protection = mapping->protection;
    }
    if (snapshot.hot_count == HOT_PAGE_LIMIT || sys(mprotect, page, PAGE, protection)) {
        snapshot.is_spent = true;
        set_all_protection(~0);
        return !sys(mprotect, page, PAGE, protection);
    }
    if (!is_fresh(page) && !(was_reprotected(page) && is_hot(page))) {
        memcpy(snapshot.copies[snapshot.hot_count], (void *)page, PAGE);
        snapshot.hot[snapshot.hot_count++] = page;
    }
    return true;
}

/* False if the change must be real. Unless the range is fresh, no restore is then possible. */
static bool can_undo(uint64_t start, uint64_t size)
{
    uint64_t end = start + size;
    if (is_fresh(start) && is_fresh(end - 1) && (start < SLOTS_END) == (end <= SLOTS_END))
        return false;
    bool in_one_area = end <= snapshot.frontier.slots ||
                       (start >= HEAP_END && end <= snapshot.frontier.mappings) ||
                       start >= DIVERGED_END;
    snapshot.is_spent |= !in_one_area || snapshot.undo_count == UNDO_LIMIT;
    return !snapshot.is_spent;
}

static long undoable_map(uint64_t start, uint64_t size, int protection, int flags, int fd,
                         uint64_t offset)
{
    snapshot.is_spent |= can_undo(start, size);
    return memory_direct.map(start, size, protection, flags, fd, offset);
}

static long undoable_protect(uint64_t start, uint64_t size, int protection)
{
    if (!can_undo(start, size))
        return memory_direct.protect(start, size, protection);
    snapshot.undo[snapshot.undo_count++] = (struct range){start, start + size};
    /* x86 has no pages that can be written but not read. */
    protection = protection & PROT_WRITE ? (protection & ~PROT_WRITE) | PROT_READ : protection;
    FOR_EACH_MAPPING(piece, start, start + size)
        memory_direct.protect(piece.start, piece.end - piece.start, protection);
    return 0;
}

static long undoable_unmap(uint64_t start, uint64_t size)
{
    return can_undo(start, size) ? undoable_protect(start, size, PROT_NONE)
                                 : memory_direct.unmap(start, size);
}

static void zero_pages(uint64_t start, uint64_t end)
{
    static const uint8_t zeros[PAGE];
    snapshot.is_zeroing = true;
    for (; start < end; start += PAGE)
        if (memcmp((void *)start, zeros, PAGE))
            memset((void *)start, 0, PAGE);
    snapshot.is_zeroing = false;
}

/* Zeroing a range makes its other pages hot, so the next time only hot ones need a look. This is
 * what makes the end of a thread cheap, when its stack and guard page are discarded. */
static bool zero_swept(uint64_t start, uint64_t end, bool is_readable)
{
    uint32_t i = 0;
    while (i < snapshot.swept_count &&
           (start < snapshot.swept[i].start || end > snapshot.swept[i].end))
        i++;
    if (i == snapshot.swept_count)
        return false;
    for (i = 0; i < snapshot.hot_count; i++) {
        if (snapshot.hot[i] < start || snapshot.hot[i] >= end)
            continue;
        if (!is_readable)
            return false;
        zero_pages(snapshot.hot[i], snapshot.hot[i] + PAGE);
    }
    return true;
}

static long undoable_discard(uint64_t start, uint64_t size)
{
    int protection = mappings_at(start)->protection;
    bool is_usual = protection == READ_WRITE;
    if (is_fresh(start) || snapshot.is_spent)
        return memory_direct.discard(start, size);
    if (zero_swept(start, start + size, is_usual))
        return 0;
    if (size > DISCARD_LIMIT) {
        snapshot.is_spent = true;
        return memory_direct.discard(start, size);
    }
    if (!is_usual)
        undoable_protect(start, size, READ_WRITE);
    zero_pages(start, start + size);
    if (!is_usual)
        undoable_protect(start, size, protection);
    if (snapshot.swept_count < COUNT(snapshot.swept) && (size > SWEEP_SIZE || !is_usual))
        snapshot.swept[snapshot.swept_count++] = (struct range){start, start + size};
    return 0;
}

static long undoable_resize_heap(uint64_t old_end, uint64_t new_end)
{
    if (new_end > snapshot.heap_mapped_end) {
        long result =
            memory_direct.map(snapshot.heap_mapped_end, new_end - snapshot.heap_mapped_end,
                              snapshot.is_spent ? READ_WRITE : PROT_READ, ANONYMOUS, -1, 0);
        if (is_error(result))
            return result;
        snapshot.heap_mapped_end = new_end;
    }
    zero_pages(old_end, MIN(new_end, snapshot.heap_used_end));
    snapshot.heap_used_end = MAX(snapshot.heap_used_end, new_end);
    return 0;
}

static const uint64_t *written_pages(uint64_t *count)
{
    *count = snapshot.hot_count;
    return snapshot.is_spent ? NULL : snapshot.hot;
}

void snapshot_take(void)
{
    static const struct memory_backend undoable = {undoable_map, undoable_unmap, undoable_protect,
                                                   undoable_discard, undoable_resize_heap};
    snapshot.frontier = memory_frontier();
    snapshot.heap_mapped_end = snapshot.heap_used_end = snapshot.frontier.heap;
    snapshot.hot = arena_private(HOT_PAGE_LIMIT * sizeof *snapshot.hot);
    snapshot.copies = arena_private(HOT_PAGE_LIMIT * sizeof *snapshot.copies);
    memory_backend = &undoable;
    gate_handlers.write_fault = on_write_fault;
    exit_written_pages = written_pages;
    set_all_protection(~PROT_WRITE);
}

/* Restores the hot pages whose protection has changed, and removes them from the hot set. */
static void restore_reprotected_pages(void)
{
    for (uint32_t i = 0; i < snapshot.hot_count;) {
        uint64_t page = snapshot.hot[i];
        if (!was_reprotected(page)) {
            i++;
            continue;
        }
        sys(mprotect, page, PAGE, READ_WRITE);
        memcpy((void *)page, snapshot.copies[i], PAGE);
        snapshot.swept_count = 0;
        snapshot.hot[i] = snapshot.hot[--snapshot.hot_count];
        memcpy(snapshot.copies[i], snapshot.copies[snapshot.hot_count], PAGE);
    }
}

static void restore_protection(void)
{
    for (; snapshot.undo_count; snapshot.undo_count--) {
        struct range range = snapshot.undo[snapshot.undo_count - 1];
        FOR_EACH_MAPPING(piece, range.start, range.end)
            sys(mprotect, piece.start, piece.end - piece.start, piece.protection & ~PROT_WRITE);
    }
}

static void unmap_between(uint64_t start, uint64_t end)
{
    if (end > start)
        sys(munmap, start, end - start);
}

/* One run that dirties many pages must not slow all later ones. The hot set is emptied once copying
 * its excess pages has cost more than faulting the usual ones in again will. */
static void cool_if_due(void)
{
    if (++snapshot.runs_since_cooling <= WARMING_RUNS)
        snapshot.usual_hot_count = snapshot.hot_count;
    snapshot.wasted_copies +=
        snapshot.hot_count - MIN(snapshot.hot_count, snapshot.usual_hot_count * 5 / 4);
    if (snapshot.wasted_copies < 4UL * FAULT_COST_IN_COPIES * (snapshot.hot_count + 16))
        return;
    unmap_between(snapshot.frontier.heap, snapshot.heap_mapped_end);
    snapshot.heap_mapped_end = snapshot.frontier.heap;
    snapshot.swept_count = 0;
    snapshot.hot_count = snapshot.runs_since_cooling = snapshot.wasted_copies = 0;
    set_all_protection(~PROT_WRITE);
}

bool snapshot_restore(void)
{
    if (snapshot.is_spent)
        return false;
    struct memory_frontier reached = memory_frontier();
    unmap_between(snapshot.frontier.slots, reached.slots);
    unmap_between(snapshot.frontier.mappings, reached.mappings);
    if (snapshot.undo_count)
        restore_reprotected_pages();
    /* Two mappings may show the same page. Its earlier copy is the right one, so that goes last. */
    for (uint32_t i = snapshot.hot_count; i--;)
        memcpy((void *)snapshot.hot[i], snapshot.copies[i], PAGE);
    restore_protection();
    snapshot.heap_used_end = snapshot.frontier.heap;
    cool_if_due();
    return true;
}

/* A breakpoint on every comparison. */
#include "fuzz/feedback/cmplog.h"

#include "base/arena.h"
#include "base/sys.h"
#include "fuzz/tuning.h"
#include "intercept/breakpoints.h"
#include "intercept/gate.h"
#include "load/overlay.h"

struct breakpoint {
    uint8_t original, hits, misses;
    bool is_set;
};

static struct {
    bool (*seen)(const struct comparison *comparison);
    struct breakpoint **breakpoints; /* for each object with counters, for each comparison */
    uint8_t *stepping_over;
} cmplog;

static struct breakpoint *find_breakpoint(uint64_t place, struct comparison *comparison)
{
    size_t count;
    const struct counters *objects = overlay_counters(&count);
    for (size_t i = 0; i < count; i++) {
        const struct binary *binary = objects[i].binary;
        uint64_t linked = place - objects[i].bias;
        for (size_t low = 0, high = cmplog.breakpoints[i] ? binary->comparison_count : 0;
             low < high;) {
            size_t middle = (low + high) / 2;
            comparison->binary = binary, comparison->index = middle;
            if (binary->comparisons[middle] == linked)
                return &cmplog.breakpoints[i][middle];
            if (binary->comparisons[middle] < linked)
                low = middle + 1;
            else
                high = middle;
        }
    }
    return NULL;
}

static bool on_trap(ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    if (cmplog.stepping_over) {
        breakpoint_write(cmplog.stepping_over, INT3);
        cmplog.stepping_over = NULL;
        registers[REG_EFL] &= ~TRAP_FLAG;
        return true;
    }
    struct comparison comparison;
    struct breakpoint *breakpoint = find_breakpoint(registers[REG_RIP] - 1, &comparison);
    if (!breakpoint || !breakpoint->is_set)
        return false;
    /* The code is protected again if the program asks for that, or if the snapshot is spent. */
    breakpoint_write((uint8_t *)--registers[REG_RIP], breakpoint->original);
    comparison.hits = breakpoint->hits;
    bool is_read = operands_read(&comparison, interrupted, OPERAND_LIMIT);
    breakpoint->misses = is_read && cmplog.seen(&comparison) ? 0 : breakpoint->misses + 1;
    if (++breakpoint->hits >= HITS_PER_COMPARISON || breakpoint->misses >= MISSES_PER_COMPARISON)
        return true;
    if ((is_read || comparison.form == COMPARES_ARGUMENTS) &&
        operands_emulate(&comparison, interrupted)) {
        *(uint8_t *)comparison.place = INT3;
    } else {
        cmplog.stepping_over = (uint8_t *)comparison.place;
        registers[REG_EFL] |= TRAP_FLAG;
    }
    return true;
}

/* The trampolines stay, since the stack may hold addresses in them. */
static void set_breakpoints(const struct counters *object, const struct region *text,
                            struct breakpoint *breakpoints)
{
    const struct binary *binary = object->binary;
    if (is_error(sys(mmap, object->bias + text->address, text->size,
                     PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, binary->fd,
                     text->source_offset)))
        return;
    for (size_t i = 0; i < binary->comparison_count; i++) {
        uint8_t *place = (uint8_t *)object->bias + binary->comparisons[i];
        if ((uint64_t)(binary->comparisons[i] - text->address) >= text->size)
            continue;
        breakpoints[i] = (struct breakpoint){.original = *place, .is_set = true};
        *place = INT3;
    }
}

static void watch_object(size_t index)
{
    size_t count;
    const struct counters *object = &overlay_counters(&count)[index];
    const struct binary *binary = object->binary;
    cmplog.breakpoints[index] =
        arena_private(binary->comparison_count * sizeof **cmplog.breakpoints);
    for (size_t n = 0; n < binary->region_count; n++)
        if (binary->regions[n].kind == REGION_TEXT)
            set_breakpoints(object, &binary->regions[n], cmplog.breakpoints[index]);
}

void cmplog_start(bool (*seen)(const struct comparison *comparison))
{
    size_t count;
    overlay_counters(&count);
    cmplog.seen = seen;
    cmplog.breakpoints = arena_private(OBJECT_LIMIT * sizeof *cmplog.breakpoints);
    for (size_t i = 0; i < count; i++)
        watch_object(i);
    overlay_on_counters = watch_object;
    gate_handlers.trap = on_trap;
}

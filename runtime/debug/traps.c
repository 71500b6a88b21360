/* Each is undone before anything else can see it. */
#include "debug/traps.h"

#include "base/guest.h"
#include "base/sys.h"
#include "intercept/breakpoints.h"
#include "intercept/thread.h"
#include "load/mappings.h"
#include "model/sched/switches.h"

#define HLT 0xf4
#define FAULT_WRITES 2

static struct {
    size_t count;
    struct {
        uint8_t *place, original;
    } list[SEARCH_BREAKPOINTS + 1];
} breakpoints;

static struct {
    size_t count;
    bool are_protected;
    struct {
        uint64_t start, end;
    } list[SEARCH_WATCHPOINTS];
} pages;

bool traps_has_breakpoint(uint64_t address)
{
    for (size_t i = 0; i < breakpoints.count; i++)
        if (breakpoints.list[i].place == (uint8_t *)address)
            return true;
    return false;
}

/* A trampoline is in no mapping of the program's. */
static void set(uint64_t address)
{
    const struct mapping *mapping = mappings_at(address);
    __auto_type new = &breakpoints.list[breakpoints.count];
    new->place = (uint8_t *)address;
    if (address && address < RUNTIME_START && (!mapping || mapping->protection & PROT_EXEC) &&
        !traps_has_breakpoint(address) && guest_copy(&new->original, new->place, 1) &&
        new->original != HLT && breakpoint_write(new->place, HLT))
        breakpoints.count++;
}

/* The schedule's breakpoints make way, and count their hit when ours is stepped over. */
void traps_set_breakpoints(const struct search *search, uint64_t extra)
{
    if (!search->breakpoint_count && !extra)
        return;
    switches_disarm();
    for (uint32_t i = 0; i < search->breakpoint_count; i++)
        set(search->breakpoints[i]);
    set(extra);
    switches_on_resume();
}

void traps_clear_breakpoints(void)
{
    if (breakpoints.count)
        switches_disarm();
    for (uint8_t byte; breakpoints.count;) {
        __auto_type old = &breakpoints.list[--breakpoints.count];
        if (guest_copy(&byte, old->place, 1) && byte == HLT)
            breakpoint_write(old->place, old->original);
    }
}

static void protect(uint64_t start, uint64_t end, int allowed)
{
    FOR_EACH_MAPPING(piece, start, end)
        if (!(piece.protection & PROT_EXEC))
            sys(mprotect, piece.start, piece.end - piece.start, piece.protection & allowed);
}

/* Those that watch reads come last, since they take more away. */
void traps_protect_pages(const struct search *search)
{
    pages.count = 0, pages.are_protected = true;
    for (uint32_t reads = 0; reads < 2; reads++)
        for (uint32_t i = 0; i < search->watched_count; i++) {
            if ((search->watches_reads >> i & 1) != reads)
                continue;
            __auto_type new = &pages.list[pages.count++];
            new->start = ROUND_DOWN(search->watched[i], PAGE);
            new->end = ROUND_UP(search->watched[i] + search->watched_sizes[i], PAGE);
            protect(new->start, new->end, reads ? PROT_NONE : PROT_READ);
        }
}

void traps_unprotect_pages(void)
{
    pages.count *= pages.are_protected, pages.are_protected = false;
    for (size_t i = 0; i < pages.count; i++)
        protect(pages.list[i].start, pages.list[i].end, ~0);
}

bool traps_caused_fault(void)
{
    const siginfo_t *info = &current->fault.info;
    uint64_t address = (uint64_t)info->si_addr;
    const struct mapping *mapping = mappings_at(address);
    int needed = current->fault.error & FAULT_WRITES ? PROT_WRITE : PROT_READ;
    if (info->si_signo != SIGSEGV || info->si_code != SEGV_ACCERR || !mapping ||
        !(mapping->protection & needed) || address == current->context.rip)
        return false;
    for (size_t i = 0; i < pages.count; i++)
        if (address >= pages.list[i].start && address < pages.list[i].end)
            return true;
    return false;
}

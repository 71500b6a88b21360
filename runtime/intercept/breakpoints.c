/* int3, and a single step to get past it. */
#include "intercept/breakpoints.h"

#include "base/guest.h"
#include "base/sys.h"

#define BREAKPOINT_LIMIT 320

struct breakpoint {
    uint8_t *place, original;
    breakpoint_handler *handler;
    void *context;
};

static struct {
    uint8_t *stepping_over;
    size_t count;
    struct breakpoint list[BREAKPOINT_LIMIT];
} breakpoints;

/* With a handler, or with any if that is NULL. */
static struct breakpoint *find(const uint8_t *place, breakpoint_handler *handler)
{
    for (struct breakpoint *each = breakpoints.list; each < breakpoints.list + breakpoints.count;
         each++)
        if (each->place == place && (!handler || each->handler == handler))
            return each;
    return NULL;
}

void breakpoints_forget(void)
{
    breakpoints.count = 0, breakpoints.stepping_over = NULL;
}

bool breakpoint_is_at(uint64_t address)
{
    return find((uint8_t *)address, NULL);
}

/* A page stays writable, so that setting a breakpoint in each run costs no syscall. */
bool breakpoint_write(uint8_t *place, uint8_t byte)
{
    return guest_copy(place, &byte, 1) || (!sys(mprotect, ROUND_DOWN((uint64_t)place, PAGE), PAGE,
                                                PROT_READ | PROT_WRITE | PROT_EXEC) &&
                                           guest_copy(place, &byte, 1));
}

void breakpoint_set(uint64_t address, breakpoint_handler *handler, void *context)
{
    struct breakpoint new = {(uint8_t *)address, 0, handler, context};
    const struct breakpoint *other = find(new.place, NULL);
    if (find(new.place, handler) || breakpoints.count == BREAKPOINT_LIMIT ||
        !guest_copy(&new.original, other ? &other->original : new.place, 1) ||
        !breakpoint_write(new.place, INT3))
        return;
    breakpoints.list[breakpoints.count++] = new;
}

static void forget(struct breakpoint *breakpoint)
{
    memmove(breakpoint, breakpoint + 1,
            (breakpoints.list + --breakpoints.count - breakpoint) * sizeof *breakpoint);
}

void breakpoints_clear(breakpoint_handler *handler)
{
    breakpoints_settle();
    for (size_t i = breakpoints.count; i--;) {
        struct breakpoint old = breakpoints.list[i];
        uint8_t byte;
        if (old.handler != handler)
            continue;
        forget(&breakpoints.list[i]);
        /* The code may have been unmapped or replaced meanwhile. */
        if (!find(old.place, NULL) && guest_copy(&byte, old.place, 1) && byte == INT3)
            breakpoint_write(old.place, old.original);
    }
}

void breakpoints_settle(void)
{
    if (breakpoints.stepping_over)
        breakpoint_write(breakpoints.stepping_over, INT3);
    breakpoints.stepping_over = NULL;
}

bool breakpoints_on_trap(ucontext_t *interrupted)
{
    greg_t *registers = interrupted->uc_mcontext.gregs;
    bool has_stepped = breakpoints.stepping_over && registers[REG_EFL] & TRAP_FLAG;
    breakpoints_settle();
    if (has_stepped) {
        registers[REG_EFL] &= ~TRAP_FLAG;
        return true;
    }
    uint8_t *place = (uint8_t *)registers[REG_RIP] - 1;
    const struct breakpoint *first = find(place, NULL);
    if (!first)
        return false;
    registers[REG_RIP]--;
    breakpoint_write(place, first->original);
    for (size_t i = breakpoints.count; i-- && registers[REG_RIP] == (greg_t)place;) {
        struct breakpoint *each = &breakpoints.list[i];
        if (each->place == place && !each->handler(each->context, interrupted))
            forget(each);
    }
    if (!find(place, NULL))
        return true;
    if (registers[REG_RIP] != (greg_t)place) {
        *place = INT3;
    } else {
        breakpoints.stepping_over = place;
        registers[REG_EFL] |= TRAP_FLAG;
    }
    return true;
}

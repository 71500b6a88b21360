/* int3, and a single step to get past it. */
#include "intercept/breakpoints.h"

#include "base/sys.h"

#define BREAKPOINT_LIMIT 256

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

static struct breakpoint *find(uint64_t address)
{
    for (size_t i = 0; i < breakpoints.count; i++)
        if (breakpoints.list[i].place == (uint8_t *)address)
            return &breakpoints.list[i];
    return NULL;
}

void breakpoint_set(uint64_t address, breakpoint_handler *handler, void *context)
{
    uint8_t *place = (uint8_t *)address;
    if (find(address) || breakpoints.count == BREAKPOINT_LIMIT ||
        sys(mprotect, ROUND_DOWN(address, PAGE), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC))
        return;
    breakpoints.list[breakpoints.count++] = (struct breakpoint){place, *place, handler, context};
    *place = INT3;
}

void breakpoints_settle(void)
{
    if (breakpoints.stepping_over)
        *breakpoints.stepping_over = INT3;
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
    struct breakpoint *breakpoint = find(registers[REG_RIP] - 1);
    if (!breakpoint)
        return false;
    registers[REG_RIP]--;
    *breakpoint->place = breakpoint->original;
    if (!breakpoint->handler(breakpoint->context, interrupted)) {
        *breakpoint = breakpoints.list[--breakpoints.count];
    } else if (registers[REG_RIP] != (greg_t)breakpoint->place) {
        *breakpoint->place = INT3;
    } else {
        breakpoints.stepping_over = breakpoint->place;
        registers[REG_EFL] |= TRAP_FLAG;
    }
    return true;
}

/* Telling the C library's own clock calls from those that the program makes through syscall(). */
#include "model/proc/vdso.h"

#include <time.h>

#include "base/guest.h"
#include "base/plan.h"
#include "base/sys.h"
#include "intercept/thread.h"
#include "load/mappings.h"

#define BYTES_SEARCHED 32
#define MOVE_TO_EAX 0xb8
#define PAGE_FAULT 14
#define USER_WRITE 6

/* The wrapper of one call loads its number just before the syscall instruction. */
static bool is_from_wrapper(long number)
{
    uint8_t code[BYTES_SEARCHED], load[] = {MOVE_TO_EAX, number, number >> 8, 0, 0};
    /* The syscall instruction leaves its own end in rcx, and so does a patched site. */
    uint64_t site = current->context.rcx;
    const struct mapping *mapping = mappings_at(site);
    if (!mapping || mapping->kind != MAPPING_C_LIBRARY || !mapping->binary ||
        sys(pread64, plan->binaries[mapping->binary - 1].fd, code, sizeof code,
            site - mapping->origin - sizeof code) != sizeof code)
        return false;
    for (size_t i = 0; i + sizeof load <= sizeof code; i++)
        if (!memcmp(code + i, load, sizeof load))
            return true;
    return false;
}

bool vdso_would_fault(const struct call *call)
{
    int clock = call->args[0];
    bool takes_clock = call->number == SYS_clock_gettime || call->number == SYS_clock_getres;
    bool is_served = takes_clock
                         ? clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID &&
                               clock != CLOCK_THREAD_CPUTIME_ID && clock != CLOCK_REALTIME_ALARM &&
                               clock != CLOCK_BOOTTIME_ALARM
                         : call->number == SYS_gettimeofday || call->number == SYS_time ||
                               call->number == SYS_getcpu;
    if (!is_served || !is_from_wrapper(call->number))
        return false;
    uint64_t address = call->args[takes_clock] ?: call->args[1];
    current->fault = (struct fault){{.si_signo = SIGSEGV}, USER_WRITE, PAGE_FAULT};
    current->fault.info.si_code = mappings_at(address) ? SEGV_ACCERR : SEGV_MAPERR;
    current->fault.info.si_addr = (void *)address;
    return true;
}

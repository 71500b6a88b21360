/* The first checkpoint is the parent of all later processes, and reaps them. */
#include "debug/checkpoints.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "base/report.h"
#include "base/sys.h"
#include "intercept/gate.h"
#include "load/aliases.h"
#include "model/proc/real.h"
#include "replay/watchdog.h"

#define IS_WANTED (1U << 31)
#define REAPING_INTERVAL (100 * MILLISECOND)

/* A futex for each: the number of the checkpoint that has it, and IS_WANTED. */
static uint32_t *places;
static bool has_first;

void checkpoints_start(void)
{
    places = arena_shared(CHECKPOINT_LIMIT * sizeof *places);
}

static void tell(uint32_t number, uint32_t value)
{
    __atomic_store_n(&places[number % CHECKPOINT_LIMIT], value, __ATOMIC_SEQ_CST);
    sys(futex, &places[number % CHECKPOINT_LIMIT], FUTEX_WAKE, INT32_MAX);
}

/* If one has been killed, all end, so that Python is not left to wait. */
static void reap(void)
{
    for (int status; sys(wait4, -1, &status, WNOHANG, NULL) > 0;) {
        for (uint32_t i = 0; status && i < CHECKPOINT_LIMIT; i++)
            tell(i, 0);
        if (status)
            sys_exit(STATUS_FAILURE);
    }
}

static void sleep_until_wanted(uint32_t number, bool is_first)
{
    uint32_t *place = &places[number % CHECKPOINT_LIMIT], value;
    struct timespec interval = {0, REAPING_INTERVAL};
    while ((value = __atomic_load_n(place, __ATOMIC_SEQ_CST)) == number) {
        sys(futex, place, FUTEX_WAIT, number, is_first ? &interval : NULL);
        if (is_first)
            reap();
    }
    if (value != (number | IS_WANTED))
        sys_exit(0);
    *place = number;
}

void checkpoint_take(uint32_t number)
{
    bool is_first = !has_first;
    has_first = true;
    tell(number, number);
    while (require(sys(clone, is_first ? SIGCHLD : SIGCHLD | CLONE_PARENT), "fork"))
        sleep_until_wanted(number, is_first);
    gate_arm();
    aliases_unshare();
    watchdog_start();
}

void checkpoint_restore(uint32_t number)
{
    tell(number, number | IS_WANTED);
    real_exit();
}

void checkpoint_drop(uint32_t number)
{
    tell(number, 0);
}

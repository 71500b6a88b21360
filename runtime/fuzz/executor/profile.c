/* Counting the watchdog's ticks by what they interrupt. */
#include "fuzz/executor/profile.h"

#include "base/plan.h"
#include "load/mappings.h"
#include "replay/watchdog.h"
#include "snapshot/snapshot.h"

static struct progress *progress;

static void sample(uint64_t address, bool is_in_run)
{
    uint64_t *ticks = progress->ticks;
    if (gate_is_runtime(address)) {
        ticks[snapshot_is_busy() ? ACTIVITY_RESTORE
              : is_in_run        ? ACTIVITY_MODEL
                                 : ACTIVITY_FUZZER]++;
        return;
    }
    /* A trampoline lies in no mapping of the program's. */
    const struct mapping *mapping = mappings_at(address);
    ticks[mapping && !mapping->binary ? ACTIVITY_GENERATED : ACTIVITY_PROGRAM]++;
    if (mapping && mapping->binary - 1 < PROFILED_MODULE_LIMIT)
        progress->module_ticks[mapping->binary - 1]++;
}

static void sample_as_fuzzer(uint64_t address, bool is_in_run)
{
    (void)address, (void)is_in_run;
    progress->ticks[ACTIVITY_FUZZER]++;
}

void profile_count_as_fuzzer(void)
{
    watchdog_sample = sample_as_fuzzer;
}

void profile_start(struct progress *of_job)
{
    progress = of_job;
    watchdog_sample = sample;
}

/* Sifting faults and timeouts, and writing reports. */
#include "fuzz/findings.h"

#include "base/arena.h"
#include "base/report.h"
#include "fuzz/coverage.h"
#include "fuzz/tuning.h"
#include "intercept/gate.h"

#define FAULT_SLOTS (1UL << 20)

static uint8_t *report_counts;

void findings_start(void)
{
    report_counts = arena_shared(FAULT_SLOTS);
}

bool outcome_is_fault(struct outcome outcome)
{
    return outcome.kind == OUTCOME_SIGNAL &&
           (TRAP_SIGNALS | SIGNAL_BIT(SIGABRT)) & SIGNAL_BIT(outcome.code);
}

void findings_report(enum report_kind kind, struct patch patch, struct outcome outcome)
{
    struct report report = {kind, 0, patch.world, patch.anchor, coverage_hash(false), outcome};
    for (uint32_t i = 0; i < patch.count; i++)
        report.size += sizeof patch.changes[i] + patch.changes[i].size;
    report_write(&report, sizeof report);
    for (uint32_t i = 0; i < patch.count; i++) {
        report_write(&patch.changes[i], sizeof patch.changes[i]);
        report_write(patch.changes[i].data, patch.changes[i].size);
    }
}

void findings_consider(struct patch patch, struct outcome outcome)
{
    uint64_t hash =
        hash_step(hash_step(hash_step(patch.world, outcome.code), outcome.place), outcome.caller);
    uint8_t *count = &report_counts[hash % FAULT_SLOTS];
    bool is_new_hang = outcome.kind == OUTCOME_TIMEOUT && coverage_keep_hang();
    if (*count >= (outcome.kind == OUTCOME_TIMEOUT ? 1 : REPORTS_PER_FAULT) && !is_new_hang)
        return;
    *count = MIN(*count + 1, REPORTS_PER_FAULT);
    findings_report(REPORT_FINDING, patch, outcome);
}

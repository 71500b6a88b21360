/* Setting up the state that all jobs share, then forking the jobs and restarting killed ones. */
#include "fuzz/scheduler/campaign.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "fuzz/executor/attempt.h"
#include "fuzz/executor/deterministic.h"
#include "fuzz/executor/vocabulary.h"
#include "fuzz/feedback/checksums.h"
#include "fuzz/mutators/candidate.h"
#include "fuzz/mutators/custom.h"
#include "fuzz/feedback/coverage.h"
#include "fuzz/feedback/findings.h"
#include "fuzz/feedback/outputs.h"
#include "fuzz/feedback/sinks.h"
#include "fuzz/feedback/sharing.h"
#include "fuzz/scheduler/rounds.h"
#include "fuzz/scheduler/job.h"
#include "replay/replay.h"

/* If the supervisor died before the prctl, no signal comes, but the report pipe has no reader. */
static void die_with_parent(void)
{
    struct pollfd reports = {.fd = plan->report_fd};
    sys(prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (sys(poll, &reports, 1, 0) > 0)
        sys_exit(STATUS_FAILURE);
}

static long start_job(uint32_t number, uint64_t seed, int plan_fd)
{
    long pid = require(sys(clone, SIGCHLD), "fork");
    if (pid)
        return pid;
    die_with_parent();
    job_start(number, seed);
    coverage_start_job();
    candidate_start();
    custom_start_job(number);
    replacements_start_job();
    checksums_start_job();
    vocabulary_start_job();
    deterministic_start_job();
    attempt_start_job();
    run_start();
    replay_prepare(plan_fd);
    rounds_run();
}

void campaign_run(int plan_fd)
{
    die_with_parent();
    jobs_start();
    coverage_start();
    outputs_start();
    sinks_start();
    queue_start();
    findings_start();
    replacements_start();
    checksums_start();
    sharing_start();
    vocabulary_start();
    deterministic_start();
    struct random seeds = {plan->seed};
    long *pids = arena_private(plan->job_count * sizeof *pids), pid;
    for (uint32_t i = 0; i < plan->job_count; i++)
        pids[i] = start_job(i, random_next(&seeds), plan_fd);
    for (int status; (pid = sys(wait4, -1, &status, 0, NULL)) > 0;) {
        if (status && (!WIFSIGNALED(status) || WTERMSIG(status) == SIGSYS))
            sys_exit(STATUS_FAILURE);
        for (uint32_t i = 0; i < plan->job_count && status; i++) {
            if (pids[i] != pid)
                continue;
            job_progress(i)->lost_executors++;
            pids[i] = start_job(i, random_next(&seeds), plan_fd);
        }
    }
    sys_exit(0);
}

/* What the lanes have in common, and keeping them going. */
#include "fuzz/campaign.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "base/plan.h"
#include "base/report.h"
#include "base/sys.h"
#include "fuzz/candidate.h"
#include "fuzz/coverage.h"
#include "fuzz/findings.h"
#include "fuzz/outputs.h"
#include "fuzz/rounds.h"
#include "fuzz/site.h"
#include "replay/replay.h"

/* A supervisor that died before this was asked for shows in that reports have no reader. */
static void die_with_parent(void)
{
    struct pollfd reports = {.fd = plan->report_fd};
    sys(prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (sys(poll, &reports, 1, 0) > 0)
        sys_exit(STATUS_FAILURE);
}

static long start_lane(uint32_t number, uint64_t seed, int plan_fd)
{
    long pid = require(sys(clone, SIGCHLD), "fork");
    if (pid)
        return pid;
    die_with_parent();
    sites_start_lane(number, seed);
    coverage_start_lane();
    candidate_start();
    hints_start_lane();
    run_start();
    replay_prepare(plan_fd);
    rounds_run();
}

void campaign_run(int plan_fd)
{
    die_with_parent();
    sites_start();
    coverage_start();
    outputs_start();
    queue_start();
    findings_start();
    hints_start();
    struct random seeds = {plan->seed};
    long *pids = arena_private(plan->lane_count * sizeof *pids), pid;
    for (uint32_t i = 0; i < plan->lane_count; i++)
        pids[i] = start_lane(i, random_next(&seeds), plan_fd);
    for (int status; (pid = sys(wait4, -1, &status, 0, NULL)) > 0;) {
        if (status && (!WIFSIGNALED(status) || WTERMSIG(status) == SIGSYS))
            sys_exit(STATUS_FAILURE);
        for (uint32_t i = 0; i < plan->lane_count && status; i++) {
            if (pids[i] != pid)
                continue;
            lane_progress(i)->lost_workers++;
            pids[i] = start_lane(i, random_next(&seeds), plan_fd);
        }
    }
    sys_exit(0);
}

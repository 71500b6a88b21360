"""Many jobs in one campaign, and many campaigns on one machine."""

import os
import signal
from functools import partial
from pathlib import Path

import pytest
from campaign.watching import children, freeze, stat, wait_until
from driver import env_fuzz, fuzz

pytestmark = pytest.mark.usefixtures("scratch")

# How far below env-fuzz they are.
JOB, FORK_SERVER, EXECUTOR = 2, 3, 4


@pytest.fixture(autouse=True)
def recorded(scratch, compiled):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"012345")


def below(pid, depth):
    return [pid] if not depth else [p for child in children(pid) for p in below(child, depth - 1)]


def kill_one(campaign, depth):
    lost = stat("lost_workers")
    victim = wait_until(lambda: next(filter(freeze, below(campaign.pid, depth)), None))
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: stat("lost_workers") > lost)


def saved():
    return {str(path): path.read_bytes() for path in Path("out").rglob("*.patch")}


def test_workers_share_coverage_queue_and_findings():
    stats = fuzz("-j", 4, "--max-execs", 10**8, "--stop-on-crash", status=1)
    assert (stats["workers"], stats["crashes"]) == (4, 1)
    # Each of the five steps is kept once, unless two jobs take it at the very same moment.
    assert 5 <= stats["queue"] < 4 * 5
    assert fuzz("-j", 3, "--max-execs", 1000)["execs"] == 1000


def test_whatever_is_killed_is_replaced(start):
    campaign = start("fuzz", "-j", 2)
    wait_until(lambda: stat("execs"))
    for depth in (EXECUTOR, FORK_SERVER, JOB):
        kill_one(campaign, depth)
        wait_until(lambda: len(below(campaign.pid, EXECUTOR)) == 2)
    wait_until(lambda: stat("crashes"))
    campaign.send_signal(signal.SIGINT)
    assert campaign.wait() == 0


def test_a_folder_has_one_campaign_and_none_claims_a_processor(start, compiled):
    env_fuzz("record", "-o", "other", compiled("runtime/fuzz/byte_chain.c"), input=b"012345")
    campaigns = [start("fuzz"), start("fuzz", "-o", "other")]
    wait_until(lambda: stat("execs") and stat("execs", "other"))
    for command in (["fuzz"], ["reset"], ["record", "true"]):
        assert b"a campaign is running in out" in env_fuzz(*command, status=125).stderr
    for campaign in campaigns:
        job, *_ = wait_until(partial(below, campaign.pid, JOB))
        assert os.sched_getaffinity(job) == os.sched_getaffinity(0)


def test_a_seed_repeats_a_campaign():
    outcomes = []
    for seed in (1, 1, 2):
        env_fuzz("reset")
        stats = fuzz("-j", 1, "--seed", seed, "--max-execs", 100_000)
        outcomes.append((stats["digest"], stats["edges"], saved()))
    assert outcomes[0] == outcomes[1] != outcomes[2]

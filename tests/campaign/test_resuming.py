"""However a campaign ends, what it saved is whole, nothing runs on, and the next one goes on."""

import json
import random
import resource
import signal
import time
from pathlib import Path

import pytest
from campaign.watching import children, stat, wait_until, working_in
from driver import env_fuzz, fuzz

from envfuzz.store.patch import read_patch

pytestmark = pytest.mark.usefixtures("scratch")

FAULT_COUNT = 12
KILLS = 12


@pytest.fixture(autouse=True)
def recorded(scratch, compiled):
    env_fuzz("record", compiled("campaign/many_faults.c"), input=b"012")


def saved():
    """Entries by name, and faults by id, since a better patch may replace a fault's file."""
    entries = {path.name for path in Path("out/queue").glob("m*/*.patch")}
    return entries | {path.name.rsplit("_", 1)[0] for path in Path("out/crash").glob("*.patch")}


def check_remains(before):
    wait_until(lambda: not working_in(Path.cwd()))
    assert saved() >= before
    assert all(read_patch(path).recording for path in Path("out").rglob("*.patch"))
    assert stat("execs") >= 0


def check_resumes():
    before = saved()
    stats = fuzz("--max-execs", 1)
    assert saved() >= before
    assert stats["queue"] + stats["crashes"] == len(saved())
    assert not list(Path("out").rglob(".*"))
    assert all(row.count(",") == 4 for row in Path("out/timeline.csv").read_text().splitlines())
    return stats


@pytest.mark.sweep
def test_killed_at_random_moments(start):
    """Most kills come just as something is being saved, and the others while it starts up."""
    chance = random.Random()
    for turn in range(KILLS):
        if len(list(Path("out/crash").glob("*.patch"))) == FAULT_COUNT:
            env_fuzz("reset")
        before = saved()
        campaign = start("fuzz", "-j", 1 + turn % 2)
        if turn % 4:
            wait_until(lambda before=before: saved() - before)
        time.sleep(chance.uniform(0, 0.05 if turn % 4 else 0.6))
        before |= saved()
        campaign.kill()
        assert campaign.wait() == -signal.SIGKILL
        check_remains(before)
    check_resumes()
    campaign = start("fuzz")
    wait_until(lambda: stat("crashes") == FAULT_COUNT)
    campaign.kill()
    campaign.wait()
    assert check_resumes()["crashes"] == FAULT_COUNT
    assert len(json.loads(env_fuzz("triage", "--json").stdout)["findings"]) == FAULT_COUNT


def test_a_row_that_was_cut_short_is_dropped():
    fuzz("--max-execs", 1)
    with Path("out/timeline.csv").open("a") as file:
        file.write("9.0,12")
    check_resumes()


def test_killed_while_instrumenting(start, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    campaign = start("fuzz")
    wait_until(lambda: children(campaign.pid))
    campaign.kill()
    campaign.wait()
    check_remains(set())
    check_resumes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted(start, number):
    campaign = start("fuzz", "-j", 2)
    wait_until(lambda: stat("crashes"))
    before = saved()
    campaign.send_signal(number)
    assert b"Traceback" not in campaign.communicate()[1]
    assert campaign.returncode == 0
    check_remains(before)
    last = json.loads(Path("out/stats.json").read_text())
    assert last["queue"] + last["crashes"] == len(saved())
    assert check_resumes()["queue"] >= last["queue"]


@pytest.mark.parametrize("room", [0, 300])
def test_disk_fills_up(start, room):
    """A limit on the size of files fails writes part of the way, as a full disk does."""
    campaign = start("fuzz")
    wait_until(lambda: stat("queue"))
    before = saved()
    resource.prlimit(campaign.pid, resource.RLIMIT_FSIZE, (room, room))
    said = campaign.communicate()[1].decode()
    assert campaign.returncode == 125
    assert "File too large" in said.splitlines()[-1] and "Traceback" not in said
    check_remains(before)
    check_resumes()

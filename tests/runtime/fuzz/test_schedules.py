"""Races, deadlocks and unsafe signal handlers, and their correct twins."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, swept
from findings.handmade import triage

pytestmark = pytest.mark.usefixtures("scratch")

SEARCH = ("--seed", 1, "--max-execs", 100_000, "--stop-on-crash")
# The program and its flags, the kind of its finding, and the status of a replay.
FAULTS = {
    "no calls": ("no_calls.c", "assertion", 134),
    "locked sections": ("locked_sections.c", "null-dereference", 139),
    "lock order": ("lock_order.c", "deadlock", 0),
    "handler": ("unsafe_handler.c", "null-dereference", 139),
    "one instruction": ("one_instruction.c", "assertion", 134),
    "stripped at -O0": ("no_calls.c -O0 -s", "assertion", 134),
    "static at -O2": ("locked_sections.c -O2 -static", "null-dereference", 139),
    "rwlocks": ("lock_order.c -DRWLOCK", "deadlock", 0),
    "lost wake-up": ("lost_wakeup.cpp -O0 -lstdc++", "deadlock", 0),
    "spin lock": ("locked_sections.c -DSPIN", "null-dereference", 139),
    "child's signal": ("unsafe_handler.c -DFROM_CHILD", "null-dereference", 139),
    "outsider's signal": ("unsafe_handler.c -DFROM_OUTSIDE", "null-dereference", 139),
}
PLANTED = list(FAULTS)[:4]


@pytest.fixture
def record(compiled, start):
    def record_one(words):
        source, *flags = words.split()
        program = compiled(f"runtime/fuzz/races/{source}", *flags)
        if "-DFROM_OUTSIDE" not in flags:
            return env_fuzz("record", program)
        recorder = start("record", program, stdout=subprocess.PIPE)
        os.kill(int(recorder.stdout.readline()), signal.SIGALRM)
        assert recorder.wait(60) == 0

    return record_one


def find(record, name, replays):
    words, kind, status = FAULTS[name]
    record(words)
    assert fuzz(*SEARCH, status=1)["unconfirmed"] == 0
    patch, *_ = sorted(Path("out").glob("[cah]*/*.patch"))
    said = {env_fuzz("replay", patch, status=status).stderr for _ in range(replays)}
    assert len(said) == 1
    assert (b"deadlocks" in said.pop()) == (kind == "deadlock") == (patch.parent.name == "hang")
    assert triage(patch)[0]["kind"] == kind
    return patch


@pytest.mark.parametrize("name", swept(FAULTS, but=PLANTED))
def test_fault_is_found_and_cut_to_few_switches(record, name):
    patch = find(record, name, 2)
    env_fuzz("minimize", patch)
    assert len(triage(patch)[0]["switches"]) in (1, 2)


@pytest.mark.sweep
@pytest.mark.parametrize("name", FAULTS)
def test_fault_replays_every_time_and_natively(record, name):
    patch = find(record, name, 20)
    env_fuzz("minimize", patch)
    assert b"confirmed (with its schedule forced" in env_fuzz("verify", patch).stdout


def assert_is_clean(runs):
    stats = fuzz("--seed", 1, "--max-execs", runs, "--only", "schedule://", timeout=3600)
    assert stats["execs"] >= runs
    assert [stats[each] for each in ("crashes", "aborts", "hangs", "unconfirmed")] == [0] * 4


@pytest.mark.parametrize("name", swept(FAULTS, but=["lock order", "handler"]))
def test_correct_twin_is_clean(record, name):
    record(f"{FAULTS[name][0]} -DFIXED")
    assert_is_clean(3000)


@pytest.mark.sweep
@pytest.mark.parametrize("name", PLANTED)
def test_correct_twin_is_clean_over_a_million_runs(record, name):
    record(f"{FAULTS[name][0]} -DFIXED")
    assert_is_clean(1_000_000)


def test_waiting_for_input_is_no_deadlock(compiled):
    env_fuzz("record", compiled("runtime/fuzz/races/waits_to_quit.c"), input=b"a\nb\nquit\n")
    stats = fuzz("--seed", 1, "--max-execs", 5000)
    assert "schedule://" in stats["sources"]
    assert stats["hangs"] == stats["unconfirmed"] == 0


def test_one_thread_with_no_handler_has_no_schedule(compiled):
    env_fuzz("record", compiled("runtime/fuzz/options.c"), input=b"abc\n")
    assert b"no source matches" in env_fuzz("fuzz", "--only", "schedule://", status=125).stderr

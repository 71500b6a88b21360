"""Findings that have a schedule: their text, native runs, rebuilds, and edits by hand."""

import hashlib
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz
from findings.handmade import run_export, triage, write_patch

from envfuzz.caller import python_caller
from envfuzz.record.rebuilt import open_current

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def build(compiled):
    def build_one(source, *flags):
        Path("program").unlink(missing_ok=True)
        return shutil.copy(compiled(f"runtime/fuzz/races/{source}", *flags), "./program")

    return build_one


def found(*command):
    env_fuzz("record", *command)
    fuzz("--seed", 1, "--max-execs", 100_000, "--stop-on-crash", status=1)
    (patch,) = Path("out").glob("[cah]*/*.patch")
    env_fuzz("minimize", patch)
    return patch


def schedule(text):
    _, inputs = open_current(python_caller(), Path("out"))
    message = inputs.processes[0].schedule_message, "schedule://"
    return write_patch("hand.patch", (message, text.encode()))


def test_deadlock_shows_each_thread_and_is_forced_natively(build):
    patch = found(build("lock_order.c"))
    (finding,) = triage(patch)
    threads = {each["number"]: each for each in finding["threads"]}
    assert {number: each["waits_for"] for number, each in threads.items()} == {1: None, 2: 3, 3: 2}
    for number, function in enumerate(("main", "pay", "refund"), 1):
        assert function in [call["function"] for call in threads[number]["backtrace"]]
    text = env_fuzz("triage").stdout.decode()
    assert "thread 3, waiting for a lock held by thread 2:" in text
    assert "thread 2 is preempted" in text
    env_fuzz("report")
    (page,) = Path("out").rglob("*.html")
    assert "waiting for a lock held by thread 3" in page.read_text()

    env_fuzz("export", patch, "--to", "exported")
    run = run_export("exported")
    assert (run.returncode, b"has a deadlock" in run.stderr) == (124, True)
    assert (
        b"could not be forced"
        in run_export("exported", "env", f"PROGRAM={shutil.which('true')}").stderr
    )


@pytest.mark.sweep
def test_race_is_checked_in_other_builds(build):
    patch = found(build("locked_sections.c"))
    build("locked_sections.c", "-O0")
    assert b"still failing" in env_fuzz("check", patch, status=1).stdout
    build("locked_sections.c", "-DFIXED")
    assert b"fixed" in env_fuzz("check", patch).stdout


@pytest.mark.sweep
def test_race_in_own_code_is_not_called_fixed_in_a_stripped_build(build):
    patch = found(build("no_calls.c"))
    build("no_calls.c", "-DFIXED", "-s")
    assert b"names no function" in env_fuzz("check", patch, status=None).stdout


@pytest.mark.sweep
def test_schedule_that_cannot_be_forced_is_untried(build):
    patch = found(build("locked_sections.c"))
    unreached = schedule("thread=1 call=mkdir hit=1\n")
    said = env_fuzz("verify", unreached, status=None).stdout
    assert b"untried (its schedule could not be forced natively: thread 1 got to mkdir 0" in said
    assert b"confirmed" in env_fuzz("verify", patch).stdout


@pytest.mark.sweep
def test_race_of_clients_that_were_recorded_one_after_the_other(build):
    code = "import socket\nfor _ in 1, 2:\n    peer = socket.create_connection(('127.0.0.1', 7000))"
    client = shlex.join([sys.executable, "-c", f"{code}; peer.send(b'a'); peer.recv(1)"])
    patch = found("--isolate", "--client", client, build("two_clients.c"))
    assert b"confirmed (with its schedule forced" in env_fuzz("verify", patch).stdout


def test_schedule_that_is_written_by_hand(build):
    env_fuzz("record", build("no_calls.c"))
    env_fuzz("replay", schedule("# The second thread goes first.\nthread=1 call=futex hit=1 to=3"))
    label = f"program@{hashlib.sha256(Path('program').read_bytes()).hexdigest()[:8]}"
    for text, cause in {
        "thread=1 hit=1": "line 1 of its schedule needs thread=N",
        "\nthread=0 call=futex hit=1": "line 2 of its schedule has thread='0'",
        "thread=1 call=futex hit=1 speed=2": "has the unknown word 'speed'",
        "thread=1 call=fudex hit=1": "names the unknown syscall fudex",
        f"thread=1 at={label}+0xfffffff hit=1": "where no instruction starts",
    }.items():
        assert cause in env_fuzz("replay", schedule(text), status=125).stderr.decode()

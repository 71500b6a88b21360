"""A changed run beside recorded processes that share its memory."""

import re
import signal
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, swept

pytestmark = pytest.mark.usefixtures("scratch")

WAYS = ["semaphore", "timed", "system_v", "pipe", "exit", "signal", "spin", "backoff", "yield"]
SEARCH = "--only", "stdio://stdin", "--seed", 1, "--blackbox", "--timeout", 100


def record_alone(compiled, *arguments):
    """So that no run starts the partner anew, as with a server's workers."""
    program = compiled("runtime/model/ipc/partners.c")
    env_fuzz("record", "--fork", "parent", program, *arguments, input=b"ab")


def replay_with(data):
    message = re.search(rb"stdio://stdin \(process 0, [^#]*#(\d+)", env_fuzz("show").stdout)[1]
    head = b"PATCH id=#%s len=%d port=0 src=stdio://stdin data=\n" % (message, len(data))
    Path("patch").write_bytes(head + data + b"\n")
    return env_fuzz("replay", "patch", status=None)


@pytest.mark.parametrize("way", swept(WAYS, but=["system_v", "pipe", "spin", "backoff"]))
def test_no_finding_is_due_to_a_partner_that_stands_still(compiled, way):
    record_alone(compiled, way)
    stats = fuzz(*SEARCH, "--max-execs", 30)
    assert stats["execs"] == 30
    assert not any(
        stats[each] for each in ("crashes", "aborts", "hangs", "unconfirmed", "timeouts")
    )


@pytest.mark.parametrize("way", swept(WAYS, but=["semaphore", "spin"]))
def test_partner_answers_the_recorded_question_and_faults_then_count(compiled, way):
    record_alone(compiled, way, "crashes")
    assert replay_with(b"az").stdout == b"answered\n"
    assert replay_with(b"aC").returncode == 128 + signal.SIGSEGV


def test_endless_loop_that_reads_no_shared_memory_is_a_hang(compiled):
    record_alone(compiled, "spin", "hangs")
    assert fuzz(*SEARCH, "--max-execs", 30)["hangs"]
    for patch in Path("out/hang").iterdir():
        assert b"data=\na" in patch.read_bytes()


@pytest.mark.parametrize("way", swept(WAYS, but=["timed"]))
def test_change_reaches_a_child_through_shared_memory(compiled, way):
    env_fuzz("record", compiled("runtime/model/ipc/partners.c"), way, "partner", input=b"ab")
    assert replay_with(b"zb").stdout == b"answered\n"
    if way != "pipe":
        assert replay_with(b"Xb").returncode == 128 + signal.SIGSEGV

"""Each program passes unchanged on Linux, while it is recorded, and in the model."""

import contextlib
import re
import socket
import subprocess
from pathlib import Path

import pytest
from driver import ENV_FUZZ, env_fuzz, fuzz, require, swept

pytestmark = pytest.mark.usefixtures("scratch")

HERE = Path(__file__).parent
SUITES = sorted(path.stem for path in HERE.glob("*.c"))


# What a recorded program sees otherwise than a native one: see docs/limits.md.
CHANGED_BY_THE_RECORDER = re.compile(
    r"names_the_stack|raised_sig\w+_waits_while|no_edge_on_a_signalfd"
)
INCLUDED = {"late_libraries": ["--include", "/lib/x86_64-linux-gnu/libm.so.6"]}


def names_in(suite):
    return re.findall(r"^TEST(?:_IN_THREAD)?\((\w+)\)", (HERE / f"{suite}.c").read_text(), re.M)


def recordable(suite):
    return [name for name in names_in(suite) if not CHANGED_BY_THE_RECORDER.search(name)]


def check(names, result):
    lines = result.stdout.decode().splitlines()
    assert [line for line in lines if not line.startswith("ok ")] == []
    assert lines == [f"ok {name}" for name in names], result.stderr
    assert result.returncode == 0


def replay_with(data):
    """The program leaves the recording at its first read."""
    shown = env_fuzz("show").stdout.decode()
    message = re.search(r"stdio://stdin \(process 0, [^#]*#(\d+)", shown)[1]
    Path("patch").write_text(f"PATCH id=#{message} len=1 port=0 src=stdio://stdin data=\n{data}\n")
    return env_fuzz("replay", "patch", status=None)


@pytest.fixture
def program(compiled, suite):
    return compiled(f"runtime/model/conformance/{suite}.c")


@pytest.mark.parametrize("suite", SUITES)
def test_on_linux_and_then_in_the_model(program, suite):
    Path("linux").mkdir()
    names = names_in(suite)
    check(names, subprocess.run([program], input=b"b", capture_output=True, cwd="linux"))
    env_fuzz("record", *INCLUDED.get(suite, []), program, input=b"a")
    check(names, replay_with("b"))


@pytest.mark.parametrize("suite", swept(SUITES, but=["terminals"]))
def test_with_a_session_and_group_of_0(program, suite):
    """They are 0 where their leader is outside the pid namespace, as in a container."""
    apart = ["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc"]
    record = [ENV_FUZZ, "record", *INCLUDED.get(suite, []), program]
    subprocess.run([require("bwrap"), *apart, *record], input=b"a", check=True)
    check(names_in(suite), replay_with("b"))


@pytest.mark.parametrize("suite", swept(SUITES))
def test_recorded_and_then_in_its_world(program, suite):
    names = recordable(suite)
    check(names, env_fuzz("record", program, *names, input=b"b", status=None))
    followed = env_fuzz("replay", "--disagreements", status=None)
    assert b"disagrees with 0 calls" in followed.stderr, followed.stderr.decode()
    check(names, replay_with("c"))


@pytest.mark.parametrize("suite", swept(SUITES, but=["metadata"]))
def test_leaving_the_recording_in_the_middle(program, suite):
    """What the recorded calls have set up is read back in the model."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        ours.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                ours.send(b"p")
        env_fuzz("record", program, *recordable(suite), stdin=theirs)
    search = "--only", "stdio://stdin", "--blackbox", "--seed", 1, "--timeout", 10_000
    stats = fuzz(*search, "--max-execs", 500, "--max-time", 10)
    assert stats["execs"] and not stats["aborts"], env_fuzz("triage").stdout.decode()

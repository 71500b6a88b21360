"""ENVFUZZ_MODE=trace, with strace as the oracle."""

import re
import resource
from pathlib import Path

import pytest
from driver import require


def after_marker(trace):
    """The loader's calls come before the program's first getppid."""
    lines = [re.sub(r"\s+= ", " = ", line) for line in trace.splitlines()]
    return lines[[line.startswith("getppid(") for line in lines].index(True) + 1 :]


def test_lines_are_those_of_strace(program, run):
    run(require("strace"), "-qq", "-o", "oracle", program("files"), input="a b", LD_LIBRARY_PATH="")
    ours = after_marker(run(program("files"), input="a b", ENVFUZZ_MODE="trace").stderr)
    assert ours[0] == 'read(0, "a b", 256) = 3'
    assert ours == after_marker(Path("oracle").read_text())


def test_every_call_of_a_real_program_is_seen(run):
    command = [require("ls"), "-l", "/usr"]
    run(require("strace"), "-qq", "-o", "oracle", *command, LD_LIBRARY_PATH="")
    theirs = re.findall(r"^\w+", Path("oracle").read_text(), re.MULTILINE)
    ours = re.findall(r"^\w+", run(*command, ENVFUZZ_MODE="trace").stderr, re.MULTILINE)
    # The loader's last act is to unmap its cache.
    assert ours == theirs[theirs.index("munmap") + 1 :]


def test_threads_and_children_carry_their_id(program, run):
    trace = run(program("threads"), ENVFUZZ_MODE="trace").stderr
    started = re.findall(r"^clone3?\(.* = (\d+)$", trace, re.MULTILINE)
    assert len(started) == 4
    assert [trace.count(f"[pid {thread}] getppid() = ") for thread in started] == [500] * 4
    trace = run(program("children"), ENVFUZZ_MODE="trace").stderr
    child = re.search(r"^vfork\(\) = (\d+)$", trace, re.MULTILINE)[1]
    assert f'[pid {child}] write(1, "started by vfork\\n", 17) = 17\n' in trace


def test_the_program_cannot_disturb_the_trace(program, run):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 1024:
        pytest.skip("the limit on descriptors is below 1024")
    result = run(program("descriptors"), ENVFUZZ_MODE="trace")
    assert result.stdout == "0 open, then 2\n"
    assert Path("log").read_text() == "." * 24
    assert result.stderr.count("getppid() = ") == 5


def test_with_stderr_closed_from_the_start(run):
    script = 'ENVFUZZ_MODE=trace exec "$0" -c "echo hello >file; cat file" 2>&-'
    assert run("sh", "-c", script, "sh").stdout == "hello\n"


def test_unknown_mode(run):
    result = run("true", ENVFUZZ_MODE="tarce", status=125)
    assert result.stderr == 'error: ENVFUZZ_MODE is "tarce", but must be trace, record or replay\n'


def test_missing_tables(lib, run):
    (lib / "libenvfuzz.so.plan").unlink()
    result = run("true", LD_LIBRARY_PATH="lib", ENVFUZZ_MODE="trace", status=125)
    assert "run env-fuzz instrument again" in result.stderr

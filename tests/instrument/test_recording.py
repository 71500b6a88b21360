"""Recording, replaying and fuzzing in a folder with prog.rr and lib/."""

import gzip
import signal
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz


@pytest.fixture
def planted(lib, program):
    env_fuzz("instrument", program("planted"))
    return program("planted")


def test_the_modes_do_what_the_commands_do(planted, run):
    variables = {"LD_LIBRARY_PATH": "lib/", "ENVFUZZ_OUT": "my out", "status": 3}
    recorded = run("./planted.rr", "--", "-h x", input="in", ENVFUZZ_MODE="record", **variables)
    assert (recorded.stdout, recorded.stderr) == ("in and -h x\n", "")
    assert Path("my out/COMMAND.cmd").read_text() == "./planted.rr -- '-h x'\n"
    assert run("./planted.rr", ENVFUZZ_MODE="replay", **variables).stdout == recorded.stdout
    assert env_fuzz("replay", "-o", "my out", status=3).stdout == b"in and -h x\n"


def test_the_recorded_program_has_the_given_environment(shared_lib, run):
    lines = run("env", ENVFUZZ_MODE="record", LD_BIND_NOW="1").stdout.splitlines()
    assert {f"LD_LIBRARY_PATH={shared_lib}", "LD_BIND_NOW=1"} <= set(lines)
    assert not [line for line in lines if line.startswith(("ENVFUZZ_MODE", "ENVFUZZ_GIVEN"))]


def test_replay_without_a_recording(run):
    assert "there is no recording" in run("true", ENVFUZZ_MODE="replay", status=125).stderr


def test_the_library_does_nothing_under_record(lib):
    result = env_fuzz("record", "--", "env", "ENVFUZZ_MODE=nonsense", "echo", "hello")
    assert (result.stdout, result.stderr) == (b"hello\n", b"")
    assert env_fuzz("replay").stdout == b"hello\n"


def test_fuzzing_follows_the_counters_of_the_file(planted):
    env_fuzz("record", "--", planted, input=b"aaaa", status=3)
    recording = gzip.decompress(Path("out/RECORD.pcap.gz").read_bytes())
    assert b"planted.rr" in recording and b"lib/libenvfuzz.so" in recording
    stats = fuzz("--seed", 1, "--max-execs", 2_000_000, "--stop-on-crash", status=1)
    assert stats["edges"] > 0 and stats["queue"] >= 2
    [patch] = Path("out/crash").glob("*.patch")
    env_fuzz("replay", patch, status=128 + signal.SIGSEGV)

"""Several recordings in one folder."""

import hashlib
import json
import subprocess
from pathlib import Path

import pytest
from driver import ENV_FUZZ, env_fuzz, fuzz
from findings.handmade import run_export

pytestmark = pytest.mark.usefixtures("scratch")

SEARCH = ("--seed", 1, "--max-execs", 100_000)


@pytest.fixture
def modes(compiled):
    return compiled("record/modes.c")


def recordings():
    shown = json.loads(env_fuzz("show", "--json").stdout)
    return [each["recording"] for each in shown["processes"]]


@pytest.mark.sweep
def test_fault_that_only_the_second_recording_reaches(modes):
    env_fuzz("record", "--add", modes, "count", input=b"one two\n")
    assert fuzz(*SEARCH)["crashes"] == 0
    queue = set(Path("out/queue").rglob("*.patch"))
    env_fuzz("record", "--add", modes, "unpack", input=b"three four\n")
    assert recordings() == [1, 2]
    assert fuzz(*SEARCH, "--stop-on-crash", status=1)["crashes"] == 1
    assert queue <= set(Path("out/queue").rglob("*.patch"))
    (patch,) = Path("out/crash").iterdir()
    env_fuzz("replay", patch, status=128 + 11)
    env_fuzz("minimize", patch)
    env_fuzz("verify", patch)
    env_fuzz("export", patch, "--to", "exported")
    assert run_export("exported").returncode == 128 + 11
    env_fuzz("save", patch, "--to", "saved")
    assert b"still failing" in env_fuzz("check", "-o", "none", "saved", status=1).stdout
    env_fuzz("pack")
    assert env_fuzz("replay").stdout == b"2\n"


def test_inputs_are_spliced_between_recordings(modes):
    """The word is known only by its hash, and the mode that crashes was never given it."""
    env_fuzz("record", modes, "count", input=b"zqxjkvwy\n")
    env_fuzz("record", "--add", modes, "unlock", input=b"aaaaaaaa\n")
    assert fuzz(*SEARCH, "--stop-on-crash", status=1)["crashes"] == 1


def test_suite_that_adds_in_parallel(modes):
    command = [ENV_FUZZ, "record", "--add", modes, "count"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    runs = [subprocess.Popen(command, stdin=subprocess.PIPE, **quiet) for _ in range(4)]
    for count, each in enumerate(runs):
        with each.stdin:
            each.stdin.write(b"word " * count + b"\n")
    assert [each.wait() for each in runs] == [0] * 4
    assert recordings() == [1, 2, 3, 4]
    env_fuzz("corpus", "--to", "seeds")
    seeds = {path.read_bytes() for path in Path("seeds").iterdir()}
    assert seeds == {b"word " * count + b"\n" for count in range(4)}


def test_corpus_holds_whole_inputs(modes):
    Path("words").write_text("one two\n" * 2000)
    env_fuzz("record", "sh", "-c", f"exec {modes} count <words")
    fuzz("--seed", 1, "--max-execs", 5000)
    env_fuzz("corpus", "--to", "seeds", "--only", "words")
    seeds = {path.name: path.read_bytes() for path in Path("seeds").iterdir()}
    assert len(seeds) > 1 and Path("words").read_bytes() in seeds.values()
    assert all(name == hashlib.sha1(data).hexdigest() for name, data in seeds.items())
    env_fuzz("corpus", "--to", "words", status=125)


def test_two_folders_are_a_usage_error():
    assert b"record --add" in env_fuzz("fuzz", "-o", "a", "-o", "b", status=2).stderr

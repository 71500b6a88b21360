"""Correct programs run clean under the heap checker. ENVFUZZ_SANITIZE_ALL=1 tries more of them."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from driver import ENV_FUZZ, FORKED, env_fuzz, fuzz, require
from real.subjects import SUBJECTS

QUICK = ["cat", "jq", "lighttpd"]
# Go links statically, so the checker refuses it.
ALL = [name for name in SUBJECTS if name != "go"]


@pytest.fixture
def sanitized(monkeypatch):
    """Adds --sanitize wherever a subject is recorded."""
    start = subprocess.Popen

    def start_sanitized(arguments, **options):
        if {ENV_FUZZ, *FORKED} & set(arguments) and "record" in arguments:
            after = arguments.index("record") + 1
            arguments = [*arguments[:after], "--sanitize", *arguments[after:]]
        return start(arguments, **options)

    monkeypatch.setattr(subprocess, "Popen", start_sanitized)


@pytest.mark.parametrize("name", ALL if os.environ.get("ENVFUZZ_SANITIZE_ALL") else QUICK)
@pytest.mark.sweep
def test_no_report(scratch, sanitized, name):
    recorded, source = SUBJECTS[name]()
    assert b"envfuzz-heap" not in recorded.stdout + recorded.stderr
    assert b"libenvfuzz-heap.so" in env_fuzz("show", "--json").stdout
    replayed = env_fuzz("replay", status=recorded.returncode)
    assert (replayed.stdout, replayed.stderr) == (recorded.stdout, recorded.stderr)

    # A campaign checks the loads and stores of the unchanged run, and says if any strays.
    search = "--seed", 1, "--only", source, "--max-execs", 300
    said = env_fuzz("fuzz", *search, timeout=1200).stderr
    assert b"stray" not in said
    assert json.loads(Path("out/stats.json").read_text())["lost_workers"] == 0
    for patch in scratch.glob("out/abort/*.patch"):
        assert b"envfuzz-heap" not in env_fuzz("replay", patch, status=None).stderr


@pytest.mark.parametrize(
    "command",
    [
        ("gcc", "-O0", "correct.c"),
        ("gcc", "-O3", "-march=native", "-D_FORTIFY_SOURCE=2", "correct.c"),
        ("gcc", "-Os", "correct.c"),
        ("clang", "-O3", "-march=native", "correct.c"),
        ("g++", "-O2", "containers.cpp"),
    ],
    ids=" ".join,
)
def test_awkward_but_correct(scratch, command):
    compiler, *flags, source = command
    source = Path(__file__).with_name(source)
    subprocess.run([require(compiler), *flags, "-pthread", source, "-o", "program"], check=True)
    seed = b"some \xf5\xf5 words, 12 and 3.5\n" + b"\xf5" * 40
    native = subprocess.check_output("./program", input=seed)
    recorded = env_fuzz("record", "--sanitize", "./program", input=seed)
    assert (recorded.stdout, recorded.stderr) == (native, b"")
    stats = fuzz("--seed", 1, "--max-execs", 3000, "--only", "stdio://stdin")
    assert stats["queue"] > 0
    assert not any(stats[name] for name in ("crashes", "aborts", "unconfirmed", "inconclusive"))
    assert b"stray" not in env_fuzz("fuzz", "--max-execs", 1).stderr

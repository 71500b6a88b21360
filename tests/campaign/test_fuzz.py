"""The options of fuzz, run and reset, and stats.json."""

import json
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz

from envfuzz import api

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def two_files(compiled):
    Path("first").write_text("x")
    Path("second").write_text("y")
    env_fuzz("record", compiled("runtime/fuzz/two_files.c"))


def mutated(stats):
    return sorted(Path(name).name for name, effort in stats["sources"].items() if effort["execs"])


def test_run_resume_and_reset(compiled):
    program = compiled("runtime/fuzz/byte_chain.c")
    env_fuzz(
        "run",
        "--seed",
        1,
        "--max-execs",
        10**6,
        "--stop-on-crash",
        program,
        input=b"012345",
        status=1,
    )
    first = json.loads(Path("out/stats.json").read_text())
    assert first["queue"] == len(list(Path("out/queue").glob("m*/*.patch"))) >= 5
    assert first["execs_per_sec"] == pytest.approx(first["execs"] / first["seconds"], rel=0.1)

    resumed = fuzz("--max-execs", 1)
    assert (resumed["execs"], resumed["crashes"]) == (1, 1)
    assert resumed["edges"] >= first["edges"] - 1

    env_fuzz("reset")
    kept = {p.parts[1] for p in Path("out").rglob("*") if p.is_file()}
    assert kept == {"COMMAND.cmd", "RECORD.pcap.gz", "survey"}


def test_only_and_ignore(two_files):
    assert mutated(fuzz("--seed", 1, "--max-execs", 20_000)) == ["first", "second"]
    assert mutated(fuzz("--max-execs", 500, "--only", "second")) == ["second"]
    assert mutated(fuzz("--max-execs", 500, "--ignore", "*/sec*")) == ["first"]
    Path("ignore.tab").write_text("*/first\n")
    assert mutated(fuzz("--max-execs", 500)) == ["second"]


def test_cover_and_blackbox(two_files):
    own = fuzz("--max-execs", 1)["edges"]
    assert fuzz("--max-execs", 1, "--cover", "libc.so*")["edges"] > own > 0
    env_fuzz("reset")
    assert fuzz("--max-execs", 2000, "--blackbox")["queue"] == 0


def test_patch_by_hand_and_emulation_levels():
    env_fuzz("record", "cat", input=b"old")
    (source,) = (
        s for s in json.loads(env_fuzz("show", "--json").stdout)["sources"] if not s["ignored"]
    )
    Path("mine.patch").write_text(
        f"PATCH id=#{source['messages'][0]} len=6 port=0 src=stdio://stdin data=\nlonger\n"
    )
    replayed = env_fuzz("replay", "--log", 2, "mine.patch")
    assert replayed.stdout == b"longer"
    assert b'- "old"' in replayed.stderr
    assert b'+ "longer"' in replayed.stderr
    assert b"warning: process 0" in env_fuzz("replay", "-e", 1, "mine.patch").stderr
    env_fuzz("replay", "-e", 0, "mine.patch", status=125)


def test_python_api(compiled):
    Path("settings").write_text("workers = 1\n")
    assert api.record([str(compiled("runtime/fuzz/config_value.c")), "settings"]) == 0
    result = api.fuzz(options=api.FuzzOptions(seed=1, max_execs=10**6, stop_on_crash=True))
    assert result.stopped_on_crash
    assert api.replay(list(Path("out/crash").iterdir())) == 136
    with pytest.raises(api.BadFileError):
        api.replay(out=Path("missing"))


@pytest.mark.sweep
def test_process_that_does_not_replay_leaves_the_others(compiled):
    Path("notes").write_text("text")
    env_fuzz("record", "sh", "-c", '"$0" <notes; cat notes', compiled("campaign/uses_rdrand.c"))
    said = env_fuzz("fuzz", "--max-execs", 100).stderr.decode().partition("100 runs")[2]
    assert "left alone: process 1 (uses_rdrand): the unchanged replay fails" in said

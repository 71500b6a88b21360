"""`fuzz --corpus` takes in the files of another fuzzer."""

from pathlib import Path

import pytest
from driver import env_fuzz, fuzz

from envfuzz.store.patch import read_patch

pytestmark = pytest.mark.usefixtures("scratch")


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def contents(folder):
    paths = Path("out", folder).rglob("*.patch")
    return [entry.data for path in paths for entry in read_patch(path).entries]


def test_what_adds_coverage_is_kept_and_what_crashes_is_a_finding(compiled):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"012345")
    write({"afl/id:000000": b"FuZ...", "afl/id:000001": b"FuZ....", "afl/empty": b""})
    write({"afl/.state/hidden": b"FuZz-+", "more/deep/crash": b"FuZz!\x99"})
    fuzz("--corpus", "afl", "--corpus", "more", "--only", "stdin", "--max-execs", 1)
    assert {b"FuZ...", b"FuZ....", b"FuZz-+"} & set(contents("queue")) == {b"FuZ..."}
    assert contents("crash") == [b"FuZz!\x99"]


def test_only_picks_the_source(compiled):
    write({"first": b"x", "second": b"B", "corpus/seed": b"A"})
    env_fuzz("record", compiled("runtime/fuzz/two_files.c"))
    assert b"choose it with --only" in env_fuzz("fuzz", "--corpus", "corpus", status=125).stderr
    assert b"absent" in env_fuzz("fuzz", "--corpus", "absent", status=125).stderr
    assert fuzz("--corpus", "corpus", "--only", "second", "--max-execs", 1)["crashes"] == 0
    assert fuzz("--corpus", "corpus", "--only", "first", "--max-execs", 1)["crashes"] == 1


def test_a_seed_replaces_the_whole_of_a_long_file():
    write({"long": b"old\n" * 50_000, "corpus/seed": b"new\n"})
    env_fuzz("record", "cat", "long")
    fuzz("--corpus", "corpus", "--only", "long", "--blackbox", "--max-execs", 1)
    (entry,) = Path("out/queue").rglob("*.patch")
    assert env_fuzz("replay", entry).stdout == b"new\n"

"""Restoring is exact. The oracle is a fresh fork for every run."""

from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require

pytestmark = pytest.mark.usefixtures("scratch")


def campaign(snapshot, runs, *more):
    """The digest covers each run's hit counts and how it ended."""
    env_fuzz("reset")
    stats = fuzz("--snapshot", snapshot, "--seed", 7, "--max-execs", runs, "--timeout", 5000, *more)
    assert stats["execs"] == runs
    assert stats["stability"] == 100
    queue = sorted(path.name for path in Path("out/queue").glob("*/*"))
    assert len(queue) > 20
    return stats["digest"], stats["edges"], stats["inconclusive"], queue


def test_program_that_changes_all_it_can(compiled):
    env_fuzz(
        "record", compiled("runtime/fuzz/restless.c", "-lm"), input=bytes(range(14)), status=None
    )
    assert campaign("restore", 6000) == campaign("fork", 6000)


@pytest.mark.sweep
def test_program_that_remaps_memory_and_starts_threads(compiled):
    Path("pages").write_bytes(bytes(range(256)) * 2560)
    env_fuzz("record", compiled("runtime/fuzz/remapping.c"), input=bytes(range(13)), status=None)
    only = "--only", "stdio://stdin"
    assert campaign("restore", 4000, *only) == campaign("fork", 4000, *only)


@pytest.mark.sweep
def test_sqlite3():
    script = b"create table t(a, b); insert into t values (1, 'x'), (2.5, null); select * from t;"
    env_fuzz("record", require("sqlite3"), "data.db", input=script)
    # The first campaign changes the world: it adds the shell, which a changed script starts.
    campaign("restore", 2000)
    assert campaign("restore", 2000) == campaign("fork", 2000)

"""Runs end where the rest no longer depends on the input, and still find faults there."""

from pathlib import Path

import pytest
from driver import env_fuzz, fuzz

pytestmark = pytest.mark.usefixtures("scratch")


def test_the_teardown_is_skipped_and_no_edge_is_lost(compiled):
    env_fuzz("record", compiled("runtime/fuzz/slow_teardown.c"), input=b"abc")
    whole = fuzz("--seed", 1, "--max-execs", 3000)
    assert not whole["early_exits"]
    env_fuzz("reset")
    cut = fuzz("--max-execs", 50_000)
    assert 0 < cut["early_exits"] < cut["execs"]
    assert cut["edges"] >= whole["edges"]
    assert not cut["unconfirmed"] and not cut["lost_workers"]


def test_a_fault_in_the_teardown_is_found(compiled):
    env_fuzz("record", compiled("runtime/fuzz/slow_teardown.c", "-DFAULT"), input=b"abc")
    fuzz("--max-time", 100, "--stop-on-crash", status=1)
    assert list(Path("out/crash").glob("SIGFPE_*"))

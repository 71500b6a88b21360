"""Processes that share memory record and replay."""

import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, opened, swept

pytestmark = pytest.mark.usefixtures("scratch")

WAYS = ["racing", "locks", "priority_locks", "spinlocks", "threads", "system_v", "programs"]
WAYS += ["kernel_stores", "remapping", "deaths"]


@pytest.mark.parametrize("way", [*WAYS, *swept(["large"])])
def test_each_process_replays_what_it_saw(compiled, way):
    program = compiled("runtime/record/sharers.c")
    subprocess.run([program, way], stdout=subprocess.DEVNULL, check=True, timeout=60)
    recorded = env_fuzz("record", program, way)
    assert recorded.stdout
    Path("segment").unlink(missing_ok=True)
    assert env_fuzz("replay").stdout == recorded.stdout
    if way == "large":
        # The log grows with the bytes that are stored, not with the pages or the segment.
        assert len(opened().log) < 4 << 20

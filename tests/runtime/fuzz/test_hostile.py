"""No mutated run ends the campaign or corrupts it."""

import signal
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, swept

pytestmark = pytest.mark.usefixtures("scratch")

RUNS = 3000


@pytest.mark.parametrize(
    "way", ["allocates", "forks", "recurses", "unmaps", "blocks", "stops", *swept(["scribbles"])]
)
def test_campaign_outlives(compiled, way):
    env_fuzz("record", compiled("runtime/fuzz/hostile.c"), way, input=b"     B  ")
    Path("words").write_text('"!"\n"U"\n')
    stats = fuzz("--seed", 1, "--max-execs", RUNS, "--dict", "words", "--only", "stdio://stdin")
    assert stats["execs"] == RUNS
    assert 0 < stats["edges"] < 100
    met = stats["crashes"] - 1 + stats["timeouts"] + stats["inconclusive"] + stats["lost_workers"]
    assert met or any(b"data=\n!" in p.read_bytes() for p in Path("out/queue").glob("*/*"))
    planted = [p for p in Path("out/crash").glob("SIGILL_*") if b"data=\n!" not in p.read_bytes()]
    env_fuzz("replay", planted[0], status=128 + signal.SIGILL)

"""Programs with no fault give no finding."""

from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, swept
from runtime.fuzz.clients import record_server

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.mark.parametrize("runs", swept([30_000, 1_000_000], but=[30_000]))
@pytest.mark.parametrize("topic", ["files", "sockets", "waiting"])
def test_control(compiled, topic, runs):
    command = [compiled("runtime/fuzz/controls.c"), topic]
    if topic == "sockets":
        record_server(command, [b"one", b"two"], [b"three"])
    else:
        Path("input").write_text("abcdefgh")
        env_fuzz("record", *command, input=b"\0\0")
    at_first = fuzz("--seed", 1, "--max-execs", 1)
    stats = fuzz("--seed", 1, "--max-execs", runs, "--timeout", 5000, timeout=300)
    assert (stats["execs"], stats["stability"]) == (runs, 100)
    assert stats["queue"] > 0
    # The server's recorded run takes every edge, so only its hit counts can be new.
    assert topic == "sockets" or stats["edges"] > at_first["edges"]
    for count in ("crashes", "aborts", "hangs", "unconfirmed", "inconclusive", "lost_workers"):
        assert not stats[count], stats

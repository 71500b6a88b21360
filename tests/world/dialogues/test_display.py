"""Xlib aborts when a reply does not fit its request, or has another sequence number."""

from pathlib import Path

import pytest
from driver import env_fuzz, fuzz
from findings.handmade import stdin_patches, triage
from real.screens import x_server


@pytest.fixture(autouse=True)
def recorded(scratch, compiled):
    if not Path("/usr/include/X11/Xlib.h").exists():
        pytest.skip("libx11-dev is not installed")
    program = compiled("findings/programs/asks_display.c", "-lX11")
    with x_server() as environment:
        env_fuzz("record", program, input=b".", env=environment)


def test_one_more_request_gets_its_reply_and_moves_the_later_ones():
    assert env_fuzz("replay", *stdin_patches(b"x")).stderr == b""
    stats = fuzz("--seed", 1, "--max-execs", 200, "--only", "stdin", "--blackbox")
    assert stats["aborts"] == stats["crashes"] == stats["unconfirmed"] == stats["inconclusive"] == 0


def test_changed_replies_give_one_finding_for_each_assertion():
    fuzz("--seed", 1, "--max-execs", 20_000, "--only", "*/.X11-unix/*", "--blackbox")
    messages = [each["message"] for each in triage() if "xcb_xlib" in (each["message"] or "")]
    assert any("extra_reply_data_left" in message for message in messages)
    assert len(messages) == len(set(messages))

"""Xlib aborts when a reply does not fit its request."""

import json
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz
from real.screens import x_server


@pytest.fixture(autouse=True)
def recorded(scratch, compiled):
    if not Path("/usr/include/X11/Xlib.h").exists():
        pytest.skip("libx11-dev is not installed")
    program = compiled("findings/programs/asks_display.c", "-lX11")
    with x_server() as environment:
        env_fuzz("record", program, input=b".", env=environment)


def test_recorded_reply_to_another_request_is_no_finding():
    stats = fuzz("--seed", 1, "--max-execs", 200, "--only", "stdin", "--blackbox")
    assert stats["unconfirmed"] > 0
    assert stats["aborts"] == stats["crashes"] == 0


def test_changed_replies_give_one_finding_for_each_assertion():
    fuzz("--seed", 1, "--max-execs", 20_000, "--only", "*/.X11-unix/*", "--blackbox")
    findings = json.loads(env_fuzz("triage", "--json").stdout)["findings"]
    messages = [each["message"] for each in findings if "xcb_xlib" in (each["message"] or "")]
    assert any("extra_reply_data_left" in message for message in messages)
    assert len(messages) == len(set(messages))

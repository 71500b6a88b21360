"""version1/out is as the first release wrote it, and every later one has to open it. Never record
it again: a format that changes gets a migration, and a folder of its own beside this one."""

import json
import shutil
import signal
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz


@pytest.fixture(autouse=True)
def stored(scratch):
    shutil.copytree(Path(__file__).parent / "version1/out", "out")


def test_recording():
    assert env_fuzz("replay", status=7).stdout == b"hello world\n"
    shown = json.loads(env_fuzz("show", "--json").stdout)
    numbers = {Path(source["name"]).name: source["messages"] for source in shown["sources"]}
    assert numbers == {"stdin": [1], "name": [3]}


def test_patch():
    (patch,) = Path("out/crash").iterdir()
    assert env_fuzz("replay", patch, status=128 + signal.SIGILL).stdout.startswith(b"!")
    assert patch.name.encode() in env_fuzz("triage").stdout


def test_campaign_goes_on():
    before = json.loads(Path("out/stats.json").read_text())
    env_fuzz("report")
    after = fuzz("--max-execs", 1)
    assert set(before) <= set(after)
    assert after["crashes"] == before["crashes"] == 1
    assert after["queue"] >= before["queue"] > 0

"""No command takes a folder that another is using."""

import signal
import subprocess
from pathlib import Path

import pytest
from campaign.watching import children, stat, wait_until
from driver import env_fuzz
from findings.handmade import stdin_patches

pytestmark = pytest.mark.usefixtures("scratch")


def test_recording_that_ends_during_a_campaign(compiled, start):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"012345")
    first = Path("out/RECORD.pcap.gz").read_bytes()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    recorder = start("record", "sh", "-c", "echo up; cat", **pipes)
    recorder.stdout.readline()
    campaign = start("fuzz")
    wait_until(lambda: stat("execs"))
    assert b"kept as" in recorder.communicate(b"late")[1]
    assert recorder.returncode == 125
    campaign.send_signal(signal.SIGINT)
    assert campaign.wait() == 0
    assert Path("out/RECORD.pcap.gz").read_bytes() == first
    assert env_fuzz("replay", "-o", "out.new").stdout == b"up\nlate"


def test_findings_stay_while_they_are_worked_on(compiled, start):
    env_fuzz("record", compiled("findings/verify/programs/moody.c"), input=b"..")
    verify = start("verify", "--timeout", 600, *stdin_patches(b"l"))
    wait_until(lambda: children(verify.pid))
    for command in (["reset"], ["record", "true"]):
        assert b"another command is working in out" in env_fuzz(*command, status=125).stderr
    env_fuzz("fuzz", "--max-execs", 1)

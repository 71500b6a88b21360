"""However a command is killed, none of its processes stays."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest
from campaign.watching import children, wait_until, working_in
from driver import env_fuzz
from findings.handmade import stdin_patches

pytestmark = pytest.mark.usefixtures("scratch")


def descendants(pid):
    return [each for child in children(pid) for each in (child, *descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False


def kill_and_check(command, number):
    left = descendants(command.pid)
    assert left
    command.send_signal(number)
    command.wait()
    wait_until(lambda: not any(map(is_running, left)))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_replay_of_a_hang(compiled, start, number):
    env_fuzz("record", compiled("findings/verify/programs/moody.c"), input=b"..")
    replay = start("replay", *stdin_patches(b"l"), stdout=subprocess.PIPE)
    assert replay.stdout.read(1)
    kill_and_check(replay, number)


@pytest.mark.sweep
def test_verify_of_a_hang(compiled, start):
    program = compiled("findings/verify/programs/moody.c")
    env_fuzz("record", program, input=b"..")
    verify = start("verify", "--timeout", 600, *stdin_patches(b"l"))

    def is_native(pid):
        with contextlib.suppress(OSError):
            return os.readlink(f"/proc/{pid}/exe") == str(program)

    wait_until(lambda: any(map(is_native, filter(is_running, descendants(verify.pid)))))
    kill_and_check(verify, signal.SIGKILL)
    env_fuzz("verify", *stdin_patches(b"c"))
    assert not list(Path("out").glob(".*"))


@pytest.mark.parametrize("options", [[], ["--isolate"]])
def test_recording_of_a_daemon(scratch, start, options):
    script = "setsid sh -c 'echo up; while :; do date >/dev/null; done' & sleep 600"
    recorder = start("record", *options, "sh", "-c", script, stdout=subprocess.PIPE)
    assert recorder.stdout.readline() == b"up\n"
    kill_and_check(recorder, signal.SIGKILL)
    wait_until(lambda: not working_in(scratch))
    assert not list(scratch.iterdir())


def test_replay_that_waits_on_an_outside_process(compiled, start):
    Path("flag").write_text("0")
    recorder = start("record", compiled("campaign/waits_on_outsider.c"), stdout=subprocess.PIPE)
    recorder.stdout.readline()
    with open("flag", "r+") as flag:
        flag.write("1")
    assert recorder.wait() == 0
    assert b"waits on memory shared with another" in env_fuzz("replay", status=125).stderr

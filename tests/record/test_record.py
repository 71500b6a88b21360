"""The options of record and replay, and recordings that end badly."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from driver import ENV_FUZZ, env_fuzz

pytestmark = pytest.mark.usefixtures("scratch")


def test_out_folder():
    for word in ("one", "two", "three"):
        env_fuzz("record", "--", "echo", word, "a b")
    assert Path("out").stat().st_mode & 0o777 == 0o700
    assert Path("out/COMMAND.cmd").read_text() == "echo three 'a b'\n"
    assert env_fuzz("replay", "-o", "out.bak").stdout == b"one a b\n"
    assert env_fuzz("replay", "-o", "out.bak.1").stdout == b"two a b\n"


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -ABRT $$", 134)])
def test_status(script, status):
    env_fuzz("record", "sh", "-c", script, status=status)
    env_fuzz("replay", status=status)


def test_environment_is_the_users():
    environment = {
        "PATH": os.environ["PATH"],
        "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"],
        "LANG": "C",
    }
    native = subprocess.run(["env"], env=environment, capture_output=True, check=True)
    assert env_fuzz("record", "env", env=environment).stdout == native.stdout


def test_script_of_a_script():
    Path("inner").write_text('#!/bin/sh -e\necho "$0 $*" $$\n')
    Path("outer").write_text("#!./inner  an argument \n")
    for name in ("inner", "outer"):
        Path(name).chmod(0o755)
    recorded = env_fuzz("record", "./outer", "x").stdout
    assert recorded.startswith(b"./inner an argument ./outer x ")
    assert env_fuzz("replay").stdout == recorded


def test_directory_name_and_preload(compiled):
    Path("elsewhere").mkdir()
    library = compiled("runtime/model/library.c", "-shared", "-fPIC")
    env_fuzz("record", "--dir", "elsewhere", "--pcap", "mine", "--preload", library, "pwd")
    assert Path("out/mine.pcap.gz").exists()
    assert env_fuzz("replay").stdout.endswith(b"/elsewhere\n")
    assert str(library) in json.loads(env_fuzz("show", "--json").stdout)["modules"]


def test_stdout_and_stderr_stay_apart():
    script = "echo a; echo b >&2; echo c >/dev/null; echo d >file; echo e >/dev/stderr"
    env_fuzz("record", "sh", "-c", script)
    replayed = env_fuzz("replay")
    assert (replayed.stdout, replayed.stderr) == (b"a\n", b"b\ne\n")
    assert env_fuzz("replay", "--log", 0).stdout == b""
    assert b'write(1, "a\\n", 2) = 2' in env_fuzz("replay", "--log", 3).stderr


def test_each_process_replays_alone():
    env_fuzz("record", "sh", "-c", "/bin/echo one; sh -c 'echo two; exit 5'; /bin/echo three")
    assert env_fuzz("replay", "--process", 2, status=5).stdout == b"two\n"
    assert env_fuzz("replay", "--process", 3).stdout == b"three\n"


def test_fork_option():
    script = "/bin/echo child; echo parent"
    for side, output in (("parent", b"parent\n"), ("child", b"child\n")):
        env_fuzz("record", "--fork", side, "sh", "-c", script)
        assert env_fuzz("replay").stdout == output
    assert (
        b"child" not in env_fuzz("record", "--fork", "fail", "sh", "-c", script, status=None).stdout
    )


@pytest.mark.parametrize("rest", ["while :; do :; done", "read line"])
@pytest.mark.parametrize("ending", ["ctrl-c", "sigkill"])
def test_interrupted_recording_replays(ending, rest):
    command = [ENV_FUZZ, "record", "sh", "-c", f"echo $$; {rest}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, process_group=0) as recorder:
        line = recorder.stdout.readline()
        if ending == "ctrl-c":
            os.killpg(recorder.pid, signal.SIGINT)
        else:
            os.kill(int(line), signal.SIGKILL)
        assert recorder.wait(60) == (130 if ending == "ctrl-c" else 137)
    assert env_fuzz("replay", status=recorder.returncode).stdout == line


def test_daemon_is_recorded_until_interrupted():
    command = [ENV_FUZZ, "record", "sh", "-c", "setsid -f sh -c 'echo $$; exec sleep 1000'"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        line = recorder.stdout.readline()
        assert b"in the background" in recorder.stderr.readline()
        recorder.terminate()
        assert recorder.wait(60) == 0
    assert env_fuzz("replay").stdout == line


def test_show():
    Path("notes\x1b").write_text("text\n")
    env_fuzz("record", "sh", "-c", "cat notes*; exit 3", status=3)
    shown = json.loads(env_fuzz("show", "--json").stdout)
    assert [(p["parent"], p["end"]) for p in shown["processes"]] == [
        (None, "status 3"),
        (0, "status 0"),
    ]
    (source,) = (s for s in shown["sources"] if not s["ignored"] and s["name"] != "schedule://")
    assert (source["name"], source["process"], source["bytes"]) == (
        os.path.abspath("notes\x1b"),
        1,
        5,
    )
    assert 'write(1, "text\\n", 5) = 5' in [call["text"] for call in shown["calls"]]
    text = env_fuzz("show").stdout
    assert rb"notes\x1b (process 1, 5 bytes" in text
    assert b"\x1b" not in text


def test_doctor():
    report = env_fuzz("doctor").stdout.decode()
    assert "ok       Syscall User Dispatch" in report
    assert ("ok       trapping cpuid" in report) == (
        "cpuid_fault" in Path("/proc/cpuinfo").read_text()
    )

"""Whatever an exported program does, the machine stays as it was."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from campaign.watching import children, wait_until
from driver import env_fuzz, require
from findings.handmade import run_export, stdin_patches

pytestmark = pytest.mark.usefixtures("scratch")

NOBODY = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]


@pytest.fixture
def public():
    """A folder outside /tmp, which any user can reach."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o777)
        yield Path(name)


def export_script(text, to="repro", *options):
    """A shell whose input has been changed to that."""
    require("bwrap")
    env_fuzz("record", *options, "sh", input=b"true\n")
    env_fuzz("export", *stdin_patches(text.encode()), "--to", to)


def state(folder):
    return {
        path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


@pytest.mark.parametrize("user", ["own", "nobody"])
def test_no_path_leads_out(public, user):
    (public / "work/deep").mkdir(parents=True)
    (public / "work/link").symlink_to("..")
    for name in ("a", "b", "c", "d", "e", "work/deep/f"):
        (public / name).write_text("mine")
    os.mkfifo(public / "fifo")
    script = f"""set -e
        echo 1 > {public}/a; echo 2 > ../b; echo 3 > link/c; rm ../d; chmod 600 ../e
        echo 4 > /proc/self/root{public}/new; echo 5 > /proc/self/cwd/deep/f; echo 6 > /tmp/new
        echo 7 > {public}/repro/run.sh
        cat ../a ../b ../c ../new deep/f /tmp/new
        ! mount -o remount,rw /sys; ! test -w /proc/sys/kernel/hostname; ! touch /dev/null
        ! test -S ../socket; ! test -p ../fifo; ! test -d /proc/{os.getpid()}/root{public}/a
        ! cat /proc/1/environ; tail -n +3 /proc/net/dev | cut -d : -f 1
    """.replace("; !", "; fails").replace("  ! ", "  fails ")
    script = 'fails() { if "$@"; then echo "worked: $*"; fi; }\n' + script
    export_script(script, public / "repro", "--dir", public / "work")
    starter = NOBODY if user == "nobody" and not os.geteuid() else []
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(str(public / "socket"))
        if starter:
            subprocess.run(["chown", "-R", "65534:65534", public], check=True)
        before = state(public)
        result = run_export(public / "repro", *starter, env={"PATH": "/usr/bin:/bin"})
        assert state(public) == before
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == [b"1", b"2", b"3", b"4", b"5", b"6", b"lo"]


@pytest.mark.parametrize("place", ["/tmp", "/dev/shm", "/var/tmp"])
def test_program_and_export_may_lie_anywhere(compiled, place):
    with tempfile.TemporaryDirectory(prefix="a=b, c:", dir=place) as name:
        program = shutil.copy(compiled("findings/verify/programs/moody.c"), name)
        env_fuzz("record", program, input=b"..")
        env_fuzz("export", *stdin_patches(b"c"), "--to", "repro")
        assert run_export("repro").returncode == 139
        env_fuzz("pack")
        Path(program).unlink()
        env_fuzz("export", "0.patch", "--to", f"{name}/repro")
        assert run_export(f"{name}/repro").returncode == 139
        other = run_export("repro", env=os.environ | {"PROGRAM": "/bin/false"})
        assert other.returncode == 1


def test_tool_runs_in_the_sandbox(compiled):
    env_fuzz("record", compiled("findings/verify/programs/moody.c"), input=b"..")
    env_fuzz("export", *stdin_patches(b"c"), "--to", "repro")
    command = ["repro/run.sh", require("gdb"), "-batch", "-ex", "run", "-ex", "bt", "--args"]
    assert b" misbehave (" in subprocess.run(command, capture_output=True).stdout


@pytest.mark.parametrize(
    ("script", "said"),
    [("while :; do :; done", b"still running"), ("while :; do sleep 99 & done", b"too many")],
)
def test_limits(script, said):
    export_script(script)
    seconds = "0.3" if b"running" in said else "60"
    result = run_export("repro", env=os.environ | {"TIMEOUT": seconds})
    assert result.returncode == 124 and said in result.stderr


def test_killing_run_sh_kills_all():
    export_script("setsid sleep 99 & echo up; wait")
    with subprocess.Popen(["repro/run.sh"], stdout=subprocess.PIPE) as script:
        assert script.stdout.readline() == b"up\n"
        assert wait_until(lambda: children(script.pid))
        script.kill()
        # The pipe ends only when the last process that holds it has.
        assert script.communicate(timeout=30)[0] == b""

"""Exports crash the original program, and leave the user's files alone."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from driver import ENV_FUZZ, env_fuzz, fuzz
from findings.handmade import messages, run_export, stdin_patches, write_patch

pytestmark = pytest.mark.usefixtures("scratch")

CRASH = 128 + signal.SIGSEGV
SQUATTER = """
import socket, subprocess, sys
with socket.create_server(("127.0.0.1", int(sys.argv[1]))):
    sys.exit(subprocess.call(sys.argv[2]))
"""


@pytest.fixture
def fragile(compiled):
    return compiled("findings/programs/fragile.c")


def assert_crashes(source, data):
    """With the last message from there changed."""
    env_fuzz("export", write_patch("found.patch", (messages(source)[-1], data)), "--to", "repro")
    Path("notes").write_text("mine")
    result = run_export("repro")
    assert result.returncode == CRASH, result.stderr
    assert Path("notes").read_text() == "mine"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.mark.parametrize("is_absolute", [False, True])
def test_file_with_an_awkward_name(fragile, is_absolute):
    path = Path(os.fsdecode(b"it's $(touch x) \x1b[2J\xff\n.txt"))
    path.write_text("ping pong")
    env_fuzz("record", fragile, "file", path.absolute() if is_absolute else path)
    assert_crashes(".txt", b"ping boom")
    assert path.read_text() == "ping pong"
    assert Path("repro/run.sh").read_text().replace("\n", "").isprintable()


def test_file_that_another_names(fragile):
    Path("data").mkdir()
    Path("data/input").write_text("ping pong")
    Path("settings").write_text(f"{Path.cwd()}/data/input")
    env_fuzz("record", fragile, "indirect", "settings")
    assert_crashes("data/input", b"ping boom")
    assert Path("data/input").read_text() == "ping pong"
    shutil.rmtree("data")
    assert run_export("repro").returncode == CRASH
    assert not Path("data").exists()


def test_directory_that_was_only_looked_for_and_is_gone():
    Path("refs").mkdir()
    env_fuzz("record", "dash", "-c", "read -r line; test -x refs", input=b"a\n")
    Path("refs").rmdir()
    env_fuzz("export", *stdin_patches(b"b\n"), "--to", "repro")
    assert run_export("repro").returncode == 0


@pytest.mark.parametrize("script", ['exec "$0" file <input', 'cat input | "$0" file; :'])
def test_standard_input(fragile, script):
    Path("input").write_text("ping pong")
    env_fuzz("record", "sh", "-c", script, fragile)
    assert_crashes("input" if "<" in script else "pipe://", b"ping boom")
    assert Path("repro/stdin").read_text() == "ping boom"


def test_only_variables_that_matter_are_given_away(fragile):
    variables = {"FIRST": "ping", "SECOND": "pong", "TOKEN": "hunter2"}
    env_fuzz("record", fragile, "variables", env=os.environ | variables)
    assert_crashes("env://SECOND", b"boom")
    assert "hunter2" not in Path("repro/run.sh").read_text()


@pytest.mark.parametrize("kind", ["tcp", "unix", "udp"])
def test_server(fragile, kind):
    address = "socket" if kind == "unix" else ("127.0.0.1", free_port())
    how = "datagram-server" if kind == "udp" else "server"
    command = [ENV_FUZZ, "record", fragile, how, address if kind == "unix" else str(address[1])]
    family = socket.AF_UNIX if kind == "unix" else socket.AF_INET
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as recorder,
        socket.socket(family, socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM) as client,
    ):
        recorder.stdout.readline()
        client.connect(address)
        client.send(b"ping")
        assert (recorder.stdout.read if kind == "udp" else client.recv)(2) == b"ok"
        client.send(b"pong")
        assert recorder.wait() == 0
    assert_crashes("unix://" if kind == "unix" else "ip://", b"boom")
    if kind == "tcp":
        beside = run_export("repro", sys.executable, "-c", SQUATTER, str(address[1]))
        assert beside.returncode == CRASH


@pytest.mark.parametrize("how", ["client", "datagram-client"])
def test_client(fragile, how):
    with socket.socket(type=socket.SOCK_STREAM if how == "client" else socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        if how == "client":
            server.listen()
        with subprocess.Popen([ENV_FUZZ, "record", fragile, how, str(server.getsockname()[1])]):
            if how != "client":
                server.connect(server.recvfrom(5, socket.MSG_PEEK)[1])
            with server.accept()[0] if how == "client" else server.dup() as peer:
                for reply in (b"ping", b"pong"):
                    peer.recv(5)
                    peer.send(reply)
    assert_crashes("ip://", b"boom")


def test_keys(fragile):
    ours, theirs = os.openpty()
    with subprocess.Popen([ENV_FUZZ, "record", fragile, "keys"], stdin=theirs, stdout=theirs):
        for prompt, keys in ((b"ready\n", b"ping"), (b"ok", b"pong")):
            seen = b""
            while prompt not in seen:
                seen += os.read(ours, 100)
            os.write(ours, keys)
    os.close(ours)
    os.close(theirs)
    assert_crashes("stdin", b"boom")


def test_heap_checker_comes_along(compiled):
    program = compiled("findings/programs/heap_errors.c", "-fno-builtin")
    env_fuzz("record", "--sanitize", program, input=b"-")
    env_fuzz("export", *stdin_patches(b"c"), "--to", "repro")
    assert b"heap-buffer-overflow" in run_export("repro").stderr


def test_refusals(compiled):
    env_fuzz("record", compiled("runtime/fuzz/unchecked.c"), input=b"x")
    fuzz("--seed", 1, "--max-execs", 2_000_000, "--stop-on-crash", "--faults", status=1)
    (patch,) = Path("out/crash").iterdir()
    errors = env_fuzz("export", patch, "--to", "repro", status=125).stderr
    assert b"makes a system call fail" in errors
    assert not Path("repro").exists()
    assert b"out exists" in env_fuzz("export", patch, "--to", "out", status=125).stderr

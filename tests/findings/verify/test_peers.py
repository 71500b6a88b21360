"""Scripted peers and inherited descriptors behave as they did in the model."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require
from findings.handmade import messages, run_export, triage, write_patch
from real.screens import x_server
from real.services import free_port, is_bound, wait_until

pytestmark = pytest.mark.usefixtures("scratch")

CLIENT = f"""{sys.executable} -c '
import socket
for _ in range(2):
    with socket.create_connection(("127.0.0.1", int(open("port").read()))) as server:
        server.send(b"request\\n")
        server.recv(2)
'"""
FTP_SESSION = f"""{sys.executable} -c '
import ftplib, sys
ftp = ftplib.FTP()
ftp.connect("127.0.0.1", 2121), ftp.login(), ftp.cwd("pub"), ftp.dir(), ftp.retrlines("RETR a")
ftp.quit()
'"""


def assert_confirmed(message, data):
    patch = write_patch("found.patch", (message, data))
    env_fuzz("verify", patch)
    return patch


@pytest.mark.parametrize("patience", [[], ["1500"]])
def test_stream_ends_only_where_it_did_in_the_model(compiled, patience):
    program = compiled("findings/verify/programs/listens.c")
    env_fuzz("record", "--client", CLIENT, program, *patience)
    assert_confirmed(messages("ip://")[0], b"cut short")


@pytest.mark.parametrize(
    ("script", "source"),
    [
        ('exec "$0" file /dev/fd/3 3<input', "input"),
        ('"$0" file <(cat input); :', "pipe://"),
        ('mkfifo fifo; cat input >fifo & "$0" file fifo; :', "fifo"),
        ('echo -n $PWD/input >settings; exec "$0" indirect settings', "input"),
        ('mkdir -p a/b; ln -s a/b link; mv input a; "$0" file link/../input; :', "input"),
    ],
)
def test_ways_to_a_file(compiled, script, source):
    Path("input").write_text("ping pong")
    env_fuzz("record", "bash", "-c", script, compiled("findings/programs/fragile.c"))
    subprocess.run("rm -rf input fifo settings a link", shell=True, check=True)
    assert_confirmed(messages(source)[-1], b"ping boom")


def test_connection_on_standard_input(compiled):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = socket.create_connection(listener.getsockname())
        with client, listener.accept()[0] as served:
            client.send(b"ping pong\n")
            env_fuzz("record", compiled("findings/programs/fragile.c"), "file", stdin=served)
    assert_confirmed(messages("stdin")[0], b"ping boom\n")


def test_accepted_connection_is_passed_to_a_child(compiled):
    client = "bash -c 'echo -n ping >/dev/tcp/127.0.0.1/$(cat port)'"
    env_fuzz("record", "--client", client, compiled("findings/verify/programs/passes_connection.c"))
    assert_confirmed(messages("ip://")[0], b"boom")


def test_outgoing_connection_is_passed_to_a_child(compiled):
    program = compiled("findings/verify/programs/passes_connection.c")
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(60)
        recording = pool.submit(env_fuzz, "record", program, listener.getsockname()[1])
        with listener.accept()[0] as served:
            served.send(b"ping")
            recording.result()
    assert_confirmed(messages("ip://")[0], b"boom")


def test_changed_reply_of_the_display(compiled):
    program = compiled("findings/programs/asks_display.c", "-lX11")
    with x_server() as environment:
        env_fuzz("record", "--isolate", program, input=b".", env=environment)
    only = "--only", "*/.X11-unix/*"
    fuzz("--seed", 1, "--max-execs", 20_000, *only, "--blackbox", "--stop-on-crash", status=1)
    env_fuzz("verify")


def test_git_clone(scratch):
    git, port = [require("git"), "-c", "user.name=a", "-c", "user.email=a@a.test"], free_port()
    for step in (["init", "-qb", "main"], ["commit", "-qm", "First", "--allow-empty"]):
        Path("r").mkdir(exist_ok=True)
        subprocess.run([*git, "-C", "r", *step], check=True)
    head = subprocess.check_output([*git, "-C", "r", "rev-parse", "HEAD"], text=True).strip()
    serve = ["--listen=127.0.0.1", f"--port={port}", "--export-all", f"--base-path={scratch}"]
    programs = subprocess.check_output([git[0], "--exec-path"], text=True).strip()
    with subprocess.Popen([f"{programs}/git-daemon", *serve]) as daemon:
        try:
            wait_until(lambda: is_bound(port))
            env_fuzz("record", git[0], "clone", "-q", f"git://127.0.0.1:{port}/r", "c")
        finally:
            daemon.kill()
    patch = write_patch("found.patch", (messages("ip://")[1], f"002e{head} HEAD\n".encode()))
    env_fuzz("export", patch, "--to", "repro")
    # It gets as far as the changed reply, although its folder exists by now.
    result = run_export("repro")
    assert result.returncode == env_fuzz("replay", patch, status=None).returncode == 128
    assert b"exists" not in result.stderr


@pytest.mark.skipif(os.geteuid(), reason="vsftpd needs root for chroot")
@pytest.mark.sweep
def test_ftp_session(scratch):
    Path("root/pub").mkdir(parents=True)
    Path("root/pub/a").write_text("content\n")
    Path("empty").mkdir()
    Path("settings").write_text(
        f"listen=YES\nlisten_port=2121\nanonymous_enable=YES\nanon_root={scratch}/root\n"
        f"secure_chroot_dir={scratch}/empty\n"
    )
    command = [require("vsftpd"), scratch / "settings"]
    assert b"content" in env_fuzz("record", "--isolate", "--client", FTP_SESSION, *command).stdout
    for process in range(1, 4):
        assert env_fuzz("replay", "--process", process, status=None).returncode != 125
    stats = fuzz("--max-execs", 200, "--only", "ip://*", "--blackbox")
    assert stats["lost_workers"] == 0
    assert {each["reason"] for each in stats["left_alone"]} == {"no source to mutate"}

    # The passive ports are other ones in each run.
    patch = write_patch("found.patch", (messages("ip://")[-1], b"QUIT now\r\n"))
    env_fuzz("export", patch, "--to", "repro")
    assert b"did not meet" not in run_export("repro").stderr
    assert triage(patch)[0]["kind"] == "not-reproduced"

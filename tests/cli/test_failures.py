"""What cannot be done gets one clear line, status 125, and loses nothing."""

import gzip
import shutil
from pathlib import Path

import pytest
from driver import env_fuzz

pytestmark = pytest.mark.usefixtures("scratch")

TRUE = Path("/bin/true").read_bytes()
UNSTARTABLE = {
    "text": (b"hello\n", 0o755, "neither an ELF program nor a script"),
    "empty": (b"", 0o755, "neither an ELF program nor a script"),
    "arm": (TRUE[:4] + b"\x01" + TRUE[5:18] + b"\x28\0" + TRUE[20:], 0o755, "32-bit ARM program"),
    "cut": (TRUE[:2000], 0o755, "cut short"),
    "not executable": (TRUE, 0o644, "not executable"),
    "no loader": (TRUE.replace(b"/lib64/ld-", b"/lib64/no-"), 0o755, "its loader /lib64/no-"),
    "no interpreter": (b"#!/no/shell\n", 0o755, "its interpreter /no/shell: no such file"),
    "windows script": (b"#!/bin/sh\r\n", 0o755, "carriage return"),
}


def fails(*arguments):
    (line,) = env_fuzz(*arguments, status=125).stderr.decode().splitlines()
    assert line.startswith("error: ")
    return line


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("kind", UNSTARTABLE)
def test_program_that_cannot_start(scratch, kind):
    data, mode, cause = UNSTARTABLE[kind]
    Path("program").write_bytes(data)
    Path("program").chmod(mode)
    env_fuzz("record", "true")
    before = contents(scratch)
    assert cause in fails("record", "./program")
    assert contents(scratch) == before


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("no-such-command", "no such command"),
        ("./a\x1b[2J", r"./a\x1b[2J: no such"),
        ("/", "directory"),
    ],
)
def test_program_that_is_not_there(scratch, name, cause):
    assert cause in fails("run", name)
    assert not contents(scratch)


def test_missing_library(scratch):
    Path("program").write_bytes(TRUE.replace(b"libc.so.6", b"libx.so.6"))
    Path("program").chmod(0o755)
    assert "libx.so.6" in fails("record", "./program")
    assert list(scratch.iterdir()) == [scratch / "program"]


@pytest.mark.parametrize("command", ["replay", "fuzz", "show", "reset"])
def test_missing_recording(scratch, command):
    assert "no recording in out" in fails(command)
    assert not contents(scratch)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:900] + b"xxxx" + data[904:], "damaged"),
        (lambda data: b"", "not a pcap"),
        (
            lambda data: gzip.compress(gzip.decompress(data).replace(b"envfuzz V1", b"envfuzz V9")),
            "version 9",
        ),
    ],
)
def test_bad_recording(damage, cause):
    env_fuzz("record", "true")
    path = Path("out/RECORD.pcap.gz")
    path.write_bytes(damage(path.read_bytes()))
    line = fails("replay")
    assert str(path) in line
    assert cause in line


def test_changed_binary_is_named():
    shutil.copy("/bin/echo", "program")
    env_fuzz("record", "./program")
    shutil.copy("/bin/true", "program")
    assert "/program has changed since it was recorded" in fails("replay")


def test_recording_that_crashes_is_not_fuzzed(compiled):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"FuZz!\x99", status=139)
    env_fuzz("replay", status=139)
    assert "died of SIGSEGV when it was recorded" in fails("fuzz")


def test_nothing_to_mutate():
    env_fuzz("record", "cat", input=b"text")
    assert "stdio://stdin" in fails("fuzz", "--only", "ip://*")


def test_bad_patches(compiled):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"FuZz!?")
    env_fuzz("fuzz", "--stop-on-crash", status=1)
    patch = next(Path("out/crash").iterdir()).read_bytes()
    for data, cause in (
        (patch[: patch.index(b"FuZz") + 2], "2 bytes long"),
        (patch.replace(b"version=2", b"version=3"), "version 3"),
        (patch.replace(b"id=#", b"id=#9"), "has no message"),
        (b"", "not a patch"),
    ):
        Path("bad.patch").write_bytes(data)
        line = fails("replay", "bad.patch")
        assert "bad.patch" in line
        assert cause in line
    Path("old.patch").write_bytes(patch)
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"FuZz!?")
    assert "made for another recording" in fails("replay", "old.patch")


def test_wrong_usage():
    env_fuzz("record", status=2)
    env_fuzz("fuzz", "--snapshot", "other", status=2)


def test_divergence_is_explained(compiled):
    program = compiled("campaign/uses_rdrand.c")
    recorded = env_fuzz("record", program)
    message = env_fuzz("replay", status=125).stderr.decode()
    for part in (
        f"process 0 ({program})",
        'recorded: write(1, "got ',
        "came:     write(1",
        "rdrand",
    ):
        assert part in message
    emulated = env_fuzz("replay", "-e", 1)
    assert emulated.stdout.startswith(b"got ") and emulated.stdout != recorded.stdout
    assert b"warning: process 0" in emulated.stderr

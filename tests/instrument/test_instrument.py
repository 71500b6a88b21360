"""The `instrument` command: what it writes, and what it refuses."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from driver import ENV_FUZZ, env_fuzz, require

from envfuzz.api import InstrumentOptions, instrument
from envfuzz.engine.binaries import read_elf
from envfuzz.instrument.glibc import system_folder

SONAME = "libgreeting.so.1"


def refusal(*arguments):
    """The one line of error. The folder must be as it was."""
    before = sorted(Path().rglob("*"))
    [line] = env_fuzz("instrument", *arguments, status=125).stderr.decode().splitlines()
    assert sorted(Path().rglob("*")) == before
    return line


@pytest.fixture
def greeting(program):
    return program("greeting", "-shared", "-fPIC", f"-Wl,-soname,{SONAME}")


def test_a_command_by_name_with_the_other_launcher(scratch, run):
    run(f"{Path(ENV_FUZZ).parent}/envfuzz-instrument", "--lib", "a/b", "cat", LD_LIBRARY_PATH="")
    assert sorted(os.listdir()) == ["a", "cat.rr"]
    result = run("./cat.rr", input="a b", LD_LIBRARY_PATH="a/b", ENVFUZZ_MODE="trace")
    assert result.stdout == "a b"
    assert 'write(1, "a b", 3) = 3\n' in result.stderr


@pytest.mark.parametrize("coverage", [True, False])
def test_counters_are_seen_by_afl(coverage, lib, program, run):
    env_fuzz("instrument", program("planted"), *["--no-coverage"] * (not coverage))
    command = [require("afl-showmap"), "-q", "-o", "map", "--", "./planted.rr"]
    environment = os.environ | {"LD_LIBRARY_PATH": "lib"}
    subprocess.run(command, input=b"BU", env=environment, capture_output=True, timeout=60)
    assert (Path("map").exists() and bool(Path("map").read_text())) == coverage


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_origin_and_rpath(tags, lib, greeting, program, run):
    search = f"-Wl,{tags},-rpath,$ORIGIN/../own:{system_folder()}"
    for folder in ("app/bin", "app/own"):
        Path(folder).mkdir(parents=True)
    shutil.copy(program("greeter", str(greeting), search), "app/bin")
    own = shutil.copy(greeting, f"app/own/{SONAME}")

    def library_found(**variables):
        result = run("./greeter.rr", **variables)
        assert result.stdout.startswith("hello\n")
        assert ("close(777) = -1 EBADF" in result.stderr) == ("ENVFUZZ_MODE" in variables)
        return Path(result.stdout.splitlines()[1])

    env_fuzz("instrument", "app/bin/greeter")
    assert library_found(LD_LIBRARY_PATH="").samefile(own)
    env_fuzz("instrument", own)
    assert library_found(LD_LIBRARY_PATH="lib", ENVFUZZ_MODE="trace").samefile(lib / SONAME)


def test_libc_is_the_one_beside_the_programs_loader(scratch, program, run):
    Path("root").mkdir()
    loader = shutil.copy(read_elf(program("files")).loader, scratch / "root")
    shutil.copy(system_folder() / "libc.so.6", "root")
    with open("root/libc.so.6", "ab") as libc:
        libc.write(b"a build of its own")
    subject = program("start_up", f"-Wl,--dynamic-linker={loader}")
    assert "cannot hold both" in refusal(subject, "cat")
    env_fuzz("instrument", subject)
    assert b"a build of its own" in Path("lib/libc.so.6").read_bytes()
    assert "dup(0) = 3" in run("./start_up.rr", LD_LIBRARY_PATH="lib", ENVFUZZ_MODE="trace").stderr
    assert "choose another folder with --lib" in refusal("cat")


def test_python_api_with_progress(lib, greeting, program):
    seen, libc = {}, (lib / "libc.so.6").stat()
    options = InstrumentOptions(progress=seen.__setitem__)
    outputs = instrument([program("files"), greeting, program("files")], options)
    assert outputs == [Path("files.rr"), lib / SONAME, Path("files.rr")]
    assert seen == dict.fromkeys(outputs, 1)
    assert (lib / "libc.so.6").stat().st_ino == libc.st_ino


def test_a_static_program_gets_a_warning_and_no_libc(scratch, program, run):
    result = env_fuzz("instrument", "--no-coverage", program("threads", "-static"))
    assert b"statically linked" in result.stderr
    assert os.listdir() == ["threads.rr"]
    assert run("./threads.rr").stdout == "499\n" * 4


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda elf: b"", "not an ELF file"),
        (lambda elf: b"#!/bin/sh\n", "a script"),
        (lambda elf: elf[:18] + b"\xb7\0" + elf[20:], "ARM"),
        (lambda elf: elf[:40], "cut short"),
        (lambda elf: elf[:5000], "cut short"),
        (lambda elf: elf[:-100], "cut short"),
        (lambda elf: elf[:54] + b"\1" + elf[55:], "corrupt"),
    ],
)
def test_bad_file_among_good_ones(damage, cause, lib, program):
    Path("bad").write_bytes(damage(program("files").read_bytes()))
    line = refusal(program("files"), "./bad")
    assert line.startswith("error: cannot instrument ") and "bad: " in line and cause in line


def test_other_refusals(lib, greeting, program):
    assert refusal("no-such-program").endswith("no-such-program: no such file")
    assert refusal("./lib").endswith("it is a directory")
    assert refusal("lib/libc.so.6").endswith("it is already instrumented")
    assert refusal("--lib", "lib/libc.so.6", "cat").endswith("it is not a directory")
    assert "would both become files.rr" in refusal(program("files"), program("files", "-O0"))


def test_an_original_in_lib_is_not_overwritten(lib, greeting):
    shutil.copy(greeting, lib / SONAME)
    assert "is not instrumented" in refusal(lib / SONAME)
    assert (lib / SONAME).read_bytes() == greeting.read_bytes()

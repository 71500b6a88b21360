"""Fuzzing finds each class of heap error, and the report says where the block came from."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require

pytestmark = pytest.mark.usefixtures("scratch")

SOURCE = Path(__file__).with_name("errors.c")
GOOD, BAD = b"0" + b"a" * 40, b"1" + b"a" * 40
SEARCH = ("--seed", 1, "--max-execs", 5000, "--only", "stdio://stdin", "--stop-on-crash")

OVER, UNDER, STALE = "heap-buffer-overflow", "heap-buffer-underflow", "heap-use-after-free"
ONE_AFTER = r"1 byte at 0x\w+, 0 bytes after a block of 13 bytes"
ONE_BEFORE = r"1 byte at 0x\w+, 1 byte before a block of 13 bytes"
IN_FREED = r"1 byte at 0x\w+, 3 bytes inside a freed block of 13 bytes"
TOO_LONG = r"14 bytes at 0x\w+, ending 1 byte after a block of 13 bytes, in"
REPORTS = {
    "overflow": f"{OVER}: write of {ONE_AFTER}",
    "underflow": f"{UNDER}: write of {ONE_BEFORE}",
    "never-freed": f"{OVER}: write of {ONE_AFTER}",
    "hasty-exit": f"{OVER}: write of {ONE_AFTER}",
    "over-read": f"{OVER}: read of {ONE_AFTER}",
    "under-read": f"{UNDER}: read of {ONE_BEFORE}",
    "write-after-free": f"{STALE}: write of {IN_FREED}",
    "read-after-free": f"{STALE}: read of {IN_FREED}",
    "stale-after-realloc": f"{STALE}: write of {IN_FREED}",
    "double-free": r"double-free: free of 0x\w+, a freed block of 13 bytes",
    "interior-free": r"invalid-free: free of 0x\w+, 1 byte inside a block of 13 bytes",
    "stack-free": r"invalid-free: free of 0x\w+, which is in no block",
    "memcpy-to": f"{OVER}: write of {TOO_LONG} memcpy",
    "memcpy-from": f"{OVER}: read of {TOO_LONG} memcpy",
    "memset": f"{OVER}: write of {TOO_LONG} memset",
    "memcmp": f"{OVER}: read of {TOO_LONG} memcmp",
    "strcpy": f"{OVER}: write of {TOO_LONG} strcpy",
    "strlen": f"{OVER}: read of .* in strlen",
    "strcmp": f"{OVER}: read of {TOO_LONG} strcmp",
    "sprintf": f"{OVER}: write of {TOO_LONG} sprintf",
    "printf": f"{STALE}: read of .* in printf",
    "read": f"{OVER}: write of {TOO_LONG} read",
    "readv": f"{OVER}: write of {TOO_LONG} readv",
    "write": f"{OVER}: read of {TOO_LONG} write",
}


@pytest.fixture
def program(compiled):
    return compiled("runtime/heap/errors.c", "-no-pie", "-fno-builtin", "-Wno-free-nonheap-object")


def found_report(*options):
    """What the one finding says when it is replayed."""
    stats = fuzz(*SEARCH, *options, status=1)
    assert (stats["aborts"], stats["crashes"], stats["unconfirmed"]) == (1, 0, 0)
    (patch,) = Path("out/abort").glob("*.patch")
    return env_fuzz("replay", patch, status=128 + signal.SIGABRT).stderr.decode()


def functions(program, report, verb):
    """As binutils names them."""
    line = re.search(rf"^envfuzz-heap: {verb} at((?: 0x[0-9a-f]+)+)$", report, re.MULTILINE)
    command = [require("addr2line"), "-f", "-e", program, *(line[1].split() if line else ["0"])]
    names = subprocess.check_output(command, text=True).splitlines()[::2]
    return [name for name in names if name not in ("??", "_start")]


@pytest.mark.parametrize("error", REPORTS)
def test_found_by_fuzzing(program, error):
    env_fuzz("record", "--sanitize", program, error, input=GOOD)
    report = found_report()
    assert re.match(f"envfuzz-heap: {REPORTS[error]}\n", report)
    if error != "stack-free":
        assert functions(program, report, "allocated") == ["xmalloc", "make_block", "main"]
    freers = ["main"] if "realloc" in error else ["drop_block", "main"]
    assert functions(program, report, "freed") == freers * ("freed block" in report)


@pytest.mark.parametrize("size", [1, 16, 4096, 5_000_000])
def test_one_byte_too_many_at_any_size(program, size):
    env_fuzz("record", "--sanitize", program, "overflow", size, input=GOOD)
    assert f"0 bytes after a block of {size} byte" in found_report()


@pytest.mark.parametrize("error", ["overflow", "hasty-exit", "write-after-free"])
def test_stores_of_unchecked_code_are_found_later(program, error):
    env_fuzz("record", "--sanitize", program, error, input=GOOD)
    assert re.match(f"envfuzz-heap: {REPORTS[error]}", found_report("--blackbox"))


def test_error_while_recording(program):
    aborted = 128 + signal.SIGABRT
    recorded = env_fuzz("record", "--sanitize", program, "never-freed", input=BAD, status=aborted)
    assert re.match(
        f"envfuzz-heap: {REPORTS['never-freed']}, found later", recorded.stderr.decode()
    )
    assert env_fuzz("replay", status=aborted).stderr == recorded.stderr


def test_read_that_strays_in_the_recording_is_suppressed(program):
    env_fuzz("record", "--sanitize", program, "over-read", input=BAD)
    assert re.search(rb"stray .*errors\+0x", env_fuzz("fuzz", *SEARCH).stderr)


def test_triage_names_the_lines(program):
    env_fuzz("record", "--sanitize", program, "read-after-free", input=GOOD)
    found_report()
    said, lines = env_fuzz("triage").stdout.decode(), SOURCE.read_text().splitlines()
    assert STALE in said
    for code in ('"read-after-free"', "= malloc(wanted)", "free(block)"):
        number = next(number for number, line in enumerate(lines, 1) if code in line)
        assert f"errors.c:{number}" in said


def test_static_program_is_refused(compiled):
    static = compiled("runtime/fuzz/byte_chain.c", "-static")
    assert b"statically linked" in env_fuzz("record", "--sanitize", static, status=125).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_address_sanitizer(compiler):
    command = [require(compiler), "-O1", "-g", "-w", "-fsanitize=address", "-DLEAVES_SIGABRT"]
    subprocess.run([*command, SOURCE, "-o", "program"], check=True)
    env_fuzz("record", "./program", "over-read", input=GOOD)
    env_fuzz("replay")
    assert f"AddressSanitizer: {OVER}" in found_report()
    assert OVER.encode() in env_fuzz("triage").stdout

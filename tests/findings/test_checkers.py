"""The reports of the heap checker and of AddressSanitizer."""

import subprocess

import pytest
from driver import env_fuzz
from findings.handmade import marked, stdin_patches, triage

pytestmark = pytest.mark.usefixtures("scratch")

SOURCE = "findings/programs/heap_errors.c"


def first_line(calls):
    return next(call["line"] for call in calls if not call["library"])


@pytest.mark.parametrize("checker", ["ours", "asan"])
def test_kinds_and_sites(compiled, checker):
    if checker == "ours":
        env_fuzz("record", "--sanitize", compiled(SOURCE, "-fno-builtin"), input=b"-")
    else:
        env_fuzz("record", compiled(SOURCE, "-fno-builtin", "-fsanitize=address"), input=b"-")
    found = triage(*stdin_patches(b"c", b"cc", b"r", b"d", b"s"))
    assert [(f["kind"], f["culprit"]["line"]) for f in found] == [
        (kind, marked("heap_errors.c", mark))
        for kind, mark in [
            ("heap-buffer-overflow", "copy"),
            ("heap-use-after-free", "read"),
            ("double-free", "again"),
            ("heap-buffer-overflow", "store"),
        ]
    ]
    assert {first_line(f["allocated"]) for f in found} == {marked("heap_errors.c", "allocated")}
    assert first_line(found[1]["freed"]) == marked("heap_errors.c", "freed")
    assert found[0]["duplicates"] == ["1.patch"]


def test_gdb_shows_a_checked_load(compiled):
    env_fuzz("record", "--sanitize", compiled(SOURCE, "-fno-builtin"), input=b"-")
    commands = b"set width 0\nbt\nbreak drop\nrun\n"
    result = env_fuzz(
        "replay", "-d", *stdin_patches(b"r"), input=commands, stderr=subprocess.STDOUT
    )
    assert f"heap_errors.c:{marked('heap_errors.c', 'read')}\n".encode() in result.stdout
    assert b"Breakpoint 1, drop" in result.stdout

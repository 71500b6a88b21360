"""`replay -d`, with commands on gdb's stdin."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, require
from findings.handmade import marked, stdin_patches

pytestmark = pytest.mark.usefixtures("scratch")


def gdb(commands, *arguments):
    require("gdb")
    typed = "".join(f"{line}\n" for line in ["set width 0", *commands]).encode()
    result = env_fuzz("replay", "-d", *arguments, input=typed, stderr=subprocess.STDOUT)
    return result.stdout.decode(errors="replace")


def assert_in_order(text, *patterns):
    assert re.search("(?s:.*)".join(patterns), text), text


@pytest.mark.parametrize("restart", ["run", "continue"])
def test_fault_and_breakpoints(compiled, restart):
    program = compiled("findings/programs/three_faults.c")
    env_fuzz("record", "sh", "-c", 'exec "$0"', program, input=b"N\x01")
    commands = ["bt", "break read", restart, "finish", "break store_name", "continue"]
    commands += ["print record[1]", "print (int)getpagesize()", "next", "delete", "continue"]
    assert_in_order(
        gdb(commands, *stdin_patches(b"N\x05T!")),
        "SIGSEGV",
        rf"#0 .* look_up .*three_faults.c:{marked('three_faults.c', 'table')}\n#1 .* main ",
        r"Breakpoint 1, .*read",
        r"Breakpoint 2, store_name",
        r"= 5 ",
        r"= 4096",
        r"return page_end",
        "SIGSEGV",
    )


@pytest.mark.sweep
def test_threads_aborts_and_hangs(compiled):
    env_fuzz("record", compiled("findings/programs/shapes.c"), input=b"-")
    threaded, aborting, hanging = stdin_patches(b"t", b"a2", b"l0")
    assert_in_order(gdb(["thread apply all bt"], threaded), "SIGSEGV", " in_thread ", " main ")
    assert_in_order(gdb(["bt"], aborting), "Assertion", "SIGABRT", "abort", " check ")
    Path("hang").mkdir()
    hanging = shutil.move(hanging, "hang")
    said = gdb(["bt", "reverse-stepi", "bt", "break spin", "reverse-continue"], hanging)
    assert_in_order(said, "the program hangs", " spin ", " spin ", "Breakpoint 1, .*spin")


def test_packed_recording_without_a_patch(compiled):
    shutil.copy(compiled("findings/programs/three_faults.c"), "program")
    env_fuzz("record", "./program", input=b"T.")
    env_fuzz("pack")
    Path("program").unlink()
    text = gdb(["break read", "continue", "bt", "continue"])
    assert_in_order(text, "Breakpoint 1, .*read", " main ", "exited normally")

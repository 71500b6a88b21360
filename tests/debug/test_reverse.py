"""`replay -d`, going back. The lines that are expected are marked in the program's source."""

import re

import pytest
from debug.test_gdb import assert_in_order, gdb
from driver import env_fuzz
from findings.handmade import stdin_patches

pytestmark = pytest.mark.usefixtures("scratch")
WATCH = "watch -l record->target"


def at(mark):
    return rf"\d+\t[^\n]*/\* {re.escape(mark)} \*/"


@pytest.fixture
def debugged(compiled):
    def run(data, commands, turns=1000, options=()):
        program = compiled("debug/timeline.c", "-O0", "-pthread")
        env_fuzz("record", *options, "--", program, str(turns), input=b"h0")
        return gdb(commands, *stdin_patches(data))

    return run


@pytest.mark.parametrize(
    ("data", "turns"), [(b"h4", 10**7), (b"g4", 100), (b"g4", 10**7), (b"t4", 10**6)]
)
def test_watchpoint_leads_to_the_line_that_corrupted_a_pointer(debugged, data, turns):
    said = debugged(data, [WATCH, "reverse-continue", "reverse-continue", "continue"], turns)
    assert_in_order(said, "SIGSEGV", "Old value = .*0x4141", at("overwrite"), at("set"), "<value>")
    assert "has not repeated" not in said


def test_forwards_over_a_page_that_is_written_often(debugged):
    commands = ["break tick", "run", "delete", "watch -l near.record.target", "continue"]
    said = debugged(b"g4", [*commands, "reverse-stepi", "frame"], 10**7)
    assert_in_order(said, "written very often", "New value = .*0x4141", at("overwrite"))


def test_breakpoints_are_met_in_reverse_order_down_to_the_start(debugged):
    commands = ["break tick", *["reverse-continue", "print ticks"] * 3, "reverse-continue"]
    said = debugged(b"h4", [*commands, "delete", "continue"])
    assert_in_order(said, "= 2\n", "= 1\n", "= 0\n", "No more reverse-execution history", "SIGSEGV")
    assert "has not repeated" not in said


def test_next_step_and_finish(debugged):
    commands = ["reverse-next", "reverse-next", "reverse-step", "reverse-step", "print number"]
    said = debugged(b"h4", [*commands, "reverse-finish", "reverse-next", "reverse-next"])
    assert_in_order(said, at("second"), r"doubled \(number=3", "= 3\n", at("first"), "== 'f'")


def test_threads_and_their_own_variables(debugged):
    commands = ["print mine", WATCH, "reverse-continue", "print mine", "bt", "thread 1"]
    said = debugged(b"t4", [*commands, "print mine"])
    assert_in_order(said, "= 11\n", at("overwrite"), "= 22\n", " in_thread ", "= 11\n")


def test_what_gdb_has_changed_is_undone(debugged):
    commands = ["print doubled(4)", "set var ticks = 9", "reverse-stepi", "print ticks"]
    assert_in_order(debugged(b"h4", commands), "= 8\n", "undoes", "= 3\n")


def test_from_an_access_that_only_a_check_has_caught(debugged):
    commands = ["break free", "reverse-continue", "up", "frame", "delete", "break doubled"]
    said = debugged(b"f0", [*commands, "continue"], options=["--sanitize"])
    assert_in_order(said, "heap-use-after-free", "Breakpoint 1", at("free"), at("doubled"))

"""ENVFUZZ_HOOK."""

import shutil
from pathlib import Path

import pytest
from driver import require

from envfuzz.api import HOOK_INCLUDE_DIR

ANSWERING = "instrument/hooks/answering.c"


def test_the_example(hook, run):
    shutil.copy(hook("../examples/hook/redirect.c"), "redirect.so")
    Path("other").write_text("redirected\n")
    variables = {"ENVFUZZ_HOOK": "redirect.so", "FROM": "wanted", "TO": "other"}
    result = run("cat", "wanted", "missing", status=1, **variables)
    assert result.stdout == "redirected\n"
    assert "hook: missing: errno 2\n" in result.stderr
    result = run("sh", "-c", "mkdir below; cd below; rm ../other", status=1, **variables)
    assert "Read-only file system" in result.stderr
    assert Path("other").exists()


def test_answering_changing_and_seeing_results(hook, program, run):
    assert run(program("asks"), ENVFUZZ_HOOK=hook(ANSWERING)).stdout.splitlines() == [
        "answered 4242, errno kept 1",
        "other call 1",
        "other result 77",
        "seen child 1",
    ]


def test_each_call_of_each_thread_is_hooked_once(hook, program, run):
    result = run(program("threads"), ENVFUZZ_HOOK=hook("instrument/hooks/counting.c"))
    assert result.stderr == "2000\n"


def test_a_signal_waits_until_the_hook_has_returned(hook, program, run):
    result = run(program("interrupted"), ENVFUZZ_HOOK=hook(ANSWERING))
    assert result.stdout == "in the handler 4242\nafter the jump 4242\n"


def test_no_call_escapes_in_a_storm_of_signals(hook, program, run):
    assert run(program("storm"), ENVFUZZ_HOOK=hook(ANSWERING)).stdout == "0 unhooked\n"


@pytest.mark.parametrize(
    ("name", "cause"), [("missing.so", "No such file"), ("empty.so", "defines neither")]
)
def test_bad_hook(name, cause, hook, run):
    shutil.copy(hook("instrument/programs/greeting.c"), "empty.so")
    [line] = run("true", ENVFUZZ_HOOK=name, status=125).stderr.splitlines()
    assert line.startswith("error: ") and name in line and cause in line


def test_the_header_serves_cplusplus(run):
    require("g++")
    source = "#include <envfuzz_hook.h>\nvoid envfuzz_after(envfuzz_call *c) { c->result = 0; }\n"
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", f"-I{HOOK_INCLUDE_DIR}"]
    run("g++", *flags, "-xc++", "-", "-o", "my.so", input=source)
    assert run("rmdir", "missing", ENVFUZZ_HOOK="my.so").stderr == ""

"""fuzz --mutator."""

from pathlib import Path

import pytest
from driver import env_fuzz

SEARCH = ("--max-execs", 1000, "--blackbox", "--stop-on-crash")


@pytest.fixture(autouse=True)
def recorded(scratch, compiled):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"hello, world\n")


@pytest.fixture
def mutator(compiled):
    return lambda *flags: compiled("runtime/fuzz/mutator.c", "-shared", "-fPIC", *flags)


@pytest.mark.parametrize("flags, jobs", [((), 1), (("-DPOST_PROCESS",), 2)])
def test_what_it_makes_is_run(mutator, flags, jobs):
    said = env_fuzz("fuzz", *SEARCH, "-j", jobs, "--mutator", mutator(*flags), status=1).stderr
    assert said.count(b"deinit 1") == jobs and b"does not call afl_custom_queue_get" in said
    env_fuzz("replay", *Path("out/crash").iterdir(), status=128 + 11)


def test_one_that_crashes_ends_the_campaign(mutator):
    said = env_fuzz("fuzz", "--mutator", mutator("-DDIES"), status=125).stderr
    assert b"died of SIGABRT" in said


def test_bad_ones_are_refused(compiled):
    Path("text.so").write_text("import random\n")
    other = compiled("runtime/model/library.c", "-shared", "-fPIC")
    causes = {
        "none.so": "No such file",
        "text.so": "not a shared library",
        other: "afl_custom_init",
    }
    for path, cause in causes.items():
        assert cause in env_fuzz("fuzz", "--mutator", path, status=125).stderr.decode()

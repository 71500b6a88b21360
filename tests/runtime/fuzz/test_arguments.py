"""fuzz --args."""

from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require
from findings.handmade import run_export

pytestmark = pytest.mark.usefixtures("scratch")

SEARCH = ("--seed", 1, "--max-execs", 1_000_000, "--stop-on-crash")


@pytest.mark.parametrize("flags, arguments", [((), ["-v"]), ((), []), (("-static",), ["-q", "x"])])
def test_fault_behind_an_option_that_was_not_recorded(compiled, flags, arguments):
    env_fuzz("record", compiled("runtime/fuzz/options.c", *flags), *arguments, input=b"abc\n")
    assert "argv://" not in fuzz("--max-execs", 100)["sources"]
    assert fuzz(*SEARCH, "--args", status=1)["unconfirmed"] == 0
    (patch,) = Path("out/crash").iterdir()
    assert b"src=argv://" in patch.read_bytes()
    env_fuzz("minimize", patch)
    env_fuzz("verify")
    env_fuzz("export", patch, "--to", "exported")
    assert run_export("exported").returncode == 128 + 11


def test_options_of_a_real_program_reach_new_code():
    Path("input").write_text("b\na\nb\n")
    env_fuzz("record", require("sort"), "input")
    plain = fuzz("--seed", 1, "--max-execs", 5000)
    changed = fuzz("--seed", 1, "--max-execs", 5000, "--args")
    assert changed["edges"] > 2 * plain["edges"]
    assert changed["crashes"] == changed["unconfirmed"] == 0


def test_static_pie_is_refused(compiled):
    env_fuzz("record", compiled("runtime/fuzz/options.c", "-static-pie"), input=b"abc\n")
    assert b"static PIE" in env_fuzz("fuzz", "--args", status=125).stderr

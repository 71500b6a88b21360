"""Every one-behaviour program runs natively, records, replays, and runs against the model."""

import os
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require, swept

pytestmark = pytest.mark.usefixtures("scratch")

HERE = Path(__file__).parent
PROGRAMS = sorted(path.stem for path in HERE.glob("*.c") if not path.stem.startswith("library"))
SLOW = {"crowded", "mapped_files"}
STATIC = ["inline_syscalls", "randomness", "threads"]
INPUT = b"input\n"


def check(program, is_fuzzed=True):
    environment = dict(os.environ)
    if "cpuid_fault" in Path("/proc/cpuinfo").read_text():
        environment["CPUID_TRAPS"] = "1"
    subprocess.run([program], input=INPUT, stdout=subprocess.PIPE, env=environment, check=True)
    recorded = env_fuzz("record", program, input=INPUT, env=environment)
    assert recorded.stdout
    for _ in range(2):
        assert env_fuzz("replay").stdout == recorded.stdout
    env_fuzz("replay", "--disagreements")
    if is_fuzzed:
        # The programs assert the kernel's guarantees, so a finding would be the model's fault.
        result = env_fuzz("fuzz", "--only", "stdio://stdin", "--max-execs", 50, "--timeout", 5000)
        assert b"warning" not in result.stderr.replace(b"warning: slow", b"")
        stats = fuzz("--only", "stdio://stdin", "--max-execs", 50, "--timeout", 5000, "--blackbox")
        for count in ("crashes", "aborts", "hangs", "unconfirmed", "inconclusive", "lost_workers"):
            assert not stats[count], stats


@pytest.mark.parametrize("name", swept(PROGRAMS, but=set(PROGRAMS) - SLOW))
def test_program(compiled, name):
    check(compiled(f"runtime/model/{name}.c"), "read_input()" in (HERE / f"{name}.c").read_text())


@pytest.mark.parametrize("kind", ["-static", *swept(["-static-pie"])])
@pytest.mark.parametrize("name", swept(STATIC, but=["threads"]))
def test_static_program(compiled, name, kind):
    check(compiled(f"runtime/model/{name}.c", kind))


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_musl_program(scratch, flags):
    source = HERE / "threads.c"
    command = [
        require("musl-gcc"),
        "-D_GNU_SOURCE",
        f"-I{HERE.parents[1]}",
        source,
        "-o",
        "threads",
    ]
    subprocess.run([*command, *flags], check=True)
    check(scratch / "threads")


def test_libraries(compiled):
    library = compiled("runtime/model/library.c", "-shared", "-fPIC", "-Wl,-soname,library")
    origin = f"-Wl,--disable-new-dtags,-rpath,$ORIGIN/../{library.parent.name}"
    check(compiled("runtime/model/library_user.c", library, origin))


def test_cancellation_unwinds_through_patched_sites(compiled):
    check(compiled("runtime/model/cancellation.c", "-fexceptions"))

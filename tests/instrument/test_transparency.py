"""On the patched libc, in every mode, programs do what they do on the real one."""

import pytest
from driver import env_fuzz, require

CLOBBERING = "instrument/hooks/clobbering.c"


@pytest.fixture(params=["plain", "trace", "hook", "watching hook", "trace and hook"])
def mode(request, hook):
    variables = {"ENVFUZZ_MODE": "trace"} if "trace" in request.param else {}
    if "hook" in request.param:
        variables["ENVFUZZ_HOOK"] = hook(CLOBBERING, *["-DWATCH"] * ("watching" in request.param))
    return variables


@pytest.mark.parametrize("name", ["threads", "signals", "children", "cancel", "start_up"])
def test_behaviour(name, mode, program, run):
    subject = program(name, "-fexceptions")
    expected = run(subject, LD_LIBRARY_PATH="").stdout
    assert expected
    assert run(subject, **mode).stdout == expected


def test_registers_flags_and_red_zone_survive(mode, program, run, request):
    with open("/proc/cpuinfo") as description:
        if "avx" not in description.read().split():
            pytest.skip("the processor has no AVX")
    subject = program("registers", str(request.path.parent / "programs/probe.S"))
    assert run(subject, **mode).stdout == "checked\n"


def test_shell_pipeline(mode, run):
    script = "trap 'echo caught' USR1; kill -USR1 $$; x=$(seq 3 2>&1 | sort -r); echo $x; exit 4"
    assert run(require("bash"), "-c", script, status=4, **mode).stdout == "caught\n3 2 1\n"


@pytest.mark.sweep
def test_with_counters_in_the_program_and_in_libc(program, hook, run):
    subjects = [
        program(name, "-fexceptions") for name in ("threads", "signals", "children", "cancel")
    ]
    env_fuzz("instrument", *subjects, "libc.so.6")
    hooked = {"ENVFUZZ_MODE": "trace", "ENVFUZZ_HOOK": hook(CLOBBERING)}
    for subject in subjects:
        expected = run(subject, LD_LIBRARY_PATH="").stdout
        assert run(f"./{subject.name}.rr", LD_LIBRARY_PATH="").stdout == expected
        assert run(f"./{subject.name}.rr", LD_LIBRARY_PATH="lib/").stdout == expected
        assert run(f"./{subject.name}.rr", LD_LIBRARY_PATH="lib/", **hooked).stdout == expected

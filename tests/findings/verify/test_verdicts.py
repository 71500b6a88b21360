"""`verify` says whether a finding is real, and every command shows what it said."""

import json
import os
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require
from findings.handmade import run_export, stdin_patches, triage
from real.screens import record_in_terminal

from envfuzz import api

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def record(compiled):
    """Returns the time that the program saw."""
    require("bwrap")
    program = compiled("findings/verify/programs/moody.c")
    return lambda *arguments: env_fuzz("record", program, *arguments, input=b"..").stdout


def verdict(data, *options):
    (patch,) = stdin_patches(data)
    result = env_fuzz("verify", *options, patch, status=None)
    (finding,) = triage(patch)
    assert result.returncode == (finding["native"] != "confirmed")
    assert f"{patch}: {finding['native']} (" in result.stdout.decode()
    return finding


def test_program_that_writes_over_a_file_and_crashes(record):
    precious = Path("precious").absolute()
    precious.write_text("mine")
    record("-", precious)
    assert verdict(b"w" + bytes(precious))["native"] == "confirmed"
    assert precious.read_text() == "mine"
    assert not [path for path in Path("out").iterdir() if path.name.startswith(".")]


@pytest.mark.parametrize(
    ("natively", "reason"),
    [
        ("-", "ends with status 0"),
        ("status", "ends with status 139"),
        ("elsewhere", "dies in another way"),
        pytest.param("greedy", "limit of memory", marks=pytest.mark.sweep),
    ],
)
def test_crash_that_depends_on_the_recorded_time(record, natively, reason):
    finding = verdict(b"C" + record(natively))
    assert (finding["kind"], finding["native"]) == ("null-dereference", "not-reproduced")
    assert reason in finding["native_reason"]


@pytest.mark.sweep
def test_assertion_has_to_be_the_same(record):
    stamp = record()
    assert verdict(b"ax")["native"] == "confirmed"
    assert verdict(b"A" + stamp)["native"] == "not-reproduced"


def test_fault_that_the_program_handles(record):
    record()
    assert verdict(b"h")["native"] == "confirmed"


def test_crash_in_a_child_that_nobody_waits_for(record):
    record("fork")
    assert verdict(b"c")["native"] == "confirmed"
    env_fuzz("export", "0.patch", "--to", "repro")
    assert run_export("repro").returncode == 139


@pytest.mark.sweep
def test_hang_and_slow_run(record):
    stamp = record()
    endless = verdict(b"l", "--timeout", 0.5)
    assert (endless["kind"], endless["native"]) == ("hang", "confirmed")
    slow = verdict(b"L" + stamp)
    assert (slow["kind"], slow["native"]) == ("slow", "not-reproduced")
    Path("0.patch").rename("out/hang/HANG_0_m0.patch")
    stats = fuzz("--max-execs", 1)
    assert (stats["hangs"], stats["slow"]) == (0, 1)


@pytest.fixture
def editor(compiled):
    require("bwrap")
    Path("notes").write_text("text")
    record_in_terminal([compiled("findings/programs/editor.c")], [(b"ready", b"q")])


def test_editor_that_is_not_told_to_quit_is_not_waited_for(editor):
    (patch,) = stdin_patches(b"x")
    said = env_fuzz("verify", "--timeout", 10**5, patch, status=1).stdout
    assert b"waits for more input" in said


@pytest.mark.sweep
def test_editor_that_keeps_writing_hangs(editor):
    endless = verdict(b"r", "--timeout", 2)
    assert (endless["kind"], endless["native"]) == ("hang", "confirmed")


@pytest.mark.sweep
def test_a_slow_crash_does_not_become_a_hang(record):
    record()
    Path("out/crash").mkdir(exist_ok=True)
    Path(*stdin_patches(b"s")).rename("out/crash/SIGSEGV_0_m0.patch")
    env_fuzz("verify")
    assert [(each["kind"], each["native"]) for each in triage()] == [
        ("null-dereference", "confirmed")
    ]


def test_confirmed_come_first_and_verdicts_go_by_content(record):
    false, real, other = stdin_patches(b"C" + record(), b"ax", b"h")
    names = "crash/A_0_m0.patch", "abort/B_0_m0.patch", "crash/C_0_m0.patch"
    for patch, name in zip((false, real), names, strict=False):
        Path(patch).rename(f"out/{name}")
    assert [each["native"] for each in triage()] == ["untried", "untried"]
    assert [each.native for each in api.verify().values()] == ["not-reproduced", "confirmed"]
    assert [each["native"] for each in triage()] == ["confirmed", "not-reproduced"]
    env_fuzz("report")
    page = Path("out/report.html").read_text()
    assert 0 < page.index("B_0_m0") < page.index("A_0_m0")
    assert "confirmed: natively it dies of SIGABRT" in page

    Path(other).replace(f"out/{names[1]}")
    assert triage(f"out/{names[1]}")[0]["native"] == "untried"
    env_fuzz("reset")
    assert not Path("out/verdicts").exists()


def test_minimised_patch_is_verified_again(record):
    record()
    verdict(b"c and a good deal more")
    env_fuzz("minimize", "0.patch")
    assert b"deal" not in Path("0.patch").read_bytes()
    assert triage("0.patch")[0]["native"] == "confirmed"


def test_campaign_verifies_old_and_new_findings(compiled):
    Path("settings").write_text("workers = 1\n")
    env_fuzz("record", compiled("runtime/fuzz/config_value.c"), "settings")
    search = "--seed", 1, "--max-execs", 10**6, "--stop-on-crash"
    assert fuzz(*search, "--verify", status=1)["confirmed"] == 1
    (patch,) = Path("out/crash").iterdir()
    kept = patch.read_bytes()
    fuzz("--seed", 2, "--max-execs", 100_000)
    assert patch.read_bytes() == kept

    for path in Path("out/verdicts").iterdir():
        path.write_text("{")
    assert triage()[0]["native"] == "untried"
    assert fuzz("--max-execs", 1, "--verify")["confirmed"] == 1


def test_failed_call_is_untried(compiled):
    env_fuzz("record", compiled("runtime/fuzz/unchecked.c"), input=b"x")
    fuzz("--seed", 1, "--max-execs", 2_000_000, "--stop-on-crash", "--faults", status=1)
    env_fuzz("verify", status=1)
    (finding,) = triage()
    assert finding["native"] == "untried"
    assert "makes a system call fail" in finding["native_reason"]


@pytest.mark.sweep
@pytest.mark.parametrize("how", [b"r", b"f"])
def test_stray_load_is_confirmed_by_valgrind(compiled, how):
    require("valgrind")
    program = compiled("findings/programs/heap_errors.c", "-fno-builtin")
    env_fuzz("record", "--sanitize", program, input=b"-")
    assert "valgrind sees the memory error" in verdict(how)["native_reason"]


@pytest.mark.parametrize("bwrap", [None, "echo 'bwrap: No permissions' >&2; exit 1"])
def test_without_a_sandbox_nothing_is_run(record, scratch, bwrap):
    Path("precious").write_text("mine")
    record("-", "precious")
    (patch,) = stdin_patches(b"wprecious")
    env_fuzz("export", patch, "--to", "repro")
    Path("bin").mkdir()
    for name in ("python3", "dirname"):
        Path("bin", name).symlink_to(require(name))
    if bwrap:
        Path("bin/bwrap").write_text(f"#!/bin/sh\n{bwrap}\n")
        Path("bin/bwrap").chmod(0o755)
    options = {"env": os.environ | {"PATH": str(scratch / "bin")}}
    cause = b"No permissions" if bwrap else b"install the package bubblewrap"
    for command in (["verify", patch], ["fuzz", "--verify"], ["record", "--isolate", "/bin/true"]):
        assert cause in env_fuzz(*command, status=125, **options).stderr
    assert cause in env_fuzz("doctor", **options).stdout
    refused = run_export("repro", **options)
    assert refused.returncode == 125 and cause in refused.stderr
    assert Path("precious").read_text() == "mine"
    assert (
        json.loads(env_fuzz("triage", "--json", patch).stdout)["findings"][0]["native"] == "untried"
    )

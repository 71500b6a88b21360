"""A change reaches the other processes of a program."""

import shutil
import signal
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require, swept

pytestmark = pytest.mark.usefixtures("scratch")

SEARCH = ("--seed", 1, "--max-execs", 2_000_000, "--stop-on-crash")


@pytest.fixture
def family(compiled, scratch):
    """The parent, and a copy of it for a helper, which is then another program."""
    program = compiled("runtime/trees/family.c", "-Wno-unused-result")
    return program, shutil.copy(program, scratch / "helper")


def find(module):
    """The fault is in `parse`, and the patch changes what the user gave."""
    stats = fuzz(*SEARCH, status=1, timeout=300)
    (patch,) = Path("out/crash").glob("*.patch")
    assert not stats["unconfirmed"] and not stats["lost_workers"]
    assert b"src=stdio://stdin" in patch.read_bytes() and b"BUG!" in patch.read_bytes()
    env_fuzz("replay", patch, status=128 + signal.SIGSEGV)
    shown = env_fuzz("triage", "--json").stdout.decode()
    assert "parse" in shown and f'/{module}"' in shown
    return patch


@pytest.mark.parametrize("how", swept(["early-fork", "late-fork", "new-fork"], but=["new-fork"]))
def test_fault_in_a_fork(family, how):
    env_fuzz("record", family[0], how, input=b"hello\n")
    find("family")


@pytest.mark.parametrize(
    "how",
    swept(["early-exec", "new-exec", "new-spawn", "new-shell"], but=["early-exec", "new-exec"]),
)
def test_fault_in_another_program(family, how):
    env_fuzz("record", family[0], how, family[1], input=b"hello\n")
    patch = find("helper")
    require("bwrap")
    env_fuzz("verify", patch)


def test_an_added_program_is_kept_in_out(family):
    env_fuzz("record", family[0], "new-exec", family[1], input=b"hello\n")
    Path("patch").write_text(patch_of("&BUG!"))
    assert b"added the program" in env_fuzz("replay", "patch", status=128 + signal.SIGSEGV).stderr
    Path(family[1]).unlink()
    env_fuzz("replay", "patch", status=128 + signal.SIGSEGV)


def test_a_new_shell_may_check_a_stale_pwd(family, monkeypatch):
    Path("far/away/start").mkdir(parents=True)
    monkeypatch.setenv("PWD", str(Path("far/away/start").resolve()))
    env_fuzz("record", family[0], "new-shell", family[1], input=b"hello\n")
    Path("patch").write_text(patch_of("&BUG!"))
    env_fuzz("replay", "patch", status=128 + signal.SIGSEGV)


def patch_of(text):
    shown = env_fuzz("show").stdout.decode()
    number = shown.split("stdio://stdin (")[1].split("#")[1].split(")")[0]
    return f"PATCH id=#{number} len={len(text)} port=0 src=stdio://stdin data=\n{text}\n"


def test_a_change_flows_through_a_pipeline(family):
    env_fuzz("record", "sh", "-c", '"$0" copy | tr a-z A-Z | "$1" parse', *family, input=b"hello\n")
    Path("patch").write_text(patch_of("bug!"))
    env_fuzz("replay", "patch", status=128 + signal.SIGSEGV)
    require("bwrap")
    env_fuzz("verify", "patch")


def test_a_change_flows_through_a_recorded_exec(family):
    env_fuzz("record", family[0], "new-exec", family[1], input=b"&hello\n")
    find("helper")
    require("bwrap")
    env_fuzz("verify")


@pytest.mark.parametrize("runs", swept([3000, 300_000], but=[3000]))
def test_what_one_process_guarantees_holds_in_the_other(family, runs):
    env_fuzz("record", family[0], "guarantee", family[1], input=b"hello\n")
    stats = fuzz("--seed", 1, "--max-execs", runs, timeout=900)
    assert not stats["aborts"] and not stats["crashes"] and not stats["inconclusive"]
    assert stats["queue"] and stats["main_sources"] == ["stdio://stdin"]


@pytest.mark.parametrize("follow", ["parent", "fail"])
def test_children_can_be_left_out(family, follow):
    env_fuzz("record", "--fork", follow, family[0], "late-fork", input=b"hello\n")
    Path("patch").write_text(patch_of("BUG!"))
    env_fuzz("replay", "patch", status=0)


@pytest.mark.sweep
def test_a_shell_escape_does_not_bring_in_every_command(compiled):
    env_fuzz("record", compiled("findings/detectors/commands.c"), "bare", input=b"!true\n")
    Path("seeds").mkdir()
    for name in ("sha256sum", "true"):
        Path("seeds", name).write_text(f"!/usr/bin/{name}\n")
    search = "--only", "stdin", "--corpus", "seeds", "--seed", 1, "--max-execs", 1500
    said = env_fuzz("fuzz", *search).stderr
    assert b"added the program /usr/bin/true" in said
    assert b"added the program /usr/bin/sha256sum" not in said

"""One fault is one finding, with the right kind and line."""

import signal
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require
from findings.handmade import PROGRAMS, marked, run_export, stdin_patches, triage

from envfuzz import api

pytestmark = pytest.mark.usefixtures("scratch")

WILD, OTHER_WILD = (0x4141414141414141).to_bytes(8), (0x7000).to_bytes(8, "little")
# Each row is one fault: its kind, its mark in shapes.c, and inputs that give it.
SHAPES = [
    ("null-dereference", "nested", [b"n[[{x", b"n{x", b"n{[{[{[x"]),
    ("stack-overflow", None, [b"n[", b"n{", b"n[{{"]),
    ("smashed-stack", None, [b"sA100", b"sB200"]),
    ("wild-jump", "jump", [b"j" + WILD, b"j" + OTHER_WILD]),
    ("assertion", "first", [b"a1", b"a1x"]),
    ("assertion", "second", [b"a2"]),
    ("abort", None, [b"d1one reason", b"d1another"]),
    ("abort", None, [b"d2"]),
    ("null-dereference", "handled", [b"f1", b"f1x"]),
    ("invalid-access", "peek", [b"t" + WILD, b"t" + (1 << 40).to_bytes(8, "little")]),
]


@pytest.mark.parametrize("flags", [(), ("-fno-builtin", "-O2")])
def test_three_faults_are_three_findings(compiled, flags):
    Path("input").write_bytes(b"N\x04V\x04T.rest")
    env_fuzz("record", compiled("findings/programs/three_faults.c", *flags), "input")
    stats = fuzz("--seed", 1, "--max-execs", 100_000)
    assert (stats["crashes"], stats["aborts"], stats["unconfirmed"]) == (3, 0, 0)
    assert {f.culprit.line: f.access.type for f in api.triage()} == {
        marked("three_faults.c", "name"): "write",
        marked("three_faults.c", "value"): "read",
        marked("three_faults.c", "table"): "read",
    }
    for number, patch in enumerate(Path("out/crash").iterdir()):
        script = api.export(patch, Path(str(number))).script
        assert run_export(script.parent).returncode == 128 + signal.SIGSEGV
    assert fuzz("--seed", 2, "--max-execs", 2_000)["crashes"] == 3


@pytest.mark.parametrize("flags", [(), ("-O2", "-s"), ("-static",)])
def test_shapes_of_faults(compiled, flags):
    env_fuzz("record", compiled("findings/programs/shapes.c", *flags), input=b"-")
    contents = [each for *_, inputs in SHAPES for each in inputs]
    names = dict(zip(contents, stdin_patches(*contents), strict=True))
    found = triage(*names.values())
    assert [(f["kind"], [f["patch"], *f["duplicates"]]) for f in found] == [
        (kind, [names[each] for each in inputs]) for kind, _, inputs in SHAPES
    ]
    for finding, (_, mark, _) in zip(found, SHAPES, strict=True):
        if mark and "-s" not in flags:
            assert finding["culprit"]["line"] == marked("shapes.c", mark)
    assert "input[1] != '1'" in found[4]["message"]


@pytest.mark.sweep
def test_one_loop_is_one_hang(compiled):
    env_fuzz("record", compiled("findings/programs/shapes.c"), input=b"-")
    found = triage(*stdin_patches(b"l1x", b"l1", b"l0"))
    assert [(f["kind"], f["culprit"]["function"], f["duplicates"]) for f in found] == [
        ("hang", "spin", ["1.patch"]),
        ("hang", "spin", []),
    ]


def test_separate_debug_file_of_a_cpp_program():
    subprocess.run([require("g++"), "-O1", "-g", PROGRAMS / "throws.cpp", "-o", "shop"], check=True)
    subprocess.run(["objcopy", "--only-keep-debug", "shop", "shop.debug"], check=True)
    subprocess.run(["objcopy", "-S", "--add-gnu-debuglink=shop.debug", "shop"], check=True)
    env_fuzz("record", "./shop", input=b"-")
    thrown, null = triage(*stdin_patches(b"t", b"n"))
    assert thrown["kind"] == "uncaught-exception"
    assert "sold out" in thrown["message"]
    assert thrown["culprit"]["line"] == marked("throws.cpp", "throw")
    assert null["culprit"]["function"] == "shop::Shelf<int>::first() const"
    Path("shop.debug").unlink()
    assert b" at shop+0x" in env_fuzz("triage", "1.patch").stdout


def test_the_subjects_bytes_stay_text(compiled):
    env_fuzz("record", compiled("findings/programs/shapes.c"), input=b"-")
    (patch,) = stdin_patches(b"d1\x1b]0;title\x07\x9b2J")
    text = env_fuzz("triage", patch).stdout.decode()
    assert "title" in text
    assert text.replace("\n", "").isprintable()


def test_patch_without_a_fault(compiled):
    env_fuzz("record", compiled("findings/programs/shapes.c"), input=b"-")
    assert b"no findings" in env_fuzz("triage").stderr
    (patch,) = stdin_patches(b"+")
    assert triage(patch)[0]["kind"] == "not-reproduced"
    assert b"gives no fault" in env_fuzz("minimize", patch, status=125).stderr
    assert b"missing.patch" in env_fuzz("triage", "missing.patch", status=125).stderr


def test_minimized_patch_changes_only_what_matters(compiled):
    recorded = b"N\x04V\x04T.the rest is of no account"
    env_fuzz("record", compiled("findings/programs/three_faults.c"), input=recorded)
    (patch,) = stdin_patches(b"N\x09V\x01T!THE REST is of any account at all")
    original = Path(patch).read_bytes()
    env_fuzz("minimize", patch)
    assert b"data=\n" + recorded.replace(b"T.", b"T!") + b"\n" in Path(patch).read_bytes()
    assert Path(f"{patch}.orig").read_bytes() == original
    env_fuzz("replay", patch, status=128 + signal.SIGSEGV)
    assert b"exists" in env_fuzz("minimize", patch, "--to", f"{patch}.orig", status=125).stderr

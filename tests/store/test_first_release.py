"""The first release itself, which `make test-all` builds, is the oracle for both promises: what it
stores opens here, and what it lets a program call can be called here."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require

from bench.release import BUILT, RELEASE

pytestmark = [
    pytest.mark.sweep,
    pytest.mark.usefixtures("scratch"),
    pytest.mark.skipif(not RELEASE.exists(), reason="`make test-all` builds the first release"),
]

TEXT = b'{"name": "one", "sizes": [1, 2]}\n'
SUBJECTS = {
    "file": ([], ["jq", ".sizes", "data"], b""),
    "heap checker": (["--sanitize"], ["sqlite3", "new.db"], b"select upper('a');\n"),
    "pipeline": ([], ["sh", "-c", "sort data | tr a-z A-Z"], b""),
    "threads": ([], ["xz", "-T2", "--block-size=16", "-0c", "data"], b""),
}


def first(*arguments, status=0, stdin=b""):
    done = subprocess.run([RELEASE, *map(str, arguments)], input=stdin, capture_output=True)
    assert done.returncode == status, done.stderr
    return done.stdout


def test_commands_options_and_python_names():
    old, new = (
        json.loads(subprocess.check_output([python, Path(__file__).with_name("interface.py")]))
        for python in (RELEASE.with_name("python"), sys.executable)
    )
    assert (
        {"env-fuzz fuzz", "envfuzz.api.FuzzOptions", "rewriter.Rewrite.call"} < set(old) < set(new)
    )
    for name, before in old.items():
        now = new[name]
        assert now["positional"][: len(before["positional"])] == before["positional"], name
        assert set(before["named"]) <= set(now["named"]), name
        assert set(now["needed"]) <= set(before["needed"]), name


@pytest.mark.parametrize("name", SUBJECTS)
def test_its_campaign_goes_on(name):
    options, (program, *arguments), stdin = SUBJECTS[name]
    Path("data").write_bytes(TEXT)
    for table in (BUILT / "tab").glob("*.tab"):
        shutil.copy(table, ".")
    output = first("record", *options, "--", require(program), *arguments, stdin=stdin)
    first("fuzz", "--seed", 1, "--max-execs", 1000)
    first("pack")
    Path("data").unlink()
    before, queue = (
        json.loads(Path("out/stats.json").read_text()),
        list(Path("out/queue").glob("*/*")),
    )
    assert output and env_fuzz("replay").stdout == output
    env_fuzz("report")
    after = fuzz("--seed", 1, "--max-execs", 1000)
    assert queue and all(map(Path.exists, queue)) and not after["left_alone"]
    assert set(before) <= set(after) and after["edges"] >= 0.9 * before["edges"]


def test_its_finding():
    demo = BUILT / "examples/demo"
    subprocess.run(["gcc", "-O1", "-g", demo / "inventory.c", "-o", "inventory"], check=True)
    first("record", "./inventory", demo / "stock.txt")
    first("fuzz", "--seed", 1, "--stop-on-crash", "--max-execs", 2_000_000, status=1)
    patch = min(Path("out/crash").iterdir())
    (old,) = json.loads(first("triage", "--json", patch))["findings"]
    (new,) = json.loads(env_fuzz("triage", "--json", patch).stdout)["findings"]
    assert set(old) <= set(new)
    assert all(old[key] == new[key] for key in ("kind", "patch", "signal", "inputs"))
    require("bwrap")
    env_fuzz("verify", patch)
    env_fuzz("minimize", patch)

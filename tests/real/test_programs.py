"""Real programs record, replay with their inputs, clients and X server gone, and fuzz."""

import json
import shutil
from fnmatch import fnmatch
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, swept
from findings.handmade import run_export, write_patch
from real.subjects import SUBJECTS, not_as_root

from envfuzz.caller import python_caller
from envfuzz.findings.session import open_session

REPLAYS = 10
QUICK = ["cat", "lighttpd", "bash_pipeline", "gcc", "xz", "nano"]
GROWING = ["cat", "jq", "xmllint", "sqlite3", "dnsmasq", "lighttpd"]
SHARING = ["nginx_workers", "apache_prefork", "postgres"]


def delete_inputs(folder):
    for path in folder.iterdir():
        if not path.name.startswith("out"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize("name", swept(SUBJECTS, but=QUICK))
def test_record_replay_fuzz(scratch, name):
    recorded, source = SUBJECTS[name]()
    delete_inputs(scratch)
    kept = set(scratch.iterdir())
    for _ in range(REPLAYS):
        replayed = env_fuzz("replay", status=recorded.returncode)
        assert (replayed.stdout, replayed.stderr) == (recorded.stdout, recorded.stderr)
    env_fuzz("replay", "--disagreements")

    search = "--seed", 1, "--only", source
    if name in GROWING:
        at_first = fuzz(*search, "--max-execs", 1)
        stats = fuzz("--seed", 1, "--max-execs", 10_000)
        assert stats["edges"] > at_first["edges"] > 0
        assert stats["sources"][source]["finds"] > 0
    elif name in SHARING:
        stats = fuzz(*search, "--max-execs", 1000, timeout=1200)
        assert stats["sources"][source]["finds"] > 0
        assert stats["inconclusive"] < 50
        assert not any(stats[each] for each in ("crashes", "aborts", "hangs", "unconfirmed"))
    else:
        # Their counters would take most of the test's time.
        is_large = name in ("gcc", "gnome_calculator", "node")
        stats = fuzz(*search, "--max-execs", 20, *["--blackbox"] * is_large)
        assert stats["execs"] == 20
    assert stats["lost_workers"] == 0
    assert set(scratch.iterdir()) == kept


@pytest.mark.sweep
def test_every_process_with_input_is_fuzzed(scratch):
    SUBJECTS["bash_pipeline"]()
    sources = json.loads(env_fuzz("show", "--json").stdout)["sources"]
    assert len({each["process"] for each in sources if not each["ignored"]}) >= 4
    stats = fuzz("--seed", 1, "--max-execs", 30_000)
    for each in sources:
        assert each["ignored"] or stats["sources"][each["name"]]["execs"]


@pytest.mark.sweep
# Natively the calculator comes to make other X requests than the recorded ones.
@pytest.mark.parametrize("name", [name for name in SUBJECTS if name != "gnome_calculator"])
def test_export_of_the_recorded_inputs_runs_as_recorded(scratch, name):
    recorded, source = SUBJECTS[name]()
    delete_inputs(scratch)
    with open_session(python_caller(), Path("out")) as session:
        first = next(each for each in session.inputs if fnmatch(each.node.name, source))
        same = write_patch(
            "same.patch", ((first.number, first.node.name), session.recorded(first.number))
        )
    env_fuzz("export", same, "--to", "repro")
    result = run_export("repro", *not_as_root() * (name in ("apache_prefork", "postgres")))
    assert result.returncode == recorded.returncode, result.stderr
    assert b"did not meet" not in result.stderr

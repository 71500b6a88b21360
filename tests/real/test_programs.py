"""Real programs record, replay with their inputs gone, and fuzz."""

import shutil

import pytest
from driver import env_fuzz, fuzz
from real.subjects import SUBJECTS


def delete_all_but_out(folder):
    for path in folder.iterdir():
        if path.name != "out":
            shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.mark.parametrize("name", SUBJECTS)
def test_record_replay_fuzz(scratch, name):
    recorded, source = SUBJECTS[name]()
    assert recorded.stdout or recorded.stderr
    delete_all_but_out(scratch)

    replayed = env_fuzz("replay", status=recorded.returncode)
    assert (replayed.stdout, replayed.stderr) == (recorded.stdout, recorded.stderr)

    at_first = fuzz("--seed", 1, "--max-execs", 1, "--only", source)
    later = fuzz("--seed", 1, "--max-execs", 10_000)
    assert later["edges"] > at_first["edges"] > 0
    assert later["sources"][source]["finds"] > 0
    assert later["unconfirmed"] == later["lost_workers"] == 0
    assert [path.name for path in scratch.iterdir()] == ["out"]

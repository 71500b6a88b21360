"""Runs a second beside the first release, both on a recording that the release made."""

import json
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.fuzzing import ENV_FUZZ, SEED, SOURCE, run

COMMIT = "20544f5"
ROOT = Path(__file__).parents[1]
BUILT = ROOT / "build" / f"release-{COMMIT}"
RELEASE = BUILT / ".venv/bin/env-fuzz"
SECONDS = 5
ROUNDS = 7
SUBJECTS = {
    "small parser": (["./parser"], SEED),
    "jq": (["jq", "-c", ".items[] | {name, size}"], b'{"items": [{"name": "a", "size": 1.5}]}\n'),
}


def download() -> None:
    """Building the release installs its Python packages."""
    if not RELEASE.exists():
        BUILT.mkdir(parents=True, exist_ok=True)
        files = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
        subprocess.run(["tar", "x"], input=files, cwd=BUILT, check=True)
        subprocess.run(["make", "-s", "build"], cwd=BUILT, check=True)


def _rate(folder: Path, command: str | Path) -> float:
    shutil.rmtree(folder / "out", ignore_errors=True)
    shutil.copytree(folder / "recorded", folder / "out")
    only_input = "--only", "stdio://stdin"
    run(folder, command, "fuzz", *only_input, "--seed", "1", "--max-time", str(SECONDS))
    return float(json.loads((folder / "out/stats.json").read_text())["execs_per_sec"])


def measure() -> Iterator[tuple[str, float, str]]:
    for name, (command, given) in SUBJECTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            run(folder, "gcc", "-O2", SOURCE, "-o", "parser")
            run(folder, RELEASE, "record", "-o", "recorded", "--", *command, stdin=given)
            rounds = [(_rate(folder, ENV_FUZZ), _rate(folder, RELEASE)) for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        yield f"{name}: runs a second", ours, ""
        yield f"{name}: {COMMIT}, runs a second", theirs, ""
        yield f"{name}: this version / {COMMIT}", ours / theirs, "at least 0.9"

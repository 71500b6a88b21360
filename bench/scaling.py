"""Executions a second with -j 2 against -j 1."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.fuzzing import ENV_FUZZ, SEED, SOURCE

SECONDS = 6
ROUNDS = 3
DOCUMENT = b'{"name": "box", "sizes": [1, 2.5, -3e4], "lid": {"open": true, "label": null}}\n'


def _run(folder: Path, *command: str | Path, stdin: bytes = b"") -> None:
    subprocess.run(command, cwd=folder, input=stdin, capture_output=True, check=True)


def _rate(folder: Path, jobs: int) -> float:
    _run(folder, ENV_FUZZ, "reset")
    _run(folder, ENV_FUZZ, "fuzz", "-j", str(jobs), "--only", "stdin", "--max-time", str(SECONDS))
    return float(json.loads((folder / "out/stats.json").read_text())["execs_per_sec"])


def measure() -> Iterator[tuple[str, float, str]]:
    if len(os.sched_getaffinity(0)) < 2:
        print("  left out: it takes two processors", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _run(folder, "gcc", "-O2", SOURCE, "-o", "parser")
        subjects = {"small parser": (["./parser"], SEED), "jq": (["jq", "."], DOCUMENT)}
        for subject, (command, stdin) in subjects.items():
            _run(folder, ENV_FUZZ, "record", *command, stdin=stdin)
            rounds = [(_rate(folder, 1), _rate(folder, 2)) for _ in range(ROUNDS)]
            one, two = map(statistics.median, zip(*rounds, strict=True))
            yield f"{subject}: -j 1, runs a second", one, ""
            yield f"{subject}: -j 2, runs a second", two, ""
            yield f"{subject}: -j 2 / -j 1", two / one, "at least 1.8"

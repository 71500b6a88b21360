"""Executions a second with -j 2 against -j 1, and against two campaigns that share nothing."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.fuzzing import ENV_FUZZ, SEED, SOURCE

SECONDS = 6
ROUNDS = 9
OUTS = ("out", "other")
DOCUMENT = b'{"name": "box", "sizes": [1, 2.5, -3e4], "lid": {"open": true, "label": null}}\n'


def _run(folder: Path, *command: str | Path, stdin: bytes = b"") -> None:
    subprocess.run(command, cwd=folder, input=stdin, capture_output=True, check=True)


def _rate(folder: Path, jobs: int, out: str = "out") -> float:
    _run(folder, ENV_FUZZ, "reset", "-o", out)
    options = "-o", out, "-j", str(jobs), "--only", "stdin", "--max-time", str(SECONDS)
    _run(folder, ENV_FUZZ, "fuzz", *options)
    return float(json.loads((folder / out / "stats.json").read_text())["execs_per_sec"])


def _rate_apart(folder: Path) -> float:
    with ThreadPoolExecutor() as pool:
        return sum(pool.map(lambda out: _rate(folder, 1, out), OUTS))


def measure() -> Iterator[tuple[str, float, str]]:
    if len(os.sched_getaffinity(0)) < 2:
        print("  left out: it takes two processors", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _run(folder, "gcc", "-O2", SOURCE, "-o", "parser")
        subjects = {"small parser": (["./parser"], SEED), "jq": (["jq", "."], DOCUMENT)}
        for subject, (command, stdin) in subjects.items():
            for out in OUTS:
                _run(folder, ENV_FUZZ, "record", "-o", out, *command, stdin=stdin)
            rounds = [
                (_rate(folder, 1), _rate(folder, 2), _rate_apart(folder)) for _ in range(ROUNDS)
            ]
            one, two, apart = map(statistics.median, zip(*rounds, strict=True))
            yield f"{subject}: -j 1, runs a second", one, ""
            yield f"{subject}: -j 2, runs a second", two, ""
            yield f"{subject}: -j 2 / -j 1", two / one, "at least 1.8"
            yield f"{subject}: two separate campaigns / -j 1", apart / one, ""

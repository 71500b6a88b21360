"""Executions a second when each run starts a child, against doing that natively."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.fuzzing import ENV_FUZZ

SOURCE = Path(__file__).parent / "subjects/children.c"
SECONDS = 5
NATIVE_RUNS = 2000


def _run(folder: Path, *command: str | Path) -> None:
    subprocess.run(command, cwd=folder, input=b"hello\n", capture_output=True, check=True)


def measure() -> Iterator[tuple[str, float, str]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _run(folder, "gcc", "-O2", SOURCE, "-o", "children")
        for how in ("fork", "exec"):
            start = time.monotonic()
            _run(folder, "./children", how, str(NATIVE_RUNS))
            native = NATIVE_RUNS / (time.monotonic() - start)
            _run(folder, ENV_FUZZ, "record", "./children", how, "0")
            _run(folder, ENV_FUZZ, "fuzz", "--only", "stdin", "--max-time", str(SECONDS))
            rate = json.loads((folder / "out/stats.json").read_text())["execs_per_sec"]
            yield f"a child after {how}: runs a second", rate, ""
            yield f"a child after {how}: against a native fork server", rate / native, ""

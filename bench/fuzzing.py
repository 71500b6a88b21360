"""Executions a second beside AFL++, on one source file, and memory over ten million runs."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ENV_FUZZ = str(Path(sys.executable).with_name("env-fuzz"))
SOURCE = Path(__file__).parent / "subjects" / "parser.c"
SEED = b"width=640 height=480 depth=24\nname=7\n"
SECONDS = 10
ROUNDS = 3
LONG_CAMPAIGN = 10_000_000
CPU = str(max(os.sched_getaffinity(0)))

_AFL_NAMES = ("AFL_NO_UI", "AFL_SKIP_CPUFREQ", "AFL_NO_AFFINITY", "AFL_QUIET")
AFL_SETTINGS = dict.fromkeys((*_AFL_NAMES, "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES"), "1")


def run(folder: Path, *command: str | Path, stdin: bytes = b"") -> None:
    environment = os.environ | AFL_SETTINGS
    pinned = ["taskset", "-c", CPU, *command]
    subprocess.run(
        pinned, cwd=folder, env=environment, input=stdin, capture_output=True, check=True
    )


def our_stats(folder: Path, *options: str) -> Any:
    run(folder, ENV_FUZZ, "reset")
    run(folder, ENV_FUZZ, "fuzz", *options)
    return json.loads((folder / "out/stats.json").read_text())


def afl_rate(folder: Path, program: str) -> float:
    out = Path(tempfile.mkdtemp(dir=folder))
    run(folder, "afl-fuzz", "-V", str(SECONDS), "-i", "seeds", "-o", out, "--", program)
    stats = (out / "default/fuzzer_stats").read_text()
    return float(re.findall(r"execs_per_sec\s*: (\S+)", stats)[0])


def tree_memory(pid: int) -> int:
    """The proportional set size of a process and its descendants, in kB."""
    try:
        own = int(re.findall(r"Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[0])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (OSError, IndexError):
        return 0
    return own + sum(tree_memory(int(child)) for child in children)


def _memory_growth(folder: Path) -> float:
    run(folder, ENV_FUZZ, "reset")
    command = [ENV_FUZZ, "fuzz", "--max-execs", str(LONG_CAMPAIGN)]
    samples = []
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if (folder / "out/stats.json").exists():
                samples.append(tree_memory(process.pid))
            time.sleep(0.1)
    tenth = len(samples) // 10
    return statistics.median(samples[-tenth:]) / statistics.median(samples[tenth : 2 * tenth])


def measure() -> list[tuple[str, float, str]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "seeds").mkdir()
        (folder / "seeds/seed").write_bytes(SEED)
        run(folder, "gcc", "-O2", SOURCE, "-o", "plain")
        run(folder, "afl-cc", "-O2", SOURCE, "-o", "forked")
        run(folder, "afl-cc", "-O2", "-DPERSISTENT", SOURCE, "-o", "persistent")
        run(folder, ENV_FUZZ, "record", "./plain", stdin=SEED)
        rounds = [
            (
                our_stats(folder, "--max-time", str(SECONDS))["execs_per_sec"],
                afl_rate(folder, "./forked"),
                afl_rate(folder, "./persistent"),
            )
            for _ in range(ROUNDS)
        ]
        ours, forked, persistent = map(statistics.median, zip(*rounds, strict=True))
        return [
            ("small parser: env-fuzz, runs a second", ours, ""),
            ("small parser: AFL++ fork server, runs a second", forked, ""),
            ("small parser: AFL++ persistent mode, runs a second", persistent, ""),
            ("small parser: env-fuzz / AFL++ fork server", ours / forked, "at least 20"),
            ("small parser: env-fuzz / AFL++ persistent mode", ours / persistent, ""),
            ("memory, last / second million of ten million runs", _memory_growth(folder), "1"),
        ]

"""The cost of recording beside strace and the plain program, and of very large recordings."""

import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from bench.fuzzing import CPU, ENV_FUZZ

ROUNDS = 15
RECORD = (ENV_FUZZ, "record", "--")
BUSY = "my $s = 0; $s = ($s * 31 + $_) % 1000003 for 1 .. {}; print $s"


def _run(folder: Path, command: Sequence[str]) -> tuple[float, resource.struct_rusage]:
    """Seconds, and the usage of the command with its descendants."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        ["taskset", "-c", CPU, *command], cwd=folder, stdout=quiet, stderr=quiet
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage


def _best(folder: Path, *commands: Sequence[str]) -> list[float]:
    """The commands take turns, so that a slow spell of the machine hits them all."""
    rounds = [[_run(folder, command)[0] for command in commands] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def _dd(source: str, size: str, count: int) -> list[str]:
    return ["dd", f"if={source}", "of=/dev/null", f"bs={size}", f"count={count}"]


def _scaling(name: str, source: str, size: str, count: int) -> list[tuple[str, float, str]]:
    seconds, memory = [], 0
    for share in (count // 4, count):
        with tempfile.TemporaryDirectory() as folder:
            runs = [
                _run(Path(folder), c)
                for c in ([*RECORD, *_dd(source, size, share)], [ENV_FUZZ, "replay"])
            ]
        seconds.append(sum(took for took, _ in runs))
        memory = max(usage.ru_maxrss for _, usage in runs)
    return [
        (f"{name}: record and replay, seconds", seconds[1], ""),
        (f"{name}: that / the time for a quarter as much", seconds[1] / seconds[0], "about 4"),
        (f"{name}: peak memory of any one process, MB", memory / 1024, "under 500"),
    ]


def measure() -> list[tuple[str, float, str]]:
    calls = _dd("/dev/zero", "1", 200_000)
    jobs = [["perl", "-e", BUSY.format(turns)] for turns in (50_000_000, 1)]
    with tempfile.TemporaryDirectory() as name:
        ours, traced = _best(Path(name), [*RECORD, *calls], ["strace", "-f", "-o", "trace", *calls])
        long, short, recorded, recorded_short = _best(
            Path(name), *jobs, *([*RECORD, *j] for j in jobs)
        )
    busy = (recorded - recorded_short) / (long - short)
    return [
        ("400,000 calls: record, seconds", ours, ""),
        ("400,000 calls: record / strace -f", ours / traced, "at most 0.25"),
        ("busy perl: record / native, beyond start-up", busy, "at most 1.05"),
        *_scaling("1 GB of input", "/dev/urandom", "1M", 1024),
        *_scaling("5 million calls", "/dev/zero", "1", 2_500_000),
    ]

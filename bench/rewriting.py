"""What edge counters cost at run time, and what rewriting costs. Times are CPU time, best of N."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import rewriter

Figure = tuple[str, float, str]

_RUNS, _REWRITES = 15, 3
_PROGRAMS = Path("/usr/bin")
_JOBS = Path(__file__).with_name("rewriting_jobs")
_REWRITE = """
import pathlib, sys, rewriter
binary, output = map(pathlib.Path, sys.argv[1:3])
edges = sys.argv[3] == "edges"
rewriter.instrument(binary, output, syscalls=not edges, edges=edges)
"""


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def usage(command: Sequence[str | Path], environment: Mapping[str, str]) -> Usage:
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, env=environment)
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        output.seek(0)
        return Usage(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, output.read())


def library(program: Path, prefix: str) -> Path:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    rows = map(str.split, listing.splitlines())
    return next(Path(row[2]) for row in rows if row[0].startswith(prefix))


def counter_cost(
    name: str, arguments: Sequence[str | Path], libraries: Sequence[str], scratch: Path
) -> list[Figure]:
    program = _PROGRAMS / name
    reports = [
        rewriter.instrument(path, scratch / path.name, syscalls=False, edges=True)
        for path in (program, *(library(program, prefix) for prefix in libraries))
    ]
    plain, counted = [], []
    # In turns, so that a busy spell of the machine falls on both.
    for _ in range(_RUNS):
        plain.append(usage([program, *arguments], {}))
        counted.append(usage([scratch / name, *arguments], {"LD_LIBRARY_PATH": str(scratch)}))
    if len({run.output for run in plain + counted}) != 1:
        raise RuntimeError(f"instrumented {name} prints something else")
    placed = sum(report.placed for report in reports) / sum(report.wanted for report in reports)
    return [
        (f"{name}: run time with counters", min(counted).seconds / min(plain).seconds, "<= 1.5x"),
        (f"{name}: probes placed, %", 100 * placed, ">= 99.9"),
    ]


def rewriting_cost(binary: Path, what: str, scratch: Path, runs: int = _REWRITES) -> Usage:
    """Of a whole process, so with Python's start-up and the imports."""
    environment = {"PYTHONPATH": str(Path(rewriter.__file__).parent.parent)}
    command = (sys.executable, "-P", "-c", _REWRITE, binary, scratch / "output", what)
    return min(usage(command, environment) for _ in range(runs))


def measure() -> list[Figure]:
    """(name, figure, target) for each of the rewriter's speed targets."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # A child's peak memory starts from its parent's, so these come before any rewrite here.
        libc = rewriting_cost(library(_PROGRAMS / "perl", "libc.so"), "syscalls", scratch)
        vim = rewriting_cost(_PROGRAMS / "vim", "edges", scratch)
        sql = [":memory:", f".read '{_JOBS / 'job.sql'}'"]
        return [
            ("patching libc, s", libc.seconds, "< 2"),
            ("counters in vim, s", vim.seconds, "< 10"),
            ("counters in vim, MB", vim.megabytes, "< 1024"),
            *counter_cost("perl", [_JOBS / "job.pl"], [], scratch),
            *counter_cost("python3", ["-I", _JOBS / "job.py"], [], scratch),
            *counter_cost("sqlite3", sql, ["libsqlite3.so"], scratch),
        ]


def measure_growth(binaries: Sequence[Path]) -> list[Figure]:
    """The cost of counters for each megabyte of `.text`, which should not rise with its size."""
    figures = []
    for binary in binaries:
        sizes = subprocess.run(["size", "-A", binary], capture_output=True, text=True, check=True)
        rows = map(str.split, sizes.stdout.splitlines())
        text = next(int(row[1]) for row in rows if row[:1] == [".text"]) / 2**20
        with tempfile.TemporaryDirectory() as scratch:
            used = rewriting_cost(binary, "edges", Path(scratch), runs=1)
        name = f"{binary.name} ({text:.1f} MB of code)"
        figures += [
            (f"{name}: s per MB", used.seconds / text, "level"),
            (f"{name}: MB per MB", used.megabytes / text, "level"),
        ]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--growth", nargs="+", type=Path, metavar="BINARY", help="compare files of different sizes"
    )
    growth = parser.parse_args().growth
    for name, figure, target in measure_growth(growth) if growth else measure():
        print(f"{name:<52} {figure:9.3f}   {target}")


if __name__ == "__main__":
    main()

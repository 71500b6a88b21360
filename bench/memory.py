"""Programs with many threads or with shadow memory, beside forking and the first release."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench import release
from bench.depth import PARSERS, SUBJECTS
from bench.fuzzing import ENV_FUZZ, SEED, SOURCE, run

SECONDS = 5
THREADS = (4, 10, 30, 100)

download = release.download


def _rate(folder: Path, version: str | Path, command: list[str], stdin: bytes, *more: str) -> float:
    with tempfile.TemporaryDirectory(dir=folder) as out:
        run(folder, version, "record", "-o", out, "--", *command, stdin=stdin)
        run(folder, version, "fuzz", "-o", out, "--seed", "1", "--max-time", str(SECONDS), *more)
        return float(json.loads(Path(out, "stats.json").read_text())["execs_per_sec"])


def _threads(folder: Path) -> Iterator[tuple[str, float, str]]:
    run(folder, "gcc", "-O2", "-pthread", SUBJECTS / "threads.c", "-o", "threads")
    (folder / "input").write_text("hello\n")
    rates = {}
    for count in THREADS:
        job = ["./threads", str(count)]
        rates[count] = _rate(folder, ENV_FUZZ, job, b"")
        forking = _rate(folder, ENV_FUZZ, job, b"", "--snapshot=fork")
        yield f"{count} threads: runs a second", rates[count], ""
        yield f"{count} threads: {release.COMMIT}", _rate(folder, release.RELEASE, job, b""), ""
        yield f"{count} threads: restoring / forking", rates[count] / forking, "at least 1"
    yield "time of a run, 100 threads / 10 threads", rates[10] / rates[100], "at most 20"


def _sanitized(folder: Path) -> Iterator[tuple[str, float, str]]:
    parser: list[str | Path] = [SOURCE]
    for name, (sources, seed) in ({"small parser": (parser, SEED)} | PARSERS).items():
        run(folder, "gcc", "-O2", *sources, "-o", "plain")
        run(folder, "gcc", "-O2", "-fsanitize=address", *sources, "-o", "asan")
        plain, asan = (_rate(folder, ENV_FUZZ, [f"./{each}"], seed) for each in ("plain", "asan"))
        yield f"{name} with ASan: runs a second", asan, ""
        yield (
            f"{name} with ASan: {release.COMMIT}",
            _rate(folder, release.RELEASE, ["./asan"], seed),
            "",
        )
        yield f"{name}: with ASan / plain", asan / plain, "at least 0.2"


def measure() -> Iterator[tuple[str, float, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from _threads(Path(scratch))
        yield from _sanitized(Path(scratch))

"""Branch coverage of real parsers beside AFL++, from one seed in the same time.

Each fuzzer's queue is run through a third build, made with gcc --coverage, and gcov counts.
"""

import contextlib
import json
import statistics
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench.fuzzing import ENV_FUZZ, our_stats, run

SECONDS = 30
ROUNDS = 3
SUBJECTS = Path(__file__).parent / "subjects"
DUKTAPE = Path("/usr/share/duktape")


def png() -> bytes:
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 2, 2, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(bytes(range(7)) * 2),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


PARSERS: dict[str, tuple[list[str | Path], bytes]] = {
    "Duktape": (
        [SUBJECTS / "script.c", DUKTAPE / "duktape.c", f"-I{DUKTAPE}", "-lm"],
        b'function f(a) { return a * 2 + "x".length; }\nvar b = f(21);\n',
    ),
    "stb_image": ([SUBJECTS / "image.c", "-lm"], png()),
}


def _branches(folder: Path, inputs: Iterable[bytes]) -> int:
    for path in folder.glob("*.gcda"):
        path.unlink()
    for data in inputs:
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run([folder / "counted"], input=data, capture_output=True, timeout=2)
    command: list[str | Path] = ["gcov", "-b", "--json-format", "--stdout", *folder.glob("*.gcda")]
    reports = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    files = [file for line in reports.splitlines() for file in json.loads(line)["files"]]
    return sum(b["count"] > 0 for f in files for line in f["lines"] for b in line["branches"])


def _ours(folder: Path) -> Iterator[bytes]:
    our_stats(folder, "--max-time", str(SECONDS), "--only", "stdio://stdin")
    with tempfile.TemporaryDirectory(dir=folder) as seeds:
        run(folder, ENV_FUZZ, "corpus", "--to", seeds, "--only", "stdio://stdin")
        yield from map(Path.read_bytes, Path(seeds).iterdir())


def _afl(folder: Path, *options: str) -> Iterator[bytes]:
    out = Path(tempfile.mkdtemp(dir=folder))
    run(folder, "afl-fuzz", "-V", str(SECONDS), "-i", "seeds", "-o", out, *options, "--", "./afl")
    return (path.read_bytes() for path in (out / "default/queue").glob("id*"))


def _prepare(folder: Path, sources: list[str | Path], seed: bytes) -> None:
    (folder / "seeds").mkdir()
    (folder / "seeds/seed").write_bytes(seed)
    run(folder, "gcc", "-O2", *sources, "-o", "plain")
    run(folder, "gcc", "-O0", "--coverage", *sources, "-o", "counted")
    run(folder, "afl-cc", "-O2", *sources, "-o", "afl")
    run(folder, "env", "AFL_LLVM_CMPLOG=1", "afl-cc", "-O2", *sources, "-o", "cmplog")
    run(folder, ENV_FUZZ, "record", "./plain", stdin=seed)


def measure() -> list[tuple[str, float, str]]:
    figures: list[tuple[str, float, str]] = []
    for name, (sources, seed) in PARSERS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            _prepare(folder, sources, seed)
            rounds = [
                (
                    _branches(folder, _ours(folder)),
                    _branches(folder, _afl(folder, "-c", "./cmplog")),
                )
                for _ in range(ROUNDS)
            ]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        figures += [
            (f"{name}: env-fuzz, branches", ours, ""),
            (f"{name}: AFL++ with CmpLog, branches", theirs, ""),
            (f"{name}: env-fuzz / AFL++", ours / theirs, "at least 1"),
        ]
    return figures

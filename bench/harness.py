"""One libpng harness under env-fuzz, libFuzzer and AFL++ persistent mode, for the same time.

env-fuzz rewrites Debian's binary libpng and zlib. The others cannot see into those, so they get
libpng compiled from Debian's source with their own counters, and the plain zlib. Every corpus is
then measured by llvm-cov, on yet another build.
"""

import functools
import json
import re
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.debian import fetch_source
from bench.fuzzing import CPU, ENV_FUZZ, run

HARNESS = Path(__file__).parent / "subjects" / "png_harness.c"
SECONDS = 20
# Of the harness, as each is built from source.
BUILDS = {
    "libfuzzer": "clang -O2 -fsanitize=fuzzer",
    "libfuzzer-asan": "clang -O2 -fsanitize=fuzzer,address",
    "afl": "afl-clang-fast -O2 -fsanitize=fuzzer",
    "measured": "clang -O0 -fsanitize=fuzzer -fprofile-instr-generate -fcoverage-mapping",
}


def _output(folder: Path, *command: str | Path) -> str:
    return subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True
    ).stdout


def _fetch_source(folder: Path) -> Path:
    source = fetch_source(folder, "libpng1.6")
    (source / "pnglibconf.h").write_bytes((source / "scripts/pnglibconf.h.prebuilt").read_bytes())
    return source


def _build(folder: Path, source: Path) -> None:
    files = [path for path in source.glob("png*.c") if path.name != "pngtest.c"]

    def build(name: str) -> str:
        rest = [f"-I{source}", "-lz", "-lm", "-o", name]
        return _output(folder, *BUILDS[name].split(), HARNESS, *files, *rest)

    with ThreadPoolExecutor() as pool:
        list(pool.map(build, BUILDS))
    archive = _output(folder, ENV_FUZZ, "libfuzzer", "--print", "archive").strip()
    _output(folder, "gcc", "-O2", HARNESS, archive, "-lpng", "-o", "plain")
    sanitized: list[str | Path] = [
        "clang",
        "-O2",
        "-fsanitize=address",
        f"-I{source}",
        HARNESS,
        *files,
        archive,
    ]
    _output(folder, *sanitized, "-lz", "-lm", "-o", "asan")


def _seed() -> bytes:
    """Four by four pixels of RGB."""
    rows = b"".join(b"\0" + bytes(range(12 * row, 12 * row + 12)) for row in range(4))
    header = struct.pack(">IIBBBBB", 4, 4, 8, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def _rate_like_libfuzzer(folder: Path, corpus: str, *command: str) -> float:
    (folder / corpus).mkdir()
    flags = [f"-max_total_time={SECONDS}", "-print_final_stats=1", corpus, "seeds"]
    said = _output(folder, "taskset", "-c", CPU, *command, *flags)
    return float(re.findall(r"average_exec_per_sec:\s*(\d+)", said)[0])


def _afl_rate(folder: Path) -> float:
    run(folder, "afl-fuzz", "-V", str(SECONDS), "-i", "seeds", "-o", "afl-out", "--", "./afl")
    stats = (folder / "afl-out/default/fuzzer_stats").read_text()
    return float(re.findall(r"execs_per_sec\s*: (\S+)", stats)[0])


def _branches(folder: Path, source: Path, corpus: str) -> float:
    _output(folder, "./measured", "-runs=0", corpus, "seeds")
    _output(folder, "llvm-profdata", "merge", "default.profraw", "-o", "profile")
    export = ["llvm-cov", "export", "-summary-only", "-instr-profile=profile", "measured"]
    summary = json.loads(_output(folder, *export, source))
    return float(summary["data"][0]["totals"]["branches"]["covered"])


@functools.cache
def download() -> tuple[tempfile.TemporaryDirectory[str], Path | None]:
    """The benchmarks call this before they give up the network."""
    scratch = tempfile.TemporaryDirectory()
    try:
        return scratch, _fetch_source(Path(scratch.name))
    except (OSError, subprocess.CalledProcessError):
        return scratch, None


def measure() -> Iterator[tuple[str, float, str]]:
    scratch, source = download()
    with scratch as name:
        folder = Path(name)
        if not source:
            print("  left out: apt-get cannot fetch the source of libpng1.6", file=sys.stderr)
            return
        _build(folder, source)
        (folder / "seeds").mkdir()
        (folder / "seeds/seed").write_bytes(_seed())
        ours = _rate_like_libfuzzer(folder, "ours", ENV_FUZZ, "libfuzzer", "plain")
        theirs = _rate_like_libfuzzer(folder, "theirs", "./libfuzzer")
        afl = _afl_rate(folder)
        yield "libpng: the seed alone, branches", _branches(folder, source, "seeds"), ""
        for tool, rate, corpus in [
            ("env-fuzz", ours, "ours"),
            ("libFuzzer", theirs, "theirs"),
            ("AFL++ persistent mode", afl, "afl-out/default/queue"),
        ]:
            yield f"libpng: {tool}, runs a second", rate, ""
            yield f"libpng: {tool}, branches in {SECONDS} s", _branches(folder, source, corpus), ""
        yield "libpng: env-fuzz / AFL++ persistent mode, runs", ours / afl, "at least 1"
        ours = _rate_like_libfuzzer(folder, "ours-asan", ENV_FUZZ, "libfuzzer", "asan")
        theirs = _rate_like_libfuzzer(folder, "theirs-asan", "./libfuzzer-asan")
        yield "libpng with ASan: env-fuzz, runs a second", ours, ""
        yield "libpng with ASan: libFuzzer, runs a second", theirs, ""
        yield "libpng with ASan: env-fuzz / libFuzzer", ours / theirs, "at least 1"

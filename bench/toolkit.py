"""A merge beside libFuzzer's, and going back in gdb beside a replay."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.depth import SUBJECTS, png
from bench.fuzzing import ENV_FUZZ, run

ROUNDS = 3
CORPUS_SECONDS = 10
TURNS = 200_000_000
TIMELINE = Path(__file__).parents[1] / "tests/debug/timeline.c"
_CLOCK = "python import time; print('clock', time.monotonic())"

Figures = Iterator[tuple[str, float, str]]


def _seconds(folder: Path, *command: str | Path) -> float:
    start = time.monotonic()
    subprocess.run(command, cwd=folder, capture_output=True)
    return time.monotonic() - start


def _merges(folder: Path) -> Figures:
    harness = SUBJECTS / "image_harness.c"
    archive = subprocess.check_output([ENV_FUZZ, "libfuzzer", "--print", "archive"], text=True)
    for name, checks in {"plain": [], "asan": ["-fsanitize=address"]}.items():
        run(folder, "clang", "-O2", *checks, "-fsanitize=fuzzer", harness, "-o", f"stock-{name}")
        run(folder, "clang", "-O2", *checks, harness, archive.strip(), "-lm", "-o", name)
    (folder / "corpus").mkdir()
    (folder / "corpus/seed").write_bytes(png())
    flags = f"-max_total_time={CORPUS_SECONDS}", "-timeout=1"
    _seconds(folder, ENV_FUZZ, "libfuzzer", "plain", *flags, "corpus")
    yield "merge: files", len(list((folder / "corpus").iterdir())), ""

    def merge(*command: str) -> float:
        return _seconds(folder, *command, "-merge=1", tempfile.mkdtemp(dir=folder), "corpus")

    for name in ("plain", "asan"):
        theirs = min(merge(f"./stock-{name}") for _ in range(ROUNDS))
        yield f"merge, {name}: libFuzzer, s", theirs, ""
        for binary in (name, f"stock-{name}"):
            cache = f"XDG_CACHE_HOME={tempfile.mkdtemp(dir=folder)}"
            ours = "env", cache, ENV_FUZZ, "libfuzzer", binary
            first, *later = (merge(*ours) for _ in range(ROUNDS + 1))
            yield f"merge, {binary}: the first, over libFuzzer", first / theirs, ""
            yield f"merge, {binary}: over libFuzzer", min(later) / theirs, "at most 2"


def _going_back(folder: Path) -> Figures:
    run(folder, "gcc", "-g", "-pthread", TIMELINE, "-o", "timeline")
    run(folder, ENV_FUZZ, "record", "./timeline", str(TURNS), stdin=b"h0")
    for page, data in {"rarely": "h4", "always": "g4"}.items():
        patch = f"PATCH id=#2 len=2 port=0 src=stdio://stdin data=\n{data}\n"
        (folder / "crash.patch").write_text(patch)
        replay = min(_seconds(folder, ENV_FUZZ, "replay", "crash.patch") for _ in range(ROUNDS))
        commands = f"watch -l record->target\n{_CLOCK}\nreverse-continue\n{_CLOCK}\n"
        debug = [ENV_FUZZ, "replay", "-d", "crash.patch"]
        said = subprocess.run(debug, cwd=folder, input=commands, text=True, capture_output=True)
        assert "/* overwrite */" in said.stdout, said
        start, end = (float(part.split()[0]) for part in said.stdout.split("clock")[1:])
        yield f"a page that is {page} written: a replay, s", replay, ""
        yield f"a page that is {page} written: going back, replays", (end - start) / replay, "a few"


def measure() -> Figures:
    for part in (_merges, _going_back):
        with tempfile.TemporaryDirectory() as scratch:
            yield from part(Path(scratch))

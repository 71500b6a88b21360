"""Large Debian programs with no flags, beside the first release."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from bench import release
from bench.fuzzing import CPU, ENV_FUZZ, tree_memory

SECONDS = 20
MEMORY_SECONDS = 90
PROGRAMS = ("curl", "vim", "gnome_calculator", "bind9", "node")
_RECORD = """
import sys, rewriter
sys.path.append(sys.argv[1])
from real.subjects import SUBJECTS
print(SUBJECTS[sys.argv[2]]()[1])
"""
_INSTRUMENT = """
import pathlib, rewriter
rewriter.instrument(pathlib.Path("/usr/bin/vim"), pathlib.Path("vim"), syscalls=False, edges=True)
"""

Figures = Iterator[tuple[str, float, str]]

download = release.download


class Subject:
    """One program as one version has recorded it, with a cache of its own."""

    def __init__(self, scratch: Path, version: str | Path, name: str) -> None:
        self.folder, self._version = Path(tempfile.mkdtemp(dir=scratch)), version
        self._environment = os.environ | {"XDG_CACHE_HOME": tempfile.mkdtemp(dir=scratch)}
        self.source = subprocess.check_output(
            [sys.executable, "-P", "-c", _RECORD, release.ROOT / "tests", name],
            cwd=self.folder,
            env=self._environment | {"ENVFUZZ_UNDER_TEST": str(version)},
            stderr=subprocess.DEVNULL,
            text=True,
        ).strip()

    def start(self, *options: str, is_pinned: bool = False) -> subprocess.Popen[bytes]:
        shutil.rmtree(self.folder / "out/queue", ignore_errors=True)
        return subprocess.Popen(
            [*["taskset", "-c", CPU] * is_pinned, self._version, "fuzz", *options],
            cwd=self.folder,
            env=self._environment,
            stderr=subprocess.DEVNULL,
        )

    def fuzz(self, *options: str, is_pinned: bool = False) -> Any:
        if status := self.start(*options, is_pinned=is_pinned).wait():
            raise subprocess.CalledProcessError(status, "env-fuzz fuzz")
        return json.loads((self.folder / "out/stats.json").read_text())

    def share(self, stats: Any, key: str) -> float:
        """Of the source that the subject is about."""
        amounts = {name: each[key] for name, each in stats["sources"].items()}
        own = sum(amount for name, amount in amounts.items() if fnmatch(name, self.source))
        return float(own / sum(amounts.values()))


def _seconds(*command: str | Path, folder: Path | None = None) -> float:
    start = time.monotonic()
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - start


def _compiler(scratch: Path) -> Figures:
    cc1 = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    listing = _seconds("objdump", "-d", cc1)
    yield "objdump -d of cc1, s", listing, ""
    for label, version in (("", ENV_FUZZ), (f"{release.COMMIT}, ", release.RELEASE)):
        subject, start = Subject(scratch, version, "gcc"), time.monotonic()
        stats = subject.fuzz("--max-time", str(SECONDS))
        # The campaign's own clock starts with its first run.
        waited = time.monotonic() - start - stats["seconds"]
        yield (
            f"gcc: {label}s to the first run, empty cache",
            waited,
            "below objdump's" * (not label),
        )
        yield (
            f"gcc: {label}share of runs that change the source",
            subject.share(stats, "execs"),
            "at least 0.5" * (not label),
        )


def _program(scratch: Path, name: str) -> Figures:
    subjects = [Subject(scratch, version, name) for version in (ENV_FUZZ, release.RELEASE)]
    for subject in subjects:
        subject.fuzz("--seed", "1", "--max-execs", "1")
    ours, theirs = (
        s.fuzz("--seed", "1", "--max-time", str(SECONDS), is_pinned=True) for s in subjects
    )
    for key, label in (("execs_per_sec", "runs a second"), ("edges", "edges")):
        yield f"{name}: {label}", ours[key], ""
        yield f"{name}: {label}, over {release.COMMIT}", ours[key] / theirs[key], ""
    profile = ours["profile"]
    overhead = (profile["restore"] + profile["model"]) / sum(profile.values())
    yield f"{name}: share of restore and model", overhead, "below 0.2, or 5 times the runs"
    if name == "bind9":
        yield (
            "bind9: share of time on the network",
            subjects[0].share(ours, "seconds"),
            "at least 0.5",
        )


def _memory(scratch: Path) -> Figures:
    subject = Subject(scratch, ENV_FUZZ, "vim")
    subject.fuzz("--seed", "1", "--max-execs", "1")
    with subject.start("--max-time", str(MEMORY_SECONDS)) as campaign:
        samples = []
        while campaign.poll() is None:
            samples.append(tree_memory(campaign.pid))
            time.sleep(0.25)
    third = len(samples) // 3
    middle, last = (
        sorted(part)[len(part) // 2] for part in (samples[third:-third], samples[-third:])
    )
    yield "vim: a campaign's memory, MB", last / 1024, ""
    yield (
        f"vim: the same, last third of {MEMORY_SECONDS} s / middle third",
        last / middle,
        "about 1",
    )


def _instrumenting(scratch: Path) -> Figures:
    pythons = sys.executable, release.RELEASE.with_name("python")
    pinned = ["taskset", "-c", CPU]
    rounds = [
        [_seconds(*pinned, each, "-P", "-c", _INSTRUMENT, folder=scratch) for each in pythons]
        for _ in range(3)
    ]
    ours, theirs = map(min, zip(*rounds, strict=True))
    yield "counters in vim on one core, s", ours, ""
    yield f"counters in vim, over {release.COMMIT}", ours / theirs, "at most 0.4"


def measure() -> Figures:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        yield from _instrumenting(scratch)
        yield from _compiler(scratch)
        for program in PROGRAMS:
            yield from _program(scratch, program)
        yield from _memory(scratch)

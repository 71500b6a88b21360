"""One fuzzer on one program, and the branches that its queue covers over time."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypedDict

from bench.fuzzing import AFL_SETTINGS, ENV_FUZZ
from bench.race.programs import INPUT, PORT, Program

# Branches are counted at these shares of the time.
MOMENTS = (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1)
_CLIENT = f"""
import socket
peer = socket.create_connection(("127.0.0.1", {PORT}))
peer.sendall(open("seeds/seed", "rb").read())
peer.shutdown(socket.SHUT_WR)
assert peer.makefile("rb").read()
"""


class Result(TypedDict):
    runs: int
    branches: list[int]
    """At each of MOMENTS."""


class Trial:
    def __init__(self, program: Program, built: Path, folder: Path, processor: int) -> None:
        self._program, self._built, self._folder = program, built, folder
        self._pinned = ["taskset", "-c", str(processor)]
        files = {name: text.encode() for name, text in program.files.items()}
        for name, data in (files | {"seeds/seed": program.seed, INPUT: program.seed}).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(data)

    def _run(self, *command: str | Path, **settings: str) -> bytes:
        done = subprocess.run(
            [*self._pinned, *command],
            cwd=self._folder,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            said = (done.stdout + done.stderr)[-2000:].decode(errors="replace")
            raise SystemExit(f"error: {shlex.join(map(str, command))} has failed:\n{said}")
        return done.stdout

    def _run_confined(self, *command: str | Path, **settings: str) -> bytes:
        """Mutated input meets the real kernel here. Only the trial's folder can be changed."""
        mounts: list[str | Path] = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        mounts += ["--tmpfs", "/tmp", "--tmpfs", "/run", "--ro-bind", self._built, self._built]
        mounts += ["--bind", self._folder, self._folder]
        return self._run(
            "bwrap", "--unshare-all", "--die-with-parent", *mounts, *command, **settings
        )

    def _command(self, build: str) -> list[str]:
        return [str(self._built / build), *self._program.arguments.split()]

    def _batches(self, queue: Iterable[Path], start: float, seconds: float) -> Iterator[list[Path]]:
        """For each moment but the first, the entries that were saved since the one before."""
        ages = {path: path.stat().st_mtime - start for path in queue}
        for moment in MOMENTS[1:]:
            batch = [path for path, age in ages.items() if moment == 1 or age <= moment * seconds]
            ages = {path: ages[path] for path in ages.keys() - set(batch)}
            yield batch

    def _count(self, inputs: list[Path]) -> int:
        """With all that it has been given before."""
        (self._folder / "list").write_text("".join(f"{path}\n" for path in inputs))
        preload = f"env LD_PRELOAD={self._built}/desock.so " * self._program.is_server
        command = shlex.join(word if word != INPUT else "$f" for word in self._command("counted"))
        command = command.replace("'$f'", '"$f"')
        script = f"""ulimit -v 2000000; while read -r f; do
            timeout -s KILL 1 {preload}{command} <"$f" >/dev/null 2>&1; done <list; true"""
        self._run_confined("sh", "-c", script, GCOV_PREFIX=str(self._folder / "counts"))
        counts = list((self._folder / "counts").rglob("*.gcda"))
        for path in counts:
            if not (notes := path.with_suffix(".gcno")).is_symlink():
                notes.symlink_to("/" / notes.relative_to(self._folder / "counts"))
        reports = self._run("gcov", "-b", "--json-format", "--stdout", *counts).splitlines()
        files = [file for report in reports for file in json.loads(report)["files"]]
        return sum(b["count"] > 0 for f in files for line in f["lines"] for b in line["branches"])

    def _result(self, runs: int, batches: Iterator[list[Path]]) -> Result:
        first = self._count([self._folder / "seeds/seed"])
        return {"runs": runs, "branches": [first, *map(self._count, batches)]}

    def afl(self, seconds: int) -> Result:
        """LTO puts the automatic dictionary into the binary."""
        settings = dict(AFL_SETTINGS)
        if self._program.is_server:
            settings |= {"AFL_PRELOAD": f"{self._built}/desock.so", "AFL_DEFER_FORKSRV": "1"}
        command = [word if word != INPUT else "@@" for word in self._command("afl")]
        options = f"-V {seconds} -i seeds -o out -l 2 -c".split()
        start = time.time()
        self._run_confined("afl-fuzz", *options, self._built / "cmplog", "--", *command, **settings)
        stats = (self._folder / "out/default/fuzzer_stats").read_text()
        runs = int(re.findall(r"execs_done\s*: (\d+)", stats)[0])
        queue = self._folder.glob("out/default/queue/id*")
        return self._result(runs, self._batches(queue, start, seconds))

    def ours(self, seconds: int) -> Result:
        """It mutates only what AFL++ can."""
        is_server, out = self._program.is_server, self._folder / "out"
        client = ["--client", shlex.join([sys.executable, "-c", _CLIENT])] * is_server
        only = "--only", f"ip://*:{PORT}" if is_server else str(self._folder / INPUT)
        self._run(ENV_FUZZ, "record", "--isolate", *client, "--", *self._command("plain"))
        # This rewrites the binary, which stands for AFL++'s build.
        self._run(ENV_FUZZ, "fuzz", *only, "--max-execs", "1")
        self._run(ENV_FUZZ, "reset")
        start = time.time()
        self._run(ENV_FUZZ, "fuzz", *only, "--max-time", str(seconds))
        runs = json.loads((out / "stats.json").read_text())["execs"]

        def as_files() -> Iterator[list[Path]]:
            whole = (out / "queue").rename(self._folder / "queue")
            for number, batch in enumerate(self._batches(whole.glob("*/*"), start, seconds)):
                (out / "queue").mkdir()
                for path in batch:
                    os.renames(path, out / path.relative_to(self._folder))
                self._run(
                    ENV_FUZZ, "corpus", *only, "--to", files := self._folder / f"files{number}"
                )
                (out / "queue").rename(self._folder / f"queue{number}")
                yield list(files.iterdir())

        return self._result(runs, as_files())

"""Running a campaign: the runtime fuzzes, and this keeps what it finds."""

import contextlib
import hashlib
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envfuzz import layout
from envfuzz.campaign.baseline import sound_processes
from envfuzz.campaign.clues import clues_of
from envfuzz.campaign.dictionary import read_dictionary
from envfuzz.campaign.findings import Findings, is_fault
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.progress import Progress
from envfuzz.campaign.weights import weigh
from envfuzz.errors import BadFileError, EnvfuzzError, ReplayError
from envfuzz.inputs import Changes, Inputs
from envfuzz.messages import log
from envfuzz.out import Out, write_whole
from envfuzz.recording.capture import read_capture
from envfuzz.replayer import Replayer
from envfuzz.runtime import Report, kill, signal_name
from envfuzz.selection import choose_covered, choose_processes
from envfuzz.tables import load_tables

Stats = dict[str, Any]

_TICK_SECONDS = 0.02
_STATS_SECONDS = 1
# How long the runtime gets to stop by itself.
_GRACE_SECONDS = 2


@dataclass(frozen=True)
class FuzzResult:
    stats: Stats
    """As in stats.json."""
    stopped_on_crash: bool


def fuzz(
    out: Path = Path("out"),
    options: FuzzOptions | None = None,
    on_stats: Callable[[Stats], None] | None = None,
) -> FuzzResult:
    """Fuzzes until a limit or KeyboardInterrupt. `on_stats` is called about once a second."""
    options, folder, tables = options or FuzzOptions(), Out(out), load_tables()
    given_tokens = [token for path in options.dictionaries for token in read_dictionary(path)]
    recording = read_capture(folder.recording)
    inputs = Inputs(recording, tables)
    processes = choose_processes(inputs.processes, options.process, recording.manifest)
    with contextlib.ExitStack() as stack:
        plain = stack.enter_context(Replayer(recording, tables, inputs))
        anchors = weigh(inputs, processes, tables, options)
        anchors = weigh(inputs, sound_processes(plain, inputs, anchors), tables, options)
        programs = [process.program for process in anchors]
        covered = (
            [] if options.blackbox else choose_covered(recording.manifest, programs, options.cover)
        )
        log.info(f"coverage: {', '.join(Path(path).name for path in covered) or 'none'}")
        clues = {b.path: clues_of(b) for b in recording.manifest.binaries if b.path in covered}
        comparisons = {path: each.comparisons for path, each in clues.items()}
        engine = stack.enter_context(Replayer(recording, tables, inputs, comparisons, anchors))
        tokens = given_tokens + [word for each in clues.values() for word in each.words]
        if covered and len(sound_processes(engine, inputs, anchors)) < len(anchors):
            raise EnvfuzzError("cannot fuzz with this coverage: choose other modules with --cover")
        folder.make_folders()
        progress = stack.enter_context(contextlib.closing(Progress(inputs, tables)))
        findings = Findings(folder, inputs, plain, options.timeout or 0)
        return _Campaign(folder, inputs, options, progress, findings, on_stats).run(
            engine, tokens, len(given_tokens)
        )


class _Campaign:
    def __init__(
        self,
        out: Out,
        inputs: Inputs,
        options: FuzzOptions,
        progress: Progress,
        findings: Findings,
        on_stats: Callable[[Stats], None] | None,
    ) -> None:
        self._out, self._inputs, self._options = out, inputs, options
        self._progress, self._findings, self._on_stats = progress, findings, on_stats
        self._queue = set(out.queue())
        self._warnings: set[str] = set()
        self._started = time.monotonic()
        self._seconds = 0.0

    def run(self, engine: Replayer, tokens: list[bytes], given: int) -> FuzzResult:
        """The first `given` tokens are the user's."""
        token = layout.structs["token"]
        fields = self._fields(engine) | {"token_count": len(tokens), "given_token_count": given}
        fields["tokens"] = engine.plan.add_all(
            token.pack(data=engine.plan.add(t, 1), size=len(t)) for t in tokens
        )
        with futures.ThreadPoolExecutor(2) as pool:
            confirming = pool.submit(self._findings.confirm_until_closed)
            try:
                with engine.launch(fields, [self._progress.fd]) as (process, reports):
                    self._started = time.monotonic()
                    self._watch(process, pool.submit(self._receive, reports), confirming)
            finally:
                self._findings.close()
        confirming.result()
        crashed = self._options.stop_on_crash and self._findings.crashed.is_set()
        return FuzzResult(self._write_stats(), crashed)

    def _fields(self, engine: Replayer) -> dict[str, int | bytes]:
        options, earlier = self._options, list(self._earlier_queue())
        return {
            "mode": layout.MODE_FUZZ,
            "progress_fd": self._progress.fd,
            "seed": options.seed % 2**64 or int.from_bytes(os.urandom(8)),
            "max_execs": options.max_execs or 0,
            "repeatable": bool(options.seed and options.max_execs),
            "timeout_ms": options.timeout or 0,
            "depth": options.depth,
            "blackbox": options.blackbox,
            "fork_each_run": options.snapshot == "fork",
            "queue": engine.plan.add_all(
                self._inputs.encode(engine.plan, each) for each in earlier
            ),
            "queue_count": len(earlier),
        }

    def _earlier_queue(self) -> Iterator[Changes]:
        for path in sorted(self._queue):
            try:
                changes = self._inputs.load(path)
            except BadFileError as error:
                log.warning(f"{error}; it is left out")
                continue
            if all(self._inputs[number].message.weight for number in changes.data):
                yield changes

    def _watch(
        self,
        process: subprocess.Popen[bytes],
        receiving: futures.Future[None],
        confirming: futures.Future[None],
    ) -> None:
        next_stats = 0.0
        with contextlib.suppress(KeyboardInterrupt):
            while not self._is_over() and not confirming.done():
                if futures.wait([receiving], _TICK_SECONDS).done:
                    break
                self._seconds = time.monotonic() - self._started
                if self._seconds >= next_stats:
                    next_stats = self._seconds + _STATS_SECONDS
                    stats = self._write_stats()
                    if self._on_stats:
                        self._on_stats(stats)
        ended_by_itself = receiving.done()
        self._progress["stop"] = 1
        with contextlib.suppress(KeyboardInterrupt):
            futures.wait([receiving], _GRACE_SECONDS)
        self._seconds = time.monotonic() - self._started
        kill(process)
        receiving.result()
        if ended_by_itself and self._progress["execs"] < (self._options.max_execs or float("inf")):
            raise ReplayError(f"the runtime stopped unexpectedly, with status {process.wait()}")

    def _is_over(self) -> bool:
        if self._options.stop_on_crash and self._findings.crashed.is_set():
            return True
        return self._options.max_time is not None and self._seconds >= self._options.max_time

    def _receive(self, reports: Iterator[Report]) -> None:
        for report in reports:
            if report.kind == layout.REPORT_QUEUE:
                self._keep(self._inputs.from_runtime(report.world, report.changes()))
            elif report.kind == layout.REPORT_FINDING:
                self._findings.submit(report)
            elif report.kind == layout.REPORT_BASELINE:
                self._warn(self._describe_broken(report))
            elif report.kind == layout.REPORT_WARNING:
                self._warn(f"a worker was replaced: {report.text}")
            else:
                raise ReplayError(report.text)

    def _warn(self, text: str) -> None:
        if text not in self._warnings and len(self._warnings) < 10:
            self._warnings.add(text)
            log.warning(text)

    def _describe_broken(self, report: Report) -> str:
        source = next(
            each.node.name
            for each in self._inputs
            if each.world == report.world and each.message.anchor == report.anchor
        )
        ending = (
            f"dies of {signal_name(report.outcome.code)}" if is_fault(report.outcome) else "hangs"
        )
        return f"some of {source} is left alone: unchanged, the program {ending} in the model"

    def _keep(self, changes: Changes) -> None:
        data = self._inputs.to_patch(changes).encode()
        folder = self._out.path / "queue" / f"m{self._inputs.first_message(changes)}"
        path = folder / f"{hashlib.sha256(data).hexdigest()[:16]}.patch"
        write_whole(path, data)
        self._queue.add(path)

    def _write_stats(self) -> Stats:
        counts = self._findings.counts
        stats = {
            "queue": len(self._queue),
            "crashes": counts["crash"],
            "aborts": counts["abort"],
            "hangs": counts["hang"],
            "unconfirmed": self._findings.unconfirmed,
        } | self._progress.stats(self._seconds)
        write_whole(self._out.stats, json.dumps(stats, indent=2).encode() + b"\n")
        return stats

"""A campaign under way: the runtime fuzzes, and this keeps what it finds."""

import contextlib
import hashlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass
from typing import Any

from envfuzz.campaign.background import Background
from envfuzz.campaign.confirming import Findings
from envfuzz.campaign.instrumenting import Instrumenting
from envfuzz.campaign.mutator import CustomMutator
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.pieces import whole_reports
from envfuzz.campaign.progress import Progress
from envfuzz.debug.places import Modules, Place
from envfuzz.engine import layout
from envfuzz.engine.runtime import Report, is_fault, kill, signal_name
from envfuzz.errors import ReplayError
from envfuzz.messages import log
from envfuzz.store.out import Out, write_whole
from envfuzz.store.patch import Patch
from envfuzz.store.stats import Stats, write_stats
from envfuzz.store.timeline import Timeline
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.programs import add_program, is_called_for
from envfuzz.world.recording import Recording
from envfuzz.world.replayer import Replayer

_TICK_SECONDS = 0.02
_STATS_SECONDS = 1
# With thousands of sources, stats.json is written less often, to take 1/this of the time.
_STATS_SHARE = 25
# How long the runtime gets to stop by itself.
_GRACE_SECONDS = 2
_GROWTH_BACKOFF = 1.5

Launch = tuple[Replayer, layout.PlanFields]
_Prepare = Callable[[], contextlib.AbstractContextManager[Launch]]


@dataclass(frozen=True)
class FuzzResult:
    stats: Stats
    """As in stats.json."""
    stopped_on_crash: bool


class Campaign:
    def __init__(
        self,
        out: Out,
        recording: Recording,
        inputs: Inputs,
        options: FuzzOptions,
        progress: Progress,
        findings: Findings,
        facts: dict[str, Any],
        on_stats: Callable[[Stats], None] | None,
        on_entry: Callable[[Patch], None] | None,
    ) -> None:
        """`facts` go into stats.json as they are."""
        self._out, self._inputs, self._options = out, inputs, options
        self._progress, self._findings, self._on_stats = progress, findings, on_stats
        self._on_entry, self._facts = on_entry, facts
        self._queue = set(out.queue())
        self._timeline = Timeline(out)
        self._recording, self._lacking = recording, dict[str, None]()
        self._next_growth = 0.0
        self._considered: set[str] = set()
        self._modules, self._walls = Modules(recording), dict[str, None]()
        self._warnings: set[str] = set()
        self._started: float | None = None
        self._seconds = self._next_stats = 0.0

    def run(
        self, prepare: _Prepare, instrumenting: Instrumenting, mutator: CustomMutator | None
    ) -> FuzzResult:
        """The runtime starts again, from the queue, whenever more modules have counters."""
        self._instrumenting, self._mutator = instrumenting, mutator
        with contextlib.ExitStack() as prepared, futures.ThreadPoolExecutor(2) as pool:
            launch = prepared.enter_context(prepare())
            confirming = Background(pool, self._findings.confirm_until_closed)
            try:
                while self._fuzz(launch, pool, confirming):
                    prepared.close()
                    launch = prepared.enter_context(prepare())
            except KeyboardInterrupt:
                self._findings.stop_verifying()
            except BaseException:
                self._findings.stop_verifying()
                raise
            finally:
                self._findings.close()
            try:
                confirming.wait()
            except KeyboardInterrupt:
                self._findings.stop_verifying()
        confirming.finish()
        crashed = self._options.stop_on_crash and self._findings.crashed.is_set()
        return FuzzResult(self._write_stats(is_last=True), crashed)

    def _fuzz(self, launch: Launch, pool: futures.Executor, confirming: Background) -> bool:
        """One launch of the runtime. True if another is to follow."""
        engine, fields = launch
        self._progress.begin(self._instrumenting.in_use)
        fds = [self._progress.fd, *([self._mutator.fd] if self._mutator else [])]
        with engine.launch(fields, fds) as (process, pieces):
            self._started = self._started or time.monotonic()
            receiving = Background(pool, lambda: self._receive(whole_reports(pieces)))
            try:
                goes_on = self._watch(receiving, confirming)
            except KeyboardInterrupt:
                goes_on = False
                self._findings.stop_verifying()
            self._stop(process, receiving)
        return goes_on and not self._is_over()

    def _watch(self, receiving: Background, confirming: Background) -> bool:
        while not self._is_over() and not confirming.is_done:
            if receiving.wait(_TICK_SECONDS):
                break
            self._read_clock()
            if self._mutator:
                self._mutator.check()
            if self._seconds >= self._next_stats:
                start, stats = time.thread_time(), self._write_stats()
                cost = time.thread_time() - start
                self._next_stats = self._seconds + max(_STATS_SECONDS, _STATS_SHARE * cost)
                if self._on_stats:
                    self._on_stats(stats)
            if self._progress["execs"] and (self._instrumenting.has_more() or self._grow()):
                return True
        return False

    def _grow(self) -> bool:
        """Adds the programs that runs have lacked. That costs a restart, so it gets ever rarer."""
        if self._seconds < self._next_growth:
            return False
        paths = [path for path in [*self._lacking] if path not in self._considered]
        self._considered.update(paths)
        wanted = [path for path in paths if is_called_for(self._recording, path)]
        added = [path for path in wanted if add_program(self._recording, path)]
        for path in added:
            del self._lacking[path]
        self._next_growth = self._seconds * _GROWTH_BACKOFF * bool(added)
        return bool(added)

    def _read_clock(self) -> None:
        self._seconds = time.monotonic() - (self._started or 0)

    def _stop(self, process: subprocess.Popen[bytes], receiving: Background) -> None:
        ended_by_itself = receiving.is_done
        self._progress.stop()
        with contextlib.suppress(KeyboardInterrupt):
            receiving.wait(_GRACE_SECONDS)
        self._read_clock()
        kill(process)
        receiving.finish()
        is_complete = self._progress["execs"] >= (self._options.max_execs or float("inf"))
        if (
            ended_by_itself
            and not is_complete
            and (not self._options.dry_run or process.wait() > 0)
        ):
            raise ReplayError(f"the runtime stopped unexpectedly, with status {process.wait()}")

    def _is_over(self) -> bool:
        if self._options.stop_on_crash and self._findings.crashed.is_set():
            return True
        return self._options.max_time is not None and self._seconds >= self._options.max_time

    def _receive(self, reports: Iterator[Report]) -> None:
        for report in reports:
            if report.kind == layout.REPORT_QUEUE:
                self._keep(changes := Changes(report.world, report.changes()))
                self._findings.suspect(changes, is_likely=False)
            elif report.kind == layout.REPORT_SUSPECT:
                self._findings.suspect(Changes(report.world, report.changes()), is_likely=True)
            elif report.kind == layout.REPORT_FINDING:
                self._findings.submit(report)
            elif report.kind == layout.REPORT_BASELINE:
                self._warn(self._describe_broken(report))
            elif report.kind == layout.REPORT_LACKING:
                self._lacking[os.fsdecode(report.body)] = None
            elif report.kind == layout.REPORT_WALL:
                self._walls[self._describe_wall(report)] = None
            elif report.kind == layout.REPORT_WARNING:
                self._warn(f"an executor was replaced: {report.text}")
            else:
                raise ReplayError(report.text)

    def _warn(self, text: str) -> None:
        if text not in self._warnings and len(self._warnings) < 10:
            self._warnings.add(text)
            log.warning(text)

    def _describe_wall(self, report: Report) -> str:
        wall = layout.Wall.unpack(report.body)
        place = Place(self._modules[wall["binary"]], wall["address"])
        function, file, line = place.module.sources.at(place.address)[0]
        return (
            f"{function} " + f"at {file}:{line} " * bool(line) + f"({place})"
            if function
            else str(place)
        )

    def _describe_broken(self, report: Report) -> str:
        source = next(
            each.node.name
            for each in self._inputs
            if each.world == report.world
            and report.snapshot_point
            in (each.message.snapshot_point, 0 if each.message.weight else -1)
        )
        ending = (
            f"dies of {signal_name(report.outcome.code)}" if is_fault(report.outcome) else "hangs"
        )
        return f"some of {source} is left alone: unchanged, the program {ending} in the model"

    def _keep(self, changes: Changes) -> None:
        patch = self._inputs.to_patch(changes)
        data = patch.encode()
        folder = self._out.path / "queue" / f"m{self._inputs.first_message(changes)}"
        path = folder / f"{hashlib.sha256(data).hexdigest()[:16]}.patch"
        if path in self._queue:
            return
        write_whole(path, data)
        self._queue.add(path)
        if self._on_entry:
            self._on_entry(patch)

    def _write_stats(self, is_last: bool = False) -> Stats:
        stats = {
            "queue": len(self._queue),
            **self._findings.counts,
            "unconfirmed": self._findings.unconfirmed,
            "blackbox": self._options.blackbox,
            **self._facts,
            "instrumenting": self._instrumenting.waiting,
            "walls": list(self._walls),
            "lacking": list(self._lacking),
        } | self._progress.stats(self._seconds)
        write_stats(self._out, stats)
        self._timeline.add(stats, is_last)
        return stats

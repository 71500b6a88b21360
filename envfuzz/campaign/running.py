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

from envfuzz.campaign.confirming import Findings
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.pieces import whole_reports
from envfuzz.campaign.progress import Progress
from envfuzz.engine import layout
from envfuzz.engine.runtime import Report, is_fault, kill, signal_name
from envfuzz.errors import ReplayError
from envfuzz.messages import log
from envfuzz.store.out import Out, write_whole
from envfuzz.store.patch import Patch
from envfuzz.store.stats import Stats, write_stats
from envfuzz.store.timeline import Timeline
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.replayer import Replayer

_TICK_SECONDS = 0.02
_STATS_SECONDS = 1
# How long the runtime gets to stop by itself.
_GRACE_SECONDS = 2


@dataclass(frozen=True)
class FuzzResult:
    stats: Stats
    """As in stats.json."""
    stopped_on_crash: bool


class Campaign:
    def __init__(
        self,
        out: Out,
        inputs: Inputs,
        options: FuzzOptions,
        progress: Progress,
        findings: Findings,
        left_alone: list[dict[str, Any]],
        on_stats: Callable[[Stats], None] | None,
        on_entry: Callable[[Patch], None] | None,
    ) -> None:
        self._out, self._inputs, self._options = out, inputs, options
        self._progress, self._findings, self._on_stats = progress, findings, on_stats
        self._on_entry, self._left_alone = on_entry, left_alone
        self._queue = set(out.queue())
        self._timeline = Timeline(out)
        self._lacking: dict[str, None] = {}
        self._warnings: set[str] = set()
        self._started = time.monotonic()
        self._seconds = 0.0

    def run(self, engine: Replayer, fields: layout.PlanFields) -> FuzzResult:
        with futures.ThreadPoolExecutor(2) as pool:
            confirming = pool.submit(self._findings.confirm_until_closed)
            try:
                with engine.launch(fields, [self._progress.fd]) as (process, pieces):
                    self._started, reports = time.monotonic(), whole_reports(pieces)
                    self._watch(process, pool.submit(self._receive, reports), confirming)
            except BaseException:
                self._findings.stop_verifying()
                raise
            finally:
                self._findings.close()
            try:
                futures.wait([confirming])
            except KeyboardInterrupt:
                self._findings.stop_verifying()
        confirming.result()
        crashed = self._options.stop_on_crash and self._findings.crashed.is_set()
        return FuzzResult(self._write_stats(is_last=True), crashed)

    def _watch(
        self,
        process: subprocess.Popen[bytes],
        receiving: futures.Future[None],
        confirming: futures.Future[None],
    ) -> None:
        next_stats = 0.0
        try:
            while not self._is_over() and not confirming.done():
                if futures.wait([receiving], _TICK_SECONDS).done:
                    break
                self._seconds = time.monotonic() - self._started
                if self._seconds >= next_stats:
                    next_stats = self._seconds + _STATS_SECONDS
                    stats = self._write_stats()
                    if self._on_stats:
                        self._on_stats(stats)
        except KeyboardInterrupt:
            self._findings.stop_verifying()
        ended_by_itself = receiving.done()
        self._progress.stop()
        with contextlib.suppress(KeyboardInterrupt):
            futures.wait([receiving], _GRACE_SECONDS)
        self._seconds = time.monotonic() - self._started
        kill(process)
        receiving.result()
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
                self._keep(self._inputs.from_runtime(report.world, report.changes()))
            elif report.kind == layout.REPORT_FINDING:
                self._findings.submit(report)
            elif report.kind == layout.REPORT_BASELINE:
                self._warn(self._describe_broken(report))
            elif report.kind == layout.REPORT_LACKING:
                self._lacking[os.fsdecode(report.body)] = None
            elif report.kind == layout.REPORT_WARNING:
                self._warn(f"an executor was replaced: {report.text}")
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
            if each.world == report.world and each.message.snapshot_point == report.snapshot_point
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
            "left_alone": self._left_alone,
            "lacking": list(self._lacking),
        } | self._progress.stats(self._seconds)
        write_stats(self._out, stats)
        self._timeline.add(stats, is_last)
        return stats

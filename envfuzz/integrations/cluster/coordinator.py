"""Keeping every worker of a cluster busy with a round, and taking in what each brings back."""

# Future takes a type argument only in some versions of Dask.
from __future__ import annotations

import contextlib
import itertools
import json
import logging
import math
import queue
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from distributed import Client, Event, Future, KilledWorker
from distributed.comm.addressing import resolve_address

from envfuzz import __version__
from envfuzz.caller import Caller
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.running import FuzzResult
from envfuzz.errors import EnvfuzzError
from envfuzz.findings.verify.background import verifying_meanwhile
from envfuzz.integrations.cluster.results import Results
from envfuzz.integrations.cluster.transfer import (
    CORPUS,
    Files,
    RoundResult,
    pack_corpus,
    pack_subject,
)
from envfuzz.integrations.cluster.worker import run_round
from envfuzz.messages import log
from envfuzz.store.out import Out
from envfuzz.store.stats import Stats
from envfuzz.world.recording import open_recording

_CONNECT_SECONDS = 5
_TICK_SECONDS = 0.1
_STATS_SECONDS = 1
# How long running rounds get to hand in what they have, at the end.
_GRACE_SECONDS = 30
# Rounds start short, so that early finds spread fast, and grow so that starting them costs little.
_SHORTEST_ROUND = 2
_LONGEST_ROUND = 60
_ROUND_SHARE_OF_AGE = 4
# A round first runs the whole queue, so it lasts at least this many times as long as that takes.
_ROUND_TO_QUEUE_RATIO = 10


def coordinate(
    caller: Caller,
    address: str,
    out: Path,
    options: FuzzOptions,
    on_stats: Callable[[Stats], None] | None,
) -> FuzzResult:
    folder, recording = Out(out), open_recording(caller, out)
    corpus = pack_corpus(options.corpus)
    verifying = verifying_meanwhile(caller, out) if options.verify else contextlib.nullcontext()
    subject, options = pack_subject(recording, options)
    with folder.locked(), _connected(address) as client:
        folder.make_folders()
        folder.remove_leftovers()
        results = Results(folder, recording.manifest.identity)
        coordinator = _Coordinator(client, results, options, subject, corpus, on_stats)
        with verifying:
            working = coordinator.run()
        return coordinator.result(working)


class _SchedulerLostError(Exception):
    pass


@contextlib.contextmanager
def _connected(address: str) -> Iterator[Client]:
    with contextlib.ExitStack() as stack:
        # Dask logs a traceback for each of the troubles that get one line here. Its event loop
        # logs one when KeyboardInterrupt comes at the start of a call.
        names = "distributed", "distributed.client", "tornado.application"
        for theirs in map(logging.getLogger, names):
            stack.callback(theirs.setLevel, theirs.level)
            theirs.setLevel(logging.CRITICAL)
        try:
            # A client that is given nonsense fails a second time when it is collected.
            resolve_address(address)
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise EnvfuzzError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        stack.callback(client.close)
        try:
            yield client
        except _SchedulerLostError:
            raise EnvfuzzError(
                f"lost the scheduler at {address}; the rounds that had ended are saved"
            ) from None


@dataclass(frozen=True)
class _Round:
    number: int
    future: Future[RoundResult]
    budget: int
    """Its share of --max-execs, or 0."""
    has_corpus: bool


class _Coordinator:
    def __init__(
        self,
        client: Client,
        results: Results,
        options: FuzzOptions,
        subject: Files,
        corpus: Files,
        on_stats: Callable[[Stats], None] | None,
    ) -> None:
        self._client, self._results, self._options = client, results, options
        self._subject, self._corpus, self._on_stats = subject, corpus, on_stats
        self._name, self._numbers = f"envfuzz-{uuid.uuid4().hex}", itertools.count()
        self._subjects: dict[str, Future[Files]] = {}
        self._rounds: dict[str, _Round] = {}
        self._failures: dict[str, str] = {}
        self._progress: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._warnings: set[str] = set()
        self._started: float | None = None
        self._next_stats = self._rate = 0.0
        self._lost_rounds = 0
        self._has_ended_round = self._has_crashed = False

    def run(self) -> int:
        """Returns how many workers were fuzzing at the end."""
        self._client.subscribe_topic(self._name, self._progress.put)
        stop = Event(self._name, self._client)
        with contextlib.suppress(KeyboardInterrupt):
            if not self._workers():
                log.info("waiting for a worker to join")
            while not self._is_over():
                self._start_rounds(self._workers())
                self._follow()
        working = len(self._rounds)
        with contextlib.suppress(KeyboardInterrupt):
            deadline = time.monotonic() + _GRACE_SECONDS
            with self._scheduler():
                stop.set()
            while self._rounds and time.monotonic() < deadline:
                self._follow()
            if not self._rounds:
                with self._scheduler():
                    stop.clear()
        return working

    def result(self, working: int) -> FuzzResult:
        return FuzzResult(self._write_stats(working, is_last=True), self._has_crashed)

    @contextlib.contextmanager
    def _scheduler(self) -> Iterator[None]:
        if self._client.status != "running":
            raise _SchedulerLostError
        try:
            yield
        except OSError:
            raise _SchedulerLostError from None

    def _workers(self) -> dict[str, int]:
        """Each with its number of threads."""
        with self._scheduler():
            return dict(self._client.nthreads())

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started if self._started else 0

    def _is_over(self) -> bool:
        options = self._options
        if options.dry_run and self._has_ended_round and not self._corpus.contents:
            return True
        if options.max_execs and self._results.closed_execs >= options.max_execs:
            return True
        is_late = self._started and options.max_time is not None
        return self._has_crashed or bool(is_late and self._seconds >= (options.max_time or 0))

    def _start_rounds(self, workers: dict[str, int]) -> None:
        usable = [worker for worker in workers if worker not in self._failures]
        if workers and not usable:
            raise EnvfuzzError(f"no worker can fuzz: {self._failures[next(iter(workers))]}")
        idle = [worker for worker in usable if worker not in self._rounds]
        for position, worker in enumerate(idle):
            budget = 0
            if self._options.max_execs:
                promised = sum(each.budget for each in self._rounds.values())
                left = self._options.max_execs - self._results.closed_execs - promised
                if (budget := math.ceil(left / (len(idle) - position))) <= 0:
                    return
            # A worker that has just gone cannot be sent anything, and is not in the next list.
            with contextlib.suppress(OSError, KeyError):
                self._start_round(worker, workers[worker], budget)

    def _start_round(self, worker: str, threads: int, budget: int) -> None:
        number, given, entries = next(self._numbers), self._options, self._results.queue
        options = replace(
            given,
            max_time=self._round_seconds(len(entries.contents)),
            max_execs=budget or None,
            seed=given.seed and given.seed + (number << 32),
            jobs=given.jobs if given.jobs > 1 else threads,
        )
        if worker not in self._subjects:
            self._subjects[worker] = self._send(self._subject, worker)
        files = [self._subjects[worker], self._send(entries, worker)]
        # One round runs all of the corpus, however long that takes, and the queue spreads it.
        has_corpus = bool(self._corpus.contents)
        if has_corpus := has_corpus and not any(r.has_corpus for r in self._rounds.values()):
            options = replace(options, corpus=[CORPUS], dry_run=True, max_time=None)
            files.append(self._send(self._corpus, worker))
        arguments = (__version__, self._name, number, options, *files)
        future = self._client.submit(run_round, *arguments, workers=[worker], pure=False)
        self._rounds[worker] = _Round(number, future, budget, has_corpus)

    def _send(self, files: Files, worker: str) -> Future[Files]:
        future: Future[Files] = self._client.scatter(files, workers=[worker], hash=False, timeout=1)
        return future

    def _round_seconds(self, entries: int) -> float:
        for_queue = _ROUND_TO_QUEUE_RATIO * entries / self._rate if self._rate else math.inf
        longest = max(_LONGEST_ROUND, for_queue)
        return max(min(self._seconds / _ROUND_SHARE_OF_AGE, longest), _SHORTEST_ROUND)

    def _follow(self) -> None:
        time.sleep(_TICK_SECONDS)
        running = {each.number for each in self._rounds.values()}
        while not self._progress.empty():
            _, (number, text) = self._progress.get()
            if number in running:
                self._note(number, json.loads(text))
        workers = self._workers()
        for worker, each in list(self._rounds.items()):
            if each.future.done() or worker not in workers:
                self._end_round(worker, each)
        if self._started and self._seconds >= self._next_stats:
            self._next_stats = self._seconds + _STATS_SECONDS
            stats = self._write_stats(len(workers.keys() - self._failures))
            if self._on_stats:
                self._on_stats(stats)

    def _note(self, number: int, stats: Stats) -> None:
        self._results.note(number, stats)
        if stats and not self._started:
            self._started = time.monotonic() - stats["seconds"]

    def _end_round(self, worker: str, ended: _Round) -> None:
        if result := _result_of(ended.future):
            self._results.save(result.patches)
            self._note(ended.number, result.stats)
            self._has_crashed |= result.stopped_on_crash
            for text in result.warnings:
                self._warn(text)
        if not result:
            log.warning(f"lost the worker {worker}, and its round")
            self._lost_rounds += 1
            self._subjects.pop(worker, None)
            ended.future.release()
        elif result.error:
            self._failures[worker] = result.error
            if self._workers().keys() - self._failures:
                log.warning(f"the worker {worker} is left out: {result.error}")
        elif ended.has_corpus:
            self._corpus, self._has_ended_round = Files({}), True
        else:
            self._rate, self._has_ended_round = result.stats.get("execs_per_sec", 0), True
        self._results.close(ended.number)
        del self._rounds[worker]

    def _warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            log.warning(text)

    def _write_stats(self, workers: int, is_last: bool = False) -> Stats:
        return self._results.write_stats(
            self._seconds, is_last, workers=workers, lost_rounds=self._lost_rounds
        )


def _result_of(future: Future[RoundResult]) -> RoundResult | None:
    """None if it went with its worker."""
    if future.status not in ("finished", "error"):
        return None
    try:
        return future.result(timeout=_GRACE_SECONDS)
    except (CancelledError, KilledWorker, TimeoutError):
        return None
    except Exception as error:
        # Whatever the task raised there, such as ModuleNotFoundError for envfuzz.
        return RoundResult(error=f"{type(error).__name__}: {error}")

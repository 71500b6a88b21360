"""Running one rewrite for each of several files, a process for each usable core."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, TypeVar

from rewriter.errors import RewriteError

Result = TypeVar("Result")


def run_each(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    started: Callable[[Path], None] | None,
) -> list[Result | RewriteError]:
    """Call `function(*job)` for each job, whose first item is the file that it rewrites."""
    announce = started or (lambda _: None)
    workers = min(len(jobs), len(os.sched_getaffinity(0)))
    if workers <= 1:
        results = []
        for job in jobs:
            announce(job[0])
            results.append(_attempt(function, job))
        return results

    futures: list[Future[Result | RewriteError]] = []
    # Forked workers have the libraries loaded, and do not run the caller's main module again.
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, context, _start_worker) as pool:
        try:
            for job in jobs:
                running = [future for future in futures if not future.done()]
                if len(running) >= workers:
                    wait(running, return_when=FIRST_COMPLETED)
                futures.append(pool.submit(_attempt, function, job))
                announce(job[0])
        except BrokenProcessPool:
            pass
    finished = {index: future for index, future in enumerate(futures) if not _was_killed(future)}
    return [
        finished[index].result()
        if index in finished
        else RewriteError(job[0], "a rewriting process was killed, perhaps for lack of memory")
        for index, job in enumerate(jobs)
    ]


def _start_worker() -> None:
    # Ctrl-C ends it silently, and the caller gets the one KeyboardInterrupt.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker whose caller was killed would wait for ever, holding the caller's locks."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _was_killed(future: Future[Any]) -> bool:
    return isinstance(future.exception(), BrokenProcessPool)


def _attempt(function: Callable[..., Result], job: tuple[Any, ...]) -> Result | RewriteError:
    try:
        return function(*job)
    except RewriteError as error:
        return error

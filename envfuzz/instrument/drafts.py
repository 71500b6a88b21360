"""Rewriting several files in parallel, into drafts that are put in place only if all succeed."""

import contextlib
import multiprocessing
import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

import rewriter
from envfuzz.errors import EnvfuzzError
from envfuzz.instrument.linkage import make_search_path_of_last_need

Progress = Callable[[Path, float], None]
"""Is told an output, and how much of it is done, from 0 to 1."""

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Job:
    source: Path
    output: Path
    edges: bool
    syscalls: bool = False
    needed: tuple[str, ...] = ()
    search_path: str | None = None
    """In place of the file's own."""


class _CalledOffError(Exception):
    """Another job has failed, or the user has interrupted."""


def write_drafts(jobs: Sequence[Job], folder: Path, progress: Progress) -> list[rewriter.Report]:
    """Each draft is named by its job's index."""
    workers = min(len(jobs), len(os.sched_getaffinity(0))) or 1
    context = multiprocessing.get_context("fork")
    for meter in (meters := [folder / f"{n}.percent" for n in range(len(jobs))]):
        meter.touch()
    with ProcessPoolExecutor(
        workers, context, signal.signal, (signal.SIGINT, signal.SIG_IGN)
    ) as pool:
        try:
            futures = [pool.submit(_write, job, folder / str(n)) for n, job in enumerate(jobs)]
            while True:
                done, running = wait(futures, _POLL_SECONDS, FIRST_EXCEPTION)
                reports = [future.result() for future in futures if future in done]
                for meter, job in zip(meters, jobs, strict=True):
                    progress(job.output, meter.stat().st_size / 100)
                if not running:
                    return reports
        except rewriter.RewriteError as error:
            raise EnvfuzzError(f"cannot instrument {error.path}: {error.cause}") from None
        except BrokenProcessPool:
            raise EnvfuzzError(
                "a rewriting process was killed, perhaps for lack of memory"
            ) from None
        finally:
            (folder / "stop").touch()


def _write(job: Job, draft: Path) -> rewriter.Report:
    def note(fraction: float) -> None:
        if draft.with_name("stop").exists():
            raise _CalledOffError
        # A file's size can be read at any moment, unlike its contents.
        os.truncate(draft.with_suffix(".percent"), int(fraction * 100))

    note(0)
    report = rewriter.instrument(
        job.source,
        draft,
        syscalls=job.syscalls,
        edges=job.edges,
        needed=[*job.needed, *filter(None, [job.search_path])],
        progress=note,
    )
    if job.search_path:
        make_search_path_of_last_need(draft)
    return report


def publish(drafts: dict[Path, Path]) -> None:
    """By output. All are copied before any is renamed, and a running program keeps its old file."""
    with contextlib.ExitStack() as stack:
        staged = {}
        for output, draft in drafts.items():
            folder = stack.enter_context(tempfile.TemporaryDirectory("", ".", output.parent))
            staged[output] = shutil.copy(draft, folder)
        for output, copy in staged.items():
            os.replace(copy, output)

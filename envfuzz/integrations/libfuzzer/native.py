"""Running files through a harness for real, as libFuzzer would."""

import bisect
import contextlib
import itertools
import os
import select
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from envfuzz.engine import lifeline
from envfuzz.engine.runtime import CHECKER, signal_name
from envfuzz.errors import CannotStartError
from envfuzz.integrations.libfuzzer.flags import Flags
from envfuzz.integrations.libfuzzer.harness import Harness, joined

# Few enough for one command line.
_BYTES_PER_PROCESS, _POINTER_SIZE = 400_000, 9
_PROMPT_INPUTS, _PAUSE_SECONDS = 50, 0.002
_OUT_OF_MEMORY = b"ERROR: libFuzzer: out-of-memory"
_LEAK_REPORT = b"ERROR: LeakSanitizer: detected memory leaks"
_TAIL = 1 << 16
# As much as a pipe can hold.
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Failure:
    path: Path
    kind: str
    """ "crash", "leak", "oom" or "timeout", as in the names of artifacts."""
    summary: str
    output: bytes
    """The end of what the harness wrote to stderr, unless that was shown as it came."""


@dataclass
class Watch:
    """What else a caller wants of the runs, and gets from them."""

    announces: bool = False
    is_quiet: bool = False
    timeout: float | None = None
    merges: Callable[[int], str] | None = None
    """Gives ENVFUZZ_DRIVER_MERGE for a pipe."""
    fds: Sequence[int] = ()
    new: list[Path] = field(default_factory=list)
    """In a merge, the files that have added coverage."""


def run_files(
    harness: Harness, paths: Sequence[Path], flags: Flags, watch: Watch | None = None
) -> Iterator[Failure]:
    """Runs each, and goes on after a failure if asked for the next."""
    ends = list(itertools.accumulate(len(str(path)) + _POINTER_SIZE for path in paths))
    start = 0
    while start < len(paths):
        end = bisect.bisect(ends, ends[start] + _BYTES_PER_PROCESS)
        count, failure = _run_batch(harness, paths[start:end], flags, watch or Watch())
        start += count
        if failure:
            yield failure


def _run_batch(
    harness: Harness, paths: Sequence[Path], flags: Flags, watch: Watch
) -> tuple[int, Failure | None]:
    """Stops at the first failure. Also returns how many were started."""
    # A sanitizer would otherwise let abort and ud2 kill the process without a backtrace.
    options = "handle_abort=1:handle_sigill=1" + (not flags.detect_leaks) * ":detect_leaks=0"
    names_stack = "dedup_token_length" in harness.environment["ASAN_OPTIONS"]
    environment = harness.environment_with(
        options + ":symbolize=0" * (watch.is_quiet > names_stack)
    )
    environment |= {} if watch.announces else {"ENVFUZZ_DRIVER_QUIET": "1"}
    environment |= {"ENVFUZZ_DRIVER_RUNS": str(flags.runs)} if watch.announces else {}
    if flags.sanitize:
        environment["LD_PRELOAD"] = joined(environment["LD_PRELOAD"], str(CHECKER))
    timeout = watch.timeout or flags.timeout or None
    shows_errors = not (flags.close_fd_mask & 2 or watch.is_quiet)
    with contextlib.ExitStack() as stack:
        progress, their_end = os.pipe()
        stack.callback(os.close, progress)
        stack.callback(os.close, their_end)
        environment |= {"ENVFUZZ_DRIVER_MERGE": watch.merges(their_end)} if watch.merges else {}
        process = stack.enter_context(
            lifeline.started(
                harness.command(paths),
                executable=harness.executable,
                env=environment | {"ENVFUZZ_DRIVER_PROGRESS": str(their_end)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if flags.close_fd_mask & 1 or watch.is_quiet else None,
                stderr=subprocess.PIPE,
                pass_fds=[their_end, *watch.fds],
                start_new_session=True,
            )
        )
        marks, tail, has_ended = _follow(process, progress, timeout, shows_errors)
    status, endings = process.returncode, marks.split(b".")[1:]
    watch.new += itertools.compress(paths, endings)
    ending = f"deadly signal {signal_name(-status)}" if status < 0 else f"exit status {status}"
    if not endings:
        why = ending if has_ended else "it took longer than -timeout"
        raise CannotStartError(f"{harness.path.name} did not get to its first input: {why}")
    kind, summary = "crash", ending
    if not has_ended:
        kind, summary = "timeout", f"timeout after {timeout:.0f} seconds"
    elif not status and len(endings) == len(paths):
        return len(paths), None
    elif _OUT_OF_MEMORY in tail:
        kind, summary = "oom", "out-of-memory"
    elif _LEAK_REPORT in tail:
        kind, summary = "leak", "detected memory leaks"
    unseen = b"" if shows_errors else tail
    return len(endings), Failure(paths[len(endings) - 1], kind, summary, unseen)


def _follow(
    process: subprocess.Popen[bytes], progress: int, timeout: float | None, shows_errors: bool
) -> tuple[bytes, bytes, bool]:
    """What the driver said of its progress, the end of stderr, and whether it ended in time."""
    assert process.stderr
    errors, marks, tail, since = process.stderr.fileno(), b"", b"", time.monotonic()
    with open(os.pidfd_open(process.pid), "rb") as ended:
        watched = [progress, errors, ended.fileno()]
        while not timeout or (left := since + timeout - time.monotonic()) > 0:
            ready = select.select(watched, [], [], left if timeout else None)[0]
            if progress in ready:
                marks, since, tail = marks + os.read(progress, _CHUNK), time.monotonic(), b""
            if errors in ready and (text := os.read(errors, _CHUNK)):
                tail = tail[-_TAIL:] + text
                if shows_errors:
                    sys.stderr.buffer.write(text)
                    sys.stderr.flush()
            elif errors in ready:
                watched.remove(errors)
            if ended.fileno() in ready:
                return marks, tail, True
            # Waking up for each of many quick inputs would cost more than they do.
            if ready == [progress] and len(marks) > _PROMPT_INPUTS:
                time.sleep(_PAUSE_SECONDS)
    return marks, tail, False

"""Running files through a harness for real, as libFuzzer would."""

import contextlib
import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from envfuzz.engine import lifeline
from envfuzz.engine.runtime import CHECKER, signal_name
from envfuzz.errors import CannotStartError
from envfuzz.integrations.libfuzzer.flags import Flags
from envfuzz.integrations.libfuzzer.harness import Harness

# Few enough for one command line.
_FILES_PER_PROCESS = 500
_LEAK_REPORT = b"ERROR: LeakSanitizer: detected memory leaks"
_TAIL = 1 << 16
# As much as a pipe can hold.
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Failure:
    path: Path
    kind: str
    """ "crash", "leak" or "timeout", as in the names of artifacts."""
    summary: str
    output: bytes
    """The end of what the harness wrote to stderr, unless that was shown as it came."""


def run_files(
    harness: Harness,
    paths: Sequence[Path],
    flags: Flags,
    *,
    announces: bool = False,
    timeout: float | None = None,
) -> Iterator[Failure]:
    """Runs each once, and goes on after a failure if asked for the next."""
    start = 0
    while batch := paths[start : start + _FILES_PER_PROCESS]:
        failure = _run_batch(harness, batch, flags, announces, timeout or flags.timeout or None)
        start += batch.index(failure.path) + 1 if failure else len(batch)
        if failure:
            yield failure


def _run_batch(
    harness: Harness, paths: Sequence[Path], flags: Flags, announces: bool, timeout: float | None
) -> Failure | None:
    """Stops at the first failure."""
    # A sanitizer would otherwise let abort and ud2 kill the process without a backtrace.
    options = "handle_abort=1:handle_sigill=1" + (not flags.detect_leaks) * ":detect_leaks=0"
    environment = harness.environment_with(options)
    environment |= {} if announces else {"ENVFUZZ_DRIVER_QUIET": "1"}
    if flags.sanitize:
        environment["LD_PRELOAD"] = f"{environment.get('LD_PRELOAD', '')} {CHECKER}"
    with contextlib.ExitStack() as stack:
        progress, their_end = os.pipe()
        stack.callback(os.close, progress)
        stack.callback(os.close, their_end)
        process = stack.enter_context(
            lifeline.started(
                harness.command(paths),
                env=environment | {"ENVFUZZ_DRIVER_PROGRESS": str(their_end)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if flags.close_fd_mask & 1 else None,
                stderr=subprocess.PIPE,
                pass_fds=[their_end],
                start_new_session=True,
            )
        )
        started, tail, has_ended = _follow(process, progress, timeout, not flags.close_fd_mask & 2)
    status = process.returncode
    ending = f"deadly signal {signal_name(-status)}" if status < 0 else f"exit status {status}"
    if not started:
        why = ending if has_ended else "it took longer than -timeout"
        raise CannotStartError(f"{harness.path.name} did not get to its first input: {why}")
    path, unseen = paths[started - 1], tail if flags.close_fd_mask & 2 else b""
    if not has_ended:
        return Failure(path, "timeout", f"timeout after {timeout:.0f} seconds", unseen)
    if not status and started == len(paths):
        return None
    if _LEAK_REPORT in tail:
        return Failure(path, "leak", "detected memory leaks", unseen)
    return Failure(path, "crash", ending, unseen)


def _follow(
    process: subprocess.Popen[bytes], progress: int, timeout: float | None, shows_errors: bool
) -> tuple[int, bytes, bool]:
    """How many files were started, the end of stderr, and whether the process ended in time."""
    assert process.stderr
    errors, started, tail, since = process.stderr.fileno(), 0, b"", time.monotonic()
    with open(os.pidfd_open(process.pid), "rb") as ended:
        watched = [progress, errors, ended.fileno()]
        while not timeout or (left := since + timeout - time.monotonic()) > 0:
            ready = select.select(watched, [], [], left if timeout else None)[0]
            if progress in ready:
                started, since, tail = (
                    started + len(os.read(progress, _CHUNK)),
                    time.monotonic(),
                    b"",
                )
            if errors in ready and (text := os.read(errors, _CHUNK)):
                tail = tail[-_TAIL:] + text
                if shows_errors:
                    sys.stderr.buffer.write(text)
                    sys.stderr.flush()
            elif errors in ready:
                watched.remove(errors)
            if ended.fileno() in ready:
                return started, tail, True
    return started, tail, False

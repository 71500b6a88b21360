"""-jobs: whole campaigns, each in a process and with a log of its own."""

import contextlib
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

from envfuzz.engine import lifeline
from envfuzz.integrations.libfuzzer.artifacts import say
from envfuzz.integrations.libfuzzer.flags import LAST_FLAG, CommandLine

_STOPPING_SECONDS = 10


def run_jobs(line: CommandLine, keep_in: Path | None) -> int:
    """The status is that of the first to fail. Only the first job's recording is kept."""
    flags, given = line.flags, line.passed_on
    workers = flags.workers or max(len(os.sched_getaffinity(0)) // 2, 1)
    end = given.index(LAST_FLAG) if LAST_FLAG in given else len(given)
    own = [each for each in given[:end] if not each.startswith(("-jobs=", "-workers="))]
    command = [sys.executable, "-P", "-m", "envfuzz", "libfuzzer"]
    arguments = [*map(str, line.paths), *own, *given[end:]]
    running: dict[int, tuple[int, subprocess.Popen[bytes], contextlib.ExitStack]] = {}
    status, started = 0, 0
    try:
        while running or started < flags.jobs:
            while len(running) < workers and started < flags.jobs:
                kept = ["--out", str(keep_in)] if keep_in and not started else []
                stack = contextlib.ExitStack()
                with open(f"fuzz-{started}.log", "wb") as log:
                    process = stack.enter_context(
                        lifeline.started(
                            [*command, *kept, *arguments],
                            stdout=log,
                            stderr=log,
                            start_new_session=True,
                        )
                    )
                stack.callback(os.close, ended := os.pidfd_open(process.pid))
                running[ended], started = (started, process, stack), started + 1
            for ended in select.select(running, [], [])[0]:
                number, process, stack = running.pop(ended)
                with stack:
                    code = process.wait()
                say(f"================== Job {number} exited with exit code {code} ============")
                sys.stderr.buffer.write(Path(f"fuzz-{number}.log").read_bytes())
                status = status or (128 - code if code < 0 else code)
    finally:
        for _, process, _ in running.values():
            process.send_signal(signal.SIGINT)
        for _, process, stack in running.values():
            with stack, contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_STOPPING_SECONDS)
    return status

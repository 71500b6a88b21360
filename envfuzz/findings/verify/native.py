"""One native run: an export's run.sh, and what its sandbox reports."""

import json
import os
import select
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from envfuzz.engine import lifeline
from envfuzz.engine.sandbox.commands import REPORT_VARIABLE
from envfuzz.engine.sandbox.tracer import Fault
from envfuzz.errors import SandboxError

_TAIL = 1 << 16
_POLL_MILLISECONDS = 100


@dataclass(frozen=True)
class Run:
    end: str
    """ "exit", "crash", "idle", "deadlock", or a limit: "time", "memory" or "processes"."""
    status: int
    seconds: float
    """Of processor time."""
    was_traced: bool
    missed: list[str]
    """The peers that the program did not meet."""
    faults: list[Fault]
    output: bytes
    """The end of what it wrote."""
    unforced: list[str]
    """Why each switch of its schedule that did not happen did not."""
    canary: str | None
    """The one that it has reached."""

    @property
    def has_ended(self) -> bool:
        return self.end in ("exit", "crash")


class CancelledError(Exception):
    pass


def run_natively(
    path: str, script: Path, seconds: float, tool: Sequence[str], cancelled: Event
) -> Run:
    with open(os.memfd_create("envfuzz-report"), "rb") as report:
        environment = {
            "PATH": path,
            "ENVFUZZ_PYTHON": sys.executable,
            "TIMEOUT": str(seconds),
            REPORT_VARIABLE: str(report.fileno()),
        }
        with lifeline.started(
            ["/bin/sh", script, *tool],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[report.fileno()],
            start_new_session=True,
        ) as process:
            assert process.stdout
            output, chunk, pipe = b"", None, select.poll()
            pipe.register(process.stdout)
            while chunk != b"":
                if cancelled.is_set():
                    raise CancelledError
                if pipe.poll(_POLL_MILLISECONDS):
                    output = output[-_TAIL:] + (chunk := os.read(process.stdout.fileno(), _TAIL))
            process.wait()
        report.seek(0)
        if not (text := report.read()):
            said = output.decode(errors="replace").strip().rpartition("\n")[2]
            raise SandboxError(said or f"the sandbox ended with status {process.returncode}")
    fields = json.loads(text)
    return Run(
        **fields | {"faults": [Fault(**each) for each in fields["faults"]], "output": output}
    )

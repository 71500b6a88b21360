"""Launching the runtime for a replay or a campaign, and reading what it reports."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, BinaryIO

from envfuzz.engine import NATIVE, layout, lifeline
from envfuzz.engine.tables import Tables

RUNTIME = NATIVE / "envfuzz-runtime"
CHECKER = NATIVE / "libenvfuzz-heap.so"
PLAN_VARIABLE = "ENVFUZZ_PLAN"

FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP}
FAULTS |= {signal.SIGSYS, signal.SIGABRT}
_DETECTED = {
    layout.DETECTOR_REPORT: "has reported an error in itself",
    layout.DETECTOR_INJECTION: "starts a program that its input has chosen (injection)",
    layout.DETECTOR_TRAVERSAL: "lets its input lead a path out of its folder (traversal)",
    layout.DETECTOR_UNINIT: "depends on uninitialised heap memory (uninit)",
}


@dataclass(frozen=True)
class Outcome:
    kind: int
    code: int
    place: int
    caller: int
    stack: int = 0
    leak: int = 0
    detector: int = 0
    row: int = 0
    lacking: str = ""
    """The file for want of which it is inconclusive, if that is the cause."""

    @property
    def status(self) -> int:
        """As a shell would report it."""
        if self.kind in (layout.OUTCOME_SIGNAL, layout.OUTCOME_KILLED):
            return 128 + self.code
        return self.code if self.kind == layout.OUTCOME_EXIT else 0

    def describe(self, tables: Tables) -> str:
        """What follows "the program"."""
        if self.kind == layout.OUTCOME_INCONCLUSIVE:
            return f"calls {tables.call_name(self.code)}, which the model cannot answer"
        if self.detector:
            return _DETECTED[self.detector]
        return {
            layout.OUTCOME_EXIT: f"exits with status {self.code}",
            layout.OUTCOME_IDLE: "waits for more input than the recording holds",
            layout.OUTCOME_TIMEOUT: "hangs",
            layout.OUTCOME_DEADLOCK: "deadlocks",
            layout.OUTCOME_REPLACED: "goes on to run another, which a changed run does not follow",
        }.get(self.kind, f"died of {signal_name(self.code)}")


def is_fault(outcome: Outcome) -> bool:
    return outcome.kind == layout.OUTCOME_SIGNAL and outcome.code in FAULTS


@dataclass(frozen=True)
class Report:
    kind: int
    world: int
    snapshot_point: int
    outcome: Outcome
    body: bytes

    @property
    def text(self) -> str:
        return runtime_text(self.body)

    def changes(self) -> dict[int, bytes]:
        """By message number."""
        changes, offset = {}, 0
        while offset < len(self.body):
            change = layout.Change.unpack(self.body, offset)
            offset += layout.Change.size + change["size"]
            changes[change["message"]] = self.body[offset - change["size"] : offset]
        return changes


def log_flaw(file: IO[bytes]) -> str:
    """What is wrong with the structure of the log that fills this file, if anything."""
    size = {"ENVFUZZ_CHECK": str(os.fstat(file.fileno()).st_size)}
    checker = subprocess.run([RUNTIME], env=size, stdin=file, stdout=subprocess.PIPE, text=True)
    if checker.returncode:
        raise MemoryError
    return checker.stdout


def runtime_text(raw: bytes) -> str:
    return re.sub(r"\[errno (\d+)\]", lambda code: os.strerror(int(code[1])), os.fsdecode(raw))


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def read_reports(pipe: BinaryIO) -> Iterator[Report]:
    """Until every process of the launch has gone. A report that was cut off is dropped."""
    while len(head := pipe.read(layout.Report.size)) == layout.Report.size:
        fields = layout.Report.unpack(head)
        outcome = Outcome(**layout.Outcome.unpack(fields["outcome"]))
        if len(body := pipe.read(fields["size"])) == fields["size"]:
            yield Report(fields["kind"], fields["world"], fields["snapshot_point"], outcome, body)


def launched(
    plan_fd: int, other_fds: Sequence[int], *, shows_output: bool, takes_orders: bool = False
) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    """The runtime, with no descriptor but these. None of its processes outlives the block."""
    output = None if shows_output else subprocess.DEVNULL
    return lifeline.started(
        [RUNTIME],
        env={PLAN_VARIABLE: str(plan_fd)},
        variable=PLAN_VARIABLE,
        stdin=subprocess.PIPE if takes_orders else subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        pass_fds=[plan_fd, *other_fds],
        start_new_session=True,
    )


def kill(process: subprocess.Popen[bytes]) -> None:
    """Its group's id cannot have been reused, as long as it has not been waited for."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

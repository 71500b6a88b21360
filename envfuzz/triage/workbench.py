"""A recording opened for the commands that work on findings."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from envfuzz.inputs import Inputs
from envfuzz.out import Out
from envfuzz.recording.capture import Recording, read_capture
from envfuzz.replayer import Replayer
from envfuzz.tables import Tables, load_tables
from envfuzz.triage.faults import Examiner


@dataclass(frozen=True)
class Workbench:
    out: Out
    recording: Recording
    tables: Tables
    inputs: Inputs
    examiner: Examiner

    def recorded(self, message: int) -> bytes:
        return self.inputs[message].message.data(self.recording.log)


@contextlib.contextmanager
def workbench(out: Path) -> Iterator[Workbench]:
    with Out(out).reading():
        recording, tables = read_capture(Out(out).recording), load_tables()
        inputs = Inputs(recording, tables)
        with Replayer(recording, tables, inputs) as replayer:
            yield Workbench(Out(out), recording, tables, inputs, Examiner(replayer))

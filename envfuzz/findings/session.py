"""A recording opened for the commands that work on findings."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.findings.examining import Examiner
from envfuzz.findings.fault import Fault
from envfuzz.record.rebuilt import open_current
from envfuzz.store.out import Out
from envfuzz.world.checkout import Checkout
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.recording import Recording
from envfuzz.world.replayer import Replayer


@dataclass(frozen=True)
class Session:
    out: Out
    recording: Recording
    inputs: Inputs
    examiner: Examiner

    def recorded(self, message: int) -> bytes:
        return self.inputs[message].message.data(self.recording.log)

    def program_of(self, changes: Changes, fault: Fault | None) -> str:
        """The one that has the fault, which the patched process may have started or written to."""
        places = (frame.place for frame in reversed(fault.frames if fault else []))
        programs = (each.module.path for each in places if each and ".so" not in each.module.name)
        return next(programs, self.inputs.processes[changes.world].program)


@contextlib.contextmanager
def open_session(caller: Caller, out: Path, checkout: Checkout | None = None) -> Iterator[Session]:
    with Out(out).reading():
        recording, inputs = open_current(caller, out, checkout)
        with Replayer(recording, inputs) as replayer:
            yield Session(Out(out), recording, inputs, Examiner(replayer))

"""The replay under gdb: started any number of times, with breakpoints that outlast a run."""

import contextlib
import itertools
import struct
from collections.abc import Callable
from concurrent import futures

from envfuzz.debug.inspection import HANG_MILLISECONDS, Inspection, Stop, inspected
from envfuzz.debug.places import Modules
from envfuzz.engine import layout
from envfuzz.world.inputs import Changes
from envfuzz.world.replayer import Replayer

_AT_ENTRY = 9
_POLL_SECONDS = 0.05


class Target:
    inspection: Inspection

    def __init__(self, replayer: Replayer, changes: Changes, fields: layout.PlanFields) -> None:
        self._replayer, self._changes = replayer, changes
        self._fields: layout.PlanFields = {"timeout_ms": HANG_MILLISECONDS, **fields}
        self._closing = contextlib.ExitStack()
        self._thread = futures.ThreadPoolExecutor(1)
        self.modules = Modules(replayer.recording)
        self.breakpoints: set[int] = set()
        self.auxiliary = b""
        self.is_running = False
        with inspected(replayer, changes, **self._fields | {"verbosity": 0}) as trial:
            self.end = trial.run_to_end()
        self.has_checks = trial.has_checks
        """Whether its fault shows only in rewritten code, where a breakpoint would do harm."""
        self.start()
        place = self.modules.place(self.inspection.stop.code, self._entry)
        assert place
        self.program = place.module
        mapped = (self.modules[code.binary] for code in self.inspection.stop.code)
        self.loader = next((each for each in mapped if each is not self.program), self.program)
        self.close()

    def close(self) -> None:
        self._closing.close()
        self.is_running = False

    def drop_checks(self) -> None:
        self._fields["checks"], self.has_checks = 0, False

    def start(self) -> None:
        """Up to the first instruction of the last program that the process runs."""
        self.close()
        launch = inspected(self._replayer, self._changes, **self._fields)
        self.inspection, self.is_running = self._closing.enter_context(launch), True
        while self.inspection.stop.program_count < self.end.program_count:
            self.inspection.resume()
        words = map(self.inspection.word, itertools.count(self.inspection.stop.registers["rsp"], 8))
        next(words)
        # The arguments, and then the environment.
        for _ in range(2):
            all(words)
        pairs = itertools.takewhile(lambda pair: pair[0], zip(words, words, strict=False))
        vector = dict(pairs) | {0: 0}
        self.auxiliary = b"".join(struct.pack("<QQ", *pair) for pair in vector.items())
        self._entry = vector[_AT_ENTRY] or 0

    def start_unnoticed(self) -> None:
        """Up to where the libraries are loaded, as gdb believes them to be."""
        self.start()
        self.inspection.add_breakpoint(self._entry)
        stop = self.inspection.resume(layout.RESUME_STOPS_AT_FAULTS)
        while not self.inspection.is_at_breakpoint and stop.reason != layout.STOP_END:
            stop = self.inspection.resume(layout.RESUME_STOPS_AT_FAULTS | layout.RESUME_DELIVERS)
        self.inspection.remove_breakpoint(self._entry)

    def resume(self, flags: int, wants_stop: Callable[[], bool]) -> Stop:
        inspection = self.inspection
        if inspection.stop.is_final:
            return inspection.stop
        for address in self.breakpoints:
            inspection.add_breakpoint(address)
        timeout = 0 if inspection.stop.is_timeout else None
        flags |= layout.RESUME_STOPS_AT_FAULTS
        running = self._thread.submit(inspection.resume, flags, timeout)
        while not futures.wait([running], _POLL_SECONDS).done:
            if wants_stop():
                inspection.interrupt()
        return running.result()

"""The replay under gdb: started any number of times, with breakpoints that outlast a run."""

import contextlib
import itertools
import struct
from collections.abc import Callable

from envfuzz.debug.gdb.history import (
    MOST_NEAR_MISSES,
    SAMPLING,
    SHORTEST_SLICE,
    SLICE_DIVISOR,
    SLICES_PER_ROUND,
    History,
    InterruptedByUserError,
    Points,
    Search,
)
from envfuzz.debug.gdb.stray_access import find_stray_access, go_to_stray_access
from envfuzz.debug.inspection import Inspection, inspected
from envfuzz.debug.places import Modules
from envfuzz.engine import layout
from envfuzz.messages import log
from envfuzz.world.inputs import Changes
from envfuzz.world.replayer import Replayer

_AT_ENTRY = 9
_NEAR_SECONDS = 20e-6


class Target:
    inspection: Inspection
    history: History

    def __init__(self, replayer: Replayer, changes: Changes, fields: layout.PlanFields) -> None:
        self._replayer, self._changes = replayer, changes
        self._fields: layout.PlanFields = {**fields}
        self._closing = contextlib.ExitStack()
        self.wants_stop: Callable[[], bool] = bool
        self.say: Callable[[str], None] = log.info
        self.modules = Modules(replayer.recording)
        self.points = Points()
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
        self.inspection.pin()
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
        self.history = History(self.inspection, self.wants_stop)

    def start_unnoticed(self) -> None:
        """Up to where the libraries are loaded, as gdb believes them to be."""
        self.start()
        self.history.run_marking(**Points({self._entry}).fields() | {"hit_limit": 1})

    @property
    def usable_points(self) -> Points:
        """In code that has checks, a breakpoint might overwrite part of a jump."""
        if not self.has_checks:
            return self.points
        places = {
            at: self.modules.place(self.inspection.stop.code, at) for at in self.points.breakpoints
        }
        plain = {at for at, place in places.items() if place and place.module.is_c_library}
        return Points(plain, self.points.watchpoints)

    def resume(self, delivers: bool, stepping_thread: int | None) -> Search:
        """Forwards, until gdb has something to hear of."""
        stop, history = self.inspection.stop, self.history
        if stop.is_final:
            return {}
        history.is_patient |= stop.is_timeout
        flags = layout.RESUME_STOPS_AT_FAULTS | layout.RESUME_DELIVERS * delivers
        found: Search = {}
        with contextlib.suppress(InterruptedByUserError):
            if stepping_thread:
                return self._step(flags, stepping_thread)
            found = self._run_to_hit(flags, self.usable_points)
        stop = self.inspection.stop
        if stop.is_timeout:
            self.say("the program hangs")
        if (stop.is_timeout or stop.reason == layout.STOP_INTERRUPT) and not stop.is_inside:
            return self._leave_checkpoint_behind()
        return found

    def _leave_checkpoint_behind(self) -> Search:
        """In a loop, a moment is slow to find from a distant checkpoint."""
        history, hashes, seconds = self.history, self.inspection.hashes(), _NEAR_SECONDS
        history.is_patient, wanted = True, self.usable_points.fields() | {"hit_limit": 1}
        history.mark()
        while True:
            found = history.run(layout.RESUME_STOPS_AT_FAULTS, seconds, **wanted)
            is_due = self.inspection.stop.reason == layout.STOP_INTERRUPT
            if not is_due or self.inspection.hashes() != hashes or seconds > history.period:
                return found
            seconds *= 2

    def _run_to_hit(self, flags: int, points: Points) -> Search:
        history, wanted = self.history, points.fields()
        wanted |= {"hit_limit": 1, "event_limit": MOST_NEAR_MISSES * points.can_be_sampled}
        while (found := history.run_marking(flags, **wanted))["end"] == layout.SEARCH_AT_EVENT:
            flags &= ~layout.RESUME_DELIVERS
            stop = self.inspection.stop
            if not stop.is_tree and not stop.is_inside and (ended := self._skip(flags, points)):
                return ended
        return found

    def _skip(self, flags: int, points: Points) -> Search | None:
        """Runs unwatched to just before the values change, unless something else stops it."""
        history, values = self.history, points.values(self.inspection)
        seconds, wanted = history.period, Points(points.breakpoints).fields()
        self.say(SAMPLING)
        count = 0
        while seconds > SHORTEST_SLICE:
            history.mark()
            length = min(history.period, seconds * 2 ** min(count // SLICES_PER_ROUND, 32))
            found = history.run(flags, length, **wanted | {"hit_limit": 1})
            count += 1
            if self.inspection.stop.is_tree:
                return None if history.goes_on(found) else found
            if points.values(self.inspection) != values:
                history.restore(history.checkpoints[-1])
                seconds, count, wanted["is_repeat"] = seconds / SLICE_DIVISOR, 0, True
            elif not history.goes_on(found):
                return found
        return None

    def _step(self, flags: int, thread: int) -> Search:
        """Other threads run meanwhile if that one waits. gdb expects no hit of theirs."""
        history, inspection = self.history, self.inspection
        watched = Points(set(), self.points.watchpoints)
        start = next(each for each in inspection.stop.threads if each.id == thread).registers["rip"]
        while True:
            if inspection.stop.threads[0].id == thread:
                steps = None if flags & layout.RESUME_DELIVERS else history.steps
                found = history.run(flags, **watched.fields() | {"step_limit": 1, "hit_limit": 1})
                if inspection.stop.reason != layout.STOP_SEARCH:
                    return found
                history.steps = None if steps is None else steps + 1
                if inspection.stop.threads[0].id == thread:
                    return found
                flags &= ~layout.RESUME_DELIVERS
            found = history.run_marking(flags, until_thread=thread)
            flags &= ~layout.RESUME_DELIVERS
            if not found["end"] or inspection.stop.registers["rip"] != start:
                return found

    def leave_checks(self) -> None:
        """Goes to the same access in the original code, where breakpoints work."""
        if not (access := find_stray_access(self.inspection, self.modules)):
            return
        self.drop_checks()
        self.start()
        go_to_stray_access(self.history, access)

"""Going back, by running again from a checkpoint.

No counter of instructions names a moment. It is known by how many calls came before it, and by
hashes of the registers and of memory. So each operation runs once to the present, to find the
moment that it wants, and once more to that moment.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from envfuzz.debug.gdb.history import (
    MOST_NEAR_MISSES,
    SAMPLING,
    SHORTEST_SLICE,
    SLICE_DIVISOR,
    SLICES_PER_ROUND,
    Checkpoint,
    History,
    InterruptedByUserError,
    Points,
    Search,
)
from envfuzz.engine import layout
from envfuzz.errors import EnvfuzzError

# Single steps are slow, so they are tried this many at a time.
_STEPS = 1024
# Checkpoints are left this many steps before the present.
_STEPS_BEFORE = 96
_SCAN_SLICE, _SAMPLING_SLICE = 0.05, 0.002
# A repeat may take this many times as long, and this many more seconds for each event.
_TIME_MARGIN, _EVENT_SECONDS = 2, 30e-6
# Each checkpoint that a scan starts from is this many times older than the one before.
_AGE_FACTOR = 4
_SYSCALL = b"\x0f\x05"


class CannotGoBackError(EnvfuzzError):
    pass


class _TooBusyError(Exception):
    pass


class Arrival(NamedTuple):
    is_start: bool = False
    """There is no more history."""
    watched: int = 0
    is_breakpoint: bool = False


class Reverser:
    def __init__(self, history: History, say: Callable[[str], None]) -> None:
        self._history, self._inspection, self._say = history, history.inspection, say
        self._timed_goal = self._deadline = float("inf")
        """In the history's seconds: the goal, and when a scan has surely passed it."""

    def go_back(self, points: Points, stepping_thread: int | None) -> Arrival:
        """One instruction of that thread, or else to the latest hit. If it fails or is
        interrupted, the present stays."""
        history = self._history
        if self._inspection.stop.is_tree:
            raise CannotGoBackError(
                "a changed run cannot go back once it has forked or called exec"
            )
        if not history.checkpoints or (len(history.checkpoints) == 1 and history.steps == 0):
            if not history.undo_changes():
                return Arrival(is_start=True)
            self._say("going back undoes what gdb has changed in the program")
        # One quick step needs no way back.
        if stepping_thread and history.steps:
            return self._step(points, stepping_thread)
        present = history.take()
        try:
            return (
                self._step(points, stepping_thread) if stepping_thread else self._continue(points)
            )
        except (CannotGoBackError, InterruptedByUserError):
            history.restore(present)
            raise
        finally:
            history.drop(present)

    def _goal(self) -> Search:
        """The present moment. A call or a fault is recognised at no cost."""
        stop = self._inspection.stop
        goal: Search = {"has_goal": True, "goal_ticks": stop.ticks, "is_repeat": True}
        if stop.is_inside or stop.reason == layout.STOP_FAULT:
            return goal
        hashes = self._inspection.hashes()
        return goal | {
            "goal_address": stop.registers["rip"],
            "goal_registers": hashes["registers"],
            "goal_memory": hashes["memory"],
        }

    def _is_at_goal(self, found: Search) -> bool:
        if found["end"] == layout.SEARCH_AT_GOAL:
            return True
        if found["end"] == layout.SEARCH_STEPPED:
            return False
        if self._history.goes_on(found):
            is_late = self._history.seconds > self._deadline + found["events"] * _EVENT_SECONDS
            return is_late and self._inspection.stop.ticks == found["goal_ticks"]
        raise CannotGoBackError(
            "the run has not repeated, as may happen where a timer preempted a spinning thread"
        )

    def _locate(self, goal: Search) -> int:
        """Adds checkpoints ever closer to the goal. Returns the steps from the last to it."""
        history, seconds = self._history, self._history.seconds
        span = seconds - history.checkpoints[-1].seconds
        while True:
            history.restore(history.checkpoints[-1])
            if self._is_at_goal(found := history.run(**goal | {"step_limit": _STEPS})):
                return found["steps"]
            history.mark()
            while span > SHORTEST_SLICE:
                span = self._run_in_slices(goal, span / SLICE_DIVISOR)
                history.restore(history.checkpoints[-1])

    def _run_in_slices(self, goal: Search, seconds: float) -> float:
        """With a checkpoint after each. Returns how long a slice the next round is to cut up."""
        history, count, first = self._history, 0, seconds
        while not self._is_at_goal(history.run(0, seconds, **goal)):
            history.mark()
            count += 1
            seconds *= 1 if count % SLICES_PER_ROUND else 2
        return min(seconds, 2 * first)

    def _go_to_step(self, steps: int) -> None:
        """Counted from the latest checkpoint."""
        history = self._history
        history.restore(history.checkpoints[-1])
        if steps > 2 * _STEPS_BEFORE:
            history.run(step_limit=steps - _STEPS_BEFORE, is_repeat=True)
            history.mark()
            steps = _STEPS_BEFORE
        if steps:
            history.run(step_limit=steps, is_repeat=True)
        history.steps = steps

    def _step_any_thread(self) -> bool:
        """False at the start."""
        history, is_inside = self._history, self._inspection.stop.is_inside
        steps = history.steps
        self._timed_goal = self._deadline = float("inf")
        if not steps:
            goal = self._goal()
            while not (steps := self._locate(goal) + is_inside):
                if len(history.checkpoints) == 1:
                    history.rewind(history.checkpoints[0])
                    return False
                history.drop(history.checkpoints.pop())
        self._go_to_step(steps - 1)
        return True

    def _step(self, points: Points, thread: int) -> Arrival:
        inspection, values = self._inspection, points.values(self._inspection)
        waiting = next(each for each in inspection.stop.threads if each.id == thread)
        if waiting is inspection.stop.threads[0] and not self._step_any_thread():
            return Arrival(is_start=True)
        if inspection.stop.threads[0].id != thread:
            # It was last at its call, or else it was preempted where it is.
            pc = waiting.registers["rip"]
            is_in_call = waiting.registers["rcx"] == pc and inspection.read(pc - 2, 2) == _SYSCALL
            if not self._go_to_latest(Points({pc - 2 * is_in_call}), self._goal(), thread):
                return Arrival(is_start=True)
            if not is_in_call:
                return self._step(points, thread)
        return Arrival(watched=_changed(values, points.values(inspection)))

    def _continue(self, points: Points) -> Arrival:
        history, goal = self._history, self._goal()
        seconds = history.present
        if "goal_address" not in goal:
            self._locate(goal)
        else:
            goal = self._cheaper_goal(points, goal)
        history.seconds = seconds
        return self._go_to_latest(points, goal) or Arrival(is_start=True)

    def _cheaper_goal(self, points: Points, goal: Search) -> Search:
        """The goal's own instruction may run very often. If no hit comes before the next call, that
        does as well. So does a time, in a loop that goes on with neither."""
        history, seconds = self._history, self._history.present + _SCAN_SLICE
        later: Search = {"has_goal": True, "goal_ticks": goal["goal_ticks"], "is_repeat": True}
        limits: Search = {"hit_limit": 1, "event_limit": MOST_NEAR_MISSES}
        found = history.run(0, _TIME_MARGIN * seconds, **later | points.fields() | limits)
        if history.goes_on(found) and not found["events"]:
            self._timed_goal = seconds
            return later
        return later if found["end"] == layout.SEARCH_AT_GOAL else goal

    def _starts(self) -> Iterator[Checkpoint]:
        """Ever older ones, down to the first."""
        now, age, (first, *others) = self._history.seconds, -1.0, self._history.checkpoints
        for each in reversed(others):
            if now - each.seconds > _AGE_FACTOR * age:
                age = max(now - each.seconds, SHORTEST_SLICE)
                yield each
        yield first

    def _go_to_latest(self, points: Points, goal: Search, thread: int = 0) -> Arrival | None:
        """With no hit it goes to the start."""
        wanted: Search = points.fields() | {"only_thread": thread, "is_repeat": True}
        starts = list(self._starts())
        for index, start in enumerate(starts if points.breakpoints or points.watchpoints else ()):
            try:
                found = self._scan(start, wanted | goal, points.can_be_sampled)
            except _TooBusyError:
                return self._go_by_samples(points, goal, starts[index:])
            if found["hits"]:
                return self._go_to_hit(start, wanted, found)
        self._history.rewind(starts[-1])
        return None

    def _restart(self, start: Checkpoint) -> None:
        self._history.restore(start)
        self._deadline = start.seconds + _TIME_MARGIN * (self._timed_goal - start.seconds)

    def _scan(self, start: Checkpoint, wanted: Search, may_give_up: bool) -> Search:
        self._restart(start)
        while not self._is_at_goal(wanted := self._history.run(0, _SCAN_SLICE, **wanted)):
            if may_give_up and wanted["events"] - wanted["hits"] > MOST_NEAR_MISSES:
                raise _TooBusyError
        return wanted

    def _go_to_hit(self, start: Checkpoint, wanted: Search, found: Search) -> Arrival:
        self._history.rewind(start)
        self._history.run_marking(**wanted | {"event_limit": found["latest_hit"]})
        if self._inspection.stop.is_inside:
            self._step_any_thread()
        return Arrival(watched=found["latest_watched"], is_breakpoint=not found["latest_watched"])

    def _go_by_samples(
        self, points: Points, goal: Search, starts: list[Checkpoint]
    ) -> Arrival | None:
        history, watched = self._history, Points(set(), points.watchpoints)
        self._say(SAMPLING)
        self._scan(starts[0], goal, False)
        final = watched.values(self._inspection)
        if not any(self._mark_last_other(start, goal, watched, final) for start in starts):
            return self._go_to_latest(Points(points.breakpoints), goal)
        seconds = _SAMPLING_SLICE
        while (seconds := seconds / SLICE_DIVISOR) > SHORTEST_SLICE:
            history.restore(history.checkpoints[-1])
            count = 0
            while not self._is_at_goal(
                history.run(0, seconds * 2 ** (count // SLICES_PER_ROUND), **goal)
            ):
                if watched.values(self._inspection) == final:
                    break
                history.mark()
                count += 1
        wanted: Search = watched.fields() | {"is_repeat": True}
        history.restore(start := history.checkpoints[-1])
        found = history.run(**wanted | {"hit_limit": 1})
        while watched.values(self._inspection) != final and found["end"] == layout.SEARCH_AT_HIT:
            found = history.run(**found | {"hit_limit": found["hits"] + 1})
        arrival = self._go_to_hit(start, wanted, found)
        # A breakpoint may have been hit since.
        history.mark()
        others = Points(points.breakpoints).fields() | {"is_repeat": True}
        found = self._scan(start := history.checkpoints[-1], others | goal, False)
        if found["hits"]:
            return self._go_to_hit(start, others, found)
        history.rewind(start)
        return arrival

    def _mark_last_other(
        self, start: Checkpoint, goal: Search, watched: Points, final: Mapping[int, bytes]
    ) -> bool:
        """Makes the last sample with other values the latest checkpoint, if there is one."""
        history, latest = self._history, None
        self._restart(start)
        with contextlib.ExitStack() as stack:
            stack.callback(lambda: latest and history.drop(latest))
            while True:
                differs = watched.values(self._inspection) != final
                if differs:
                    history.drop(*filter(None, [latest]))
                    latest = history.take()
                seconds = history.period if differs else _SAMPLING_SLICE
                if self._is_at_goal(history.run(0, seconds, **goal)):
                    break
            if latest:
                history.rewind(start)
                history.restore(latest)
                history.mark()
        return latest is not None


def _changed(before: Mapping[int, bytes], after: Mapping[int, bytes]) -> int:
    return next((address for address in before if before[address] != after[address]), 0)

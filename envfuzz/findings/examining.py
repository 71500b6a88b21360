"""Replaying a patch and working out what went wrong."""

import functools
import signal
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from envfuzz.debug.filling import Comparer
from envfuzz.debug.inspection import (
    HANG_MILLISECONDS,
    Inspection,
    Registers,
    Trap,
    inspected,
)
from envfuzz.debug.instructions import LONGEST_INSTRUCTION, decode, is_canonical, verb, wild_access
from envfuzz.debug.places import Modules
from envfuzz.debug.unwinding import Frame, Stack, Unwinder
from envfuzz.engine import layout
from envfuzz.engine.runtime import FAULTS, Outcome, is_fault
from envfuzz.findings.assertions import assertion_signature
from envfuzz.findings.buckets import (
    overflow_signature,
    own_places,
    signature_of,
    smashed_at_return,
)
from envfuzz.findings.crash_messages import read_crash_message
from envfuzz.findings.deadlocks import DEADLOCK, describe_deadlock, within_handler
from envfuzz.findings.detectors.injection import Spawn, describe_injection, read_spawn
from envfuzz.findings.detectors.reports import describe_report
from envfuzz.findings.detectors.traversal import describe_traversal
from envfuzz.findings.detectors.uninit import describe_uninit
from envfuzz.findings.fault import CANARY, Fault
from envfuzz.findings.loops import find_loop
from envfuzz.report.finding import Access
from envfuzz.world.inputs import Changes
from envfuzz.world.replayer import Replayer

# A hang is saved only if it takes longer, so that it still hangs when the machine is less busy.
SAVED_HANG_MILLISECONDS = 2 * HANG_MILLISECONDS
# Minimising a hang allows less, or a less busy machine would look like the effect of a change.
KNOWN_HANG_MILLISECONDS = HANG_MILLISECONDS // 2
# What was saved as a crash is allowed more, or on a busier machine a slow one would become a hang.
SAVED_CRASH_MILLISECONDS = 10 * HANG_MILLISECONDS
_NULL_PAGES = 64 * 1024
# A push, the red zone, or a probe of the next page.
_BELOW_STACK = 2 * layout.PAGE
_KINDS = {
    signal.SIGSEGV: "invalid-access",
    signal.SIGBUS: "invalid-access",
    signal.SIGFPE: "arithmetic-error",
    signal.SIGILL: "illegal-instruction",
    signal.SIGTRAP: "trap",
    signal.SIGSYS: "bad-syscall",
    signal.SIGABRT: "abort",
}


def timeout_for(patch: Path) -> int:
    """In milliseconds, for `Examiner.examine`."""
    return SAVED_CRASH_MILLISECONDS if patch.parent.name in ("crash", "abort") else 0


class Examiner:
    def __init__(self, replayer: Replayer, timeout_ms: int = HANG_MILLISECONDS) -> None:
        self.replayer, self._timeout_ms = replayer, timeout_ms
        self.modules = Modules(replayer.recording)

    def examine(self, changes: Changes, timeout_ms: int = 0) -> Fault | Outcome:
        """From the start, in a fresh process. The outcome, if it is neither fault nor hang."""
        timeout_ms = timeout_ms or self._timeout_ms
        if changes.is_uninit and (uninit := self.examine_uninit(changes)):
            return uninit
        with inspected(self.replayer, changes, timeout_ms=timeout_ms) as inspection:
            noticed = self._run_to_end(inspection, changes)
            stop, unwinder = inspection.stop, Unwinder(inspection, self.modules)
            if stop.outcome.detector:
                return replace(self._detected(inspection, noticed), progress=stop.progress)
            if is_fault(stop.outcome):
                fault = _diagnose(inspection, unwinder)
                return replace(fault, is_checked=inspection.has_checks, progress=stop.progress)
            if stop.outcome.kind == layout.OUTCOME_DEADLOCK:
                waiters, signature = describe_deadlock(stop, unwinder)
                fault = Fault(DEADLOCK, signature, waiters[0].frames, output=stop.output)
                return replace(fault, progress=stop.progress, waiters=waiters)
            if not stop.is_timeout:
                return stop.outcome
            frames, signature = find_loop(inspection, unwinder.unwind(stop.registers).frames)
            if not inspection.stop.is_final:
                return Fault("hang", signature, frames, output=stop.output, progress=stop.progress)
        # It was only slow, and has ended meanwhile, with breakpoints in its code.
        if (
            is_fault(inspection.stop.outcome)
            or inspection.stop.outcome.kind == layout.OUTCOME_DEADLOCK
        ):
            return self.examine(changes, 2 * timeout_ms)
        return inspection.stop.outcome

    def _run_to_end(self, inspection: Inspection, changes: Changes) -> "_Noticed":
        has_payload = any(CANARY.encode() in data for data in changes.data.values())
        flags = layout.RESUME_STOPS_AT_REPORT | layout.RESUME_STOPS_AT_SPAWN * has_payload
        noticed = _Noticed([], [])
        while (stop := inspection.stop).reason != layout.STOP_END:
            unwinder = Unwinder(inspection, self.modules)
            if stop.reason == layout.STOP_REPORT:
                noticed.report.extend(unwinder.unwind(stop.registers).frames)
            elif stop.reason == layout.STOP_SPAWN:
                noticed.spawns.append(read_spawn(inspection, unwinder))
            inspection.resume(flags)
        return noticed

    def _detected(self, inspection: Inspection, noticed: "_Noticed") -> Fault:
        stop, tables = inspection.stop, self.replayer.recording.tables
        unwinder = Unwinder(inspection, self.modules)
        if stop.outcome.detector == layout.DETECTOR_REPORT:
            return describe_report(tables.markers[stop.outcome.row], noticed.report, stop.output)
        if stop.outcome.detector == layout.DETECTOR_TRAVERSAL:
            return describe_traversal(inspection, unwinder, tables)
        return describe_injection(noticed.spawns or [read_spawn(inspection, unwinder)])

    @functools.cached_property
    def _comparer(self) -> Comparer:
        assert self.replayer.inputs
        return Comparer(self.replayer, self.replayer.inputs)

    def examine_uninit(self, changes: Changes, known: set[object] | None = None) -> Fault | None:
        """Differences like those in `known` are not looked into. A new one is added to it."""
        difference = self._comparer.compare(changes)
        if not difference or difference.key in (known or ()):
            return None
        if known is not None:
            known.add(difference.key)
        return describe_uninit(self._comparer, self.modules, changes, difference)


class _Noticed(NamedTuple):
    report: list[Frame]
    """The stack as the program began to write one."""
    spawns: list[Spawn]


def _diagnose(inspection: Inspection, unwinder: Unwinder) -> Fault:
    stop = inspection.stop
    registers, trap, number = stop.registers, stop.trap, stop.outcome.code
    stack = unwinder.unwind(registers, trap)
    said = read_crash_message(stop.output, was_raised=not trap)
    # The program's own handler of a fault, which prints a message and dies, is not the cause.
    if causes := [each for each in stack.interruptions if each.trap.signal in FAULTS]:
        depth, cause, registers = causes[-1]
        trap, number = cause if cause.code > 0 else None, cause.signal
        outer = [i._replace(depth=i.depth - depth) for i in stack.interruptions if i.depth > depth]
        stack = Stack(stack.frames[depth:], outer, stack.is_broken)
        said = said if said.kind else replace(said, text=None)
    places = [frame.place for frame in stack.frames]
    if trap and trap.is_memory:
        fault = _memory_fault(inspection, unwinder, stack, trap, registers)
    else:
        signature = signature_of("fault", places, not trap, stack.is_broken)
        fault = Fault(_KINDS[signal.Signals(number)], signature, stack.frames)
    if fault.signature.sort == "fault" and (inner := within_handler(stack)) != stack.frames:
        signature = signature_of("fault", [frame.place for frame in inner], not trap)
        fault = replace(fault, signature=signature)
    sites = {
        what: [Frame(pc, unwinder.place(pc - 1), 0) for pc in addresses]
        for what, addresses in said.sites.items()
    }
    signature = assertion_signature(said.text, places) or fault.signature
    if said.kind and said.was_found_later:
        signature = signature_of(said.kind, [frame.place for frame in sites["allocated"]])
    elif said.kind == "smashed-stack":
        signature = smashed_at_return(next(iter(own_places(places)), None))
    is_named = said.kind and (not trap or said.kind != "SEGV")
    return replace(
        fault,
        kind=said.kind if said.kind and is_named else fault.kind,
        signature=signature,
        access=Access(*said.access) if said.access else fault.access,
        signal=stop.outcome.code,
        message=said.text,
        sites=sites,
        output=stop.output,
        is_cut=stack.is_broken,
    )


def _memory_fault(
    inspection: Inspection, unwinder: Unwinder, stack: Stack, trap: Trap, registers: Registers
) -> Fault:
    frames, pc, sp = stack.frames, registers["rip"], registers["rsp"]
    places = [frame.place for frame in frames]
    instruction = decode(inspection.read(pc, LONGEST_INSTRUCTION), pc)
    access = Access(trap.access, trap.address) if trap.has_address else None
    if instruction and not access and (used := wild_access(instruction, registers)):
        access = Access(*used)
    name, kind = verb(instruction), "invalid-access"

    if access and access.type == "execute":
        if inspection.word(sp - 8) == pc and not _was_called(inspection, unwinder, sp):
            left = unwinder.just_returned(sp)
            signature = smashed_at_return(left.place if left else None)
            return Fault("smashed-stack", signature, [frames[0], *filter(None, [left])], access)
        kind, places = "wild-jump", places[1:]
    elif name in ("ret", "leave") or (name == "pop" and stack.is_broken):
        if name == "ret" and not access:
            access = Access("execute", inspection.word(sp) or 0)
        return Fault("smashed-stack", smashed_at_return(places[0]), frames, access)
    elif instruction and name in ("call", "jmp") and not trap.has_address:
        # The processor stops before a jump to such an address, and after one to any other.
        if not access or is_canonical(access.address):
            target = (
                inspection.word(access.address) if access else registers.get(instruction.op_str)
            )
            kind, access = "wild-jump", Access("execute", target or 0)
            last = unwinder.place(pc + instruction.size - 1)
            places = [last, *places[1:]] if name == "call" else places[1:]
    elif access and len(frames) > 1 and sp - _BELOW_STACK <= access.address < frames[1].sp:
        kind = "stack-overflow"
        if recursion := overflow_signature(frames, inspection):
            return Fault(kind, recursion, frames, access)
    elif access and access.address < _NULL_PAGES:
        kind = "null-dereference"
    signature = signature_of("fault", places, is_broken=stack.is_broken)
    return Fault("smashed-stack" if signature.smashed else kind, signature, frames, access)


def _was_called(inspection: Inspection, unwinder: Unwinder, sp: int) -> bool:
    """A call leaves the stack 8 bytes off its alignment, and a return leaves it aligned."""
    return sp % 16 == 8 and unwinder.is_return_address(inspection.word(sp))

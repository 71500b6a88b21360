"""Whether a native run shows the fault that the model's run did."""

import os
import re
import signal
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from envfuzz.engine.runtime import signal_name
from envfuzz.engine.sandbox.tracer import Fault as NativeFault
from envfuzz.findings.buckets import is_library
from envfuzz.findings.crash_messages import read_crash_message
from envfuzz.findings.fault import Fault
from envfuzz.findings.verify.native import Run
from envfuzz.store.verdicts import CONFIRMED, NOT_REPRODUCED, UNTRIED, Verdict

VALGRIND_STATUS = 97

# These happen at one instruction, whatever the addresses of the run.
_EXACT_KINDS = {"null-dereference", "arithmetic-error"}
# These are the program's own decision. Damaged memory may show as any fault instead.
_DELIBERATE_KINDS = {"assertion", "abort", "uncaught-exception", "panic", "bad-syscall"}
_LIMITS = {
    "time": "is still running after {seconds:.0f} s of processor time",
    "memory": "is stopped at the limit of memory",
    "processes": "is stopped at the limit of processes",
    "deadlock": "deadlocks",
    "idle": "waits for more input",
    "exit": "ends with status {status}",
}

Control = Callable[[], Run]
"""Runs the program on the recorded inputs."""


def _describe(run: Run) -> str:
    """What follows "natively it"."""
    if run.end == "crash":
        return _death(next(each for each in reversed(run.faults) if _is_fatal(each)))
    missed = f", without having met {run.missed[0]}" if run.missed else ""
    return _LIMITS[run.end].format(seconds=run.seconds, status=run.status) + missed


def _death(fault: NativeFault) -> str:
    where = f" at {Path(fault.module).name}+{fault.offset:#x}" if fault.module else ""
    return f"{'dies of' if _is_fatal(fault) else 'gets'} {signal_name(fault.signal)}{where}"


def _is_fatal(fault: NativeFault) -> bool:
    return fault.status == -fault.signal


def _file_name(path: str) -> str:
    return Path(path).name.removesuffix(".rr")


def _is_at(native: NativeFault, fault: Fault) -> bool:
    place = fault.frames[0].place if fault.frames else None
    if not place or not native.module or _file_name(native.module) != _file_name(place.module.path):
        return False
    return -place.module.bias(0, native.offset) == place.address


def _assertion(output: bytes) -> str | None:
    """Without the name of the program, which comes first."""
    lines = [line for line in output.split(b"\n") if not line.startswith(b"sandbox: ")]
    said = read_crash_message(b"\n".join(lines), was_raised=True)
    return said.text.partition(": ")[2] if said.kind == "assertion" and said.text else None


def _fits(native: NativeFault, fault: Fault | None, run: Run) -> bool:
    if not fault:
        return _is_fatal(native)
    if _is_at(native, fault):
        # The program's own handler may report the fault and exit.
        return native.status != 0 and (native.status is not None or run.end == "idle")
    place = fault.frames[0].place if fault.frames else None
    if fault.kind in _EXACT_KINDS and native.program and not is_library(place):
        return False
    if fault.kind not in _DELIBERATE_KINDS:
        return _is_fatal(native)
    texts = _assertion(run.output), _assertion(fault.output)
    is_other = all(texts) and texts[0] != texts[1]
    has_failed = _is_fatal(native) or (native.signal == signal.SIGABRT and native.status != 0)
    return has_failed and native.signal == fault.signal and not is_other


def crash_verdict(
    fault: Fault | None, program: str, run: Run, control: Control, is_race: bool = False
) -> Verdict:
    """`program` is the one whose process has the fault in the model."""
    names = (None, _file_name(program), _file_name(os.path.realpath(program)))
    own = [each for each in run.faults if (each.program and _file_name(each.program)) in names]
    native = next((each for each in own if _fits(each, fault, run)), None)
    if not native:
        other = "it dies in another way: it" if run.end == "crash" else "it"
        return Verdict(NOT_REPRODUCED, f"natively {other} {_describe(run)}")
    # In the C library or in abort, the place does not tell one cause from another.
    is_plain = fault and _is_at(native, fault) and not is_library(fault.frames[0].place)
    # A race may well show on the recorded inputs too.
    is_same_race = (
        is_race and fault and _assertion(run.output) == (_assertion(fault.output) or False)
    )
    if (
        not is_plain
        and not is_same_race
        and any(
            (each.signal, each.module, each.offset) == (native.signal, native.module, native.offset)
            for each in control().faults
            if each.status != 0
        )
    ):
        return Verdict(UNTRIED, f"in the sandbox it {_death(native)} on the recorded inputs too")
    return Verdict(CONFIRMED, f"natively it {_death(native)}")


def hang_verdict(run: Run, is_meant_to_end: bool, control: Control) -> Verdict:
    """A server that has gone back to waiting has ended its work too."""
    if run.end == "crash":
        return Verdict(NOT_REPRODUCED, f"natively it does not hang, but {_describe(run)}")
    if run.has_ended or (run.end == "idle" and not (is_meant_to_end and control().has_ended)):
        reason = f"natively it is done after {run.seconds:.1f} s of processor time"
        return Verdict(NOT_REPRODUCED, reason, is_slow=True)
    if run.end != "idle" and control().end == run.end:
        hint = ": raise --timeout" * (run.end == "time")
        return Verdict(UNTRIED, f"on the recorded inputs too it {_describe(control())}{hint}")
    reason = "never ends, though it sleeps" if run.end == "idle" else _describe(run)
    return Verdict(CONFIRMED, f"natively it {reason}")


def deadlock_verdict(run: Run) -> Verdict:
    if run.end == "deadlock":
        return Verdict(CONFIRMED, "natively it deadlocks")
    return Verdict(NOT_REPRODUCED, f"natively it does not deadlock, but {_describe(run)}")


def with_schedule(verdict: Verdict, run: Run) -> Verdict:
    """A run that has not had the finding's schedule says nothing against the finding."""
    if not run.unforced:
        return replace(verdict, reason=f"with its schedule forced, {verdict.reason}")
    if verdict.native != NOT_REPRODUCED:
        return verdict
    return Verdict(UNTRIED, f"its schedule could not be forced natively: {run.unforced[0]}")


def canary_verdict(run: Run) -> Verdict:
    if run.canary:
        return Verdict(CONFIRMED, f"natively the input reaches {run.canary}")
    return Verdict(NOT_REPRODUCED, f"natively it leaves the canary alone, and {_describe(run)}")


def report_verdict(marker: str, run: Run, control: Control) -> Verdict:
    if os.fsencode(marker) not in run.output:
        return Verdict(NOT_REPRODUCED, f"natively it reports no such error, and {_describe(run)}")
    if os.fsencode(marker) in control().output:
        return Verdict(UNTRIED, "in the sandbox it reports that on the recorded inputs too")
    return Verdict(CONFIRMED, f"natively it reports the error, and {_describe(run)}")


def uninit_verdict(run: Run) -> Verdict:
    if said := re.search(rb"^==\d+== (.*uninitialised.*)", run.output, re.MULTILINE):
        return Verdict(CONFIRMED, f"valgrind says: {said[1].decode(errors='replace').strip()}")
    return Verdict(NOT_REPRODUCED, f"valgrind sees no uninitialised value, and it {_describe(run)}")


def valgrind_verdict(run: Run, control: Control) -> Verdict:
    if not _has_heap_error(run):
        return Verdict(NOT_REPRODUCED, f"valgrind sees no memory error, and it {_describe(run)}")
    if _has_heap_error(control()):
        return Verdict(UNTRIED, "valgrind sees a memory error on the recorded inputs too")
    return Verdict(CONFIRMED, "valgrind sees the memory error natively")


def _has_heap_error(run: Run) -> bool:
    return run.status == VALGRIND_STATUS or b"Exit program on first error" in run.output

"""Input has led a path out of its folder: the run has used the canary in the machine's root."""

import os
import posixpath

from envfuzz.debug.inspection import Inspection
from envfuzz.debug.unwinding import Unwinder
from envfuzz.engine import layout
from envfuzz.engine.tables import Tables
from envfuzz.findings.buckets import signature_of
from envfuzz.findings.fault import ABORTED, CANARY, Canary, Fault

TRAVERSAL = "traversal"

_ARGUMENTS = ("rdi", "rsi", "rdx", "r10", "r8", "r9")
_OPENS = {"open": "rsi", "openat": "rdx"}
_MAKERS = ("creat", "mkdir", "mknod", "symlink")


def describe_traversal(inspection: Inspection, unwinder: Unwinder, tables: Tables) -> Fault:
    registers = inspection.stop.registers
    call, frames = tables.calls[registers["rax"]], unwinder.unwind(registers).frames
    paths = [
        inspection.string(registers[name])
        for name, argument in zip(_ARGUMENTS, call.arguments, strict=False)
        if argument.type == layout.ARGUMENT_PATH
    ]
    given = next((path for path in paths if CANARY in path), "")
    reached = posixpath.normpath(f"/{CANARY}{given.partition(CANARY)[2]}")
    is_made = call.name.startswith(_MAKERS) or given in paths[1:]
    is_made |= call.name in _OPENS and bool(registers[_OPENS[call.name]] & os.O_CREAT)
    return Fault(
        TRAVERSAL,
        signature_of(TRAVERSAL, [frame.place for frame in frames]),
        frames,
        signal=ABORTED,
        message=f"{call.name} of {given or paths[0]} reaches {reached}",
        canaries=[Canary(reached, not is_made)],
    )

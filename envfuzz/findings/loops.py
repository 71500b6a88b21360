"""Finding the loop that a program hangs in, by letting it go on with breakpoints."""

from collections.abc import Iterable

from envfuzz.debug.inspection import Inspection
from envfuzz.debug.instructions import loop_heads
from envfuzz.debug.unwinding import Frame
from envfuzz.engine import layout
from envfuzz.findings.buckets import Signature, is_library

# What is not reached in this much processor time lies outside the loop.
_PATIENCE_MS = 100


def find_loop(inspection: Inspection, frames: list[Frame]) -> tuple[list[Frame], Signature]:
    """At a timeout. Returns the stack from the loop's outermost function on."""
    own = [(depth, frame) for depth, frame in enumerate(frames) if not is_library(frame.place)]
    if not own:
        return frames, Signature("hang", (str(frames[-1].place),))
    reached = _reached(inspection, {frame.pc for depth, frame in own if depth})
    depth, frame = [own[0], *(each for each in own if each[0] and each[1].pc in reached)][-1]
    assert frame.place
    module, extent = frame.place.module, frame.place.function
    bias = frame.pc - bool(depth) - frame.place.address
    heads = _reached(inspection, (bias + head for head in loop_heads(module, extent or range(0))))
    place = frame.place._replace(address=min(heads) - bias) if heads else frame.place.function_start
    if heads:
        frame = frame._replace(pc=min(heads), place=place)
    return [frame, *frames[depth + 1 :]], Signature("hang", (str(place),))


def _reached(inspection: Inspection, addresses: Iterable[int]) -> set[int]:
    if inspection.stop.is_final:
        return set()
    waiting, reached = set(filter(inspection.add_breakpoint, addresses)), set()
    flags = layout.RESUME_STOPS_AT_FAULTS
    stop = inspection.resume(flags, _PATIENCE_MS)
    while stop.reason != layout.STOP_END:
        if inspection.is_at_breakpoint:
            reached.add(stop.registers["rip"])
            inspection.remove_breakpoint(stop.registers["rip"])
            stop = inspection.resume(flags)
        else:
            stop = inspection.resume(flags | layout.RESUME_DELIVERS)
    for address in waiting:
        inspection.remove_breakpoint(address)
    return reached

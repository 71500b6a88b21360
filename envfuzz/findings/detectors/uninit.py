"""Uninitialised heap memory has changed a run's output or its control flow."""

from collections.abc import Iterator

from envfuzz.debug.filling import Block, Comparer, Difference
from envfuzz.debug.inspection import Inspection
from envfuzz.debug.places import Modules
from envfuzz.debug.unwinding import Frame, Unwinder
from envfuzz.engine import layout
from envfuzz.findings.buckets import signature_of
from envfuzz.findings.crash_messages import read_crash_message
from envfuzz.findings.fault import ABORTED, Fault
from envfuzz.world.inputs import UNINIT, Changes


def describe_uninit(
    comparer: Comparer, modules: Modules, changes: Changes, difference: Difference
) -> Fault | None:
    """None if no block can be shown to be the cause. One finding is kept for each allocation."""
    byte = difference.byte
    if not (block := comparer.find_allocation(changes, byte)):
        return None
    with comparer.inspected(changes, byte, block, last_block=block) as inspection:
        said = read_crash_message(inspection.run_to_end().output, was_raised=True)
        place = Unwinder(inspection, modules).place
        allocated = [Frame(pc, place(pc - 1), 0) for pc in said.sites.get("allocated", [])]
    own = comparer.difference_of(changes, byte, block)
    frames = _first_block(comparer, modules, changes, own, block) if own.blocks else []
    if not frames:
        call = min([*own.data.values(), *(own.turn[1:] if own.turn else ())], default=0)
        with comparer.inspected(changes, byte, block, last_call=call) as inspection:
            frames = Unwinder(inspection, modules).unwind(inspection.run_to_end().registers).frames
    effect = "what is written" if own.data and not own.blocks else "the control flow"
    return Fault(
        UNINIT,
        signature_of(UNINIT, [frame.place for frame in allocated]),
        frames,
        signal=ABORTED,
        message=f"{effect} depends on {(said.text or UNINIT).removeprefix(f'{UNINIT}: ')}",
        sites={"allocated": allocated},
    )


def _addresses(inspection: Inspection, modules: Modules, blocks: list[Block]) -> Iterator[int]:
    for start, size, offset, binary in inspection.stop.code:
        module = modules[binary]
        own = (b.address + module.bias(start, offset) for b in blocks if b.module == module.path)
        yield from (address for address in own if 0 <= address - start < size)


def _first_block(
    comparer: Comparer, modules: Modules, changes: Changes, difference: Difference, count: int
) -> list[Frame]:
    """The stack at the first code that only one of the runs reaches."""
    byte = max(difference.blocks.values())
    blocks = [block for block, own in difference.blocks.items() if own == byte]
    flags = layout.RESUME_STOPS_AT_FAULTS | layout.RESUME_STOPS_AT_CODE
    with comparer.inspected(changes, byte, count) as inspection:
        while inspection.stop.reason != layout.STOP_END and not inspection.is_at_breakpoint:
            is_at_fault = inspection.stop.reason == layout.STOP_FAULT
            if inspection.stop.reason == layout.STOP_START:
                inspection.forget_breakpoints()
            for address in _addresses(inspection, modules, blocks):
                inspection.add_breakpoint(address)
            inspection.resume(flags | layout.RESUME_DELIVERS * is_at_fault)
        if not inspection.is_at_breakpoint:
            return []
        return Unwinder(inspection, modules).unwind(inspection.stop.registers).frames

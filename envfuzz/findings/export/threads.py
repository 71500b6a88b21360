"""threads.json: the schedule that the sandbox is to force, and whether to look for a deadlock."""

import os
from dataclasses import asdict
from typing import Any

from envfuzz.debug.instructions import unlocked_update
from envfuzz.findings.deadlocks import DEADLOCK
from envfuzz.findings.export.launch import Launch
from envfuzz.findings.fault import Fault
from envfuzz.findings.schedules import place_of, switches_of
from envfuzz.findings.session import Session
from envfuzz.store.schedule import Switch
from envfuzz.world.inputs import Changes


def threads_of(
    session: Session, launch: Launch, changes: Changes, fault: Fault | None
) -> dict[str, Any] | None:
    switches, has_deadlock = switches_of(session, changes), bool(fault and fault.kind == DEADLOCK)
    if not switches and not has_deadlock:
        return None
    births, process = list[int](), launch.patched
    while process is not launch.leader and process.parent:
        births, process = [process.birth_order, *births], process.parent
    rows = (_row(session, launch, each) for each in switches)
    return {
        "deadlock": has_deadlock,
        "process": births,
        "signals": sorted(map(int, launch.patched.concurrency.movable_signals)),
        "switches": list(filter(None, rows)),
    }


def _row(session: Session, launch: Launch, switch: Switch) -> dict[str, Any] | None:
    """None for a switch of another build, which the model has left out too."""
    row: dict[str, Any] = {"thread": switch.thread, "hit": switch.hit}
    if switch.call:
        row |= {"where": switch.call, "call": session.recording.tables.numbers()[switch.call]}
    elif place := place_of(session, switch):
        module = place.module
        code = next(c for c in module.image.code if 0 <= place.address - c.address < c.file_size)
        row |= {"where": str(place), "module": os.path.basename(module.path)}
        row |= {
            "sha256": module.binary.sha256,
            "offset": place.address - code.address + code.offset,
        }
        if switch.split and not switch.signal and (operand := unlocked_update(place)):
            row["split"] = asdict(operand)
    else:
        return None
    if switch.signal:
        by_itself = launch.patched.concurrency.comes_by_itself(switch.signal)
        return row | {"signal": switch.signal, "comes_by_itself": by_itself}
    return row | {"to": switch.to, "delay": switch.delay / 1e6}

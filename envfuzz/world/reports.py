"""Which runtimes the recorded programs have, and so which of their texts report an error."""

import fnmatch
import functools
import os
from pathlib import Path

from envfuzz.engine import layout
from envfuzz.engine.binaries import SYSTEM_LIBRARIES, read_elf
from envfuzz.engine.plan import Plan
from envfuzz.engine.tables import Marker
from envfuzz.world.events import events
from envfuzz.world.recording import Recording
from envfuzz.world.transfers import WRITES, transfers


def add_markers(plan: Plan, recording: Recording) -> None:
    """One that the recorded run wrote is left out: it would say nothing of a change."""
    rows = [
        layout.ReportMarker.pack(
            text=plan.add_string(marker.text), is_whole=marker.is_whole, row=row
        )
        for row, marker in enumerate(recording.tables.markers)
        if _applies(recording, marker) and not _was_written(recording, marker)
    ]
    plan.fields |= {"markers": plan.add_all(rows), "marker_count": len(rows)}


def _applies(recording: Recording, marker: Marker) -> bool:
    for binary in recording.manifest.binaries:
        name = Path(binary.path).name
        is_systems = ".so" in name and binary.path.startswith(SYSTEM_LIBRARIES)
        is_searched = not is_systems or fnmatch.fnmatchcase(name, marker.library)
        if is_searched and _holds(binary.location, binary.sha256, marker.mark):
            return True
    return False


@functools.cache
def _holds(location: Path, digest: str, mark: str) -> bool:
    return bool(digest) and read_elf(location).data.find(os.fsencode(mark)) >= 0


def _was_written(recording: Recording, marker: Marker) -> bool:
    log, text = recording.log, os.fsencode(marker.text)
    names = {c.number: c.name for c in recording.tables.calls.values() if c.name in WRITES}
    pieces = (
        log[offset : offset + size]
        for part in (recording.parts if log.find(text) >= 0 else ())
        for event in events(log, start=part.start)
        if event.kind == layout.EVENT_CALL and event.number in names and event.integer(0) == 2
        for offset, size, _ in transfers(event, names[event.number])
    )
    return any(piece == text if marker.is_whole else text in piece for piece in pieces)

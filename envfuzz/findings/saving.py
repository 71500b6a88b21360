"""Saving a finding with the recording that it needs, and saying what that gives away."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine import layout
from envfuzz.errors import EnvfuzzError
from envfuzz.record.rebuilt import open_current
from envfuzz.store.capture import write_capture
from envfuzz.store.out import Out, write_whole
from envfuzz.store.patch import Patch, read_patch
from envfuzz.store.saved import Places, encode_saved
from envfuzz.world.events import events
from envfuzz.world.process import Process


@dataclass(frozen=True)
class Saved:
    path: Path
    variables: list[str]
    """The names of the environment variables whose values it holds."""
    files: list[str]
    """Those whose content it holds, read or written."""
    streams: list[str]
    """The terminals, pipes and sockets whose traffic it holds."""


def save(caller: Caller, patch: Path, to: Path, out: Path = Path("out")) -> Saved:
    """Writes one file that `check` can run with no `out`, in any checkout. `to` must not exist."""
    if os.path.lexists(to):
        raise EnvfuzzError(f"{to} exists: choose another name with --to")
    with Out(out).reading():
        recording, inputs = open_current(caller, out)
        changes = inputs.load(patch)
    part = inputs.processes[changes.world].part
    assert part
    family = [each for each in inputs.processes if each.part is part]
    whole = inputs.to_patch(changes, read_patch(patch).fault)
    alone = _renumbered(whole, family[0].first_message)
    here, paths = caller.directory, [Path(each.path) for each in part.manifest.binaries]
    own = [str(path.relative_to(here)) for path in paths if path.is_relative_to(here)]
    places = Places(str(here), os.path.relpath(here, caller.absolute(to).parent), own)
    with tempfile.NamedTemporaryFile() as capture:
        write_capture(
            Path(capture.name), part.manifest, recording.log[part.start : part.end], (), 0, level=9
        )
        write_whole(to, encode_saved(places, alone.encode(), capture.read()))
    starts = [e for e in events(recording.log, start=part.start) if e.kind == layout.EVENT_START]
    variables = {
        each.partition("=")[0] for e in starts for each in e.strings(layout.START_ENVIRONMENT)
    }
    files, streams = _contents(family)
    return Saved(to, sorted(variables), sorted(files), sorted(streams))


def _renumbered(patch: Patch, first_message: int) -> Patch:
    entries = tuple(replace(each, message=each.message - first_message) for each in patch.entries)
    return replace(patch, entries=entries)


def _contents(processes: list[Process]) -> tuple[set[str], set[str]]:
    files, streams = set(), set()
    for process in processes:
        for node, image in process.files.images.items():
            if not node.binary and (image.is_written or any(each.pieces for each in node.messages)):
                files.add(node.name)
        for node, stream in process.streams.items():
            if stream.bytes_read or stream.bytes_written:
                streams.add(node.name)
    return files, streams - files

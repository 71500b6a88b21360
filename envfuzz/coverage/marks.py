"""Replaying the queue with a mark on every block of the chosen modules."""

import mmap
import os
import struct
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.errors import ReplayError
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.recording import Recording
from envfuzz.world.replayer import Replayer

_RUN_MILLISECONDS = 10_000


class Stretch(NamedTuple):
    """Instructions that run in sequence, up to a call at most. Addresses are as linked."""

    start: int
    end: int
    target: int
    flow: int
    has_run: bool


def run_marked(
    recording: Recording,
    inputs: Inputs,
    modules: Collection[str],
    queue: Sequence[Changes],
    seconds: float | None,
) -> tuple[dict[str, list[Stretch]], int]:
    """The stretches of each module, and how many of the queue's entries there was time for."""
    unchanged = [Changes(world, {}) for world, p in enumerate(inputs.processes) if not p.obstacle]
    with (
        Replayer(recording, inputs, covered=(), marked=modules) as replayer,
        open(os.memfd_create("envfuzz-marks"), "r+b") as file,
    ):
        file.truncate(
            max((first + len(rows) for first, rows in replayer.marks.values()), default=0)
            + layout.PAGE
        )
        deadline, done = time.monotonic() + (seconds or float("inf")), 0
        for changes in (*unchanged, *queue):
            if changes.data and time.monotonic() > deadline:
                break
            try:
                replayer.replay(
                    changes,
                    [file.fileno()],
                    marks_fd=file.fileno(),
                    emulation=layout.EMULATION_SILENT,
                    timeout_ms=_RUN_MILLISECONDS,
                )
            except ReplayError:
                if not changes.data:
                    raise
            done += bool(changes.data)
        marks = mmap.mmap(file.fileno(), 0)
    return {
        path: [
            Stretch._make((*row, bool(marks[index])))
            for index, row in enumerate(struct.iter_unpack("<4I", rows), first)
        ]
        for path, (first, rows) in replayer.marks.items()
    }, done

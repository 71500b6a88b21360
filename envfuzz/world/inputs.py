"""The messages of a recording by number, and patches in those terms."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.engine.plan import Plan
from envfuzz.errors import BadFileError
from envfuzz.store.patch import Entry, Patch, read_patch
from envfuzz.world.build import build_worlds
from envfuzz.world.nodes import Message, Node
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording

_NO_SNAPSHOT_POINT = 2**32 - 1


class Input(NamedTuple):
    number: int
    world: int
    node: Node
    message: Message


@dataclass(frozen=True)
class Changes:
    """A patch that has been checked against its recording."""

    world: int
    """The index of its process among those of the recording."""
    data: Mapping[int, bytes]
    """By message number."""


class Inputs:
    def __init__(self, recording: Recording) -> None:
        self.identity = recording.manifest.identity
        self.locations = {binary.path: binary.location for binary in recording.manifest.binaries}
        with recording.interpreted():
            self.processes: Sequence[Process] = build_worlds(
                recording.log, recording.tables, recording.survey
            )
        self._nodes: list[tuple[int, int, Node]] = []
        self.count = 0
        for world, process in enumerate(self.processes):
            for node in filter(lambda node: node.messages, process.nodes):
                self._nodes.append((self.count, world, node))
                self.count += len(node.messages)

    def __getitem__(self, number: int) -> Input:
        first, world, node = self._nodes[bisect.bisect(self._nodes, number, key=lambda n: n[0]) - 1]
        return Input(number, world, node, node.messages[number - first])

    def __iter__(self) -> Iterator[Input]:
        """The messages that can be mutated: those that come from outside the program."""
        for first, world, node in self._nodes:
            for number, message in enumerate(node.messages, first):
                if message.is_input and message.snapshot_point >= 0 and not node.binary:
                    yield Input(number, world, node, message)

    def load(self, path: Path) -> Changes:
        patch = read_patch(path)
        if patch.recording not in (None, self.identity):
            raise BadFileError(f"{path} was made for another recording")
        for entry in patch.entries:
            found = self[entry.message] if entry.message < self.count else None
            # Release 0.1.0 gave no name to a file that was opened after chroot.
            if not found or not found.message.is_input or entry.source not in (found.node.name, ""):
                raise BadFileError(
                    f"{path} does not fit this recording, "
                    f"which has no message #{entry.message} from {entry.source}"
                )
        worlds = {self[entry.message].world for entry in patch.entries}
        if len(worlds) > 1:
            raise BadFileError(f"{path} changes the inputs of more than one process")
        return Changes(worlds.pop(), {entry.message: entry.data for entry in patch.entries})

    def from_runtime(self, world: int, data: Mapping[int, bytes]) -> Changes:
        first = self.processes[world].first_message
        return Changes(world, {first + number: content for number, content in data.items()})

    def to_patch(self, changes: Changes) -> Patch:
        entries = []
        for number, data in sorted(changes.data.items()):
            node = self[number].node
            entries.append(Entry(number, node.channel.port if node.channel else 0, node.name, data))
        return Patch(tuple(entries), self.identity)

    def first_message(self, changes: Changes) -> int:
        return min(changes.data, key=lambda number: (self[number].message.snapshot_point, number))

    def snapshot_point(self, changes: Changes) -> int:
        return min(
            (self[number].message.snapshot_point for number in changes.data),
            default=_NO_SNAPSHOT_POINT,
        )

    def encode(self, plan: Plan, changes: Changes, is_seed: bool = False) -> bytes:
        """A struct patch."""
        first = self.processes[changes.world].first_message
        return layout.Patch.pack(
            changes=plan.add_all(
                layout.Change.pack(data=plan.add(data), message=number - first, size=len(data))
                for number, data in sorted(changes.data.items())
            ),
            count=len(changes.data),
            snapshot_point=self.snapshot_point(changes),
            is_seed=is_seed,
            world=changes.world,
        )

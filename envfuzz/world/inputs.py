"""The messages of a recording by number, and patches in those terms."""

import bisect
import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.engine.plan import Plan
from envfuzz.errors import BadFileError
from envfuzz.messages import log
from envfuzz.store.patch import Entry, Patch, read_patch
from envfuzz.world.build import build_worlds
from envfuzz.world.builds import apply_changes
from envfuzz.world.names import lineage_of, messages_by_source, same_source
from envfuzz.world.nodes import Message, Node
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording

_NO_SNAPSHOT_POINT = 2**32 - 1

_ERRORS_SHOWN = 5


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
        binaries = {binary.path: binary for binary in recording.manifest.binaries}
        self.processes: list[Process] = []
        self._nodes: list[tuple[int, int, Node]] = []
        self.count = 0
        for part in recording.parts:
            with recording.interpreted():
                own = build_worlds(
                    recording.log, recording.tables, recording.survey, part, self.count
                )
            changed = recording.changed(part)
            for world, process in enumerate(own, len(self.processes)):
                for node in filter(lambda node: node.messages, process.nodes):
                    self._nodes.append((self.count, world, node))
                    self.count += len(node.messages)
                if changed:
                    apply_changes(process, changed, binaries)
            self.processes += own
        self._sources = functools.cache(messages_by_source)

    def first_of(self, number: int) -> int:
        """The number of the first message of the same node."""
        return self._nodes[bisect.bisect(self._nodes, number, key=lambda n: n[0]) - 1][0]

    def __getitem__(self, number: int) -> Input:
        first, world, node = self._nodes[bisect.bisect(self._nodes, number, key=lambda n: n[0]) - 1]
        return Input(number, world, node, node.messages[number - first])

    def __iter__(self) -> Iterator[Input]:
        """The messages that can be mutated: those that come from outside the program."""
        for first, world, node in self._nodes:
            for number, message in enumerate(node.messages, first):
                if message.is_input and message.snapshot_point >= 0 and not node.binary:
                    yield Input(number, world, node, message)

    def load_all(self, paths: Iterable[Path]) -> list[Changes]:
        """Of a queue, which may hold entries of other recordings. Bad ones are left out."""
        every, errors = [], []
        for path in paths:
            try:
                every.append(self.load(path, by_name=True))
            except BadFileError as error:
                errors.append(error)
        for each in errors[:_ERRORS_SHOWN]:
            log.warning(f"{each}; it is left out")
        if more := errors[_ERRORS_SHOWN:]:
            log.warning(f"{len(more):,} more of the queue are left out")
        return every

    def load(self, path: Path, by_name: bool = False) -> Changes:
        """With `by_name`, a patch of another recording is taken too, if its messages are there."""
        patch = read_patch(path)
        if patch.recording in (None, self.identity):
            changes = self._by_number(path, patch)
            obstacle = self.processes[changes.world].obstacle
            # A later recording may have that process, as the new build runs it.
            usable = self._by_name(self.to_patch(changes)) if obstacle else changes
            if not usable:
                raise BadFileError(
                    f"{path} is for a process that cannot be run now: {obstacle}. "
                    "Record the new build with record --add"
                )
            return usable
        if by_name and (named := self._by_name(patch)):
            return named
        if by_name and patch.lineage:
            sources = ", ".join(dict.fromkeys(entry.source for entry in patch.entries))
            raise BadFileError(
                f"{path} was made for another recording, "
                f"and this one has no such message from {sources}"
            )
        hint = ": env-fuzz check can run it in this one" * bool(patch.lineage)
        raise BadFileError(f"{path} was made for another recording{hint}")

    def _by_name(self, patch: Patch) -> Changes | None:
        for world, process in reversed(list(enumerate(self.processes))):
            if process.obstacle or lineage_of(process) != patch.lineage:
                continue
            sources, data = self._sources(process), {}
            for entry in patch.entries:
                numbers = sources.get(same_source(entry.source, sources) or "", [])
                if entry.occurrence is not None and entry.occurrence < len(numbers):
                    data[numbers[entry.occurrence]] = entry.data
            if len(data) == len(patch.entries):
                return Changes(world, data)
        return None

    def _by_number(self, path: Path, patch: Patch) -> Changes:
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

    def to_patch(self, changes: Changes, fault: str | None = None) -> Patch:
        entries, process = [], self.processes[changes.world]
        for number, data in sorted(changes.data.items()):
            node = self[number].node
            occurrence = bisect.bisect_left(self._sources(process).get(node.name, []), number)
            entries.append(
                Entry(number, node.channel.port if node.channel else 0, node.name, data, occurrence)
            )
        return Patch(tuple(entries), self.identity, lineage_of(process), fault)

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

"""The messages of a recording by number, and patches in those terms."""

import bisect
import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.engine.plan import Plan
from envfuzz.errors import BadFileError
from envfuzz.messages import log
from envfuzz.store.patch import Entry, Patch, read_patch
from envfuzz.store.schedule import SCHEDULE
from envfuzz.world.build import build_worlds
from envfuzz.world.builds import apply_changes
from envfuzz.world.dialogues.clients import Dialogue, find_dialogues
from envfuzz.world.names import is_derived, lineage_of, messages_by_source, same_source
from envfuzz.world.nodes import Message, Node
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording
from envfuzz.world.schedules import check_schedule

UNINIT = "uninit"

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
    expects_any_reply: bool = False
    """As in Patch. Peers then say what they said in its order, whatever is asked."""
    is_uninit: bool = False


class Inputs:
    def __init__(self, recording: Recording) -> None:
        self._parts = {part.manifest.identity: part for part in recording.parts}
        self._recording, self.is_decrypted = recording, False
        """Whether replays have to stand in for the functions of TLS libraries."""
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
            self.processes += own
            for world, process in enumerate(own, len(self.processes) - len(own)):
                for node in filter(lambda node: node.messages, process.nodes):
                    self.add(world, node)
                if changed:
                    apply_changes(process, changed, binaries)
        self._sources = functools.cache(messages_by_source)

    @functools.cached_property
    def has_schedule(self) -> bool:
        return any(each.concurrency.start is not None for each in self.processes)

    @functools.cached_property
    def dialogues(self) -> list[Dialogue]:
        return find_dialogues(self.processes, self._recording.log)

    def add(self, world: int, node: Node) -> None:
        """Numbers the messages of the world's next node that has any."""
        node.first_number = self.count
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

    def load_all(self, paths: Iterable[Path]) -> list[Changes]:
        """Of a queue, which may hold entries of other recordings. Bad ones are left out."""
        every, errors = [], []
        for path in paths:
            try:
                every.append(self.load(path, by_name=True, is_queued=True))
            except BadFileError as error:
                errors.append(error)
        for each in errors[:_ERRORS_SHOWN]:
            log.warning(f"{each}; it is left out")
        if more := errors[_ERRORS_SHOWN:]:
            log.warning(f"{len(more):,} more of the queue are left out")
        return every

    def load(self, path: Path, by_name: bool = False, is_queued: bool = False) -> Changes:
        """With `by_name`, a patch of another recording is taken too, if its messages are there."""
        patch = read_patch(path)
        try:
            for entry in (each for each in patch.entries if each.source == SCHEDULE):
                check_schedule(self._recording, entry.data, checks_code=not is_queued)
        except ValueError as error:
            raise BadFileError(f"cannot read {path}: {error}") from None
        changes = self._resolve(path, patch, by_name)
        return replace(
            changes, expects_any_reply=patch.expects_any_reply, is_uninit=patch.is_uninit
        )

    def _resolve(self, path: Path, patch: Patch, by_name: bool) -> Changes:
        if patch.recording is None or patch.recording in self._parts:
            changes = self._by_number(path, self._renumbered(patch))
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
            if not process.obstacle and lineage_of(process) == patch.lineage:
                data = {self._named(process, entry): entry.data for entry in patch.entries}
                if -1 not in data:
                    return Changes(world, data)
        return None

    def _named(self, process: Process, entry: Entry) -> int:
        """Its number, or -1."""
        sources = self._sources(process)
        numbers = sources.get(same_source(entry.source, sources) or "", [])
        occurrence = entry.occurrence if entry.occurrence is not None else len(numbers)
        return numbers[occurrence] if occurrence < len(numbers) else -1

    def _renumbered(self, patch: Patch) -> Patch:
        """The numbers of derived sources may have moved, as when a recording is added."""
        if not patch.lineage or not any(is_derived(entry.source) for entry in patch.entries):
            return patch
        part = self._parts.get(patch.recording or "")
        for process in self.processes:
            if process.part is part and lineage_of(process) == patch.lineage:
                numbers = (
                    self._named(process, e) if is_derived(e.source) else -1 for e in patch.entries
                )
                pairs = zip(patch.entries, numbers, strict=True)
                return replace(
                    patch, entries=tuple(e if n < 0 else replace(e, message=n) for e, n in pairs)
                )
        return patch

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

    def to_patch(self, changes: Changes, fault: str | None = None) -> Patch:
        entries, process = [], self.processes[changes.world]
        for number, data in sorted(changes.data.items()):
            node = self[number].node
            occurrence = bisect.bisect_left(self._sources(process).get(node.name, []), number)
            entries.append(
                Entry(number, node.channel.port if node.channel else 0, node.name, data, occurrence)
            )
        assert process.part
        names = process.part.manifest.identity, lineage_of(process)
        return Patch(tuple(entries), *names, fault, changes.expects_any_reply, changes.is_uninit)

    def first_message(self, changes: Changes) -> int:
        return min(changes.data, key=lambda number: (self[number].message.snapshot_point, number))

    def snapshot_point(self, changes: Changes) -> int:
        return min(
            (self[number].message.snapshot_point for number in changes.data),
            default=_NO_SNAPSHOT_POINT,
        )

    def encode(
        self, plan: Plan, changes: Changes, is_seed: bool = False, is_tree: bool = False
    ) -> bytes:
        """A struct patch."""
        start = self.processes[changes.world].tree_start if is_tree else None
        return layout.Patch.pack(
            changes=plan.add_all(
                layout.Change.pack(data=plan.add(data), message=number, size=len(data))
                for number, data in sorted(changes.data.items())
            ),
            count=len(changes.data),
            snapshot_point=start.event if start else self.snapshot_point(changes),
            is_tree=is_tree,
            is_seed=is_seed,
            world=changes.world,
        )

"""The pipes and socket pairs between the processes of a recording, and where a change can flow."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from envfuzz.world.channels import Channel
from envfuzz.world.nodes import Node
from envfuzz.world.process import Process, TreeStart
from envfuzz.world.segments import Segment


@dataclass(eq=False)
class _End:
    """One direction of a pipe or socket pair, by the end that is written to; or shared memory."""

    channel: Channel | None
    writers: set[Process] = field(default_factory=set)
    programs: set[str] = field(default_factory=set)
    """Those that the writers were running."""
    readers: set[Process] = field(default_factory=set)
    keepers: set[Process] = field(default_factory=set)
    """Those that still had it open when they ended."""
    shared: tuple[Process, int] | None = None
    """The process that first forked with it, and the index of that event."""


class Pipes:
    def __init__(self) -> None:
        self._written: dict[Channel, _End] = {}
        self._read: dict[Channel, _End] = {}

    def pair(self, first: Channel, second: Channel) -> None:
        for own, other in ((first, second), (second, first)):
            self._written[own] = self._read[other] = _End(own)

    def note_read(self, process: Process, channel: Channel) -> None:
        if end := self._read.get(channel):
            end.readers.add(process)

    def note_write(self, process: Process, channel: Channel) -> None:
        if end := self._written.get(channel):
            end.writers.add(process)
            end.programs.add(process.program)

    def note_fork(self, parent: Process, channel: Channel) -> None:
        for end in filter(None, (self._written.get(channel), self._read.get(channel))):
            end.shared = end.shared or (parent, parent.index)

    def note_kept(self, process: Process, channels: Iterable[Channel]) -> None:
        for end in filter(None, map(self._written.get, channels)):
            if end.channel and end.channel.flags & os.O_ACCMODE:
                end.keepers.add(process)

    def finish(self, processes: Sequence[Process], segments: Iterable[Segment]) -> None:
        fed: dict[Process, set[_End]] = defaultdict(set)
        memory = [
            _End(None, each.holders, readers=each.holders, shared=each.shared) for each in segments
        ]
        for end in filter(lambda end: end.shared, (*self._written.values(), *memory)):
            # If nothing was written, a change may still make any process that has it write.
            for writer in end.writers or end.keepers:
                for process in _up_to(writer, end):
                    if end.readers - {process}:
                        fed[process].add(end)
        for process in processes:
            ends = {
                n: self._read[n.channel]
                for n in process.nodes
                if n.channel and n.channel in self._read
            }
            for node, end in ends.items():
                _describe(node, end, process)
            if process in fed:
                process.tree_start = _tree_start(process, fed[process], ends)


def _up_to(writer: Process, end: _End) -> list[Process]:
    """It and its ancestors that had the pipe: a change to their input may reach the writer."""
    assert end.shared
    line = [writer, *writer.ancestors]
    return line[: line.index(end.shared[0]) + 1] if end.shared[0] in line else []


def _describe(node: Node, end: _End, reader: Process) -> None:
    if end.shared:
        node.writers = [each.number for each in end.writers - {reader}]
        node.sharer = end.shared[0].number
    # Data between processes of one program, such as master and worker, is not input.
    for message in node.messages if end.programs == {reader.program} else ():
        message.is_input = False


def _tree_start(process: Process, fed: set[_End], read: dict[Node, _End]) -> TreeStart:
    line = [*reversed(process.ancestors), process]
    reached = {reader for end in fed for reader in end.readers} - {process}
    answers = [
        end
        for end in (*read.values(), *(end for end in fed if not end.channel))
        if process in end.readers
        and any(reached & {writer, *writer.ancestors} - set(line[:-1]) for writer in end.writers)
    ]
    forks = [end.shared for end in (*fed, *answers) if end.shared and end.shared[0] in line]
    generation, event = min((line.index(sharer), index) for sharer, index in forks)
    start = generation, event
    return TreeStart(
        line[generation],
        event,
        reached,
        carried={
            node
            for node, end in read.items()
            if end.shared
            and (end.shared[0] not in line or (line.index(end.shared[0]), end.shared[1]) >= start)
        },
        is_fed_back=bool(answers) or any(process in each.ancestors for each in reached),
        has_written=any(end.writers for end in fed),
    )

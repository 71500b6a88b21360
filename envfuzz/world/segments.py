"""The writable memory that processes share because one has forked the other."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from envfuzz.engine import layout
from envfuzz.world.events import Event
from envfuzz.world.process import Process

# Each run of a tree copies its shared memory.
_SIZE_LIMIT = 16 << 20


@dataclass(eq=False)
class Segment:
    shared: tuple[Process, int] | None = None
    """The process that first forked with it, and the index of that event."""
    holders: set[Process] = field(default_factory=set)


class Segments:
    def __init__(self) -> None:
        self._all: list[Segment] = []
        self._of: dict[Process, list[Segment]] = defaultdict(list)

    def note_mapped(self, process: Process, note: Event) -> None:
        is_writable = (
            note.args[layout.SEGMENT_NUMBER] and not note.args[layout.SEGMENT_IS_READ_ONLY]
        )
        if is_writable and note.args[layout.SEGMENT_SIZE] <= _SIZE_LIMIT:
            self._all.append(Segment(holders={process}))
            self._of[process].append(self._all[-1])

    def note_fork(self, parent: Process, child: Process) -> None:
        self._of[child] = list(self._of[parent])
        for segment in self._of[parent]:
            segment.shared = segment.shared or (parent, parent.index)
            segment.holders.add(child)

    def note_exec(self, process: Process) -> None:
        for segment in self._of.pop(process, ()):
            segment.holders.remove(process)

    def carrying_changes(self) -> Iterator[Segment]:
        """Not those of a server, whose workers are many and keep mostly counters there."""
        for segment in self._all:
            if len(segment.holders) > 1 and not any(map(_listens, segment.holders)):
                yield segment


def _listens(process: Process) -> bool:
    return any(node.flags & layout.NODE_LISTENS for node in process.nodes)

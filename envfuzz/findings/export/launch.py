"""What run.sh has to start, and what that used in the recording."""

import array
import os
from collections import Counter, defaultdict
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.findings.export.paths import Paths
from envfuzz.findings.session import Session
from envfuzz.world.channels import Channel, Descriptors
from envfuzz.world.decrypted import HANDSHAKE
from envfuzz.world.events import FORKS, Event, events
from envfuzz.world.filesystem import normalise
from envfuzz.world.inputs import Changes
from envfuzz.world.nodes import Node
from envfuzz.world.process import Process
from envfuzz.world.transfers import WRITES, transfers


class Sending(NamedTuple):
    event: int
    """Its offset in the log, which orders it among all else."""
    peer: bytes
    data: bytes
    """The first two bytes, or all of a TLS handshake."""


def _first_program(session: Session, changes: Changes) -> tuple[Process, Event]:
    process = session.inputs.processes[changes.world]
    event, trees = session.inputs.snapshot_point(changes), session.examiner.replayer.trees
    if (tree := process.tree_start) and trees and trees.is_needed(changes, None):
        process, event = tree.process, tree.event
    while not (starts := [start for at, start in process.starts if at <= event]):
        assert process.parent
        process, event = process.parent, process.forked_at
    return process, starts[-1]


class Launch:
    """The program that takes the first change, as it was started, and all its descendants."""

    def __init__(self, session: Session, changes: Changes, changed: set[Node]) -> None:
        self.patched, self.changed = session.inputs.processes[changes.world], changed
        self.leader, self.start = leader, _ = _first_program(session, changes)
        self._tree = [each for each in session.inputs.processes if each.part is leader.part]
        self.family = [each for each in self._tree if leader.number in each.lineage]
        self.directory = self._tree[0].directory
        self.inherited: dict[int, Channel] = {}
        """The descriptors that it starts with."""
        self.offsets: Counter[Channel | None] = Counter()
        """How far the files behind them had been read by then."""
        self.sendings: dict[tuple[int, int], list[Sending]] = defaultdict(list)
        """By the identity of the socket."""
        self.patched_events = array.array("Q")
        """The offset in the log of each event of the patched process."""
        self._tables, self._caller = session.recording.tables, session.recording.caller
        self._descriptors = Descriptors(self._tables)
        self.paths = Paths(self.directory, self._descriptors, changed)
        self._follow(session)

    @property
    def arguments(self) -> list[str]:
        return self.start.strings(layout.START_ARGUMENTS)

    @property
    def stack_size(self) -> int:
        facts = layout.StartFacts.unpack(self.start.data(layout.START_FACTS))
        return int(facts["stack_size"])

    @property
    def program(self) -> str:
        """By the name that it was started with, since some programs go by that."""
        name, arguments = self.start.string(layout.START_NAME), self.arguments
        real = self.start.string(layout.START_PROGRAM)
        is_script = name in arguments[1:3] and arguments[0] != name
        path = normalise(self.directory, arguments[0] if is_script else name)
        path = path if os.path.realpath(path) == real else real
        if not path.endswith(".rr"):
            return path
        # `record` has run what `instrument` made of it.
        given = normalise(self.directory, arguments[0]) if "/" in arguments[0] else arguments[0]
        originals = (self._caller.which(each.removesuffix(".rr")) for each in (path, given))
        return next(filter(None, originals), path)

    def _follow(self, session: Session) -> None:
        family = {process.number: process for process in self.family}
        known = {process.number for process in self._tree}
        indexes: Counter[int] = Counter()
        for event in events(session.recording.log, start=self.leader.log_start):
            if event.process not in known:
                continue
            is_ours = event.process in family and event.offset >= self.start.offset
            if event.process == self.patched.number:
                self.patched_events.append(event.offset)
            if event.kind == layout.EVENT_CALL:
                self._call(event, is_ours)
            self._descriptors.follow(event)
            if event.offset == self.start.offset:
                self.directory = self.paths.directory_of(event.process)
                table = self._descriptors.of[event.process]
                self.inherited = {fd: slot.channel for fd, slot in table.items()}
            elif event.kind == layout.EVENT_DESCRIPTOR:
                process = family[event.process] if is_ours else None
                index = process.event_nodes[indexes[event.process]] if process else layout.NO_NODE
                is_known = process and index != layout.NO_NODE
                self._note(event, process.nodes[index] if process and is_known else None)
            elif event.kind == layout.EVENT_CONTENT and is_ours:
                self.paths.follow_content(event)
            indexes[event.process] += 1

    def _note(self, note: Event, node: Node | None) -> None:
        """`node` is given for the family's."""
        channel = self._descriptors.channel(note)
        assert channel
        if not node and note.offset < self.start.offset:
            self.offsets[channel] = note.args[layout.DESCRIPTOR_OFFSET]
        if note.process in self._descriptors.last_call:
            self.paths.follow_open(self._descriptors.last_call[note.process], channel, node)
        elif node:
            self.inherited[note.args[0]] = channel
            self.offsets[channel] = note.args[layout.DESCRIPTOR_OFFSET]

    def _call(self, event: Event, is_ours: bool) -> None:
        if not (call := self._tables.calls.get(event.number)):
            return
        self.paths.follow_call(event, call, is_ours)
        if event.failed:
            return
        if call.name in FORKS and event.args[5]:
            self.paths.fork(event.process, event.args[5])
        elif call.name in WRITES and is_ours and (channel := self._descriptors.channel(event)):
            for offset, size, peer in transfers(event, call.name) if channel.domain else ():
                head = event.log[offset : offset + min(size, 2)]
                data = event.log[offset : offset + size] if head == HANDSHAKE else head
                self.sendings[channel.status.identity].append(Sending(event.offset, peer, data))
        elif call.name in ("read", "lseek") and event.offset < self.start.offset:
            channel = self._descriptors.channel(event)
            self.offsets[channel] = event.result + self.offsets[channel] * (call.name == "read")

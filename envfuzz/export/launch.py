"""What run.sh has to start, and what that used in the recording."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from envfuzz import layout
from envfuzz.recording.channels import Channel, Descriptors
from envfuzz.recording.events import Event, events
from envfuzz.recording.transfers import WRITES, transfers
from envfuzz.triage.workbench import Workbench
from envfuzz.world.filesystem import normalise
from envfuzz.world.paths import OPENS, open_flags

_AT_FDCWD = -100
_CHANGING = re.compile("mk|rmdir|(un|sym)?link|rename|truncate|f?utime|[fl]?ch(mod|own)")


@dataclass
class Use:
    """Of one path."""

    is_relative: bool = False
    """It was reached from the working directory."""
    roots: set[str] = field(default_factory=set)
    """The absolute paths that it was reached from, as the program spelt them."""
    is_written: bool = False


class Sending(NamedTuple):
    event: int
    """Its offset in the log, which orders it among all else."""
    peer: bytes
    head: bytes
    """The first two bytes."""


class _Base(NamedTuple):
    path: str
    root: str | None


class Launch:
    """The program that the patched process runs, as it was started, and all its descendants."""

    def __init__(self, bench: Workbench, world: int) -> None:
        self.patched = leader = bench.inputs.processes[world]
        while not leader.start and leader.parent:
            leader = leader.parent
        assert leader.start
        self.leader, self.start = leader, leader.start
        self.family = [each for each in bench.inputs.processes if leader.number in each.lineage]
        self.directory = bench.inputs.processes[0].directory
        self.stdio: dict[int, Channel] = {}
        self.uses: dict[str, Use] = defaultdict(Use)
        self.sendings: dict[int, list[Sending]] = defaultdict(list)
        """By the serial number of the channel."""
        self._tables, self._descriptors = bench.tables, Descriptors(bench.tables)
        self._directories: dict[int, _Base] = {}
        self._roots: dict[tuple[int, int], str | None] = {}
        """Of what each process has open."""
        self._parents = {p.number: p.parent.number for p in bench.inputs.processes if p.parent}
        self._follow(bench)

    @property
    def arguments(self) -> list[str]:
        return self.start.strings(layout.START_ARGUMENTS)

    @property
    def program(self) -> str:
        """By the name that it was started with, since some programs go by that."""
        name, arguments = self.start.string(layout.START_NAME), self.arguments
        real = self.start.string(layout.START_PROGRAM)
        is_script = name in arguments[1:3] and arguments[0] != name
        path = normalise(self.directory, arguments[0] if is_script else name)
        path = path if os.path.realpath(path) == real else real
        original = path.removesuffix(".rr")
        return original if os.path.exists(original) else path

    def _follow(self, bench: Workbench) -> None:
        numbers = {process.number for process in self.family}
        for event in events(bench.recording.log):
            if event.offset == self.start.offset:
                self.directory = self._directory(event.process).path
                self._directories[event.process] = _Base(self.directory, None)
                table = self._descriptors.of.get(event.process, {})
                self.stdio = {fd: table[fd].channel for fd in range(3) if fd in table}
            is_ours = event.process in numbers and event.offset >= self.start.offset
            if event.kind == layout.EVENT_CALL and not event.failed:
                self._call(event, is_ours)
            self._descriptors.follow(event)
            is_inherited = event.process not in self._descriptors.last_call
            if event.kind == layout.EVENT_DESCRIPTOR and is_inherited and event.args[0] < 3:
                channel = self._descriptors.channel(event)
                if channel and is_ours:
                    self.stdio[event.args[0]] = channel

    def _directory(self, process: int) -> _Base:
        if process not in self._directories:
            parent = self._parents.get(process)
            own = _Base(self.directory, None) if parent is None else self._directory(parent)
            self._directories[process] = own
        return self._directories[process]

    def _base(self, event: Event, argument: int) -> _Base | None:
        if event.integer(argument) == _AT_FDCWD:
            return self._directory(event.process)
        channel = self._descriptors.channel(event, argument)
        root = self._roots.get((event.process, event.integer(argument)), "/")
        return _Base(channel.path, root) if channel else None

    def _call(self, event: Event, is_ours: bool) -> None:
        if not (call := self._tables.calls.get(event.number)):
            return
        name, types = call.name, [argument.type for argument in call.arguments]
        if name in ("clone", "fork", "vfork") and event.args[5]:
            self._directories[event.args[5]] = self._directory(event.process)
        elif name == "fchdir" and (base := self._base(event, 0)):
            self._directories[event.process] = base
        elif name in WRITES and is_ours and (channel := self._descriptors.channel(event)):
            for offset, size, peer in transfers(event, name) if channel.domain else ():
                head = event.log[offset : offset + min(size, 2)]
                self.sendings[channel.serial].append(Sending(event.offset, peer, head))
        for index, kind in enumerate(types):
            is_link_text = name.startswith("symlink") and not index
            if kind != layout.ARGUMENT_PATH or is_link_text or not (given := event.string(index)):
                continue
            has_base = index and types[index - 1] == layout.ARGUMENT_DIRFD
            base = self._base(event, index - 1) if has_base else self._directory(event.process)
            if base := _Base("/", given) if given.startswith("/") else base:
                self._reach(event, name, _Base(normalise(base.path, given), base.root), is_ours)

    def _reach(self, event: Event, name: str, place: _Base, is_ours: bool) -> None:
        writes = bool(_CHANGING.match(name))
        if name == "chdir":
            self._directories[event.process] = place
        elif name in OPENS:
            self._roots[event.process, event.result] = place.root
            writes = bool(open_flags(event, name) & (os.O_ACCMODE | os.O_CREAT))
        if is_ours:
            self.add_use(place.path, place.root, writes)

    def add_use(self, path: str, root: str | None, writes: bool) -> None:
        use = self.uses[path]
        use.is_relative |= root is None
        use.roots |= {root} if root else set()
        use.is_written |= writes

"""What each path was when the exported program, or a descendant, first came to it."""

import errno
import os
import posixpath
import re
import socket
import stat
from dataclasses import dataclass
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.engine.tables import Call
from envfuzz.world.channels import Channel, Descriptors
from envfuzz.world.events import AT_FDCWD, Event
from envfuzz.world.filesystem import normalise
from envfuzz.world.nodes import Node
from envfuzz.world.paths import OPENS, STATS, open_flags, status_of
from envfuzz.world.status import made_up_status

_MAKING = re.compile("mk|(sym)?link|rename")
_REMOVING = re.compile("rmdir|unlink|rename")
_CHANGING = re.compile("truncate|f?utime|[fl]?ch(mod|own)|l?(set|remove)xattr")
_SOME_DIRECTORY = made_up_status(stat.S_IFDIR)


@dataclass
class Use:
    spelling: str
    """Absolute, but with any `..` as the program gave it."""
    is_relative: bool
    """It was reached from the working directory."""
    existed: bool = False
    status: bytes = b""
    """A struct stat. Its mode has no permissions if only the type is known."""
    link: str | None = None
    """The text of the symbolic link that it is."""
    real: str | None = None
    """The path that the kernel gave for it, once it was open."""
    node: Node | None = None
    content: Event | None = None
    """The recorder's copy of the whole file."""
    is_written: bool = False
    is_replaced: bool = False
    """The program has made or removed it, so later calls say nothing of how it was at first."""


class _Base(NamedTuple):
    path: str
    is_relative: bool


class _Place(NamedTuple):
    """Of a process."""

    root: str
    directory: _Base


class Paths:
    def __init__(self, directory: str, descriptors: Descriptors, changed: set[Node]) -> None:
        self.uses: dict[str, Use] = {}
        self._descriptors, self._changed = descriptors, changed
        self._places = {0: _Place("", _Base(directory, True))}
        self._opened: dict[Channel, _Base] = {}
        self._opening: dict[int, tuple[_Base, int]] = {}
        """By process: the path and the flags of the open call whose notes come next."""

    def directory_of(self, process: int) -> str:
        return normalise("/", self._places[process].directory.path)

    def fork(self, parent: int, child: int) -> None:
        self._places[child] = self._places[parent]

    def add_socket(self, path: str) -> None:
        """One that a peer of the export will make."""
        self._make(self._use(_Base(path, True)))

    def follow_call(self, event: Event, call: Call, is_ours: bool) -> None:
        name, process = call.name, event.process
        self._opening.pop(process, None)
        bases = self._bases(event, call)
        if is_ours and bases and event.result == -errno.ENOENT and len(bases) == 1:
            self._use(bases[0])
        elif is_ours and bases and event.result in (-errno.EEXIST, -errno.EINVAL):
            self._see(self._use(bases[-1]), _SOME_DIRECTORY * name.startswith("mkdir"))
        if event.failed:
            return
        place = self._places[process]
        if name == "fchdir" and (base := self._base(event, 0)):
            self._places[process] = place._replace(directory=base)
        elif name == "chdir" and bases:
            self._places[process] = place._replace(directory=bases[0])
        elif name == "chroot" and bases:
            self._places[process] = place._replace(root=normalise("/", bases[0].path).rstrip("/"))
        if name in OPENS and bases:
            self._opening[process] = bases[0], open_flags(event, name)
        elif is_ours:
            for index, base in enumerate(bases):
                self._touch(self._use(base), event, name, is_last=index == len(bases) - 1)

    def follow_open(self, call: Event, channel: Channel, node: Node | None) -> None:
        """`node` is given for the calls of the exported program."""
        if call.process not in self._opening:
            return
        base, flags = self._opening[call.process]
        self._opened[channel] = base
        if not node:
            return
        use, raw = self._use(base), channel.note.data(layout.DESCRIPTOR_STAT)
        is_empty = stat.S_ISREG(channel.status.mode) and not channel.status.size
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            self._see(use, _SOME_DIRECTORY)
        elif flags & os.O_CREAT and is_empty and not use.existed:
            self._make(use)
        elif not use.is_replaced:
            self._see(use, raw)
            if not use.node or (node in self._changed and use.node not in self._changed):
                use.node = node
            if channel.path.startswith("/") and not self._places[call.process].root:
                use.real = use.real or channel.path.removesuffix(" (deleted)")
        use.is_written |= bool(flags & (os.O_ACCMODE | os.O_TRUNC))
        use.is_replaced |= bool(flags & os.O_TRUNC)

    def follow_content(self, note: Event) -> None:
        if note.process in self._opening and note.part(0):
            use = self._use(self._opening[note.process][0])
            use.content = use.content or (None if use.is_replaced else note)

    def _base(self, event: Event, argument: int) -> _Base | None:
        if event.integer(argument) == AT_FDCWD:
            return self._places[event.process].directory
        channel = self._descriptors.channel(event, argument)
        if not channel or not (channel in self._opened or channel.path.startswith("/")):
            return None
        return self._opened.get(channel, _Base(channel.path, False))

    def _bases(self, event: Event, call: Call) -> list[_Base]:
        """The paths of a call, as they are outside any chroot."""
        types, place = [argument.type for argument in call.arguments], self._places[event.process]
        given = {i: event.string(i) for i, kind in enumerate(types) if kind == layout.ARGUMENT_PATH}
        if call.name.startswith("symlink"):
            given.pop(0, None)
        elif call.name == "bind" and event.data(1)[:2] == socket.AF_UNIX.to_bytes(2, "little"):
            given[1] = os.fsdecode(event.data(1)[2:].partition(b"\0")[0])
        bases = []
        for index, text in given.items():
            has_base = index and types[index - 1] == layout.ARGUMENT_DIRFD
            base = self._base(event, index - 1) if has_base else place.directory
            if text.startswith("/"):
                bases.append(_Base(place.root + text, False))
            elif text and base:
                bases.append(_Base(posixpath.join(base.path, text), base.is_relative))
        return bases

    def _use(self, base: _Base) -> Use:
        parts = [part for part in base.path.split("/") if part not in ("", ".")]
        spelling = "/" + "/".join(parts)
        if ".." in parts:
            # The kernel goes into a folder before it comes out of it.
            last = len(parts) - 1 - parts[::-1].index("..")
            passed = _Base("/" + "/".join(parts[:last]), base.is_relative)
            self._see(self._use(passed), _SOME_DIRECTORY)
        path = normalise("/", spelling)
        if path not in self.uses:
            self.uses[path] = Use(spelling, base.is_relative)
        use, above = self.uses[path], path
        use.is_relative |= base.is_relative
        while not use.is_replaced and (above := above.rpartition("/")[0]):
            use.is_replaced = above in self.uses and self.uses[above].is_replaced
        return use

    def _touch(self, use: Use, event: Event, name: str, is_last: bool) -> None:
        if is_last and (_MAKING.match(name) or name == "bind"):
            self._make(use)
        elif name in STATS:
            self._see(use, status_of(event, name))
        elif name.startswith("readlink") and not use.is_replaced:
            use.existed, use.link = True, os.fsdecode(event.data(1 + name.endswith("at")))
        else:
            self._see(use, _SOME_DIRECTORY * (name in ("chdir", "chroot", "rmdir")))
        use.is_written |= bool(_REMOVING.match(name) or _CHANGING.match(name))
        use.is_replaced |= bool(_REMOVING.match(name))

    @staticmethod
    def _see(use: Use, status: bytes) -> None:
        if not use.is_replaced:
            use.existed = True
            if use.status in (b"", _SOME_DIRECTORY):
                use.status = status or use.status

    @staticmethod
    def _make(use: Use) -> None:
        use.is_written = use.is_replaced = True

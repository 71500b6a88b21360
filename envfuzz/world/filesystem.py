"""Which node each file of a process is.

Messages are numbered in the order of their nodes, and patches name them by number. So what makes a
node here must never change, though it goes by the text of paths alone. The model resolves paths in
the tree of tree.py.
"""

import errno
import os
import posixpath
import stat
from collections.abc import Callable

from envfuzz.engine import layout
from envfuzz.world.channels import Status, read_status
from envfuzz.world.images import Image
from envfuzz.world.nodes import Name, Node
from envfuzz.world.status import made_up_status

_DEVICES = {3: layout.NODE_NULL, 5: layout.NODE_ZERO, 8: layout.NODE_RANDOM, 9: layout.NODE_RANDOM}
_ALWAYS_THERE = {"/dev/null": 3, "/dev/zero": 5, "/dev/random": 8, "/dev/urandom": 9}
_MEMORY_DEVICES = 1
_MISSING = -errno.ENOENT


def normalise(base: str, path: str) -> str:
    """By the text alone."""
    return "/" + posixpath.normpath(posixpath.join(base, path)).lstrip("/")


def kind_of(status: Status) -> int:
    if stat.S_ISCHR(status.mode) and os.major(status.special) == _MEMORY_DEVICES:
        return _DEVICES.get(os.minor(status.special), layout.NODE_STREAM)
    kinds = {stat.S_IFREG: layout.NODE_FILE, stat.S_IFDIR: layout.NODE_DIRECTORY}
    kinds |= {stat.S_IFLNK: layout.NODE_LINK, stat.S_IFBLK: layout.NODE_FILE}
    return kinds.get(stat.S_IFMT(status.mode), layout.NODE_STREAM)


def _says_more(known: Name, node: Node | int, link: Node | None) -> bool:
    """Whether an observation adds to what is known of a path, instead of showing a change."""
    was_vague = isinstance(known.node, Node) and not known.node.status and isinstance(node, Node)
    return was_vague or (link is not None and known.node in (node, _MISSING))


class FileSystem:
    def __init__(self, new_node: Callable[[int, str], Node], directory: str) -> None:
        self.directory = directory
        self.names: dict[str, list[Name]] = {}
        self.images: dict[Node, Image] = {}
        self.index = self.time = self.last_input = 0
        """The current event, and when the process last got input."""
        self._new_node = new_node
        self._by_inode: dict[tuple[int, int], Node] = {}
        self._own_links: set[Node | None] = set()
        self._current: dict[str, Name] = {}
        """Includes the process's own changes. `since` is when the entry was last observed."""

    def current(self, path: str) -> Node | None:
        name = self._current.get(path)
        return name.node if name and isinstance(name.node, Node) else None

    def node_with(self, raw_status: bytes) -> Node | None:
        status = read_status(raw_status)
        return self._by_inode.get(status.identity)

    def node_for(
        self, raw_status: bytes, path: str, follows: bool = True, is_shown: bool = True
    ) -> Node:
        """The node that a stat result is of. A file that another process changed is a new one.

        `is_shown` says that the program got this result, and not only the recorder.
        """
        status = read_status(raw_status)
        node = self._by_inode.get(status.identity)
        if not node or self._has_changed(node, status):
            name = self._current.get(path)
            vague = (
                (name.link if not follows and stat.S_ISLNK(status.mode) else name.node)
                if name
                else None
            )
            node = (
                vague if isinstance(vague, Node) and not vague.status else self._new_node(0, path)
            )
            node.kind, node.status = kind_of(status), raw_status
            if node.kind == layout.NODE_DIRECTORY:
                node.target = node.target or path
            elif node.kind == layout.NODE_FILE:
                is_untrue = path.startswith(("/proc/", "/sys/")) or stat.S_ISBLK(status.mode)
                node.flags |= layout.NODE_SIZE_UNTRUE * is_untrue
                self.images[node] = Image(0 if is_untrue else status.size, self.index, True)
            self._by_inode[status.identity] = node
        if image := self.images.get(node):
            (image.touch if is_shown else image.find)(self.index)
        return node

    def start_program(self, name: str) -> None:
        """A changed run ends at execve, so later inputs need snapshot points after it."""
        self.last_input = self.time
        if self.index:
            self.vague(normalise(self.directory, name))
        for key, node in list(self._by_inode.items()):
            if image := self.images.get(node):
                if not image.was_read:
                    image.snapshot_point = image.found_at = -1
                elif not image.is_written:
                    del self._by_inode[key]

    def _has_changed(self, node: Node, status: Status) -> bool:
        before, image = read_status(node.status), self.images.get(node)
        if stat.S_IFMT(before.mode) != stat.S_IFMT(status.mode):
            return True
        if not image or node.flags & layout.NODE_SIZE_UNTRUE:
            return False
        return status.size != image.size if image.is_written else status[-3:] != before[-3:]

    def vague(self, path: str, kind: int = layout.NODE_FILE) -> Node:
        """A node for a path that is known only to exist."""
        node = self.current(path) or self._new_node(kind, path)
        if kind == layout.NODE_DIRECTORY and not node.status:
            node.kind, node.target = kind, node.target or path
        self.observe(path, node)
        return node

    def observe(self, path: str, node: Node | int) -> None:
        known = self._current.get(path)
        self._observe(path, node, known.link if known else None)

    def observe_link(self, path: str, link: Node | None = None) -> Node:
        known = self._current.get(path)
        link = link or (known and known.link) or self._new_node(layout.NODE_LINK, path)
        self._observe(path, known.node if known else _MISSING, link)
        return link

    def _observe(self, path: str, node: Node | int, link: Node | None) -> None:
        known, versions = self._current.get(path), self.names.setdefault(path, [])
        self._current[path] = Name(self.time, node, link)
        if not known:
            versions.append(Name(0, node, link))
        elif (known.node, known.link) == (node, link) or (link and link in self._own_links):
            return
        elif versions and versions[-1].node == known.node and _says_more(known, node, link):
            versions[-1] = Name(versions[-1].since, node, link)
        else:
            versions.append(Name(max(known.since + 1, self.last_input), node, link))

    def make(self, path: str, node: Node | int, link: Node | None = None) -> None:
        """The process itself has made or replaced the path."""
        if path not in self._current:
            self.observe(path, _MISSING)
        self._current[path] = Name(self.time, node, link)
        self._own_links.add(link)

    def remove(self, path: str, kind: int) -> Name:
        if path not in self._current:
            self.vague(path, kind)
        removed = self._current[path]
        self._current[path] = Name(self.time, _MISSING)
        return removed

    def finish(self) -> None:
        """Adds what must exist, or does on every machine."""
        for path, minor in _ALWAYS_THERE.items():
            if path not in self._current:
                device = made_up_status(stat.S_IFCHR | 0o666, minor, os.makedev(1, minor))
                self.observe(path, self.node_for(device, path))
        there = [
            p for p, names in self.names.items() if any(n.node != _MISSING or n.link for n in names)
        ]
        made = [path for path, name in self._current.items() if isinstance(name.node, Node)]
        parents = {posixpath.dirname(path) for path in there + made} | {"/tmp", self.directory}
        for path in sorted(parents):
            while not (name := self._current.get(path)) or self._is_vague(name):
                if name and name.link:
                    self._observe(path, self._new_node(layout.NODE_DIRECTORY, path), name.link)
                self.vague(path, layout.NODE_DIRECTORY).status = made_up_status(
                    stat.S_IFDIR | 0o755, len(self._current)
                )
                path = posixpath.dirname(path)
        for node, image in self.images.items():
            node.messages, node.size = image.messages(), image.initial_size

    @staticmethod
    def _is_vague(name: Name) -> bool:
        return not name.node.status if isinstance(name.node, Node) else bool(name.link)

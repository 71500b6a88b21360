"""The files of an export, and how the program is made to find them."""

import contextlib
import os
import posixpath
import re
import stat
from pathlib import Path
from typing import BinaryIO

from envfuzz import layout
from envfuzz.export.launch import Launch
from envfuzz.inputs import Changes
from envfuzz.recording.channels import read_status
from envfuzz.triage.workbench import Workbench
from envfuzz.world.nodes import Message, Node

_KERNEL = ("/proc/", "/sys/", "/dev/")
# Unless they are changed, the files here are taken to be on every machine that has the program.
_SYSTEM = re.compile(r"/(usr|etc|lib(64)?|s?bin|opt|run|var/(run|lib|cache)|nix|snap)/|/var/$|//")
_CHUNK = 1 << 20


def is_kernels(path: str) -> bool:
    return f"{path}/".startswith(_KERNEL) and not path.startswith("/dev/shm/")


def is_system(path: str) -> bool:
    return bool(_SYSTEM.match(f"{path}/"))


def _is_under(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")


class Files:
    """They mirror the recorded paths. `words` are the arguments and the variables' values."""

    def __init__(
        self, bench: Workbench, launch: Launch, changes: Changes, words: list[str]
    ) -> None:
        self._bench, self._launch = bench, launch
        self._changed = {id(bench.inputs[n].message): data for n, data in changes.data.items()}
        self._changed_nodes = {bench.inputs[number].node for number in changes.data}
        self.nodes: dict[str, Node] = {}
        self._links: list[str] = []
        self._folders = {launch.directory}
        self._written: set[str] = set()
        self.absent: list[str] = []
        """What the recorded program made, and must not find there already."""
        for path in launch.uses:
            if not is_kernels(path):
                self._add(path)
        self.named: set[str] = set()
        """The absolute paths in `words` that are to lead into the copy."""
        self.needs_mounts = False
        """Whether the program comes by some path in a way that run.sh cannot change."""
        for path in {*self.nodes, *self._written}:
            for root in launch.uses[path].roots:
                self.named.add(root)
                self.needs_mounts |= not any(path_pattern([root]).search(word) for word in words)

    def _first_node(self, path: str) -> Node | None:
        """What was there when the program first looked, or else what the patch changes."""
        versions = [name.node for p in self._launch.family for name in p.files.names.get(path, [])]
        changed = [node for node in versions if node in self._changed_nodes]
        first = next(iter(changed + versions), None)
        return first if isinstance(first, Node) else None

    def _add(self, path: str) -> None:
        use, node = self._launch.uses[path], self._first_node(path)
        if use.is_written:
            self._written.add(path)
            parent = posixpath.dirname(path)
            is_made = parent in self._launch.uses and not self._first_node(parent)
            self._folders |= set() if is_made else {parent}
            self.absent += [path] * (not node and not is_made)
        is_own = use.is_relative or not is_system(path)
        if not node or not (is_own or node in self._changed_nodes):
            return
        if node.kind == layout.NODE_DIRECTORY:
            if use.is_relative or use.is_written:
                self._folders.add(path)
        elif node.kind != layout.NODE_FILE:
            return
        elif node not in self._changed_nodes and self._is_code(path, node):
            self._links += [path] * use.is_relative
        else:
            self.nodes[path] = node

    def _is_code(self, path: str, node: Node) -> bool:
        binaries = self._bench.inputs.locations
        if self._launch.uses[path].is_written:
            return False
        if node.binary or path in binaries or os.path.realpath(path) in binaries:
            return True
        is_unread = all(message.flags & layout.MESSAGE_HOLE for message in node.messages)
        return is_unread and os.access(path, os.X_OK)

    @property
    def places(self) -> list[str]:
        """The folders, and single files of the system, that a copy has to be mounted over."""
        paths = {*self._folders, *self._written, *self.nodes}
        places = {
            path
            if path in self._folders or (is_system(path) and path not in self._written)
            else posixpath.dirname(path)
            for path in paths
        } - {"/"}
        directory = self._launch.directory
        if is_system(directory) and not any(_is_under(p, directory) for p in self._written):
            places.discard(directory)
        places |= {path for path in paths if posixpath.dirname(path) == "/" and path != "/"}
        return sorted(p for p in places if not any(_is_under(p, other) for other in places))

    def write(self, root: Path) -> None:
        for folder in sorted(self._folders):
            (root / folder[1:]).mkdir(parents=True, exist_ok=True)
        for path, node in self.nodes.items():
            self.write_file(root / path[1:], node, path)
        for path in self._links if not self.needs_mounts else ():
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (root / path[1:]).symlink_to(path)

    def write_file(self, target: Path, node: Node, recorded_path: str) -> None:
        status = read_status(node.status)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            for message in node.messages:
                if id(message) in self._changed or not message.flags:
                    file.write(self.data(message))
                    continue
                end = file.tell() + message.size
                if message.flags & layout.MESSAGE_HOLE and len(node.messages) > 1:
                    _copy_unread(recorded_path, node, message, file)
                file.seek(end)
            file.truncate()
        target.chmod(stat.S_IMODE(status.mode) & 0o777 | stat.S_IRUSR)
        os.utime(target, ns=(status.seconds * 10**9 + status.nanoseconds,) * 2)

    def data(self, message: Message) -> bytes:
        if id(message) in self._changed:
            return self._changed[id(message)]
        return message.data(self._bench.recording.log)


def _copy_unread(path: str, node: Node, hole: Message, target: BinaryIO) -> None:
    """From the real file, if it is still the one that was recorded."""
    recorded = read_status(node.status)
    identity = recorded.size, recorded.seconds * 10**9 + recorded.nanoseconds
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        if ((now := os.stat(path)).st_size, now.st_mtime_ns) == identity:
            with open(path, "rb") as source:
                source.seek(hole.value)
                for done in range(0, hole.size, _CHUNK):
                    target.write(source.read(min(_CHUNK, hole.size - done)))


def path_pattern(paths: list[str] | set[str]) -> re.Pattern[str]:
    """Finds them as `PATH`, `-fPATH`, `--file=PATH`, `@PATH`, `file://PATH`, or in a list."""
    choices = "|".join(map(re.escape, sorted(paths, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?:^|(?<=^-\w)|(?<=[=:,@])|(?<=file://))(?:{choices})(?=$|[:,])")

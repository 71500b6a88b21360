"""The files of an export, and files.json, which says how the sandbox lays them out."""

import contextlib
import filecmp
import os
import posixpath
import re
import stat
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from envfuzz.engine import layout
from envfuzz.engine.runtime import CHECKER
from envfuzz.findings.export.launch import Launch
from envfuzz.findings.export.paths import Use
from envfuzz.findings.session import Session
from envfuzz.world.channels import read_status
from envfuzz.world.filesystem import normalise
from envfuzz.world.inputs import Changes
from envfuzz.world.nodes import Message, Node

_KERNEL = ("/proc/", "/sys/", "/dev/")
# Unless they are changed, the files here are taken to be on every machine that has the program.
_SYSTEM = re.compile(r"/(usr|etc|lib(64)?|s?bin|opt|run|var/(run|lib|cache)|nix|snap)/|/var/$|//")
_CHUNK = 1 << 20

Entry = dict[str, Any]


def is_kernels(path: str) -> bool:
    return f"{path}/".startswith(_KERNEL) and not path.startswith("/dev/shm/")


def is_system(path: str) -> bool:
    return bool(_SYSTEM.match(f"{path}/"))


class Files:
    """The types of its entries are described in sandbox/files.py."""

    def __init__(self, session: Session, launch: Launch, changes: Changes) -> None:
        self._session, self._launch = session, launch
        self._changed = {id(session.inputs[n].message): data for n, data in changes.data.items()}
        self._entries: dict[str, Entry] = {}
        self._contents: dict[str, Use] = {}
        self._add_directory(launch.directory)
        for path, use in launch.paths.uses.items():
            if path != "/" and not is_kernels(use.real or path):
                self._add(path, use)
        # Of some paths the recording shows only that they exist.
        folders = {str(each) for path in self._entries for each in PurePath(path).parents}
        for path, entry in self._entries.items():
            if entry["type"] == "unread" and (path in folders or self._was_directory(path)):
                entry["type"] = "directory"
        self._binaries = {}
        for binary in session.recording.manifest.binaries:
            if _is_missing(binary.path, binary.packed) or CHECKER.name in Path(binary.path).name:
                self._binaries[binary.path] = binary
                self._entries[binary.path] = {"path": binary.path, "type": "file"}
            elif not is_system(binary.path):
                self._entries.setdefault(binary.path, {"path": binary.path, "type": "needed"})

    @property
    def nodes(self) -> set[Node | None]:
        """Those whose content it holds."""
        return {use.node for use in self._contents.values()}

    def _was_directory(self, path: str) -> bool:
        surveyed = self._session.recording.survey.files.get(path)
        if surveyed and not surveyed.link:
            return stat.S_ISDIR(read_status(surveyed.status).mode)
        return os.path.isdir(path)

    def _add_directory(self, path: str) -> None:
        self._entries.setdefault(path, {"path": path, "type": "directory"})

    def _add(self, path: str, use: Use) -> None:
        binary = use.node.binary if use.node else None
        is_own = use.is_relative or not is_system(path) or use.node in self._launch.changed
        is_own |= bool(binary and _is_missing(binary, self._session.inputs.locations[binary]))
        if not (is_own or use.is_written):
            return
        uses, parent = self._launch.paths.uses, posixpath.dirname(path)
        if parent in uses and uses[parent].is_replaced and not use.existed:
            return
        if use.is_written:
            self._add_directory(parent)
        if not use.existed:
            self._entries[path] = {"path": use.spelling, "type": "absent"}
            return
        if use.link or use.real not in (None, path):
            target = use.link or use.real
            # /dev/stdin and its like lead where they should by themselves.
            if not is_kernels(path):
                self._entries[path] = {"path": use.spelling, "type": "link", "target": target}
            if not use.real:
                return
            path = use.real
        if self._contents.get(path, use).node in self._launch.changed and path in self._contents:
            return
        entry = self._describe(path, use)
        if entry and (entry["type"] == "file" or path not in self._contents):
            self._entries[path] = entry

    def _describe(self, path: str, use: Use) -> Entry | None:
        entry: Entry = {"path": use.real or use.spelling, "type": "unread"}
        node = use.node
        raw = (
            node.status if node and node.kind == layout.NODE_FILE and not use.status else use.status
        )
        status = read_status(raw) if raw else None
        if status and stat.S_ISLNK(status.mode) and node:
            status = read_status(raw := node.status)
        if status and stat.S_IMODE(status.mode):
            uid, gid = (int.from_bytes(raw[at : at + 4], "little") for at in (28, 32))
            mtime = status.seconds * 10**9 + status.nanoseconds
            entry |= {"mode": stat.S_IMODE(status.mode), "uid": uid, "gid": gid, "mtime": mtime}
        if not status:
            return entry
        if stat.S_ISDIR(status.mode):
            return entry | {"type": "directory"}
        if stat.S_ISFIFO(status.mode) and node and node.messages:
            return {"path": entry["path"], "type": "absent"}
        if not stat.S_ISREG(status.mode):
            return None
        entry["size"] = status.size
        is_code = node and (node.binary or path in self._session.inputs.locations)
        is_read = node and any(not m.flags & layout.MESSAGE_HOLE for m in node.messages)
        if node and (node in self._launch.changed or ((is_read or use.content) and not is_code)):
            self._contents[path] = use
            return entry | {"type": "file"}
        return entry | {"type": "zeros"} if use.is_written and not is_code else entry

    def write(self, root: Path) -> list[Entry]:
        """Returns the entries of files.json."""
        root.mkdir()
        for path, entry in self._entries.items():
            if entry["type"] != "file":
                continue
            # No `..` may be left, or the copy would be looked for outside the folder.
            entry["path"] = normalise("/", entry["path"])
            target = root / entry["path"][1:]
            target.parent.mkdir(parents=True, exist_ok=True)
            if path in self._binaries:
                target.write_bytes(self._binaries[path].content())
                entry |= {"mode": 0o755, "uid": 0, "gid": 0, "mtime": 0}
            else:
                self._write_content(target, self._contents[path], path)
            entry["size"] = target.stat().st_size
        return list(self._entries.values())

    def _write_content(self, target: Path, use: Use, path: str) -> None:
        assert use.node
        # What the process wrote before it started the program is in no message.
        if use.content and use.node not in self._launch.changed:
            target.write_bytes(use.content.data(0))
        else:
            self.write_file(target, use.node, path)

    def write_file(self, target: Path, node: Node, recorded_path: str) -> None:
        with target.open("wb") as file:
            for message in node.messages:
                if id(message) in self._changed or not message.flags:
                    file.write(self.data(message))
                    continue
                end = file.tell() + message.size
                if message.flags & layout.MESSAGE_HOLE and len(node.messages) > 1:
                    _copy_unread(recorded_path, node, message, file)
                file.seek(end)
            file.truncate()

    def change(self, message: Message, data: bytes) -> None:
        self._changed[id(message)] = data

    def data(self, message: Message) -> bytes:
        if id(message) in self._changed:
            return self._changed[id(message)]
        return message.data(self._session.recording.log)


def _is_missing(path: str, copy: Path | None) -> bool:
    """Whether only the copy that `pack` made is the binary that was recorded."""
    if not copy or copy == Path(path):
        return False
    return not os.access(path, os.R_OK) or not filecmp.cmp(path, copy, shallow=False)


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

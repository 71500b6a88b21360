"""Noticing that the program opens, makes, changes or removes one of the export's canary files."""

from __future__ import annotations

import json
import os
import struct
from pathlib import Path

from .syscalls import SYS_INOTIFY_ADD_WATCH, SYS_INOTIFY_INIT1, syscall

_ALL_EVENTS = 0xFFF
_EVENT = struct.Struct("iIII")


class Canaries:
    def __init__(self, export: Path) -> None:
        """Once the sandbox's root has been entered."""
        entries = json.loads((export / "files.json").read_text())["files"]
        self.touched: str | None = None
        self.fd = syscall(SYS_INOTIFY_INIT1, os.O_NONBLOCK | os.O_CLOEXEC, about="inotify")
        self._paths: dict[tuple[int, bytes], str] = {}
        for path in (Path(entry["path"]) for entry in entries if entry.get("is_canary")):
            if path.exists():
                path.chmod(0o777)
            watch = syscall(
                SYS_INOTIFY_ADD_WATCH, self.fd, str(path.parent), _ALL_EVENTS, about=str(path)
            )
            self._paths[watch, os.fsencode(path.name)] = str(path)

    def read(self) -> bool:
        events, at = os.read(self.fd, 1 << 16), 0
        while at < len(events):
            watch, _, _, size = _EVENT.unpack_from(events, at)
            name = events[at + _EVENT.size : (at := at + _EVENT.size + size)].rstrip(b"\0")
            self.touched = self.touched or self._paths.get((watch, name))
        return True

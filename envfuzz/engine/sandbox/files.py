"""Putting an export's files at their recorded paths, as files.json lists them.

| type      | the path becomes                                                |
|-----------|-----------------------------------------------------------------|
| file      | its copy in files/                                              |
| zeros     | `size` zero bytes: the program only writes to it                |
| unread    | what this machine has there, or else `size` zero bytes          |
| directory | what this machine has there, or else an empty folder            |
| link      | a symbolic link to `target`, unless it leads there already      |
| absent    | nothing                                                         |
| needed    | what this machine has there, even in /tmp                       |

An entry with `is_canary` is watched: see canaries.py.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .mounts import Root, set_status

_CHUNK = 1 << 16

_Entry = dict[str, Any]


def resolved(path: object) -> Path:
    return Path(os.path.realpath(str(path)))


def _place_of(entry: _Entry) -> Path:
    """A link is replaced if it is the entry itself, and followed if it only leads there."""
    path = Path(entry["path"])
    return (
        resolved(path.parent) / path.name if entry["type"] in ("link", "absent") else resolved(path)
    )


def _replaces(place: Path, entry: _Entry) -> bool:
    if entry["type"] == "link":
        return resolved(place) != resolved(place.parent / entry["target"])
    if entry["type"] == "directory":
        return not os.path.isdir(place)
    if entry["type"] in ("unread", "absent"):
        return os.path.lexists(place) is (entry["type"] == "absent")
    return bool(entry["type"] != "needed")


def make_root(export: Path, size: int, needed: Iterable[Path]) -> Root:
    """With room for the files, and `size` bytes more."""
    entries = json.loads((export / "files.json").read_text())["files"]
    places = {_place_of(entry): entry for entry in entries}
    new = {place: entry for place, entry in places.items() if _replaces(place, entry)}
    folders = [place for place, entry in places.items() if entry["type"] == "directory"]
    root = Root(
        size + sum(entry.get("size", 0) for entry in new.values() if entry["type"] == "file"),
        needed=[*needed, *places, *(Path(entry["path"]) for entry in entries)],
        rebuilt=[*folders, *(place.parent for place in new)],
        omitted=new,
    )
    made = {place: entry for place, entry in new.items() if entry["type"] != "absent"}
    # Links come last, so that nothing is made through one.
    for place, entry in sorted(made.items(), key=lambda each: each[1]["type"] == "link"):
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        _make(root / place, entry, export / "files" / entry["path"].lstrip("/"))
    for place in {*folders, *made}:
        if "mode" in (entry := places[place]):
            set_status(root / place, entry["mode"], entry["uid"], entry["gid"], entry["mtime"])
    return root


def _make(target: Path, entry: _Entry, content: Path) -> None:
    if entry["type"] == "directory":
        target.mkdir(exist_ok=True)
    elif os.path.lexists(target):
        return
    elif entry["type"] == "link":
        target.symlink_to(entry["target"])
    elif entry["type"] == "file":
        with content.open("rb") as source, target.open("xb") as copy:
            while chunk := source.read(_CHUNK):
                copy.write(chunk) if chunk.strip(b"\0") else copy.seek(len(chunk), os.SEEK_CUR)
            copy.truncate()
    else:
        with target.open("xb") as blank:
            blank.truncate(entry.get("size", 0))

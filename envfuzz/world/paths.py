"""The nodes that the calls with a path give rise to. See filesystem.py."""

import errno
import os
import stat

from envfuzz.engine import layout
from envfuzz.engine.tables import Call
from envfuzz.world.channels import Channel, Descriptors, read_status
from envfuzz.world.events import AT_FDCWD, AT_SYMLINK_NOFOLLOW, Event
from envfuzz.world.filesystem import normalise
from envfuzz.world.nodes import Node
from envfuzz.world.process import Process
from envfuzz.world.status import status_from_statx

OPENS = ("open", "openat", "openat2", "creat")

_AT_REMOVEDIR = 0x200
_RENAME_EXCHANGE = 2
# Where each kind of stat has its flags, and its result.
STATS = {"stat": (None, 1), "lstat": (None, 1), "newfstatat": (3, 2), "statx": (2, 4)}
_ABSENCES = (-errno.ENOENT, -errno.ENOTDIR)


def paths_of(process: Process, descriptors: Descriptors, event: Event, call: Call) -> list[str]:
    """The call's paths, absolute. One that stands for its descriptor is left out."""
    paths = []
    for index, argument in enumerate(call.arguments):
        if argument.type != layout.ARGUMENT_PATH or not (given := event.string(index)):
            continue
        base: str | None = process.files.directory
        has_dirfd = index and call.arguments[index - 1].type == layout.ARGUMENT_DIRFD
        if has_dirfd and event.integer(index - 1) != AT_FDCWD and not given.startswith("/"):
            channel = descriptors.channel(event, index - 1)
            base = process.node_of(channel).target if channel else None
        if base:
            paths.append(normalise(base, given))
    return paths


def open_flags(event: Event, name: str) -> int:
    if name == "creat":
        return os.O_CREAT | os.O_WRONLY | os.O_TRUNC
    if name == "openat2":
        return int.from_bytes(event.data(2)[:8], "little")
    return event.args[1 if name == "open" else 2]


def learn_open(process: Process, channel: Channel, path: str, flags: int) -> Node:
    files, existed = process.files, process.files.current(path)
    if flags & os.O_TRUNC and existed in files.images:
        assert existed
        files.images[existed].truncate(0)
    node = process.node_of(channel)
    node.opened_as = node.opened_as or path
    if flags & os.O_TMPFILE == os.O_TMPFILE:
        files.vague(path, layout.NODE_DIRECTORY)
    elif flags & os.O_CREAT and not existed and node in files.images and not channel.status.size:
        files.images[node].truncate(0)
        files.make(path, node)
    else:
        files.observe(path, node)
        if (
            channel.path.startswith("/")
            and channel.path != path
            and not files.current(channel.path)
        ):
            files.observe(channel.path, node)
    return node


def learn_paths(process: Process, event: Event, name: str, paths: list[str]) -> None:
    files, path = process.files, paths[0]
    if event.failed:
        only_looks = name in STATS or name.startswith(("access", "faccess", "readlink", "exec"))
        opens = name in OPENS and not open_flags(event, name) & (os.O_CREAT | os.O_DIRECTORY)
        if event.result in _ABSENCES and (only_looks or opens):
            files.observe(path, event.result)
        elif event.result == -errno.EEXIST and name.startswith("mkdir"):
            files.vague(path, layout.NODE_DIRECTORY)
        elif event.result in (-errno.EEXIST, -errno.EINVAL) and name.startswith(
            ("open", "readlink")
        ):
            files.vague(path)
    elif name in STATS:
        _learn_status(process, event, name, path)
    elif name.startswith("readlink"):
        files.observe_link(path).target = os.fsdecode(event.data(1 + name.endswith("at")))
    elif name.startswith("mkdir"):
        node = process.new_node(layout.NODE_DIRECTORY, path)
        node.target = path
        files.make(path, node)
    elif name.startswith("symlink"):
        files.make(path, -errno.ENOENT, process.new_node(layout.NODE_LINK, path))
    elif name in ("unlink", "unlinkat", "rmdir"):
        is_directory = name == "rmdir" or (name == "unlinkat" and event.args[2] & _AT_REMOVEDIR)
        files.remove(path, layout.NODE_DIRECTORY if is_directory else layout.NODE_FILE)
    elif name.startswith("rename") and len(paths) == 2:
        moved = files.remove(path, layout.NODE_FILE)
        if name == "renameat2" and event.args[4] & _RENAME_EXCHANGE:
            files.make(path, files.remove(paths[1], layout.NODE_FILE).node)
        files.make(paths[1], moved.node, moved.link)
    elif name in ("link", "linkat"):
        files.make(paths[-1], files.vague(path))
    elif name == "chdir":
        files.directory = files.vague(path, layout.NODE_DIRECTORY).target or path
    elif name == "truncate" and (node := files.vague(path)) in files.images:
        files.images[node].truncate(event.args[1])
    elif name not in OPENS:
        files.vague(path)


def status_of(event: Event, name: str) -> bytes:
    """What one of STATS has returned, as a struct stat."""
    raw = event.data(STATS[name][1])
    return status_from_statx(raw) if name == "statx" else raw


def _learn_status(process: Process, event: Event, name: str, path: str) -> None:
    flags_index, raw = STATS[name][0], status_of(event, name)
    follows = not (
        event.args[flags_index] & AT_SYMLINK_NOFOLLOW if flags_index else name == "lstat"
    )
    node = process.files.node_for(raw, path, follows)
    if stat.S_ISLNK(read_status(raw).mode):
        process.files.observe_link(path, node)
    else:
        process.files.observe(path, node)

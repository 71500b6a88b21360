"""What each call shows of the tree of directories."""

import errno
import os
import posixpath
import socket
import stat
import struct

from envfuzz.engine import layout
from envfuzz.engine.tables import Call
from envfuzz.world.channels import Channel, Descriptors, read_status
from envfuzz.world.events import AT_FDCWD, AT_SYMLINK_NOFOLLOW, Event
from envfuzz.world.nodes import Node
from envfuzz.world.paths import OPENS, STATS, open_flags, status_of
from envfuzz.world.process import Process
from envfuzz.world.tree import MISSING, File, Place

_AT_SYMLINK_FOLLOW = 0x400
_RENAME_EXCHANGE = 2
_ENTRY = struct.Struct("<Q8xHB")
_MAKERS = ("mkdir", "mkdirat", "mknod", "mknodat", "symlink", "symlinkat", "bind")
_REMOVERS = ("unlink", "unlinkat", "rmdir")
_TWO_NAMES = ("rename", "renameat", "renameat2", "link", "linkat")
_NEVER_FOLLOW = {*_MAKERS, *_REMOVERS, *_TWO_NAMES, "lstat", "lchown", "readlink", "readlinkat"}
_NEVER_FOLLOW |= {f"l{verb}xattr" for verb in ("get", "set", "list", "remove")}
# Which argument has AT_SYMLINK_NOFOLLOW.
_FLAGS = {
    "newfstatat": 3,
    "statx": 2,
    "faccessat2": 3,
    "fchownat": 4,
    "utimensat": 3,
    "fchmodat2": 3,
}

_Path = tuple[File, str]


def _paths(process: Process, descriptors: Descriptors, event: Event, call: Call) -> list[_Path]:
    """Each with the directory that it starts from. None at all, if one of those is not known."""
    tree, paths = process.tree, []
    if call.name in ("bind", "connect"):
        is_named = event.data(1)[:2] == socket.AF_UNIX.to_bytes(2, "little") and event.string(
            1, start=2
        )
        return [(tree.directory, event.string(1, start=2))] if is_named else []
    for index, argument in enumerate(call.arguments):
        if argument.type != layout.ARGUMENT_PATH:
            continue
        base, given = tree.directory, event.string(index)
        has_dirfd = index and call.arguments[index - 1].type == layout.ARGUMENT_DIRFD
        if has_dirfd and event.integer(index - 1) != AT_FDCWD and not given.startswith("/"):
            if not (opened := process.opened.get(descriptors.channel(event, index - 1))):
                return []
            base = opened
        paths.append((base, given))
    return paths if paths and paths[-1][1] else []


def _follows(event: Event, name: str) -> bool:
    if name in OPENS:
        flags = open_flags(event, name)
        return not flags & os.O_NOFOLLOW and bool(~flags & (os.O_CREAT | os.O_EXCL))
    if name in _FLAGS:
        return not event.args[_FLAGS[name]] & AT_SYMLINK_NOFOLLOW
    return name not in _NEVER_FOLLOW


def learn_lookups(process: Process, descriptors: Descriptors, event: Event, call: Call) -> None:
    """Of an open that succeeds, `learn_opened` has the descriptor to go by."""
    paths, name, tree = _paths(process, descriptors, event, call), call.name, process.tree
    if paths and event.failed:
        _learn_failure(process, event, name, paths)
    elif name in _TWO_NAMES and len(paths) == 2:
        _learn_move(process, event, name, *paths)
    elif (
        paths
        and name not in OPENS
        and (place := tree.locate(*paths[0], _follows(event, name), True))
    ):
        _learn_success(process, event, name, place)


def is_on_own_file(process: Process, descriptors: Descriptors, event: Event, call: Call) -> bool:
    """Whether a path of the call leads to a file that the process made, or into its directory."""
    for path in _paths(process, descriptors, event, call):
        place = process.tree.locate(*path, _follows(event, call.name), False)
        if place and (place.directory.is_own or (place.file and place.file.is_own)):
            return True
    return False


def _learn_success(process: Process, event: Event, name: str, place: Place) -> None:
    tree = process.tree
    if name in STATS:
        raw = status_of(event, name)
        tree.see(place, stat.S_IFMT(read_status(raw).mode), process.files.node_with(raw), raw)
    elif name.startswith("readlink"):
        link, room = tree.see(place, stat.S_IFLNK), event.args[2 + name.endswith("at")]
        text = os.fsdecode(event.data(1 + name.endswith("at")))
        if event.result < room % 2**32 and link.text != text:
            (tree.replace(place, stat.S_IFLNK) if link.text else link).text = text
    elif name.startswith("symlink"):
        tree.make(place, stat.S_IFLNK).text = event.string(0)
    elif name.startswith("mknod"):
        tree.make(place, stat.S_IFMT(event.args[1 + name.endswith("at")] % 2**16) or stat.S_IFREG)
    elif name in _MAKERS:
        tree.make(place, stat.S_IFSOCK if name == "bind" else stat.S_IFDIR)
    elif name in _REMOVERS:
        is_directory = name == "rmdir" or (name == "unlinkat" and event.integer(2))
        file = tree.see(place, stat.S_IFDIR if is_directory else 0)
        if is_directory:
            tree.finish_listing(file, set(), tree.time)
        file.links_made -= not file.status
        tree.put(place, MISSING)
    elif name == "chdir":
        tree.directory = tree.see(place, stat.S_IFDIR)
    elif name == "chroot":
        tree.root = tree.see(place, stat.S_IFDIR)
    else:
        tree.see(place, stat.S_IFSOCK if name == "connect" else 0)


def _learn_move(process: Process, event: Event, name: str, old: _Path, new: _Path) -> None:
    tree, follows = process.tree, name == "linkat" and bool(event.args[4] & _AT_SYMLINK_FOLLOW)
    source = tree.locate(*old, follows, True) if old[1] else None
    if not (target := tree.locate(*new, False, True)):
        return
    file = tree.see(source) if source else File(stat.S_IFREG)
    if name.startswith("link"):
        file.links_made += not file.status
        tree.observe(target, MISSING)
    elif source and target.file is not file:
        exchanges = name == "renameat2" and event.args[4] & _RENAME_EXCHANGE
        tree.put(source, tree.see(target) if exchanges else MISSING)
    tree.put(target, file)


def _learn_failure(process: Process, event: Event, name: str, paths: list[_Path]) -> None:
    tree, error, (base, path) = process.tree, -event.result, paths[-1]
    creates = name in _MAKERS or (name in OPENS and open_flags(event, name) & os.O_CREAT)
    is_there = {errno.EEXIST: 0, errno.EISDIR: stat.S_IFDIR}
    is_there |= {errno.EINVAL: 0} if name.startswith("readlink") and event.integer(2) else {}
    is_there |= {errno.ELOOP: stat.S_IFLNK} if name in OPENS and not _follows(event, name) else {}
    is_there |= {
        errno.ECONNREFUSED: stat.S_IFSOCK,
        errno.EADDRINUSE: 0,
        errno.ENOTEMPTY: stat.S_IFDIR,
    }
    if error in is_there:
        place = tree.locate(base, path, _follows(event, name), True)
        if place and not (place.file and not place.file.is_assumed) and not path.endswith("/"):
            tree.see(place, is_there[error] or (stat.S_IFDIR if name.startswith("mkdir") else 0))
    elif error == errno.ENOENT and not name.startswith("exec"):
        if len(paths) == 2:
            source = tree.locate(*paths[0], False, False)
            creates = bool(source and source.file)
            base, path = paths[creates]
        path = posixpath.dirname(path.rstrip("/")) if creates else path
        place = (
            tree.locate(base, path, bool(creates) or _follows(event, name), False) if path else None
        )
        # Making a name can also fail for a slash at its end, or in a directory that is gone.
        if place and not (creates and place.file and not place.file.is_assumed):
            tree.observe(place, MISSING)
    elif error == errno.ENOTDIR and len(paths) == 1:
        place = tree.locate(base, path, _follows(event, name), False)
        if place and place.name not in place.directory.present and place.name != ".":
            # It is the last component that is no directory, if the call wanted one.
            if name in ("chdir", "rmdir") or (
                name in OPENS and open_flags(event, name) & os.O_DIRECTORY
            ):
                tree.see(place)
            elif place.directory.is_assumed:
                place.directory.is_assumed, place.directory.type = False, stat.S_IFREG


def learn_opened(
    process: Process,
    descriptors: Descriptors,
    event: Event,
    call: Call,
    channel: Channel,
    node: Node,
) -> None:
    tree, flags = process.tree, open_flags(event, call.name)
    paths = _paths(process, descriptors, event, call)
    place = tree.locate(*paths[0], _follows(event, call.name), True) if paths else None
    kind = stat.S_IFMT(channel.status.mode)
    if not place:
        learn_inherited(process, channel, channel.path if kind == stat.S_IFDIR else "")
    elif flags & os.O_TMPFILE == os.O_TMPFILE:
        tree.see(place, stat.S_IFDIR)
    elif (
        flags & os.O_CREAT
        and kind == stat.S_IFREG
        and not channel.status.size
        and (flags & os.O_EXCL or not place.file)
    ):
        process.opened[channel] = tree.make(place, kind, node)
    else:
        process.opened[channel] = tree.see(place, kind, node, node.status)


def learn_inherited(process: Process, channel: Channel, path: str) -> None:
    """A descriptor that the process got from another, and the path that it then had."""
    node, tree = process.node_of(channel), process.tree
    node.path = node.path or path
    if path.startswith("/") and not path.endswith(" (deleted)"):
        place = Place(tree.directory_at(posixpath.dirname(path)), posixpath.basename(path) or ".")
        process.opened[channel] = tree.see(
            place, stat.S_IFMT(channel.status.mode), node, node.status
        )


def learn_listing(process: Process, event: Event, channel: Channel) -> None:
    directory, tree, data = process.opened.get(channel), process.tree, event.data(1)
    if not directory or directory.type != stat.S_IFDIR:
        return
    began, names = process.listings.setdefault(channel, (event.time, set()))
    offset = 0
    while offset < len(data):
        inode, size, kind = _ENTRY.unpack_from(data, offset)
        name = os.fsdecode(data[offset + _ENTRY.size : offset + size].split(b"\0")[0])
        seen, offset = directory.present.get(name), offset + max(size, 1)
        names.add(name)
        # The kernel may list a name that the process has removed since it began the listing.
        if name not in (".", "..") and not (seen and seen.since > began):
            file = tree.see(Place(directory, name), kind << 12)
            file.inode = file.inode or inode
    if not data and "." in names:
        tree.finish_listing(directory, names, began)
    if not data:
        del process.listings[channel]

"""struct stat, as the log and the runtime have it."""

import os
import struct

from envfuzz.engine import layout

_STAT = struct.Struct("<QQQIII4xQqqq6q24x")
_STATX = struct.Struct("<4xI8xIIIH2xQQQ8xqI4x16xqI4xqI4xIIII")
_LINKS = slice(16, 24)


def made_up_status(mode: int, inode: int = 0, special: int = 0) -> bytes:
    return _STAT.pack(1, inode, 1, mode, 0, 0, special, 0, layout.PAGE, 0, *[0] * 6)


def packed_status(s: os.stat_result) -> bytes:
    times = (
        n for time in (s.st_atime_ns, s.st_mtime_ns, s.st_ctime_ns) for n in divmod(time, 10**9)
    )
    fields = s.st_dev, s.st_ino, s.st_nlink, s.st_mode, s.st_uid, s.st_gid, s.st_rdev, s.st_size
    return _STAT.pack(*fields, s.st_blksize, s.st_blocks, *times)


def status_from_statx(raw: bytes) -> bytes:
    block, links, user, group, mode, inode, size, blocks, *rest = _STATX.unpack_from(raw)
    accessed, changed, modified = rest[0:2], rest[2:4], rest[4:6]
    special, device = os.makedev(*rest[6:8]), os.makedev(*rest[8:10])
    fields = device, inode, links, mode, user, group, special, size, block, blocks
    return _STAT.pack(*fields, *accessed, *modified, *changed)


def with_more_links(raw: bytes, change: int) -> bytes:
    links = max(int.from_bytes(raw[_LINKS], "little") + change, 1)
    return raw[: _LINKS.start] + links.to_bytes(8, "little") + raw[_LINKS.stop :]

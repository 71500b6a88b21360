"""A root folder that shows the machine's files, and keeps every write in memory.

Most folders are overlay mounts. That also cuts off the machine's sockets and FIFOs, which a
read-only bind mount would leave usable. A folder is instead rebuilt in tmpfs, entry by entry, if
it has a mount below it, which overlayfs refuses, or if files are to be put into it.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import re
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from .syscalls import SYS_MOUNT, SYS_PIVOT_ROOT, SYS_UMOUNT2, syscall

# bubblewrap's /dev is a tmpfs, and so the one place where a folder can be made.
_STAGE = Path("/dev/.sandbox")
_KERNEL = {Path("/proc"), Path("/sys"), Path("/dev/pts")}
# These show only those of their entries that lead to something which is needed.
_PRIVATE = {Path("/tmp"), Path("/dev/shm")}
_MS_RDONLY, _MS_NOSUID, _MS_NODEV, _MS_NOEXEC = 1, 2, 4, 8
_MS_REMOUNT, _MS_BIND, _MS_REC, _MNT_DETACH = 0x20, 0x1000, 0x4000, 2
# A file of a rebuilt folder is copied, so that it can be written. A larger one is read-only.
_COPIED_FILE_LIMIT, _COPIED_LIMIT = 256 << 10, 256 << 20


def _with_parents(paths: Iterable[Path]) -> set[Path]:
    return {each for path in paths for each in (path, *path.parents)}


def _mount(source: object, target: Path, kind: str, flags: int, options: str = "") -> None:
    syscall(SYS_MOUNT, str(source), str(target), kind, flags, options, about=f"mounting {target}")


def _bind_read_only(source: Path, target: Path) -> None:
    _mount(source, target, "", _MS_BIND | _MS_REC)
    kept = os.statvfs(target).f_flag & (_MS_NOSUID | _MS_NODEV | _MS_NOEXEC)
    _mount("", target, "", _MS_REMOUNT | _MS_BIND | _MS_RDONLY | kept)


def _mount_points() -> list[Path]:
    rows = Path("/proc/self/mountinfo").read_bytes().splitlines()
    names = (re.sub(rb"\\(\d{3})", lambda m: bytes([int(m[1], 8)]), r.split()[4]) for r in rows)
    return [Path(os.fsdecode(name)) for name in names]


def set_status(path: Path, mode: int, uid: int, gid: int, mtime: int) -> None:
    """A user who is not root owns every copy, and gets the rights that others had."""
    try:
        os.chown(path, uid, gid)
    except OSError:
        if os.geteuid() not in (0, uid):
            mode = mode & ~0o700 | (mode & 0o007) << 6
    path.chmod(stat.S_IMODE(mode))
    os.utime(path, ns=(mtime, mtime))


class Root:
    def __init__(
        self,
        size: int,
        *,
        needed: Iterable[Path] = (),
        rebuilt: Iterable[Path] = (),
        omitted: Iterable[Path] = (),
        shared: Iterable[Path] = (),
    ) -> None:
        """`size` bytes can be written. `shared` paths stay as bubblewrap has mounted them.

        Every path is absolute, and leads through no symbolic link.
        """
        self._shared, self._omitted = _KERNEL | set(shared), {_STAGE, *omitted}
        # An overlay cannot copy up a folder of another user's, so /var/tmp has to be one itself.
        self._rebuilt = _with_parents([*rebuilt, *_PRIVATE, Path("/var")])
        self._needed = _with_parents([*needed, *self._shared]) | self._rebuilt
        self._rebuilt |= _with_parents(p.parent for p in (*_mount_points(), *self._shared))
        self._numbers, self._copied = itertools.count(), 0
        _STAGE.mkdir()
        _mount("tmpfs", _STAGE, "tmpfs", _MS_NOSUID | _MS_NODEV, f"size={size + _COPIED_LIMIT}")
        self._top = _STAGE / "root"
        self._add(Path("/"))

    def __truediv__(self, path: Path) -> Path:
        """Where a path of the sandbox is until `enter`."""
        return self._top / path.relative_to("/")

    def enter(self) -> None:
        """Afterwards no path leads to the machine's own files."""
        # Root could otherwise change the settings of the machine's kernel.
        for entry in (self / Path("/proc")).iterdir():
            if not entry.name.isdigit() and not entry.is_symlink():
                _bind_read_only(entry, entry)
        _mount(self._top, self._top, "", _MS_BIND | _MS_REC)
        os.chdir(self._top)
        syscall(SYS_PIVOT_ROOT, ".", ".", about="pivot_root")
        syscall(SYS_UMOUNT2, ".", _MNT_DETACH, about="leaving the machine's files")
        os.chdir("/")

    def _add(self, path: Path) -> None:
        status, target = path.lstat(), self / path
        if stat.S_ISLNK(status.st_mode):
            target.symlink_to(os.readlink(path))
        elif path in self._shared:
            target.mkdir() if stat.S_ISDIR(status.st_mode) else target.touch()
            _mount(path, target, "", _MS_BIND | _MS_REC)
        elif stat.S_ISDIR(status.st_mode):
            target.mkdir()
            (self._rebuild if path in self._rebuilt else self._overlay)(path, status)
        elif self._is_copied(path, status):
            shutil.copyfile(path, target)
            _copy_status(target, status)
        elif stat.S_ISREG(status.st_mode) or stat.S_ISCHR(status.st_mode):
            target.touch()
            _bind_read_only(path, target)

    def _is_copied(self, path: Path, status: os.stat_result) -> bool:
        if not stat.S_ISREG(status.st_mode) or not 0 <= status.st_size <= _COPIED_FILE_LIMIT:
            return False
        self._copied += status.st_size + 4096
        return self._copied < _COPIED_LIMIT and os.access(path, os.R_OK)

    def _rebuild(self, path: Path, status: os.stat_result) -> None:
        is_listed = path not in _PRIVATE and os.access(path, os.R_OK)
        entries = path.iterdir() if is_listed else (p for p in self._needed if p.parent == path)
        for entry in set(entries) - self._omitted - {path}:
            # Other processes go on making and removing files meanwhile.
            with contextlib.suppress(FileNotFoundError):
                if os.path.lexists(entry):
                    self._add(entry)
        _copy_status(self / path, status)

    def _overlay(self, path: Path, status: os.stat_result) -> None:
        upper, work = (_STAGE / str(next(self._numbers)) for _ in range(2))
        upper.mkdir()
        work.mkdir()
        _copy_status(upper, status)
        # Through /proc, since a comma or a colon in the path would end the option.
        lower = os.open(path, os.O_PATH)
        options = f"lowerdir=/proc/self/fd/{lower},upperdir={upper},workdir={work},userxattr"
        try:
            _mount("overlay", self / path, "overlay", _MS_NOSUID | _MS_NODEV, options)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EACCES):
                raise OSError(error.errno, error.strerror, "mounting overlayfs") from None
            # Some file systems, such as FAT, cannot lie under an overlay.
            _bind_read_only(path, self / path)
        finally:
            os.close(lower)


def _copy_status(path: Path, status: os.stat_result) -> None:
    set_status(path, status.st_mode, status.st_uid, status.st_gid, status.st_mtime_ns)

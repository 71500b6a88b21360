"""Finding the glibc that a program runs on."""

from pathlib import Path

from envfuzz.engine.binaries import read_elf
from envfuzz.instrument.linkage import Linkage

LIBC = "libc.so.6"
# Until 2.34 these made system calls of their own.
_COMPANIONS = ("libpthread.so.0", "librt.so.1")


def system_folder() -> Path:
    """Where the distribution keeps glibc: beside the real file of its loader."""
    return (read_elf(Path("/proc/self/exe")).loader or Path("/lib64/ld.so")).resolve().parent


def libc_of(program: Linkage) -> Path | None:
    """A libc works only with the loader that it was built with. None: it has no glibc."""
    if not program.loader:
        return None
    folders = [*map(Path, program.folders), program.loader.resolve().parent]
    return next((folder / LIBC for folder in folders if (folder / LIBC).is_file()), None)


def companions(libc: Path) -> list[Path]:
    """The other parts of this glibc whose syscalls need patching."""
    if b"\0GLIBC_2.34\0" in libc.read_bytes():
        return []
    return [libc.with_name(name) for name in _COMPANIONS if libc.with_name(name).is_file()]

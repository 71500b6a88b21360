"""Runs a command in namespaces where copies of files lie over the real ones.

What the command writes there is thrown away, and no other process sees any of it. The rest of the
machine is as open to it as ever: this is not a sandbox.
"""

import argparse
import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import stat
import struct
import subprocess
import sys
from pathlib import Path

NEW_MOUNTS, NEW_USER, NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
BIND, RECURSIVE, PRIVATE = 0x1000, 0x4000, 0x40000
SET_FLAGS, SET_ADDRESS, UP = 0x8914, 0x8916, 1
FAILURE = 125

libc = ctypes.CDLL(None, use_errno=True)


def require(result: int, what: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)


def mount(source: str, target: str, kind: str, flags: int = 0, options: str = "") -> None:
    texts = map(os.fsencode, (source, target, kind))
    require(libc.mount(*texts, ctypes.c_ulong(flags), options.encode()), f"cannot cover {target}")


def enter(namespaces: int) -> None:
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(namespaces):
        require(libc.unshare(namespaces | NEW_USER), "cannot make a user namespace")
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    mount("none", "/", "none", RECURSIVE | PRIVATE)


def handle(path: Path) -> str:
    """A name that outlasts mounts, and has no comma in it."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def cover(files: Path, places: list[Path], hidden: list[Path]) -> None:
    """A place that this machine lacks comes with the nearest folder that it has."""
    present = {next(p for p in (place, *place.parents) if p.exists()) for place in places}
    if Path("/") in present:
        raise OSError(0, "make it first", str(next(p for p in places if not p.exists())))
    kept = os.open(files, os.O_RDONLY)
    mount("tmpfs", str(files), "tmpfs")
    copies = files / "copies"
    command = ["cp", "-R", "--preserve=mode,timestamps", f"/proc/self/fd/{kept}/.", str(copies)]
    subprocess.run(command, pass_fds=[kept], check=True)
    for path in filter(os.path.lexists, hidden):
        # To an overlay, this device says that there is no such file.
        (whiteout := copies / path.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        os.mknod(whiteout, stat.S_IFCHR, 0)
    mounts = []
    for number, place in enumerate(p for p in present if not present & set(p.parents)):
        copy = copies / place.relative_to("/")
        if not place.is_dir():
            mounts.append((handle(copy), str(place), "none", BIND, ""))
            continue
        copy.mkdir(parents=True, exist_ok=True)
        for folder, _, _ in os.walk(copy):
            resemble(Path(folder), "/" / Path(folder).relative_to(copies))
        (work := files / str(number)).mkdir()
        layers = f"lowerdir={handle(place)},upperdir={handle(copy)},workdir={handle(work)}"
        mounts.append(("overlay", str(place), "overlay", 0, layers + ",userxattr"))
    for each in mounts:
        mount(*each)


def resemble(copy: Path, real: Path) -> None:
    """A server that gives up root has to be let in where it was before."""
    if real.is_dir():
        status = real.stat()
        copy.chmod(status.st_mode | 0o700)
        with contextlib.suppress(OSError):
            os.chown(copy, status.st_uid, status.st_gid)


def take_addresses(hosts: list[str]) -> None:
    with socket.socket() as control:
        fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    for number, host in enumerate(hosts):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        raw = socket.inet_pton(family, host)
        if family == socket.AF_INET6:
            request = struct.pack("16sIi", raw, 128, socket.if_nametoindex("lo"))
        else:
            request = struct.pack("16sH2x4s16x", b"lo:%d" % number, family, raw)
        with socket.socket(family) as control:
            fcntl.ioctl(control, SET_ADDRESS, request)
    with contextlib.suppress(OSError):
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, help="mirrors the paths of the machine")
    parser.add_argument("--directory", default="/", help="where the command runs")
    parser.add_argument("--cover", type=Path, action="append", default=[], metavar="PATH")
    parser.add_argument("--hide", type=Path, action="append", default=[], metavar="PATH")
    parser.add_argument("--host", action="append", default=[], help="becomes a local address")
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, command = parser.parse_args(sys.argv[1:end]), sys.argv[end + 1 :]
    if not command:
        parser.error("the command has to follow --")
    try:
        enter(NEW_MOUNTS | NEW_NETWORK * bool(options.host))
        if options.host:
            take_addresses(options.host)
        cover(options.files, options.cover, options.hide)
        os.chdir(options.directory)
        # Python ignores these, and the command would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvp(command[0], command)
    except OSError as error:
        print(f"isolate.py: {ascii(error.filename)[1:-1]}: {error.strerror}", file=sys.stderr)
    except subprocess.CalledProcessError:
        print("isolate.py: cannot copy the files", file=sys.stderr)
    sys.exit(FAILURE)


if __name__ == "__main__":
    main()

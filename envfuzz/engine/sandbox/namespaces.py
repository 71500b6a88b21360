"""Starting bubblewrap, and the network and capabilities of what runs in it."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .syscalls import SYS_CAPSET, syscall

SCRIPT = [sys.executable, "-I", "-S", "-B", str(Path(__file__).parent)]
"""Runs `commands.main`."""

_NAMESPACES = ["--unshare-user", "--unshare-net", "--die-with-parent", "--cap-add", "ALL"]
_DEVICES = ["--dev", "/dev", "--ro-bind-try", "/dev/shm", "/dev/shm", "--proc", "/proc"]
_SIOCSIFFLAGS, _SIOCSIFADDR, _IFF_UP = 0x8914, 0x8916, 1
_SYS_SHMGET, _SYS_SECCOMP = 29, 317
_SECCOMP_SET_MODE_FILTER, _SECCOMP_RET_ERRNO, _SECCOMP_RET_ALLOW = 1, 0x50000, 0x7FFF0000
_CAPABILITY_VERSION = 0x20080522
# CAP_CHOWN to CAP_IPC_OWNER, CAP_SYS_CHROOT, CAP_SYS_NICE, CAP_SYS_RESOURCE and CAP_AUDIT_WRITE:
# what a server that starts as root uses. Mounting and tracing would lead out of the sandbox.
_SERVER_CAPABILITIES = sum(1 << bit for bit in (*range(16), 18, 23, 24, 29))


def start_bubblewrap(
    options: Sequence[str], command: Sequence[str], pass_fds: Sequence[int] = (), **streams: Any
) -> subprocess.Popen[bytes]:
    """The machine is read-only there, and the command has every capability in its namespaces."""
    if not (bwrap := shutil.which("bwrap")):
        raise OSError(0, "bwrap is not installed: install the package bubblewrap")
    (info, their_info), (their_block, block) = os.pipe(), os.pipe()
    with open(info, "rb") as facts, open(block, "wb"):
        try:
            handshake = ["--info-fd", str(their_info), "--userns-block-fd", str(their_block)]
            arguments = [*_NAMESPACES, *handshake, "--ro-bind", "/", "/", *options, *_DEVICES]
            process = subprocess.Popen(
                [bwrap, *arguments, "--chdir", "/", "--", *command],
                pass_fds=[their_info, their_block, *pass_fds],
                **streams,
            )
        finally:
            os.close(their_info)
            os.close(their_block)
        # If there is nothing to read it has failed, and says why.
        if text := facts.read():
            child = json.loads(text)["child-pid"]
            try:
                _map_ids(Path(f"/proc/{child}"))
            except OSError as error:
                # Its child would wait for ever if bubblewrap itself were killed.
                os.kill(child, signal.SIGKILL)
                with process:
                    os.write(block, b"\n")
                raise OSError(error.errno, f"cannot map user ids: {error.strerror}") from None
    return process


def _map_ids(process: Path) -> None:
    """Root gets every id, so that a server can give root up. bubblewrap would map only one."""
    is_root = os.geteuid() == 0
    if not is_root:
        (process / "setgroups").write_text("deny")
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        rows = [row.split() for row in Path("/proc/self", name).read_text().splitlines()]
        ranges = [(first, count) for first, _, count in rows] if is_root else [(str(own), "1")]
        (process / name).write_text("".join(f"{first} {first} {n}\n" for first, n in ranges))


def set_up_loopback(hosts: Iterable[str] = ()) -> None:
    """Brings the interface up, and gives it these addresses too."""
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    for number, host in enumerate(hosts):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        # A peer whose address cannot be had says so when it binds.
        with contextlib.suppress(OSError), socket.socket(family) as control:
            raw = socket.inet_pton(family, host)
            if family == socket.AF_INET6:
                request = struct.pack("16sIi", raw, 128, socket.if_nametoindex("lo"))
            else:
                request = struct.pack("16sH2x4s16x", b"lo:%d" % number, family, raw)
            fcntl.ioctl(control, _SIOCSIFADDR, request)
    with contextlib.suppress(OSError):
        Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")


def refuse_private_shared_memory() -> None:
    """`record` does, so that an X client sends its pictures through the socket.

    A scripted display expects the same requests again.
    """
    load, jump_if, give = 0x20, 0x15, 0x06
    code = [(load, 0, 0, 0), (jump_if, 0, 3, _SYS_SHMGET), (load, 0, 0, 16), (jump_if, 0, 1, 0)]
    code += [(give, 0, 0, _SECCOMP_RET_ERRNO | errno.ENOSYS), (give, 0, 0, _SECCOMP_RET_ALLOW)]
    text = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in code))
    program = struct.pack("HP", len(code), ctypes.addressof(text))
    syscall(_SYS_SECCOMP, _SECCOMP_SET_MODE_FILTER, 0, program, about="seccomp")


def drop_capabilities() -> None:
    """bubblewrap has set no_new_privs, so execve cannot bring them back."""
    kept = _SERVER_CAPABILITIES if os.geteuid() == 0 else 0
    header = struct.pack("Ii", _CAPABILITY_VERSION, 0)
    syscall(SYS_CAPSET, header, struct.pack("3I12x", kept, kept, 0))

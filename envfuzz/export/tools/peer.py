"""Runs a command, and plays its clients, servers, terminal and standard input.

Usage: peer.py conversation.json COMMAND...

Each step waits until the command has gone to sleep, so that its messages arrive one by one. The
exit status is the command's, 128+N for signal N, or 124 if it had to be stopped.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import json
import os
import re
import select
import signal
import socket
import struct
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Seconds: for a program to start, to reply, and to finish with a message or with them all.
START, REPLY, WORK, END = 20, 1, 2, 5
TICK = 0.01
STOPPED, FAILURE = 124, 125
SET_CHILD_SUBREAPER = 36
SCREEN_SHOWN = 400
CONTROLS = re.compile(rb"(\x1b\[[0-?]*[@-~]|\x1b\(?.|\s)+")


def say(text: str) -> None:
    print(f"peer.py: {text}", file=sys.stderr, flush=True)


def read_state(path: Path) -> tuple[str, int]:
    """A task's state and parent."""
    try:
        state, parent = (path / "stat").read_bytes().rpartition(b")")[2].split()[:2]
    except (OSError, ValueError):
        return "X", 0
    return state.decode(), int(parent)


class Program:
    """The command and all that it starts. Its orphans become our children."""

    def __init__(self) -> None:
        self.status = 0
        self.is_over = self.has_crashed = False

    def start(self, command: list[str], terminal: int | None, stdio: dict[int, int]) -> None:
        def prepare() -> None:
            if terminal is not None:
                os.setsid()
                fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)

        ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        stdin, stdout, stderr = map(stdio.get, range(3))
        self._first = subprocess.Popen(
            command, stdin=stdin, stdout=stdout, stderr=stderr, preexec_fn=prepare
        )

    def reap(self) -> None:
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                code = os.waitstatus_to_exitcode(child[1])
                if not self.has_crashed and (code < 0 or child[0] == self._first.pid):
                    self.status, self.has_crashed = 128 - code if code < 0 else code, code < 0
                    if code < 0:
                        say(f"the program died of signal {-code} ({signal.strsignal(-code)})")
        except ChildProcessError:
            self.is_over = True

    def members(self, depth: int = 100) -> list[int]:
        parents = {int(p.name): read_state(p)[1] for p in Path("/proc").glob("[0-9]*")}
        found, latest = [], {os.getpid()}
        while depth and (latest := {pid for pid, parent in parents.items() if parent in latest}):
            found += sorted(latest)
            depth -= 1
        return found

    def is_asleep(self) -> bool:
        with contextlib.suppress(OSError):
            tasks = [task for pid in self.members() for task in Path(f"/proc/{pid}/task").iterdir()]
            return all(read_state(task)[0] not in "RD" for task in tasks)
        return False

    def wait(self, is_done: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self.is_over and not self.has_crashed and time.monotonic() < deadline:
            if is_done():
                return True
            time.sleep(TICK)
            self.reap()
        return False

    def settle(self, seconds: float) -> None:
        states: list[bool] = []

        def has_slept() -> bool:
            states.append(self.is_asleep())
            return states[-2:] == [True, True]

        self.wait(has_slept, seconds)

    def send_signal(self, number: int) -> None:
        for pid in self.members(1):
            os.kill(pid, number)

    def kill(self) -> None:
        """Only children, whose ids are ours until we wait for them. Theirs then become ours."""
        while children := self.members(1):
            for pid in children:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


class Peer:
    """What the program sends is read, so that it never has to wait, and is dropped."""

    def __init__(self, program: Program) -> None:
        self.program, self.tail = program, b""
        self.heard: list[bytes] = []
        """The first two bytes of each read."""
        self.answered = 0

    def has_reply(self) -> bool:
        return len(self.heard) > self.answered

    def listen_with(self, read: Callable[[], bytes]) -> None:
        def drain() -> None:
            with contextlib.suppress(OSError):
                while data := read():
                    self.heard.append(data[:2])
                    self.tail = (self.tail + data)[-SCREEN_SHOWN:]

        threading.Thread(target=drain, daemon=True).start()

    def write_all(self, fd: int, data: bytes) -> None:
        rest = memoryview(data)

        def is_written() -> bool:
            nonlocal rest
            with contextlib.suppress(BlockingIOError):
                while rest:
                    rest = rest[os.write(fd, rest) :]
            return not rest

        self.program.wait(is_written, START)

    def open(self) -> None:
        """Before its first message."""

    def send(self, data: bytes, step: dict[str, Any]) -> None:
        raise NotImplementedError

    def end(self) -> None:
        """It has no more to say."""

    def reset(self) -> None:
        self.end()


class Pipe(Peer):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.theirs, ours = os.pipe()
        os.set_blocking(ours, False)
        self._file = os.fdopen(ours, "wb")

    def send(self, data: bytes, step: dict[str, Any]) -> None:
        if not self._file.closed:
            self.write_all(self._file.fileno(), data)

    def end(self) -> None:
        self._file.close()


class Terminal(Peer):
    def __init__(self, program: Program, window: list[int]) -> None:
        super().__init__(program)
        self._ours, self.theirs = os.openpty()
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, struct.pack("4H", *window))
        os.set_blocking(self._ours, False)
        self.listen_with(lambda: read_when_ready(self._ours))

    def send(self, data: bytes, step: dict[str, Any]) -> None:
        """The bytes are what the program read, so the terminal must not act on them."""
        modes = termios.tcgetattr(self._ours)
        modes[0] &= ~(termios.ICRNL | termios.INLCR | termios.IGNCR | termios.IXON)
        modes[3] &= ~(termios.ISIG | termios.IEXTEN)
        modes[6][termios.VERASE] = modes[6][termios.VKILL] = b"\0"
        termios.tcsetattr(self._ours, termios.TCSANOW, modes)
        is_held_back = modes[3] & termios.ICANON and not data.endswith(b"\n")
        self.write_all(self._ours, data + modes[6][termios.VEOF] if is_held_back else data)
        time.sleep(TICK)

    def end(self) -> None:
        self.send(b"", {})


def read_when_ready(fd: int) -> bytes:
    select.select([fd], [], [])
    return os.read(fd, 65536)


class Socket(Peer):
    """A server's listener is bound before the program starts, and shared by its connections."""

    def __init__(self, program: Program, peer: dict[str, Any], bound: dict[Any, Any]) -> None:
        super().__init__(program)
        address, self._type = peer["address"], getattr(socket, peer["type"])
        self._address = address if isinstance(address, str) else tuple(address)
        self._family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self._family = socket.AF_UNIX if isinstance(address, str) else self._family
        self._socket: socket.socket | None = None
        self._listener: Listener | None = None
        key = self._type, self._address
        if peer["role"] == "server":
            if key not in bound:
                bound[key] = Listener(self._bind())
            self._listener = bound[key]
        elif self._is_taken():
            # Whatever is there is not ours to send these messages to.
            raise OSError(errno.EADDRINUSE, f"{self._address!a} is in use: stop what has it")

    def _bind(self) -> socket.socket:
        bound = socket.socket(self._family, self._type)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, self._type != socket.SOCK_DGRAM)
        try:
            bound.bind(self._address)
        except OSError as error:
            raise OSError(error.errno, f"cannot bind {self._address!a}: {error.strerror}") from None
        return bound

    def _is_taken(self) -> bool:
        if isinstance(self._address, str) and not self._address.startswith("\0"):
            return False
        try:
            self._bind().close()
        except OSError as error:
            return error.errno == errno.EADDRINUSE
        return False

    def _connect(self) -> bool:
        if self._type == socket.SOCK_DGRAM and self._family != socket.AF_UNIX:
            tables = (Path("/proc/net", name) for name in ("udp", "udp6"))
            rows = [row for t in tables if t.exists() for row in t.read_text().splitlines()]
            if not any(row.split()[1].endswith(f":{self._address[1]:04X}") for row in rows):
                return False
        attempt = socket.socket(self._family, self._type)
        if self._family == socket.AF_UNIX and self._type == socket.SOCK_DGRAM:
            attempt.bind("")
        # On a free port a socket can meet itself.
        if attempt.connect_ex(self._address) or attempt.getsockname() == self._address:
            attempt.close()
            return False
        self._socket = attempt
        return True

    def _accept(self) -> bool:
        assert self._listener
        if self._type == socket.SOCK_DGRAM:
            self._client = self._listener.next_client()
            if self._client is not None:
                self._socket = self._listener.socket
                self.heard = self._listener.requests[self._client]
        elif select.select([self._listener.socket], [], [], 0)[0]:
            self._socket = self._listener.socket.accept()[0]
        return bool(self._socket)

    def open(self) -> None:
        self.program.wait(self._accept if self._listener else self._connect, START)
        if not (opened := self._socket):
            if not self.program.is_over and not self.program.has_crashed:
                say(f"the program did not meet us at {self._address!a}")
        elif not (self._listener and self._type == socket.SOCK_DGRAM):
            opened.setblocking(False)
            self.listen_with(lambda: read_when_ready(opened.fileno()))

    def send(self, data: bytes, step: dict[str, Any]) -> None:
        if self._socket and self._listener and self._type == socket.SOCK_DGRAM:
            requests, index = self.heard, step.get("id_of_request")
            if index is not None and self.program.wait(lambda: len(requests) > index, REPLY):
                data = requests[index] + data[2:]
            self._socket.sendto(data, self._client)
        elif self._socket and self._type == socket.SOCK_STREAM:
            self.write_all(self._socket.fileno(), data)
        elif self._socket:
            self._socket.send(data)

    def end(self) -> None:
        if self._socket and self._type != socket.SOCK_DGRAM:
            self._socket.shutdown(socket.SHUT_WR)

    def reset(self) -> None:
        if self._socket:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            # This ends the thread that reads, which would keep the socket open.
            self._socket.shutdown(socket.SHUT_RD)
            time.sleep(TICK)
            self._socket.close()
            self._socket = None


class Listener:
    def __init__(self, bound: socket.socket) -> None:
        self.socket, self._met = bound, 0
        self.requests: dict[Any, list[bytes]] = {}
        """The first two bytes of each datagram, by sender."""
        if bound.type == socket.SOCK_DGRAM:
            threading.Thread(target=self._collect, daemon=True).start()
        else:
            bound.listen()

    def _collect(self) -> None:
        while True:
            data, sender = self.socket.recvfrom(65536)
            self.requests.setdefault(sender, []).append(data[:2])

    def next_client(self) -> Any:
        if len(self.requests) <= self._met:
            return None
        self._met += 1
        return list(self.requests)[self._met - 1]


def play(program: Program, peers: dict[str, Peer], steps: list[Any], folder: Path) -> None:
    for step in steps:
        peer = peers.get(step.get("peer"))
        if peer and step.get("after_reply") and "id_of_request" not in step:
            program.wait(peer.has_reply, REPLY)
        program.settle(WORK)
        if program.is_over or program.has_crashed:
            return
        data = (folder / step["file"]).read_bytes() if "file" in step else b""
        # The program may well have hung up on a changed message.
        with contextlib.suppress(OSError, termios.error):
            if not peer:
                program.send_signal(signal.Signals[step["signal"]])
            elif step["do"] == "send":
                peer.answered = len(peer.heard)
                peer.send(data, step)
            else:
                getattr(peer, step["do"])()
    program.settle(WORK)
    for peer in peers.values():
        with contextlib.suppress(OSError, termios.error):
            peer.end()
    program.wait(bool, END)


def run(path: Path, command: list[str]) -> int:
    script, program = json.loads(path.read_text()), Program()
    peers: dict[str, Peer] = {}
    stdio: dict[int, int] = {}
    bound: dict[Any, Any] = {}
    terminal = None
    for name, peer in script["peers"].items():
        if peer["role"] == "terminal":
            peers[name] = terminal = Terminal(program, peer.get("window", [24, 80, 0, 0]))
            stdio |= dict.fromkeys(peer["descriptors"], terminal.theirs)
        elif peer["role"] == "pipe":
            peers[name] = pipe = Pipe(program)
            stdio[0] = pipe.theirs
        else:
            peers[name] = Socket(program, peer, bound)
    try:
        program.start(command, terminal.theirs if terminal else None, stdio)
        play(program, peers, script["steps"], path.parent)
        is_stopped = not program.is_over and not program.has_crashed
        if is_stopped:
            say(f"the program is still {'waiting' if program.is_asleep() else 'busy'}: stopping it")
    finally:
        program.kill()
    if terminal:
        words = CONTROLS.sub(b" ", terminal.tail).decode(errors="replace")
        say(f"the last on its screen: {words!a}")
    return STOPPED if is_stopped else program.status


def main() -> int:
    if len(sys.argv) < 3:
        print(__doc__, file=sys.stderr)
        return 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return run(Path(sys.argv[1]), sys.argv[2:])
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        say(": ".join(ascii(each)[1:-1] for each in (error.filename, error.strerror) if each))
        return FAILURE


if __name__ == "__main__":
    sys.exit(main())

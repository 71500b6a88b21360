"""The other ends of the program's pipes, terminal and sockets.

What the program sends is read, so that it never has to wait. Only its ids are of any use.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import select
import socket
import struct
import termios
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import procfs
from .echoes import Requests
from .program import Program

if TYPE_CHECKING:
    from .tls import Tls

Fields = dict[str, Any]

# Seconds for the program to take a message, or a connection.
_TAKE, _ASK = 20, 1
_SCREEN_SHOWN = 2000
_LONGEST_HELLO = 1 << 16
_CONTROLS = re.compile(rb"(\x1b\[[0-?]*[@-~]|\x1b\(?.|\s)+")


class Peer:
    def __init__(self, program: Program, fields: Fields) -> None:
        self.program, self.fields = program, fields
        self.theirs: int | None = None
        """The end that the program inherits, if it does."""
        self.has_reply = False
        self.requests = Requests()

    def _hear(self, fd: int) -> bytes:
        self.has_reply = True
        return os.read(fd, 1 << 16)

    def _attach(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self.program.watch(fd, lambda: self._hear(fd))

    def _write_all(self, fd: int, data: bytes) -> None:
        rest = memoryview(data)

        def is_written() -> bool:
            nonlocal rest
            with contextlib.suppress(BlockingIOError):
                while rest:
                    rest = rest[os.write(fd, rest) :]
            return not rest

        self.program.wait(is_written, _TAKE)

    def meet(self) -> bool:
        """Tries once to connect or to accept. True if the program is at the other end."""
        return True

    def send(self, data: bytes, step: Fields) -> None:
        raise NotImplementedError

    def end(self) -> None:
        """It has no more to say."""

    def reset(self) -> None:
        self.end()


class Pipe(Peer):
    """One with a `path` is a FIFO."""

    def __init__(self, program: Program, fields: Fields) -> None:
        super().__init__(program, fields)
        self._ours: int | None = None
        self._has_met = "path" not in fields
        if "path" in fields:
            os.mkfifo(fields["path"], 0o666)
        else:
            self.theirs, self._ours = os.pipe()
            os.set_blocking(self._ours, False)

    def meet(self) -> bool:
        if not self._has_met:
            with contextlib.suppress(OSError):
                self._ours = os.open(self.fields["path"], os.O_WRONLY | os.O_NONBLOCK)
                self._has_met = True
        return self._has_met

    def send(self, data: bytes, step: Fields) -> None:
        if self._ours is not None:
            self._write_all(self._ours, data)

    def end(self) -> None:
        if self._ours is not None:
            os.close(self._ours)
        self._ours = None


class Terminal(Peer):
    """What it shows is passed on, unless keys are typed: a whole screen would be a mess."""

    def __init__(self, program: Program, fields: Fields) -> None:
        super().__init__(program, fields)
        self._ours, self.theirs = os.openpty()
        self._tail = b""
        fcntl.ioctl(self._ours, termios.TIOCSWINSZ, struct.pack("4H", *fields["window"]))
        if "settings" in fields:
            fcntl.ioctl(self.theirs, termios.TCSETS, bytes.fromhex(fields["settings"]))
        self._attach(self._ours)

    @property
    def last_words(self) -> str:
        return _CONTROLS.sub(b" ", self._tail).decode(errors="replace").strip()

    def _hear(self, fd: int) -> bytes:
        data = super()._hear(fd)
        if self.fields["has_keys"]:
            self._tail = (self._tail + data)[-_SCREEN_SHOWN:]
        else:
            with contextlib.suppress(OSError):
                os.write(1 if 1 in self.fields["descriptors"] else 2, data.replace(b"\r\n", b"\n"))
        return data

    def send(self, data: bytes, step: Fields) -> None:
        """The bytes are what the program read, so the terminal must not act on them."""
        modes = termios.tcgetattr(self._ours)
        modes[0] &= ~(termios.ICRNL | termios.INLCR | termios.IGNCR | termios.IXON)
        modes[3] &= ~(termios.ISIG | termios.IEXTEN)
        modes[6][termios.VERASE] = modes[6][termios.VKILL] = b"\0"
        termios.tcsetattr(self._ours, termios.TCSANOW, modes)
        is_held_back = modes[3] & termios.ICANON and not data.endswith(b"\n")
        self._write_all(self._ours, data + modes[6][termios.VEOF] if is_held_back else data)
        # The kernel hands them over in a thread of its own.
        self.program.wait(bool, 0.005)

    def end(self) -> None:
        self.send(b"", {})


def address_of(fields: Fields) -> Any:
    address = fields["address"]
    return address if isinstance(address, str) else tuple(address)


def new_socket(fields: Fields, address: Any) -> socket.socket:
    is_ipv6 = ":" in address[0]
    family = (
        socket.AF_UNIX
        if isinstance(address, str)
        else socket.AF_INET6
        if is_ipv6
        else socket.AF_INET
    )
    return socket.socket(family, getattr(socket, fields["type"]))


def bound_socket(fields: Fields) -> socket.socket:
    address = address_of(fields)
    bound = new_socket(fields, address)
    try:
        bound.bind(address)
    except OSError as error:
        raise OSError(error.errno, error.strerror, f"binding {address!r}") from None
    if isinstance(address, str) and not address.startswith("\0"):
        os.chmod(address, 0o777)
    if bound.type != socket.SOCK_DGRAM:
        bound.listen(socket.SOMAXCONN)
    return bound


class Connection(Peer):
    def __init__(self, program: Program, fields: Fields) -> None:
        super().__init__(program, fields)
        self._socket: socket.socket | None = None
        self._tls: Tls | None = None
        self._hello = b""
        """The start of a handshake, if the program has sent one."""

    def _hear(self, fd: int) -> bytes:
        data = super()._hear(fd)
        if self._tls:
            self._send_raw(self._tls.hear(data))
            self.requests.hear(self._tls.plaintext)
            return data
        self.requests.hear(data)
        if len(self._hello) < _LONGEST_HELLO and (self._hello or data.startswith(b"\x16\x03")):
            self._hello += data
        return data

    def start_tls(self, step: Fields, certificate: Path) -> None:
        from .tls import Tls

        self._tls = tls = Tls(step, certificate if isinstance(self, Server) else None)
        self._send_raw(tls.hear(self._hello))
        self.program.wait(lambda: tls.is_ready or tls.has_failed, _TAKE)

    def _send_raw(self, data: bytes) -> None:
        if self._socket and data:
            self._write_all(self._socket.fileno(), data)

    def _take(self, connected: socket.socket) -> None:
        self._socket = connected
        if connected.family != socket.AF_UNIX and connected.type == socket.SOCK_STREAM:
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._attach(connected.fileno())

    def send(self, data: bytes, step: Fields) -> None:
        if self._socket and self._socket.type == socket.SOCK_STREAM:
            self._send_raw(self._tls.encrypt(data) if self._tls else data)
        elif self._socket:
            self._socket.send(data)

    def end(self) -> None:
        if self._socket and self._socket.type != socket.SOCK_DGRAM:
            self._send_raw(self._tls.close() if self._tls else b"")
            self._socket.shutdown(socket.SHUT_WR)

    def reset(self) -> None:
        if self._socket:
            self.program.forget(self._socket.fileno())
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._socket.close()


class Inherited(Connection):
    """A connection that the program starts with, as under inetd."""

    def __init__(self, program: Program, fields: Fields) -> None:
        super().__init__(program, fields)
        if fields["is_tcp"]:
            with socket.create_server(("127.0.0.1", 0)) as listener:
                ours = socket.create_connection(listener.getsockname())
                theirs = listener.accept()[0]
        else:
            ours, theirs = socket.socketpair(type=getattr(socket, fields["type"]))
        self.theirs = theirs.detach()
        self._take(ours)


class Client(Connection):
    def __init__(self, program: Program, fields: Fields, recorded_ports: set[int]) -> None:
        super().__init__(program, fields)
        self._recorded_ports = recorded_ports

    def _find(self) -> Any:
        """A server may pick its port at random, as FTP's do, or get it from a changed file."""
        address, kind = address_of(self.fields), getattr(socket, self.fields["type"])
        if isinstance(address, str):
            return address
        every = [each.address for each in procfs.listeners(os.getpid()) if each.type == kind]
        if any(each and each[1] == address[1] for each in every):
            return address
        others = (each for each in every if each and each[1] not in self._recorded_ports)
        return next(others, None) if self.program.is_asleep() else None

    def meet(self) -> bool:
        if not self._socket and (address := self._find()):
            attempt = new_socket(self.fields, address)
            if attempt.family == socket.AF_UNIX and attempt.type == socket.SOCK_DGRAM:
                attempt.bind("")
            attempt.settimeout(_ASK)
            if attempt.connect_ex(address):
                attempt.close()
            else:
                self._take(attempt)
        return bool(self._socket)


class Listener:
    """Bound before the program starts, and shared by the peers that the program meets there."""

    def __init__(self, program: Program, fields: Fields) -> None:
        self.socket, self.unmet = bound_socket(fields), 0
        self.peers: dict[Any, DatagramServer] = {}
        self.unread: dict[Any, bytes] = {}
        """By sender: the peer that has taken it, and until then its datagrams."""
        if self.socket.type == socket.SOCK_DGRAM:
            program.watch(self.socket.fileno(), self._collect)

    def _collect(self) -> bool:
        data, sender = self.socket.recvfrom(1 << 16)
        if sender in self.peers:
            self.peers[sender].hear(data)
        else:
            self.unread[sender] = self.unread.get(sender, b"") + data
        return True


class Server(Connection):
    def __init__(self, program: Program, fields: Fields, listener: Listener) -> None:
        super().__init__(program, fields)
        self._listener = listener
        listener.unmet += 1

    def meet(self) -> bool:
        listener = self._listener
        if not self._socket and select.select([listener.socket], [], [], 0)[0]:
            self._take(listener.socket.accept()[0])
            listener.unmet -= 1
            # A connection that was not recorded is refused, as it is in the model.
            if not listener.unmet:
                listener.socket.close()
        return bool(self._socket)


class DatagramServer(Peer):
    def __init__(self, program: Program, fields: Fields, listener: Listener) -> None:
        super().__init__(program, fields)
        self._listener = listener
        self._senders: list[Any] = []

    def hear(self, data: bytes) -> None:
        self.has_reply = True
        self.requests.hear(data)

    def meet(self) -> bool:
        listener = self._listener
        if not self._senders and listener.unread:
            self._senders.append(sender := next(iter(listener.unread)))
            listener.peers[sender] = self
            self.hear(listener.unread.pop(sender))
        return bool(self._senders)

    def send(self, data: bytes, step: Fields) -> None:
        self._listener.socket.sendto(data, self._senders[0])

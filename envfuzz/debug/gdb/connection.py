"""The packets of gdb's remote protocol."""

import re
import select
import socket

_PACKET = re.compile(rb"\$([^#]*)#..", re.DOTALL)
_SPECIAL = re.compile(rb"[#$}*]")


class Connection:
    """The socket is local, so checksums are written but not checked."""

    def __init__(self, peer: socket.socket) -> None:
        self._peer, self._received = peer, b""
        self.acknowledges = True

    def _fill(self) -> None:
        if not (data := self._peer.recv(65536)):
            raise ConnectionResetError
        self._received += data

    def receive(self) -> str:
        while not (packet := _PACKET.search(self._received)):
            self._fill()
        self._received = self._received[packet.end() :]
        if self.acknowledges:
            self._peer.sendall(b"+")
        return packet[1].decode("latin-1")

    def send(self, text: str) -> None:
        data = _SPECIAL.sub(lambda byte: bytes([0x7D, byte[0][0] ^ 0x20]), text.encode("latin-1"))
        self._peer.sendall(b"$%s#%02x" % (data, sum(data) % 256))

    def say(self, text: str) -> None:
        """On gdb's console. Only while it waits for a stop."""
        self.send("O" + f"env-fuzz: {text}\n".encode().hex())

    def wants_stop(self) -> bool:
        """Whether the user has pressed Ctrl-C, or gdb has gone."""
        try:
            if select.select([self._peer], [], [], 0)[0]:
                self._fill()
        except ConnectionError:
            return True
        is_wanted, self._received = b"\x03" in self._received, self._received.replace(b"\x03", b"")
        return is_wanted

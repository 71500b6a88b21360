"""One end of a TLS connection, which checks nothing of the other."""

from __future__ import annotations

import contextlib
import ssl
from pathlib import Path
from typing import Any


class Tls:
    """It does no input or output: each method returns the bytes to send."""

    def __init__(self, settings: dict[str, Any], certificate: Path | None) -> None:
        """With a certificate, it is the server."""
        context = ssl.SSLContext(
            ssl.PROTOCOL_TLS_SERVER if certificate else ssl.PROTOCOL_TLS_CLIENT
        )
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers("ALL:@SECLEVEL=0")
        context.set_alpn_protocols(settings["protocols"])
        if certificate:
            context.load_cert_chain(certificate)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        name = None if certificate else settings["server_name"]
        self._end = context.wrap_bio(self._incoming, self._outgoing, bool(certificate), name)
        self.is_ready = self.has_failed = False
        self.plaintext = b""
        """Of what it has last heard."""

    def hear(self, data: bytes) -> bytes:
        self._incoming.write(data)
        self.plaintext = b""
        try:
            if not self.is_ready:
                self._end.do_handshake()
                self.is_ready = True
            while more := self._end.read(1 << 16):
                self.plaintext += more
        except ssl.SSLError as error:
            self.has_failed |= not self.is_ready and not isinstance(error, ssl.SSLWantReadError)
        return self._outgoing.read()

    def encrypt(self, data: bytes) -> bytes:
        if data:
            self._end.write(data)
        return self._outgoing.read()

    def close(self) -> bytes:
        with contextlib.suppress(ssl.SSLError):
            self._end.unwrap()
        return self._outgoing.read()

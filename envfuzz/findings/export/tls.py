"""What an export needs to speak TLS in a peer's place. Its keys are not the recorded ones."""

import ipaddress
import re
import subprocess
from pathlib import Path
from typing import Any

from envfuzz.engine import layout
from envfuzz.errors import EnvfuzzError
from envfuzz.findings.session import Session
from envfuzz.world.channels import internet_address
from envfuzz.world.decrypted import HANDSHAKE
from envfuzz.world.nodes import Node
from envfuzz.world.process import Process

CERTIFICATE = "peer.pem"

_SERVER_NAME, _PROTOCOLS = 0, 16
_FIXED_PART = 43
"""Of a ClientHello: the heads of its record and itself, the version and the random bytes."""
_HOST = re.compile(r"[A-Za-z0-9.-]+")
# How HTTP/2 begins from a client, and from a server.
_HTTP2 = re.compile(rb"PRI \* HTTP/2|\x00..\x04\x00{5}", re.DOTALL)


def settings_of(hello: bytes, first_plaintext: bytes) -> dict[str, Any]:
    """For sandbox/tls.py, from the recorded ClientHello."""
    extensions = _extensions(hello)
    protocols, rest = [], extensions.get(_PROTOCOLS, b"")[2:]
    while rest:
        protocols.append(rest[1 : 1 + rest[0]].decode("ascii", "ignore"))
        rest = rest[1 + rest[0] :]
    is_http2 = bool(_HTTP2.match(first_plaintext))
    name = extensions.get(_SERVER_NAME, b"")[5:].decode("ascii", "ignore")
    return {
        "server_name": name if _HOST.fullmatch(name) else None,
        "protocols": [each for each in protocols if each and (each == "h2") == is_http2],
    }


def _extensions(hello: bytes) -> dict[int, bytes]:
    at, found = _FIXED_PART, {}
    # The session's id, the cipher suites and the compression methods.
    for width in (1, 2, 1):
        at += width + int.from_bytes(hello[at : at + width])
    at += 2
    while hello.startswith(HANDSHAKE) and at + 4 <= len(hello):
        size = int.from_bytes(hello[at + 2 : at + 4])
        found[int.from_bytes(hello[at : at + 2])] = hello[at + 4 : at + 4 + size]
        at += 4 + size
    return found


def write_certificate(path: Path, names: set[str], sockets: list[Node]) -> bytes:
    """A self-signed one for these names and servers, after its key. Returns it alone."""
    services = (internet_address(node.channel.service) for node in sockets if node.channel)
    addresses = {ipaddress.ip_address(each[0]) for each in services if each}
    subjects = [f"DNS:{name}" for name in sorted(names | {"localhost"})]
    subjects += sorted(f"IP:{getattr(each, 'ipv4_mapped', None) or each}" for each in addresses)
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "36500"]
    command += ["-subj", "/CN=env-fuzz export", "-addext", f"subjectAltName={','.join(subjects)}"]
    try:
        made = subprocess.run([*command, "-keyout", "-"], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise EnvfuzzError(
            f"cannot make a certificate for the peer with openssl: {error}"
        ) from None
    path.write_bytes(made)
    return made[made.index(b"-----BEGIN CERTIFICATE") :]


def trust_stores(session: Session, process: Process) -> dict[int, bytes]:
    """The last message of each file of certificates that it has read, by number."""
    found = {}
    for node in process.nodes:
        if node.kind == layout.NODE_FILE and not node.binary and node.messages:
            data = node.messages[-1].data(session.recording.log)
            if b"-----END CERTIFICATE" in data and b"PRIVATE KEY" not in data:
                found[node.first_number + len(node.messages) - 1] = data
    return found

"""Recording a server while a client talks to it on loopback."""

import contextlib
import signal
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

from driver import ENV_FUZZ


def free_port():
    """One that is free for both TCP and UDP."""
    while True:
        with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            tcp.bind(("127.0.0.1", 0))
            with contextlib.suppress(OSError):
                udp.bind(tcp.getsockname())
                return tcp.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def is_bound(port):
    tables = (Path("/proc/net", name).read_text() for name in ("tcp", "udp"))
    return any(f"0100007F:{port:04X} 00000000:0000" in table for table in tables)


@contextlib.contextmanager
def recording(*command, port=None, stop=signal.SIGTERM, prefix=(), **options):
    """Afterwards the result has the status and the output."""
    result = SimpleNamespace()
    arguments = [*prefix, ENV_FUZZ, "record", "--", *map(str, command)]
    with open("recorded.out", "w+b") as stdout, open("recorded.err", "w+b") as stderr:
        options = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr} | options
        process = subprocess.Popen(arguments, **options)
        try:
            wait_until(lambda: not port or is_bound(port) or process.poll() is not None)
            yield result
        finally:
            if stop:
                process.send_signal(stop)
            result.returncode = process.wait(120)
    result.stdout, result.stderr = (Path(f"recorded.{n}").read_bytes() for n in ("out", "err"))


def exchange(port, *requests):
    """Over one TCP connection. Returns the first bytes of each reply, once the server has closed.

    Stopped with a connection still open, lighttpd would exit with 1.
    """
    with socket.create_connection(("127.0.0.1", port), timeout=60) as client:
        replies = [client.sendall(request) or client.recv(65536) for request in requests]
        client.shutdown(socket.SHUT_WR)
        while client.recv(65536):
            pass
        return replies


def ask_dns(port, name):
    labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(60)
        query = b"\x12\x34\x01\x00\x00\x01" + bytes(6) + labels + b"\0\0\x01\0\x01"
        client.sendto(query, ("127.0.0.1", port))
        return client.recv(4096)

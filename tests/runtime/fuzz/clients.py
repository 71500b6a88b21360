"""Recording a server that prints its port."""

import socket
import subprocess

from driver import ENV_FUZZ


def record_server(command, *connections):
    """Each connection is a list of requests, which the server answers with OK. Returns the port."""
    with subprocess.Popen([ENV_FUZZ, "record", *command], stdout=subprocess.PIPE) as recorder:
        port = int(recorder.stdout.readline())
        for requests in connections:
            with socket.create_connection(("127.0.0.1", port)) as client:
                for request in requests:
                    client.sendall(request)
                    assert client.recv(3) == b"OK\n"
    assert recorder.returncode == 0
    return port

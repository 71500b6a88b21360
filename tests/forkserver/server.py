"""A fork server for env-fuzz: it imports the package once, and forks for each command.

Importing takes longer than most of the tests' commands do. client.c stands in for the command.
"""

import gc
import importlib
import os
import pkgutil
import select
import signal
import socket
import sys

import envfuzz
from envfuzz.caller import python_caller
from envfuzz.cli import console, main


def serve(listener):
    """Returns in a child, which has taken on a client's streams, folder, variables and words."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept()[0] as client:
            if os.fork():
                continue
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            if command := os.fork():
                report_end(command, client)
            request, fds, _, _ = socket.recv_fds(client, 1 << 20, 3)
        for number, fd in enumerate(fds):
            os.dup2(fd, number)
            os.close(fd)
        os.closerange(3, 1024)
        folder, count, *words = map(os.fsdecode, request.split(b"\0")[:-1])
        os.chdir(folder)
        sys.argv = ["env-fuzz", *words[: int(count)]]
        os.environ.clear()
        os.environ.update(each.split("=", 1) for each in words[int(count) :])
        return


def report_end(command, client):
    """The command is killed if its client is."""
    ends = select.poll()
    ends.register(os.pidfd_open(command), select.POLLIN)
    ends.register(client, select.POLLHUP)
    ends.poll()
    os.kill(command, signal.SIGKILL)
    try:
        client.send(os.waitpid(command, 0)[1].to_bytes(4, "little"))
    finally:
        os._exit(0)


if __name__ == "__main__":
    for module in pkgutil.walk_packages(envfuzz.__path__, "envfuzz."):
        if not module.name.endswith("__main__") and ".cluster" not in module.name:
            importlib.import_module(module.name)
    gc.freeze()
    serve(socket.socket(fileno=int(sys.argv[1])))
    # /proc/self/environ still shows the server's variables.
    console.shell_caller = python_caller
    main(prog_name="env-fuzz")

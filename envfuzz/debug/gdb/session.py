"""Running gdb on a replay."""

import contextlib
import os
import select
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator

from envfuzz.caller import Caller
from envfuzz.debug.gdb.connection import Connection
from envfuzz.debug.gdb.stub import Stub
from envfuzz.debug.gdb.target import Target
from envfuzz.engine import layout, lifeline
from envfuzz.engine.runtime import is_fault
from envfuzz.errors import EnvfuzzError
from envfuzz.messages import log
from envfuzz.world.inputs import Changes
from envfuzz.world.replayer import Replayer

_POLL_SECONDS = 0.1


def debug(replayer: Replayer, changes: Changes, fields: layout.PlanFields) -> int:
    """Returns gdb's exit status."""
    caller, tables = replayer.recording.caller, replayer.recording.tables
    if not (gdb := caller.which("gdb")):
        raise EnvfuzzError("cannot debug: gdb is not installed")
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(contextlib.closing(Target(replayer, changes, fields)))
        listener, address = stack.enter_context(_listening())
        hangs = target.end.is_timeout or target.end.outcome.kind == layout.OUTCOME_DEADLOCK
        has_fault = is_fault(target.end.outcome) or hangs
        if has_fault:
            log.info("gdb stops at the fault; reverse-continue and reverse-step go back")
        commands = [*_settings(caller, target), f"target extended-remote {address}"]
        # Only so does gdb say which thread it steps backwards.
        commands += ["run" if has_fault else "starti", "set scheduler-locking step"]
        arguments = [word for command in commands for word in ("-ex", command)]
        if threading.current_thread() is threading.main_thread():  # Ctrl-C is for gdb.
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, lambda *_: 0))
        program = target.program.binary.location.absolute()
        with lifeline.started([gdb, "-q", *arguments, program]) as process:
            while process.poll() is None:
                if select.select([listener], [], [], _POLL_SECONDS)[0]:
                    with listener.accept()[0] as peer:
                        Stub(Connection(peer), target, tables).serve()
                    break
            status = process.wait()
    return status if status >= 0 else 128 - status


def _settings(caller: Caller, target: Target) -> Iterator[str]:
    binary = target.program.binary
    root = str(binary.location.absolute()).removesuffix(binary.path) if binary.packed else "/"
    yield f"set sysroot {root}"
    # The name by which a program asks for its loader is a link, which a packed folder lacks.
    yield f"set solib-search-path {target.loader.binary.location.absolute().parent}"
    yield f"set debug-file-directory {':'.join(map(str, caller.debug_folders))}"
    yield "set breakpoint pending on"
    yield "set confirm off"


@contextlib.contextmanager
def _listening() -> Iterator[tuple[socket.socket, str]]:
    """In a private folder, named through /proc since a socket's path has to be short."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        fd = os.open(folder, os.O_PATH)
        try:
            address = f"/proc/{os.getpid()}/fd/{fd}/gdb"
            listener.bind(address)
            listener.listen()
            yield listener, address
        finally:
            os.close(fd)

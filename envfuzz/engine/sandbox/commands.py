"""`run` runs an export in a sandbox. `hold` makes one for other processes to join."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import ipaddress
import json
import os
import re
import resource
import shutil
import signal
import sys
import time
from pathlib import Path

from .canaries import Canaries
from .conversation import Conversation
from .files import make_root, resolved
from .mounts import Root
from .namespaces import SCRIPT, refuse_private_shared_memory, set_up_loopback, start_bubblewrap
from .program import FILE_LIMIT, MEMORY_LIMIT, Program

TIME_LIMIT = 20
REPORT_VARIABLE = "ENVFUZZ_REPORT_FD"
"""Names a descriptor that gets an account of the run, in JSON."""
STOPPED, FAILURE = 124, 125

_CHECKER = re.compile(r"[^: ]*/libenvfuzz-heap\.so[^: ]*")
_TOOL_SLOWDOWN = 10
_VALGRIND_FD = 900
_OWN_PROCESSES = ["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts", "--new-session"]
_LIMITS = {
    "time": "is still running",
    "memory": f"uses more than {MEMORY_LIMIT >> 30} GB of memory",
    "processes": "has too many processes",
    "deadlock": "has a deadlock",
    None: "waits for more input",
}


def _say(text: str) -> None:
    with contextlib.suppress(OSError):
        os.write(2, f"sandbox: {ascii(text)[1:-1]}\n".encode())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sandbox", description=__doc__)
    parser.add_argument("action", choices=["run", "inside", "hold"])
    parser.add_argument("--export", type=Path, help="the folder with files.json")
    parser.add_argument("--chdir", default="/", help="where the command runs")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--timeout", type=float, help="seconds of processor time")
    parser.add_argument("--stack", type=int, help="the limit of the stack, in bytes")
    parser.add_argument("--tool", type=int, default=0, help="how many words precede the program")
    return parser


def main(arguments: list[str]) -> int:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, command = _parser().parse_args(arguments[:end]), arguments[end + 1 :]
    report = [int(os.environ[REPORT_VARIABLE])] if REPORT_VARIABLE in os.environ else []
    try:
        if options.action == "hold":
            return _hold()
        if options.action == "inside":
            return _run(options, command, report)
        for index in {0, options.tool}:
            command[index] = os.path.abspath(shutil.which(command[index]) or command[index])
        inside = [*SCRIPT, "inside", *arguments[1:end], "--", *command]
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        marks, mark = os.pipe()
        with start_bubblewrap(_OWN_PROCESSES, inside, [*report], stdin=mark) as sandbox:
            os.close(mark)
            if os.read(marks, 1):
                return sandbox.wait()
        _say("bubblewrap cannot start here, so nothing was run")
    except OSError as error:
        _say(": ".join(str(each) for each in (error.filename, error.strerror) if each))
    return FAILURE


def _hold() -> int:
    """Reads what to set up, prints its process id, and stays until its input ends."""
    wanted = json.loads(sys.stdin.readline())
    set_up_loopback(wanted["hosts"])
    needed = [each for path in wanted["needed"] for each in (Path(path), resolved(path))]
    Root(FILE_LIMIT, needed=needed, shared=map(Path, wanted["shared"])).enter()
    os.write(wanted["reply_fd"], f"{os.getpid()}\n".encode())
    sys.stdin.read()
    return 0


def _run(options: argparse.Namespace, command: list[str], report: list[int]) -> int:
    # This tells a sandbox that has started from a program that exits with bubblewrap's status.
    os.write(0, b"+")
    for fd in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            os.set_inheritable(fd, fd <= 2)
    export = resolved(options.export)
    talk = Conversation(export)
    _enter(export, talk, [export, *map(Path, command[: options.tool + 1])])
    os.chdir(options.chdir)
    with contextlib.suppress(ValueError):
        hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
        resource.setrlimit(resource.RLIMIT_STACK, (options.stack or hard, hard))
    slowdown = _TOOL_SLOWDOWN if options.tool else 1
    limit = options.timeout or TIME_LIMIT * slowdown
    script = export / "threads.json"
    threads = json.loads(script.read_text()) if script.exists() else {}
    # The calls and threads of a tool are not the program's.
    program = Program(limit, talk.script["known_to_crash"], {} if options.tool else threads)
    canaries = Canaries(export)
    program.watch(canaries.fd, canaries.read)
    descriptors = talk.prepare(program)
    terminal = talk.terminal.theirs if talk.terminal else None
    environment = dict(each.split("=", 1) for each in options.env)
    if options.tool and Path(command[0]).name == "valgrind":
        _prepare_valgrind(command, environment, descriptors)
    # A debugger has to trace the program itself.
    program.start(command, environment, descriptors, terminal, bool(report) or not options.tool)
    for fd in set(descriptors.values()) - {terminal}:
        os.close(fd)
    talk.play(program, limit, slowdown)
    program.finish_schedule()
    deadline = time.monotonic() + 1
    while program.end in ("exit", "crash") and program.serve(0.01) and time.monotonic() < deadline:
        pass
    unforced = _unforced(program) if threads.get("switches") else []
    for cause in unforced:
        _say(f"the schedule could not be forced: {cause}")
    with contextlib.suppress(BlockingIOError):
        canaries.read()
    _explain(program, talk)
    if canaries.touched:
        _say(f"the input has reached {canaries.touched}")
    for fd in report:
        account = {"end": program.end or "idle", "status": program.status, "seconds": program.used}
        account |= {"was_traced": program.tracer.is_tracing, "missed": talk.missed}
        account |= {"unforced": unforced, "canary": canaries.touched}
        account["faults"] = [dataclasses.asdict(each) for each in program.tracer.faults]
        with open(fd, "w") as file:
            json.dump(account, file)
    if canaries.touched:
        return 128 + signal.SIGABRT
    return STOPPED if program.end in _LIMITS else program.status


def _prepare_valgrind(
    command: list[str], environment: dict[str, str], descriptors: dict[int, int]
) -> None:
    # It would replace only some of the heap checker's functions, and so mix two allocators.
    if "LD_PRELOAD" in environment:
        environment["LD_PRELOAD"] = _CHECKER.sub("", environment["LD_PRELOAD"])
    # On the program's terminal or socket, its reports would be lost.
    if 2 in descriptors:
        descriptors[_VALGRIND_FD] = os.dup(2)
        command.insert(1, f"--log-fd={_VALGRIND_FD}")


def _enter(export: Path, talk: Conversation, needed: list[Path]) -> None:
    addresses = (peer.get("address") for peer in talk.script["peers"].values())
    hosts = {address[0] for address in addresses if isinstance(address, list)}
    set_up_loopback(sorted(host for host in hosts if not ipaddress.ip_address(host).is_loopback))
    if any(".X11-unix/" in str(peer.get("address")) for peer in talk.script["peers"].values()):
        refuse_private_shared_memory()
    paths = [each for path in needed if path.is_absolute() for each in (path, resolved(path))]
    make_root(export, FILE_LIMIT, paths).enter()


def _unforced(program: Program) -> list[str]:
    if not program.scheduler:
        return ["the program runs under another tool"]
    return program.scheduler.unforced if program.tracer.is_tracing else ["ptrace is refused here"]


def _explain(program: Program, talk: Conversation) -> None:
    if talk.terminal and (words := talk.terminal.last_words):
        _say(f"the last on its screen: {words[-400:]}")
    for name in talk.missed:
        _say(f"the program did not meet {name}")
    if crash := program.crash:
        _say(f"{crash.program or 'the program'} died of {signal.Signals(crash.signal).name}")
    elif program.end in _LIMITS:
        _say(f"the program {_LIMITS[program.end]}: stopping it")

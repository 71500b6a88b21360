"""Recording a program."""

import contextlib
import fcntl
import functools
import mmap
import os
import re
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine import layout
from envfuzz.engine.binaries import Wanted, add_binaries, read_elf
from envfuzz.engine.isolation import sandbox
from envfuzz.engine.plan import Plan
from envfuzz.engine.runtime import PLAN_VARIABLE, RUNTIME, runtime_text
from envfuzz.engine.tables import Tables, load_tables
from envfuzz.errors import CannotStartError, EnvfuzzError
from envfuzz.messages import listed, log
from envfuzz.record import hosts
from envfuzz.record.adding import store
from envfuzz.record.client import Client
from envfuzz.record.program import LOADER_GAVE_UP, Program, find_libraries, find_program
from envfuzz.record.sanitizers import sanitizer_variables
from envfuzz.record.tree import Tree, guarded, signals_held
from envfuzz.record.views import Views
from envfuzz.store.capture import write_capture
from envfuzz.store.manifest import Manifest, identify
from envfuzz.store.out import RECORDING, Out
from envfuzz.store.survey import Survey
from envfuzz.world.events import Log, encode_event, events
from envfuzz.world.surveyor import Surveyor
from envfuzz.world.visits import Visits

# The file is sparse. Its size is set once, since processes that extended it would race.
_LOG_LIMIT = 1 << 40
# Our two descriptors go this far below the limit, out of the way of the program's.
_HIGH_FD_MARGIN = 16


@dataclass(frozen=True, kw_only=True)
class RecordOptions:
    directory: Path | None = None
    """Where the program runs."""
    environment: Mapping[str, str] | None = None
    """The caller's own unless given."""
    preload: Sequence[Path] = ()
    sanitize: bool = False
    """Run it under the heap checker, which then is part of every replay."""
    pcap: str = RECORDING
    fork: str = "all"
    """ "all"; "parent" or "child" to replay and fuzz only that side; "fail" to refuse forks."""
    isolate: bool = False
    """Give it a loopback-only network, and keep only what it writes in its working directory."""
    client: str | None = None
    """A shell command to run once the program listens. The program is stopped after it."""
    include: Sequence[Path] = ()
    """Files and folders that a changed run may use, though the recorded run did not."""
    add: bool = False
    """Add it to the recordings that the folder holds, instead of replacing those."""


@dataclass
class _Scan:
    """What one quick pass over the log shows."""

    binaries: dict[str, None] = field(default_factory=dict)
    has_ended: bool = False
    loader_exited: bool = False
    last_time: int = 0
    outside: hosts.Hosts = field(default_factory=hosts.Hosts)


def record(
    caller: Caller,
    command: Sequence[str],
    out: Path = Path("out"),
    options: RecordOptions | None = None,
) -> int:
    """Runs the command for real and records it. Returns its exit status, 128+N for signal N."""
    options, folder, tables = options or RecordOptions(), Out(out), load_tables(caller.directory)
    given = dict(caller.environment if options.environment is None else options.environment)
    environment = _environment(caller, given, options)
    program = find_program(command[0], environment.get("PATH", caller.search_path))
    folder.check_replaceable(caller.directory, is_replaced=not options.add)
    if options.directory and not options.directory.is_dir():
        raise CannotStartError(f"cannot run in {options.directory}: it is not a directory")
    libraries = find_libraries(program, environment, options.directory)
    environment |= sanitizer_variables(caller, program, libraries, environment, options.sanitize)
    survey = Survey()
    included = map(caller.absolute, options.include)
    Surveyor(survey, time.time_ns()).include(included, excluded=caller.absolute(out))
    plan = Plan(tables)
    hooked = _libraries_to_hook(program)
    add_binaries(caller, plan, [Wanted(path, syscalls=True, edges=False) for path in hooked])
    path = str(caller.absolute(program.path)) if options.directory else program.path
    plan.fields |= {"mode": layout.MODE_RECORD, "program": plan.add_string(path)}
    plan.fields["refuses_fork"] = options.fork == "fail"
    log_offset = plan.size + -plan.size % layout.PAGE + layout.TREE_ROOM + layout.PAGE
    plan.fields["log_offset"] = log_offset

    parent = caller.absolute(out).parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=parent) as file, contextlib.ExitStack() as stack:
        size = min(_LOG_LIMIT, resource.getrlimit(resource.RLIMIT_FSIZE)[0] % 2**63)
        file.truncate(size)
        plan.fields["log_size"] = max(size - log_offset - layout.PAGE, 0)
        join = None
        if options.isolate:
            words = [*command, options.client or "", *environment.values()]
            needed = [*_paths_in(words), *map(str, (RUNTIME, path, program.executable, *libraries))]
            here = (caller.directory / (options.directory or "")).resolve()
            join = stack.enter_context(_isolated(here, needed, environment))
        with guarded(file.fileno()):
            enter = functools.partial(_enter, stack.enter_context(signals_held()), join)
            process = _start(plan, file.fileno(), command, environment, options.directory, enter)
            tree, client = Tree(file.fileno(), process), None
            if options.client is not None:
                client = Client(options.client, tree, stack, given, options.directory, join)
            _wait(tree, client, file.fileno(), log_offset)
        header = _read_header(file.fileno(), log_offset)
        if not header["size"]:
            raise CannotStartError("the program was stopped before it could be recorded")
        found = _scan(_map_log(file.fileno(), log_offset, header["size"]), tables, command[0])
        if found.loader_exited and process.returncode == LOADER_GAVE_UP:
            raise CannotStartError(f"cannot record {command[0]}: its loader could not start it")
        end = b"" if found.has_ended else _end_event(process.returncode, found.last_time)
        os.pwrite(file.fileno(), end, log_offset + header["size"])
        events_log = _map_log(file.fileno(), log_offset, header["size"] + len(end))
        visits = Visits(events_log, tables)
        surveyor = visits.add_to(survey)
        places = {name: surveyor.resolve(*at) for name, at in visits.binaries_in_chroot.items()}
        binaries = [identify(path, path in hooked, places.get(path)) for path in found.binaries]
        manifest = Manifest(
            os.urandom(8).hex(), list(command), binaries, header["process_count"] + 1, options.fork
        )
        name = Path(options.pcap).name.removesuffix(".gz").removesuffix(".pcap") + ".pcap.gz"
        views, epoch = Views(tables).frames(events_log), time.time_ns() - time.monotonic_ns()
        write = functools.partial(
            write_capture, manifest=manifest, log=events_log, views=views, epoch=epoch
        )
        store(folder, name, manifest, survey, write, options.add)
        if reached := found.outside.found:
            hint = "; --isolate kept it in" if options.isolate else "; --isolate would keep it in"
            log.warning(f"the program tried to reach {listed(list(reached), 50)}{hint}")
        status = process.returncode if process.returncode >= 0 else 128 - process.returncode
        return client.status(status) if client else status


def _wait(tree: Tree, client: Client | None, fd: int, log_offset: int) -> None:
    def on_tick() -> None:
        # Once one process cannot write the log, the others need not go on.
        _read_header(fd, log_offset)
        if client:
            client.advance()

    tree.wait(on_tick, announces=not client)
    if client:
        client.finish()


def _paths_in(words: Sequence[str]) -> list[str]:
    """Whole words, the values of options, and the items of lists."""
    parts = (part for word in words for part in (word, *re.split(r"[=:,@\s'\"]|^-\w", word)))
    return [part for part in parts if part.startswith("/")]


def _isolated(
    here: Path, needed: list[str], environment: Mapping[str, str]
) -> contextlib.AbstractContextManager[Callable[[], None]]:
    """A program with a window still gets to its display."""
    if here == Path("/"):
        raise CannotStartError("--isolate lets the program write here, so do not run it in /")
    number = re.fullmatch(r"(?:unix)?:(\d+)(\.\d+)?", environment.get("DISPLAY", ""))
    displays = [Path(f"/tmp/.X11-unix/X{number[1]}")] if number else []
    if wayland := environment.get("WAYLAND_DISPLAY"):
        displays.append(Path(environment.get("XDG_RUNTIME_DIR", "/"), wayland))
    return sandbox([here], needed, [path.resolve() for path in displays if path.is_socket()])


def _environment(
    caller: Caller, given: Mapping[str, str], options: RecordOptions
) -> dict[str, str]:
    environment = dict(given)
    for name in ("ENVFUZZ_MODE", "ENVFUZZ_HOOK", PLAN_VARIABLE):
        environment.pop(name, None)
    for library in options.preload:
        if not library.is_file():
            raise CannotStartError(f"cannot preload {library}: no such file")
    first = {"LD_PRELOAD": options.preload, "LD_LIBRARY_PATH": [Path("lib")] * Path("lib").is_dir()}
    for name, paths in first.items():
        if paths:
            values = [*(str(caller.absolute(path)) for path in paths), environment.get(name)]
            environment[name] = ":".join(filter(None, values))
    return environment


def _libraries_to_hook(program: Program) -> list[str]:
    """A guess at the C libraries that will be mapped. The safety net catches any other."""
    loaders = [program.loader, read_elf(Path("/proc/self/exe")).loader]
    paths = [loader.resolve() for loader in loaders if loader]
    paths += [path.with_name("libc.so.6") for path in paths] + [Path("lib/libc.so.6")]
    return list(dict.fromkeys(str(path.resolve()) for path in paths if path.is_file()))


def _enter(mask: Iterable[int], join: Callable[[], None] | None) -> None:
    """In the child, before the program starts."""
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if join:
        join()


def _start(
    plan: Plan,
    fd: int,
    command: Sequence[str],
    environment: dict[str, str],
    directory: Path | None,
    enter: Callable[[], None],
) -> subprocess.Popen[bytes]:
    lowest = max(min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 1024) - _HIGH_FD_MARGIN, 3)
    # The log is opened anew, so that the lock belongs to the program's processes alone.
    with open(f"/proc/self/fd/{fd}", "r+b") as shared, RUNTIME.open("rb") as runtime:
        fcntl.flock(shared, fcntl.LOCK_SH)
        fds = [fcntl.fcntl(file, fcntl.F_DUPFD, lowest) for file in (shared, runtime)]
    try:
        plan.fields["runtime_fd"] = fds[1]
        plan.write(fd)
        return subprocess.Popen(
            command,
            executable=RUNTIME,
            env=environment | {PLAN_VARIABLE: str(fds[0])},
            cwd=directory,
            close_fds=False,
            preexec_fn=enter,
        )
    finally:
        for each in fds:
            os.close(each)


def _read_header(fd: int, log_offset: int) -> layout.LogHeaderFields:
    page = os.pread(fd, layout.PAGE, log_offset - layout.PAGE)
    header = layout.LogHeader.unpack(page)
    if header["error"]:
        raise EnvfuzzError(f"cannot write the recording: {os.strerror(header['error'])}")
    return header


def _map_log(fd: int, offset: int, size: int) -> Log:
    return mmap.mmap(fd, size, prot=mmap.PROT_READ, offset=offset)


def _scan(events_log: Log, tables: Tables, name: str) -> _Scan:
    found, warnings = _Scan(), set()
    wanted = {tables.numbers()[call] for call in ("exit_group", *hosts.CALLS)}
    for event in events(events_log, set(tables.calls) - wanted):
        found.last_time = max(found.last_time, event.time)
        if event.kind == layout.EVENT_CALL and tables.call_name(event.number) in hosts.CALLS:
            found.outside.follow(event, tables.call_name(event.number))
        elif event.kind == layout.EVENT_START:
            paths = map(event.string, (layout.START_PROGRAM, layout.START_LOADER))
            found.binaries |= dict.fromkeys(filter(None, paths))
        elif event.kind == layout.EVENT_BINARY:
            found.binaries[event.string(0)] = None
        elif event.kind == layout.EVENT_WARNING and event.data(0) not in warnings:
            warnings.add(event.data(0))
            log.warning(runtime_text(event.data(0)))
        elif event.kind == layout.EVENT_FAILURE:
            raise CannotStartError(f"cannot record {name}: {runtime_text(event.data(0))}")
        elif event.process == 0:
            found.has_ended |= event.kind == layout.EVENT_END
            found.loader_exited |= bool(event.flags & layout.EVENT_FROM_LOADER)
    return found


def _end_event(returncode: int, last_time: int) -> bytes:
    """A process that a signal kills cannot log that itself."""
    return encode_event(
        kind=layout.EVENT_END,
        flags=layout.EVENT_FROM_OUTSIDE,
        number=max(-returncode, 0),
        result=max(returncode, 0),
        time=max(last_time, time.monotonic_ns()),
    )

"""One pass over the log that builds the world of every process."""

import errno
import fcntl
import os
from collections import defaultdict

from envfuzz.engine import layout
from envfuzz.engine.tables import Call, Tables
from envfuzz.world.channels import Channel, Descriptors
from envfuzz.world.events import Event, Log, events
from envfuzz.world.filesystem import normalise
from envfuzz.world.images import BLANK
from envfuzz.world.nodes import Message, Node
from envfuzz.world.paths import OPENS, learn_open, learn_paths, open_flags, paths_of
from envfuzz.world.process import Inherited, Process
from envfuzz.world.surroundings import add_fault_schedule, add_ioctl_answers, add_variables
from envfuzz.world.traffic import learn_signal, learn_use
from envfuzz.world.transfers import READS, WRITES

_WAITS = {"poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2"}
_CLOCKS = {"clock_gettime", "gettimeofday", "time"}
_MAY_BLOCK = _WAITS | {"futex", "nanosleep", "clock_nanosleep", "pause", "rt_sigsuspend", "wait4"}
_MAY_BLOCK |= {"waitid", "rt_sigtimedwait", "accept", "accept4", "connect", *READS}
_FORKS = {"clone", "fork", "vfork"}
# Calls that the model answers with code, but for which it first looks for a recorded answer.
_RECALLED = {"ioctl", "fcntl", "prctl", "getsockopt", "clock_getres", "statfs", "fstatfs", "kill"}
_RECALLED |= {"access", "faccessat", "faccessat2", "readlink", "readlinkat", "inotify_add_watch"}
_RECALLED |= {f"{kind}{verb}xattr" for kind in ("", "l", "f") for verb in ("get", "list")}
_RECALLED |= {"setrlimit", "prlimit64"}
_KEPT_BY_MODEL = {fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD}
_KEPT_BY_MODEL |= {fcntl.F_GETFL, fcntl.F_SETFL}
_MAKERS = {"pipe2": "pipe", "inotify_init1": "inotify_init"}
_MAKERS |= {name: name for name in ("socket", "socketpair", "pipe", "inotify_init")}
_SOCKET_TYPE_MASK = 0xF
_CLD_EXITED, _CLD_DUMPED = 1, 3


def build_worlds(log: Log, tables: Tables) -> list[Process]:
    """The processes in the order of their numbers, with their messages numbered."""
    builder = _Builder(tables)
    for event in events(log):
        builder.add(event)
    processes, count = [builder.processes[n] for n in sorted(builder.processes)], 0
    for process in processes:
        if process.start and process.loaded_at >= 0:
            add_variables(process, process.start, process.loaded_at)
            add_fault_schedule(process, process.loaded_at)
        add_ioctl_answers(process, tables)
        process.finish()
        builder.protect_own_traffic(process)
        process.first_message = count
        count += sum(len(node.messages) for node in process.nodes)
    return processes


class _Builder:
    def __init__(self, tables: Tables) -> None:
        self.processes = {0: Process(0, None)}
        self._tables, self._numbers = tables, tables.numbers()
        self._descriptors = Descriptors(tables)
        self._call_index: dict[int, int] = {}
        self._other_end: dict[Channel, Channel] = {}
        self._writers: dict[Channel, set[str]] = defaultdict(set)
        """The programs that wrote to each end of a pipe or socket pair."""
        self._has_paths = {
            call.number
            for call in tables.calls.values()
            if any(argument.type == layout.ARGUMENT_PATH for argument in call.arguments)
        }

    def add(self, event: Event) -> None:
        process = self.processes.get(event.process)
        if not process:
            return  # Its parent was killed in the middle of the fork.
        process.event_nodes.append(layout.NO_NODE)
        process.files.index, process.files.time = process.index, event.time
        process.busy_since = process.busy_since or event.time
        process.pid = process.pid or event.thread
        if event.kind == layout.EVENT_CALL:
            self._call_index[process.number] = process.index
            process.is_loading &= bool(event.flags & layout.EVENT_FROM_LOADER)
            if process.is_loading or process.loaded_at < 0:
                process.loaded_at = process.index
            if call := self._tables.calls.get(event.number):
                self._call(process, event, call)
        self._descriptors.follow(event)
        if event.kind == layout.EVENT_DESCRIPTOR:
            self._descriptor(process, event)
        elif event.kind != layout.EVENT_CALL:
            self._other(process, event)
        process.end_time = max(process.end_time, event.time)

    def protect_own_traffic(self, process: Process) -> None:
        """Data between processes of one program, such as master and worker, is not input."""
        for node in process.nodes:
            other_end = self._other_end.get(node.channel) if node.channel else None
            if other_end and self._writers[other_end] == {process.program}:
                for message in node.messages:
                    message.is_input = False

    def _other(self, process: Process, event: Event) -> None:
        call = self._descriptors.last_call.get(process.number)
        if event.kind == layout.EVENT_START:
            process.program = event.string(layout.START_PROGRAM)
            process.command = event.strings(layout.START_ARGUMENTS)
            process.commands.append(process.command)
            process.start, process.loaded_at, process.is_loading = event, -1, True
            process.files.start_program(event.string(layout.START_NAME))
            process.own_code.add(event.string(layout.START_NAME))
        elif event.kind == layout.EVENT_END:
            process.end = event
        elif event.kind == layout.EVENT_PREEMPTED:
            process.was_preempted = True
        elif event.kind == layout.EVENT_SIGNAL:
            learn_signal(process, event, event.data(0))
        elif event.kind == layout.EVENT_INSTRUCTION and event.number == layout.INSTRUCTION_CPUID:
            process.add_answer(event, number=layout.CALL_LIMIT)
        elif event.kind == layout.EVENT_SURVEY:
            self._survey(process, event)
        elif event.kind == layout.EVENT_BINARY and call and (node := self._node(process, call, 4)):
            node.binary = event.string(0)
        elif event.kind == layout.EVENT_CONTENT and (node := self._node(process, event, 0)):
            image, part = process.files.images.get(node), event.part(0)
            is_mapped = call and call.number == self._numbers["mmap"]
            if image:
                place = part.offset if part else BLANK
                (image.read if is_mapped else image.copy)(event.args[1], place, event.result)
                if call and is_mapped:
                    image.is_input &= not call.flags & layout.EVENT_FROM_LOADER
                    image.touch(self._call_index[process.number])

    def _node(self, process: Process, event: Event, argument: int) -> Node | None:
        channel = self._descriptors.channel(event, argument)
        return process.node_of(channel) if channel else None

    def _survey(self, process: Process, event: Event) -> None:
        if event.number == self._numbers["ioctl"] and (node := self._node(process, event, 0)):
            process.add_survey(event, node)
        elif event.number == self._numbers["getcwd"]:
            process.directory = process.files.directory = normalise("/", event.string(0))
        else:
            process.add_answer(event)
            if event.number == self._numbers["getegid"]:
                process.owner = process.owner[0], event.result
            elif event.number == self._numbers["geteuid"]:
                process.owner = event.result, process.owner[1]

    def _call(self, process: Process, event: Event, call: Call) -> None:
        name, first = call.name, call.arguments[0].type if call.arguments else None
        paths = (
            paths_of(process, self._descriptors, event, call)
            if call.number in self._has_paths
            else []
        )
        on_descriptor = first == layout.ARGUMENT_FD or (
            first == layout.ARGUMENT_DIRFD and not paths
        )
        channel = self._descriptors.channel(event) if on_descriptor else None
        if channel:
            learn_use(process, event, name, channel)
            if name in WRITES and channel in self._other_end:
                self._writers[channel].add(process.program)
        if name == "sendfile" and (source := self._descriptors.channel(event, 1)):
            learn_use(process, event, name, source)
            process.offsets[source] += 0 if event.args[2] else max(event.result, 0)
        if paths:
            learn_paths(process, event, name, paths)
        if self._is_recalled(event, call):
            node = process.node_of(channel) if channel and first == layout.ARGUMENT_FD else None
            process.add_answer(event, node, paths[0] if paths and not node else None)
        _learn_timing(process, event, name)
        if event.result <= 0 and name != "waitid":
            return
        if name in _FORKS and event.args[5]:
            self._fork(process, event)
        elif name == "getrandom" and (part := event.part(0)):
            message = Message([(part.offset, part.size)], part.size, event.offset, process.index)
            process.random.messages.append(message)
        elif name == "rt_sigtimedwait":
            learn_signal(process, event, event.data(1) or event.result.to_bytes(20, "little"))
        elif name in ("wait4", "waitid"):
            _learn_child_end(process, event, name)

    @staticmethod
    def _is_recalled(event: Event, call: Call) -> bool:
        if call.name in OPENS or call.name == "socket":
            return event.failed and -event.result not in (errno.ENOENT, errno.EEXIST, errno.EINTR)
        if call.name == "fcntl" and event.integer(1) in _KEPT_BY_MODEL:
            return False
        if call.treatment == layout.TREATMENT_SUCCEED:
            return event.failed
        return call.treatment == layout.TREATMENT_RECALL or call.name in _RECALLED

    def _fork(self, parent: Process, event: Event) -> None:
        child = Process(event.args[5], parent, event.result, parent.program, parent.command)
        child.commands, child.own_code = [parent.command], set(parent.own_code)
        child.owner = parent.owner
        self.processes[child.number] = child
        parent.add_answer(event, number=self._numbers["fork"])
        child.inherit_answers(parent, self._numbers["fork"])
        child.files.index = -1
        for fd, slot in sorted(self._descriptors.of[parent.number].items()):
            original = parent.node_of(slot.channel)
            original.is_shared = True
            child.offsets[slot.channel] = offset = parent.offsets[slot.channel]
            node = child.node_of(slot.channel)
            node.flags |= original.flags & layout.NODE_LISTENS
            flags = slot.channel.flags & ~os.O_CLOEXEC | os.O_CLOEXEC * slot.closes_on_exec
            child.inherited.append(Inherited(fd, slot.channel, node, offset, flags))

    def _descriptor(self, process: Process, note: Event) -> None:
        channel, event = (
            self._descriptors.channel(note),
            self._descriptors.last_call.get(note.process),
        )
        assert channel
        if not event:
            # The process is born with it, so nothing has touched it yet.
            process.files.index = -1
            process.event_nodes[-1] = process.node_of(channel).index
            return
        call, call_index = self._tables.calls[event.number], self._call_index[process.number]
        if self._descriptors.is_readdressing(note):
            process.node_of(channel).flags |= layout.NODE_LISTENS * (call.name == "listen")
            return
        process.files.index = call_index
        if call.name in OPENS and (paths := paths_of(process, self._descriptors, event, call)):
            node = learn_open(process, channel, paths[0], open_flags(event, call.name))
        else:
            node = process.node_of(channel)
        process.event_nodes[-1] = node.index
        if call.name in _MAKERS:
            self._made(process, node, event, call.name, process.event_nodes[call_index])
        elif call.name.startswith("accept") and (listener := self._node(process, event, 0)):
            listener.flags |= layout.NODE_LISTENS
            moment = process.moment(event)._replace(index=call_index)
            process.stream(listener).add(moment, Message([], 0, value=node.index))
        process.event_nodes[call_index] = node.index

    def _made(self, process: Process, node: Node, event: Event, name: str, earlier: int) -> None:
        if name.startswith("socket"):
            protocol = event.integer(2) if name == "socket" else 0
            node.socket = event.integer(0), event.args[1] & _SOCKET_TYPE_MASK, protocol
        if earlier == layout.NO_NODE:
            node.maker = self._numbers[_MAKERS[name]]
        else:
            node.peer = process.nodes[earlier]
            node.peer.peer = node
            if node.channel and node.peer.channel:
                self._other_end |= {
                    node.channel: node.peer.channel,
                    node.peer.channel: node.channel,
                }


def _learn_timing(process: Process, event: Event, name: str) -> None:
    if name in _CLOCKS and not event.failed:
        process.add_reading(event)
    elif name in _MAY_BLOCK:
        process.busy_since += event.time - process.end_time
    if name in _WAITS and event.result > 0:
        process.last_wait = process.last_wakening = process.index
    elif name in _WAITS:
        process.last_empty_wait = process.index


def _learn_child_end(process: Process, event: Event, name: str) -> None:
    if name == "wait4":
        pid, status = event.result, int.from_bytes(event.data(1), "little")
    else:
        info = event.data(2)
        code, pid, value = (int.from_bytes(info[i : i + 4], "little") for i in (8, 16, 24))
        status = value << 8 if code == _CLD_EXITED else value if code <= _CLD_DUMPED else 0x7F
    if pid and (os.WIFEXITED(status) or os.WIFSIGNALED(status)):
        end = process.add_news(process.children, event, status.to_bytes(4, "little"), pid)
        # A non-blocking call got data that had arrived by the previous wait.
        if event.args[2 if name == "wait4" else 3] & os.WNOHANG and process.last_wakening >= 0:
            end.arrival = process.last_wakening

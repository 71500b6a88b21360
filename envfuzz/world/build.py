"""One pass over the log that builds the world of every process."""

import errno
import os
from collections import defaultdict

from envfuzz.engine import layout
from envfuzz.engine.tables import Call, Tables
from envfuzz.store.survey import Survey
from envfuzz.world.answers import is_recalled, is_refusal
from envfuzz.world.channels import Channel, Descriptors
from envfuzz.world.children import is_end, waited_for
from envfuzz.world.concurrency import Concurrency
from envfuzz.world.events import FORKS, Event, Log, events
from envfuzz.world.filesystem import normalise
from envfuzz.world.images import BLANK
from envfuzz.world.lookups import (
    is_on_own_file,
    learn_inherited,
    learn_listing,
    learn_lookups,
    learn_opened,
)
from envfuzz.world.nodes import Answer, Message, Node
from envfuzz.world.own_traffic import mark_own_traffic
from envfuzz.world.parts import Part
from envfuzz.world.paths import OPENS, learn_open, learn_paths, open_flags, paths_of
from envfuzz.world.pipes import Pipes
from envfuzz.world.process import Inherited, Process
from envfuzz.world.segments import Segments
from envfuzz.world.surroundings import add_fault_schedule, add_ioctl_answers, add_variables
from envfuzz.world.traffic import learn_signal, learn_use
from envfuzz.world.transfers import READS, WRITES
from envfuzz.world.tree import Tree

_WAITS = {"poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2"}
_CLOCKS = {"clock_gettime", "gettimeofday", "time"}
_MAY_BLOCK = _WAITS | {"futex", "nanosleep", "clock_nanosleep", "pause", "rt_sigsuspend", "wait4"}
_MAY_BLOCK |= {"waitid", "rt_sigtimedwait", "accept", "accept4", "connect", *READS}
# With the argument that is the signal's number.
_SENDS_SIGNAL = {"kill": 1, "tgkill": 2, "rt_sigqueueinfo": 1, "rt_tgsigqueueinfo": 2}
_MAKERS = {"pipe2": "pipe", "inotify_init1": "inotify_init"}
_MAKERS |= {name: name for name in ("socket", "socketpair", "pipe", "inotify_init")}
_SOCKET_TYPE_MASK = 0xF


def build_worlds(log: Log, tables: Tables, survey: Survey, part: Part, count: int) -> list[Process]:
    """The processes in the order of their numbers, with their messages numbered from `count`."""
    builder = _Builder(tables, survey)
    for event in events(log, start=part.start):
        builder.add(event)
    processes = [builder.processes[n] for n in sorted(builder.processes)]
    for process in processes:
        process.part = part
        if process.start and process.loaded_at >= 0:
            add_variables(process, process.start, process.loaded_at)
            add_fault_schedule(process, process.loaded_at)
        add_ioctl_answers(process, tables)
        process.finish()
        builder.mark_written_by_children(process)
        mark_own_traffic(process, log)
        process.first_message = count
        count += sum(len(node.messages) for node in process.nodes)
    builder.pipes.finish(processes, builder.segments.carrying_changes())
    return processes


class _Builder:
    def __init__(self, tables: Tables, survey: Survey) -> None:
        self.processes = {0: Process(0, None, Tree(survey))}
        self._survey_of_files = survey
        self._file_writers: dict[Channel, set[Process]] = defaultdict(set)
        self._tables, self._numbers = tables, tables.numbers()
        self._descriptors = Descriptors(tables)
        self._call_index: dict[int, int] = {}
        self.pipes, self.segments = Pipes(), Segments()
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
        process.tree.time = event.time
        if not process.start_time:
            process.pid, process.start_time = process.pid or event.thread, event.time
            process.tree.start(process.pid)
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

    def mark_written_by_children(self, process: Process) -> None:
        for node in process.nodes:
            if (
                node.is_shared
                and node.channel
                and self._file_writers.get(node.channel, set()) - {process}
            ):
                node.flags |= layout.NODE_WRITTEN_BY_CHILD * (node.kind == layout.NODE_FILE)

    def _other(self, process: Process, event: Event) -> None:
        call = self._descriptors.last_call.get(process.number)
        if event.kind == layout.EVENT_START:
            process.program = event.string(layout.START_PROGRAM)
            process.command = event.strings(layout.START_ARGUMENTS)
            process.commands.append(process.command)
            process.start_index, process.concurrency = process.index, Concurrency()
            process.starts.append((process.index, event))
            self.segments.note_exec(process)
            paths = filter(None, [process.program, event.string(layout.START_LOADER)])
            process.loads += [(process.index, path) for path in paths]
            process.start, process.loaded_at, process.is_loading = event, -1, True
            process.files.start_program(event.string(layout.START_NAME))
            process.tree.program, process.tree.last_input = process.program, event.time
            process.own_code.add(event.string(layout.START_NAME))
        elif event.kind == layout.EVENT_END:
            process.end = event
            slots = self._descriptors.of.get(process.number, {})
            self.pipes.note_kept(process, (slot.channel for slot in slots.values()))
            if parent := process.parent:
                parent.children.note_end(event, process.pid, parent.index + 1)
        elif event.kind == layout.EVENT_PREEMPTED:
            process.was_preempted = True
        elif event.kind == layout.EVENT_SIGNAL:
            learn_signal(process, event, event.data(0))
            process.children.note_signal(event, process.index)
            process.concurrency.note_handler(event.data(0), process.pid)
        elif event.kind == layout.EVENT_INSTRUCTION and event.number == layout.INSTRUCTION_CPUID:
            process.add_answer(event, number=layout.CALL_LIMIT)
        elif event.kind == layout.EVENT_SEGMENT:
            self.segments.note_mapped(process, event)
        elif event.kind == layout.EVENT_SURVEY:
            self._survey(process, event)
        elif event.kind == layout.EVENT_BINARY and call and (node := self._node(process, call, 4)):
            node.binary = event.string(0)
            process.loads.append((process.index, node.binary))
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
            process.places = "/", process.directory
            process.tree.directory = process.tree.directory_at(process.directory)
        else:
            process.add_answer(event)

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
            self._learn_of_channel(process, event, name, channel)
        if name == "sendfile" and (source := self._descriptors.channel(event, 1)):
            learn_use(process, event, name, source)
            process.offsets[source] += 0 if event.args[2] else max(event.result, 0)
        if paths:
            learn_paths(process, event, name, paths)
        if call.number in self._has_paths or name in ("bind", "connect"):
            learn_lookups(process, self._descriptors, event, call)
        node = process.node_of(channel) if channel and first == layout.ARGUMENT_FD else None
        if is_recalled(event, call):
            process.add_answer(event, node, paths[0] if paths and not node else None)
        question = event.number, node, *paths
        if not event.failed:
            process.granted.add(question if node or paths else (event.number, event.args[:3]))
        elif is_refusal(event, call):
            is_new = not {question, (event.number, event.args[:3])} & process.granted
            is_new &= not is_on_own_file(process, self._descriptors, event, call)
            process.refusals.append((Answer(event.number, process.index, event, node), is_new))
        if name == "inotify_add_watch" and node and not event.failed:
            is_own = is_on_own_file(process, self._descriptors, event, call)
            process.watches_own_files[node] = is_own and process.watches_own_files.get(node, True)
        _learn_timing(process, event, name)
        process.concurrency.note_call(event, name, process.index)
        if name in ("wait4", "waitid") and not event.failed:
            _learn_wait(process, event, name)
        elif name == "wait4" and event.result == -errno.ECHILD and event.integer(0) == -1:
            process.children.note_none_left()
        elif name in _SENDS_SIGNAL and not event.failed and event.integer(0) == process.pid:
            process.own_signals[event.integer(_SENDS_SIGNAL[name])] += 1
        if event.result <= 0:
            return
        if name in FORKS and event.args[5]:
            self._fork(process, event)
        elif name == "getrandom" and (part := event.part(0)):
            message = Message([(part.offset, part.size)], part.size, event.offset, process.index)
            process.random.messages.append(message)
        elif name == "rt_sigtimedwait":
            # Without a siginfo, it is taken to be from the process itself if that has sent one.
            is_own = process.own_signals[event.result] > 0
            process.own_signals[event.result] -= is_own
            learn_signal(process, event, event.data(1) or event.result.to_bytes(20, "little"))
            if is_own and not event.data(1):
                process.signals.messages[-1].flags |= layout.MESSAGE_OWN

    def _learn_of_channel(
        self, process: Process, event: Event, name: str, channel: Channel
    ) -> None:
        if name in WRITES:
            self._file_writers[channel].add(process)
            self.pipes.note_write(process, channel)
        elif name in READS:
            self.pipes.note_read(process, channel)
        elif event.failed:
            return
        elif name == "getsockname" and len(event.data(1)) >= len(channel.local):
            # The kernel names a socket when it first sends, and no note shows that.
            channel.local = event.data(1)
        elif name == "getdents64":
            learn_listing(process, event, channel)
        elif name == "lseek" and not event.result:
            process.listings.pop(channel, None)
        elif name == "fchdir":
            process.tree.directory = process.opened.get(channel, process.tree.directory)

    def _fork(self, parent: Process, event: Event) -> None:
        child = Process(
            event.args[5],
            parent,
            Tree(self._survey_of_files),
            event.result,
            parent.program,
            parent.command,
        )
        child.commands, child.own_code = [parent.command], set(parent.own_code)
        tree, parent.children.count = child.tree, parent.children.count + 1
        child.birth_order, child.forked_at = parent.children.count, parent.index
        child.places = (
            parent.tree.path_of(parent.tree.root),
            parent.tree.path_of(parent.tree.directory),
        )
        tree.root, tree.directory = map(tree.directory_at, child.places)
        tree.program, tree.time = parent.program, event.time
        self.processes[child.number] = child
        self.segments.note_fork(parent, child)
        parent.add_answer(event, number=self._numbers["fork"])
        child.inherit_answers(parent, self._numbers["fork"])
        child.files.index = -1
        for fd, slot in sorted(self._descriptors.of[parent.number].items()):
            original = parent.node_of(slot.channel)
            original.is_shared = True
            self.pipes.note_fork(parent, slot.channel)
            child.offsets[slot.channel] = offset = parent.offsets[slot.channel]
            node = child.node_of(slot.channel)
            node.flags |= original.flags & layout.NODE_LISTENS | layout.NODE_SHARED
            file = parent.opened.get(slot.channel)
            is_named = file and (not file.place or file.place.file is file)
            learn_inherited(
                child, slot.channel, parent.tree.path_of(file) if file and is_named else ""
            )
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
            process.event_nodes[-1] = (node := process.node_of(channel)).index
            offset = note.args[layout.DESCRIPTOR_OFFSET]
            process.inherited.append(Inherited(note.args[0], channel, node, offset, channel.flags))
            learn_inherited(process, channel, channel.path)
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
        if call.name in OPENS:
            learn_opened(process, self._descriptors, event, call, channel, node)
        elif call.name.startswith("recv"):
            learn_inherited(process, channel, channel.path)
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
                self.pipes.pair(node.channel, node.peer.channel)


def _learn_timing(process: Process, event: Event, name: str) -> None:
    if name in _CLOCKS and not event.failed:
        process.add_reading(event)
    elif name in _MAY_BLOCK:
        process.busy_since += event.time - process.end_time
    if name in _WAITS and event.result > 0:
        process.last_wait = process.last_wakening = process.index
    elif name in _WAITS:
        process.last_empty_wait = process.index


def _learn_wait(process: Process, event: Event, name: str) -> None:
    process.children.note_wait(event, name, process.index, process.last_wakening)
    pid, status = waited_for(event, name)
    if pid and is_end(status):
        process.add_news(process.child_ends, event, status.to_bytes(4, "little"), pid)

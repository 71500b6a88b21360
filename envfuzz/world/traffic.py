"""What the calls on descriptors show of files, streams and sockets."""

import errno
import os
import socket

from envfuzz.engine import layout
from envfuzz.world.channels import Channel
from envfuzz.world.events import Event
from envfuzz.world.images import Image
from envfuzz.world.nodes import Message, Node
from envfuzz.world.process import Process
from envfuzz.world.streams import Write
from envfuzz.world.transfers import READS, WRITES, destination_key, transfers

_FIONREAD = 0x541B
_SIGNALFD_RECORD = 128
_STREAM_KINDS = (layout.NODE_STREAM, layout.NODE_SOCKET, layout.NODE_RANDOM)
_FLAGS_INDEX = {"recvfrom": 3, "recvmsg": 2, "recvmmsg": 3}
_SHOW_NO_CONTENT = {"fcntl", "flock", "fadvise64", "dup", "dup2", "dup3", "close", "fstatfs"}
_NO_OFFSET = 2**64 - 1


def learn_use(process: Process, event: Event, name: str, channel: Channel) -> None:
    node = process.node_of(channel)
    if image := process.files.images.get(node):
        (image.find if name in _SHOW_NO_CONTENT else image.touch)(process.index)
        if not event.failed:
            _learn_file(process, event, name, channel, image)
    elif name in READS and node.kind in _STREAM_KINDS:
        _learn_read(process, event, name, node)
    elif name in ("bind", "connect"):
        _learn_address(event, name, node)
    elif event.failed:
        if name.startswith("accept"):
            process.stream(node).fail(process.moment(event))
    elif name in WRITES:
        process.stream(node).write(process.index, sum(t.size for t in transfers(event, name)))
        if node.kind == layout.NODE_SOCKET or node.peer:
            every = (Write(process.index, event.offset, *each) for each in transfers(event, name))
            process.stream(node).writes += [each for each in every if each.size]
        for sent in transfers(event, name) if node.has_packets else ():
            data = event.log[sent.offset : sent.offset + sent.size]
            process.datagrams_sent.append(
                (destination_key(sent.peer or channel.remote), hash(data))
            )
    elif _ends_writing(event, name, node):
        process.stream(node).shut_at = event.offset
    elif name == "ioctl" and event.integer(1) == _FIONREAD:
        process.stream(node).show_size(process.index, any(event.data(2)))
    elif name == "getdents64" and not (node.messages and not node.messages[-1].size):
        _learn_listing(process, event, channel, node)
    elif name == "fchdir":
        process.files.directory = node.target or process.files.directory
    elif name in READS and node.kind == layout.NODE_SIGNALFD:
        _learn_signalfd(process, event)


def _ends_writing(event: Event, name: str, node: Node) -> bool:
    if name == "shutdown":
        return event.integer(1) != socket.SHUT_RD
    return name == "close" and node.peer is not None


def _learn_file(process: Process, event: Event, name: str, channel: Channel, image: Image) -> None:
    offset = process.offsets[channel]
    is_positioned = name.startswith(("pread", "pwrite")) and event.args[3] != _NO_OFFSET
    if name in READS:
        (transfer,) = transfers(event, name)
        image.read(event.args[3] if is_positioned else offset, transfer.offset, transfer.size)
        if not event.result and process.node_of(channel).flags & layout.NODE_SIZE_UNTRUE:
            image.end(event.args[3] if is_positioned else offset)
        image.is_input &= not event.flags & layout.EVENT_FROM_LOADER
    elif name in WRITES:
        offset = image.size if channel.flags & os.O_APPEND else offset
        image.write(event.args[3] if is_positioned else offset, event.result)
    elif name == "ftruncate":
        image.truncate(event.args[1])
    elif name == "fallocate" and not event.integer(1):
        image.truncate(max(image.size, event.args[2] + event.args[3]))
    if name == "lseek":
        process.offsets[channel] = event.result
    elif name in READS + WRITES and not is_positioned:
        process.offsets[channel] = offset + event.result


def _learn_read(process: Process, event: Event, name: str, node: Node) -> None:
    stream, moment = process.stream(node), process.moment(event)
    flags = event.args[_FLAGS_INDEX[name]] if name in _FLAGS_INDEX else 0
    peeks = bool(flags & socket.MSG_PEEK)
    asked = event.args[2] if name in ("read", "recvfrom") else None
    if flags & (socket.MSG_OOB | socket.MSG_ERRQUEUE):
        return
    if event.failed:
        stream.fail(moment)
        return
    for index, transfer in enumerate(transfers(event, name)):
        if node.has_packets and (event.result or node.socket[1] != socket.SOCK_SEQPACKET):
            stream.receive(moment, transfer[:2], index, peeks)
        elif asked != 0:
            stream.read(moment, transfer[:2], transfer.size == asked, peeks)
    if (
        name == "recvmsg"
        and event.result
        and node.messages
        and not node.messages[-1].flags & layout.MESSAGE_END
    ):
        # If descriptors came with it, their notes are the next events.
        node.messages[-1].value = node.messages[-1].value or process.index + 1


def _learn_address(event: Event, name: str, node: Node) -> None:
    if name == "bind" and not (node.bound and not node.bind_result):
        node.bound, node.bind_result = event.data(1), event.result
    elif name == "connect" and not (
        node.connected and node.connect_result in (0, -errno.EINPROGRESS)
    ):
        node.connected, node.connect_result = event.data(1), event.result


def _learn_listing(process: Process, event: Event, channel: Channel, node: Node) -> None:
    """Only the first listing is kept. A description's offset counts its calls."""
    if process.offsets[channel] == len(node.messages):
        part = event.part(1)
        node.messages.append(Message([(part.offset, part.size)] if part else [], event.result))
    process.offsets[channel] += 1


def _learn_signalfd(process: Process, event: Event) -> None:
    data = event.data(1)
    for start in range(0, len(data), _SIGNALFD_RECORD):
        record = data[start : start + _SIGNALFD_RECORD]
        number_and_code, sender, status = record[:12], record[12:20], record[40:44]
        learn_signal(process, event, number_and_code + bytes(4) + sender + status)


def learn_signal(process: Process, event: Event, info: bytes) -> None:
    """Keeps a siginfo unless the model would raise that signal by itself."""
    number, code, sender = (
        int.from_bytes(info[i : i + 4], "little", signed=True) for i in (0, 8, 16)
    )
    si_timer, si_kernel, timer_signals = -2, 0x80, (14, 26, 27)
    is_timers = code == si_timer or (code == si_kernel and number in timer_signals)
    if not is_timers and not (code <= 0 and sender == process.pid):
        process.last_wakening = process.index
        process.add_news(process.signals, event, info.ljust(_SIGNALFD_RECORD, b"\0"))

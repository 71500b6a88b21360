"""Inputs that no read brings: environment variables, ioctl answers, and failures."""

from envfuzz.engine import layout
from envfuzz.engine.tables import Tables
from envfuzz.world.events import Event
from envfuzz.world.nodes import Message, Node
from envfuzz.world.process import Process

_READ_BY_LOADER = (b"LD_", b"GLIBC_TUNABLES=")
_SCHEDULE_LIMIT = 1024
_FIONREAD = 0x541B
_BUFFER_ARGUMENT = 2


def add_variables(process: Process, start: Event, snapshot_point: int) -> None:
    """Of the last program that the process runs, since a changed run ends at execve."""
    process.first_variable_node = len(process.nodes)
    for position, entry in enumerate(start.data(layout.START_ENVIRONMENT).split(b"\0")):
        name, equals, value = entry.partition(b"=")
        if name and equals and not entry.startswith(_READ_BY_LOADER):
            node = process.new_node(layout.NODE_VIRTUAL, f"env://{name.decode(errors='replace')}")
            node.messages.append(
                Message(
                    [],
                    len(value),
                    snapshot_point=snapshot_point,
                    value=position,
                    is_input=True,
                    made=value,
                )
            )
    process.variable_count = len(process.nodes) - process.first_variable_node


def add_fault_schedule(process: Process, snapshot_point: int) -> None:
    size = max(min(process.index - snapshot_point, _SCHEDULE_LIMIT), 1)
    process.faults.messages.append(
        Message([], size, snapshot_point=snapshot_point, is_input=True, made=bytes(size))
    )


def add_ioctl_answers(process: Process, tables: Tables) -> None:
    """Those of devices and files. A socket's ioctl is answered by the kernel, so is no input."""
    ioctl, first = tables.numbers()["ioctl"], dict[tuple[int, bytes], Node]()
    for answer in process.answers():
        event, subject = answer.event, answer.node
        if answer.number != ioctl or event.kind != layout.EVENT_CALL or not subject or event.failed:
            continue
        part, value = event.part(_BUFFER_ARGUMENT), event.args[1] % 2**32
        is_input = part and part.direction == layout.DIRECTION_IN and value != _FIONREAD
        if part and is_input and subject.kind != layout.NODE_SOCKET:
            request = tables.requests.get(("ioctl", value))
            name = f"ioctl://{request.name if request else hex(value)}"
            answer.content = process.new_node(layout.NODE_VIRTUAL, name)
            answer.content.flags |= layout.NODE_FIXED_SIZE
            # A terminal does not change its size or its settings between two calls, unannounced.
            if subject.flags & layout.NODE_TERMINAL:
                answer.content.repeats = first.get(said := (value, event.data(_BUFFER_ARGUMENT)))
                first.setdefault(said, answer.content)
            answer.content.messages.append(
                Message(
                    [(part.offset, part.size)],
                    part.size,
                    snapshot_point=answer.arrival,
                    is_input=True,
                )
            )

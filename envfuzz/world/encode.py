"""Putting worlds into a plan."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from envfuzz.engine import layout
from envfuzz.engine.plan import Plan
from envfuzz.store.survey import Survey
from envfuzz.world.events import Log, event_at
from envfuzz.world.known_files import KnownFiles
from envfuzz.world.nodes import Answer, Message, Node
from envfuzz.world.process import Process


@dataclass
class SnapshotPoint:
    weight: int = 0
    messages: list[int] = field(default_factory=list)
    is_main: bool = False


SnapshotPoints = Mapping[int, SnapshotPoint]
"""By event."""

_LARGEST_DATAGRAM = 65507
_LARGEST_LINE = 4095
_GROWTH = 4096
_CONSOLE = layout.EVENT_TO_STDOUT | layout.EVENT_TO_STDERR


def size_limit(node: Node, message: Message) -> int:
    """The largest that the fuzzer makes a message."""
    if node.flags & layout.NODE_FIXED_SIZE:
        return message.size
    if node.flags & layout.NODE_TERMINAL:
        return max(message.size, _LARGEST_LINE)
    limit = message.limit or 2 * message.size + _GROWTH
    return max(message.size, min(limit, _LARGEST_DATAGRAM)) if node.has_packets else limit


def add_worlds(
    plan: Plan,
    processes: Sequence[Process],
    log: Log,
    survey: Survey,
    binaries: Sequence[str],
    snapshot_points: Mapping[Process, SnapshotPoints],
) -> None:
    numbers = {path: index + 1 for index, path in enumerate(binaries)}
    programs: dict[str, int] = {}
    known = KnownFiles(plan, survey, numbers)
    firsts = itertools.accumulate((process.message_count for process in processes), initial=0)
    plan.fields["world_count"] = len(processes)
    plan.fields["worlds"] = plan.add_all(
        _world(
            plan,
            process,
            log,
            known.add(process.tree.top),
            numbers,
            snapshot_points.get(process, {}),
            programs.setdefault(process.program, len(programs)),
            first,
        )
        for process, first in zip(processes, firsts, strict=False)
    )


def _world(
    plan: Plan,
    process: Process,
    log: Log,
    root: int,
    binaries: Mapping[str, int],
    snapshot_points: SnapshotPoints,
    program: int,
    first_message: int,
) -> bytes:
    nodes, messages = [], []  # type: tuple[list[bytes], list[bytes]]
    for node in process.nodes:
        nodes.append(_node(plan, node, len(messages), binaries))
        messages += [_message(plan, node, message, log) for message in node.messages]
    answers, lineage = [*map(_answer, process.answers())], process.lineage
    changes = [_message(plan, process.child_ends, each, log) for each in process.children.changes]
    refused = {answer.number for answer, is_reusable in process.refusals if is_reusable}
    return layout.World.pack(
        nodes=plan.add_all(nodes),
        node_count=len(nodes),
        messages=plan.add_all(messages),
        message_count=len(messages),
        first_message=first_message,
        root=root,
        child_changes=plan.add_all(changes),
        child_change_count=len(changes),
        refusals=plan.add_all(
            layout.Refusal.pack(answer=_answer(answer), is_reusable=is_reusable)
            for answer, is_reusable in process.refusals
        ),
        refusal_count=len(process.refusals),
        refused_calls=sum(1 << n for n in refused).to_bytes(layout.CALL_LIMIT // 8, "little"),
        event_count=len(process.event_nodes),
        answers=plan.add_all(answers),
        answer_count=len(answers),
        event_nodes=plan.add(process.event_nodes.tobytes()),
        readings=plan.add(bytes(process.readings)),
        reading_count=len(process.readings) // layout.Reading.size,
        inherited=plan.add_all(_inherited(process)),
        inherited_count=len(process.inherited),
        lineage=plan.add_numbers("I", lineage),
        generations=len(lineage),
        snapshot_points=plan.add_all(
            layout.SnapshotPoint.pack(
                messages=plan.add_numbers("I", point.messages),
                message_count=len(point.messages),
                event=event,
                weight=point.weight,
                is_main=point.is_main,
            )
            for event, point in sorted(snapshot_points.items())
        ),
        snapshot_point_count=len(snapshot_points),
        root_directory=plan.add_string(process.places[0]),
        directory=plan.add_string(process.places[1]),
        start_time=process.start_time,
        end_time=process.end_time,
        pid=process.pid,
        random_node=process.random.index,
        signal_node=process.signals.index,
        fault_node=process.faults.index,
        first_variable_node=process.first_variable_node,
        variable_count=process.variable_count,
        argument_message=process.argument_message,
        first_decrypted_node=process.first_decrypted_node,
        decrypted_count=process.decrypted_count,
        log_start=process.log_start,
        program=program,
        birth_order=process.birth_order,
        loader=plan.add_string(process.loader),
        is_rebuilt=process.is_rebuilt,
        start_event=process.start_index,
        loaded_at=max(process.loaded_at, 0),
        was_preempted=process.was_preempted,
    )


def _address(raw: bytes) -> bytes:
    return layout.Address.pack(size=len(raw[:128]), bytes=raw[:128])


def _node(plan: Plan, node: Node, first_message: int, binaries: Mapping[str, int]) -> bytes:
    channel = node.channel
    return layout.Node.pack(
        path=plan.add_string(node.path or channel.path) if channel else 0,
        size=node.size,
        kind=node.kind,
        flags=node.flags,
        console=channel.note.flags & _CONSOLE if channel and node.kind != layout.NODE_NULL else 0,
        first_message=first_message,
        message_count=len(node.messages),
        peer=node.peer.index if node.peer else layout.NO_NODE,
        binary=binaries.get(node.binary or "", 0),
        maker=node.maker,
        domain=node.socket[0],
        type=node.socket[1],
        protocol=node.socket[2],
        open_flags=channel.flags & ~os.O_CLOEXEC if channel else 0,
        connect_result=node.connect_result,
        bound=_address(node.bound),
        connected=_address(node.connected),
        local=_address(channel.local if channel else b""),
        remote=_address(channel.remote if channel else b""),
        status=node.status,
    )


def _message(plan: Plan, node: Node, message: Message, log: Log) -> bytes:
    if len(message.pieces) == 1:
        data = layout.LOG_ADDRESS + message.pieces[0][0]
    else:
        data = plan.add(message.data(log))
    return layout.Message.pack(
        data=data,
        event=layout.LOG_ADDRESS + message.event if message.event >= 0 else 0,
        time=event_at(log, message.event).time if message.event >= 0 else 0,
        value=message.value,
        prompt=message.prompt,
        size=message.size,
        node=node.index,
        arrival=message.arrival,
        snapshot_point=max(message.snapshot_point, 0),
        index=message.index,
        weight=message.weight,
        limit=size_limit(node, message) if message.weight else 0,
        flags=message.flags,
        encoded=plan.add(message.encoded) if message.encoded else 0,
        inserted=message.inserted,
        first_decoded=message.first_decoded,
        next_decoded=message.next_decoded,
    )


def _answer(answer: Answer) -> bytes:
    return layout.Answer.pack(
        event=layout.LOG_ADDRESS + answer.event.offset,
        number=answer.number,
        node=answer.node.index if answer.node else layout.NO_NODE,
        content=answer.content.index if answer.content else layout.NO_NODE,
        arrival=answer.arrival,
    )


def _inherited(process: Process) -> list[bytes]:
    first = {entry.channel: entry.number for entry in reversed(process.inherited)}
    return [
        layout.Inherited.pack(
            offset=entry.offset,
            number=entry.number,
            flags=entry.flags,
            node=entry.node.index,
            console=entry.channel.note.flags & _CONSOLE,
            shares=first[entry.channel],
        )
        for entry in process.inherited
    ]

"""Putting worlds into a plan."""

import itertools
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from envfuzz.engine import layout
from envfuzz.engine.plan import Plan
from envfuzz.store.survey import Survey
from envfuzz.world.concurrency import ends_unaided
from envfuzz.world.dialogues.clients import Dialogue
from envfuzz.world.dialogues.encode import Encoded, add_dialogues
from envfuzz.world.events import Log, event_at
from envfuzz.world.known_files import KnownFiles
from envfuzz.world.nodes import Answer, Message, Node
from envfuzz.world.process import Process
from envfuzz.world.sightings import add_sightings


@dataclass
class SnapshotPoint:
    weight: int = 0
    messages: list[int] = field(default_factory=list)
    is_main: bool = False


SnapshotPoints = Mapping[int, SnapshotPoint]
"""By event."""
TREE_POINT = -1
"""Stands for the event of the snapshot point that lies at a process's tree start."""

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
    dialogues: Sequence[Dialogue] = (),
) -> None:
    numbers = {path: index + 1 for index, path in enumerate(binaries)}
    programs: dict[str, int] = {}
    known = KnownFiles(plan, survey, numbers)
    nodes = [node for process in processes for node in process.nodes]
    for number, node in enumerate(nodes):
        node.number = number
    messages = [
        _message(plan, node, message, log, number - node.index)
        for number, node in sorted(enumerate(nodes), key=lambda each: each[1].first_number)
        for message in node.messages
    ]
    plan.fields |= {"messages": plan.add_all(messages), "message_count": len(messages)}
    encoded = add_dialogues(plan, dialogues)
    plan.fields["nodes"] = plan.add_all(_node(plan, node, numbers, encoded) for node in nodes)
    plan.fields |= {"node_count": len(nodes), "world_count": len(processes)}
    relatives = _relatives(plan, processes, survey, known)
    plan.fields["worlds"] = plan.add_all(
        _world(
            plan,
            process,
            log,
            known.add(process.tree.top),
            snapshot_points.get(process, {}),
            programs.setdefault(process.program, len(programs)),
            relatives[process],
        )
        for process in processes
    )


def _relatives(
    plan: Plan, processes: Sequence[Process], survey: Survey, known: KnownFiles
) -> dict[Process, layout.WorldFields]:
    worlds = {process: world for world, process in enumerate(processes)}
    children, fields = defaultdict(list), {}
    for process in sorted(processes, key=lambda process: process.birth_order):
        children[process.parent].append(worlds[process])
    for _, members in itertools.groupby(processes, lambda process: process.part):
        sightings = add_sightings(plan, family := list(members), survey, known)
        for process in family:
            start = process.tree_start
            fields[process] = sightings | {
                "children": plan.add_numbers("I", children[process]),
                "child_count": len(children[process]),
                "end_signal": process.end.number if process.end else 0,
                "tree_world": worlds[start.process] if start else 0,
                "tree_event": start.event if start else 0,
            }
    return fields


def _world(
    plan: Plan,
    process: Process,
    log: Log,
    root: int,
    snapshot_points: SnapshotPoints,
    program: int,
    relatives: layout.WorldFields,
) -> bytes:
    first_node = process.nodes[0].number
    answers, lineage = [*map(_answer, process.answers())], process.lineage
    changes = [
        _message(plan, process.child_ends, each, log, first_node)
        for each in process.children.changes
    ]
    refused = {answer.number for answer, is_reusable in process.refusals if is_reusable}
    fields = layout.WorldFields(
        first_node=first_node,
        node_count=len(process.nodes),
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
                event=max(event, 0),
                is_tree=event == TREE_POINT,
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
        random_node=process.random.number,
        signal_node=process.signals.number,
        fault_node=process.faults.number,
        first_variable_node=first_node + process.first_variable_node,
        variable_count=process.variable_count,
        argument_message=process.argument_message,
        schedule_message=process.schedule_message or 0,
        movable_signals=sum(1 << number - 1 for number in process.concurrency.movable_signals),
        ends_unaided=ends_unaided(process.end, process.signals.messages),
        first_decrypted_node=first_node + process.first_decrypted_node,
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
    return layout.World.pack(**fields | relatives)


def _address(raw: bytes) -> bytes:
    return layout.Address.pack(size=len(raw[:128]), bytes=raw[:128])


def _node(
    plan: Plan, node: Node, binaries: Mapping[str, int], dialogues: Mapping[Node, Encoded]
) -> bytes:
    channel, outermost = node.channel, node
    while outermost.outer:
        outermost = outermost.outer
    return layout.Node.pack(
        dialogue=dialogues[node].address if node in dialogues else 0,
        peer_number=dialogues[outermost].peer_number if outermost in dialogues else 0,
        path=plan.add_string(node.path or channel.path) if channel else 0,
        size=node.size,
        kind=node.kind,
        flags=node.flags,
        console=channel.note.flags & _CONSOLE if channel and node.kind != layout.NODE_NULL else 0,
        first_message=node.first_number,
        message_count=len(node.messages),
        peer=node.peer.number if node.peer else layout.NO_NODE,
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


def _message(plan: Plan, node: Node, message: Message, log: Log, first_node: int) -> bytes:
    is_connection = node.flags & layout.NODE_LISTENS and not message.flags & layout.MESSAGE_END
    if len(message.pieces) == 1:
        data = layout.LOG_ADDRESS + message.pieces[0][0]
    else:
        data = plan.add(message.data(log))
    return layout.Message.pack(
        data=data,
        event=layout.LOG_ADDRESS + message.event if message.event >= 0 else 0,
        time=event_at(log, message.event).time if message.event >= 0 else 0,
        value=message.value + (first_node if is_connection else 0),
        prompt=message.prompt,
        size=message.size,
        node=node.number,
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
    repeated = answer.content.repeats if answer.content else None
    return layout.Answer.pack(
        event=layout.LOG_ADDRESS + answer.event.offset,
        number=answer.number,
        node=answer.node.number if answer.node else layout.NO_NODE,
        content=answer.content.number if answer.content else layout.NO_NODE,
        repeats=repeated.number if repeated else layout.NO_NODE,
        arrival=answer.arrival,
    )


def _inherited(process: Process) -> list[bytes]:
    first = {entry.channel: entry.number for entry in reversed(process.inherited)}
    return [
        layout.Inherited.pack(
            offset=entry.offset,
            number=entry.number,
            flags=entry.flags,
            node=entry.node.number,
            console=entry.channel.note.flags & _CONSOLE,
            shares=first[entry.channel],
        )
        for entry in process.inherited
    ]

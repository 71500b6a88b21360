"""What peers said in the model once the program no longer asked as recorded."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from envfuzz.debug.inspection import HANG_MILLISECONDS
from envfuzz.engine import layout
from envfuzz.findings.session import Session
from envfuzz.world.dialogues.clients import Dialogue, pools_of
from envfuzz.world.dialogues.encode import parts_of
from envfuzz.world.dialogues.ids import Span
from envfuzz.world.inputs import Changes
from envfuzz.world.nodes import Message

# How much of a request on each side of its id tells it from the others.
_CONTEXT = 64


@dataclass
class Served:
    """The bytes of one read, or a close."""

    horizon: int
    bytes_sent: int
    message: Message | None
    data: bytes | None
    echoes: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Transcript:
    """Of one connection."""

    dialogue: Dialogue
    horizon: int
    start: tuple[int, int] | None
    """The number of a message and the offset in it up to which it went as recorded. None for a
    connection that the recording does not have."""
    served: list[Served] = field(default_factory=list)
    is_silent: bool = False


def transcripts_of(session: Session, changes: Changes) -> list[Transcript]:
    dialogues = session.inputs.dialogues
    by_node = {each.node.number: each for each in dialogues}
    requests = {
        each: [(d, index) for d in pool for index in range(len(d.pairing.requests))]
        for pool in pools_of(dialogues)
        for each in pool
    }
    found: dict[int, Transcript] = {}
    replayer = session.examiner.replayer
    for report in replayer.list_served(changes, 2 * HANG_MILLISECONDS) if dialogues else ():
        head, data = layout.Served.unpack(report), report[layout.Served.size :]
        kind, dialogue = head["kind"], by_node[head["node"]]
        if kind in (layout.SERVED_START, layout.SERVED_OPEN):
            start = (head["message"], head["offset"]) if kind == layout.SERVED_START else None
            found[head["connection"]] = Transcript(dialogue, head["horizon"], start)
            continue
        transcript = found[head["connection"]]
        transcript.is_silent |= kind == layout.SERVED_SILENCE
        if kind in (layout.SERVED_DATA, layout.SERVED_END):
            message = session.inputs[head["message"]].message if head["message"] else None
            content = b"" if kind == layout.SERVED_DATA else None
            transcript.served.append(Served(head["horizon"], head["bytes_sent"], message, content))
        if kind in (layout.SERVED_DATA, layout.SERVED_MORE):
            served = transcript.served[-1]
            start_of_id = len(served.data or b"") + head["id_offset"]
            served.data = (served.data or b"") + data
            if head["id_size"]:
                place = start_of_id, start_of_id + head["id_size"]
                served.echoes.append(_echo(*requests[dialogue][head["transaction"]], place))
    return list(found.values())


def recorded_echoes(
    dialogue: Dialogue, changes: Changes
) -> Iterator[tuple[Message, dict[str, Any]]]:
    """Those of its own messages, but for ids that the patch has changed or moved."""
    node = dialogue.node
    for part in parts_of(dialogue):
        new = changes.data.get(node.first_number + part.position)
        for place in part.ids if part.request is not None else ():
            index = part.request or 0
            value = dialogue.request(index)[slice(*dialogue.echoes[index].in_request)]
            if new is None or new[slice(*place)] == value:
                yield node.messages[part.position], _echo(dialogue, index, place)


def _echo(dialogue: Dialogue, index: int, place: Span) -> dict[str, Any]:
    """As sandbox/echoes.py takes it: a real run may pick other ids."""
    request, echo = dialogue.request(index), dialogue.echoes[index]
    start, end = echo.in_request
    return {
        "at": list(place),
        "before": request[max(start - _CONTEXT, 0) : start].hex(),
        "after": request[end : end + _CONTEXT].hex(),
        "is_number": echo.form == layout.ID_DIGITS,
    }

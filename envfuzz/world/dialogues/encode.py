"""Putting dialogues into a plan."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.engine.plan import Plan
from envfuzz.world.dialogues.clients import Dialogue, pools_of
from envfuzz.world.dialogues.ids import Span
from envfuzz.world.nodes import Node


@dataclass
class ReplyPart:
    """As struct reply_part."""

    position: int
    """Of its message in the node."""
    span: Span
    request: int | None
    count: int = 0
    counter: Span | None = None
    ids: list[Span] = field(default_factory=list)


class Encoded(NamedTuple):
    address: int
    peer_number: int


def parts_of(dialogue: Dialogue) -> list[ReplyPart]:
    messages, echoes = dialogue.node.messages, dialogue.echoes
    starts = [0, *itertools.accumulate(each.size for each in messages)]
    parts = list(_ends(dialogue))
    for said in dialogue.pairing.said:
        first, last = said.span
        echo = echoes.get(said.request) if said.request is not None else None
        counters = [(first + said.counter[0], first + said.counter[1])] if said.counter else []
        for position in range(bisect.bisect(starts, first) - 1, bisect.bisect_left(starts, last)):
            base = starts[position]
            start, end = max(first, base), min(last, starts[position + 1])
            counter, ids = (
                [(a - base, b - base) for a, b in spans if start <= a and b <= end]
                for spans in (counters, echo.in_reply if echo else [])
            )
            if start < end:
                span = start - base, end - base
                parts.append(
                    ReplyPart(
                        position, span, said.request, said.count, next(iter(counter), None), ids
                    )
                )
    return sorted(parts, key=lambda part: (part.position, part.span))


def _ends(dialogue: Dialogue) -> Iterator[ReplyPart]:
    """A close or an error ends the latest reply. After a shutdown the model closes by itself."""
    stream, pairing = dialogue.stream, dialogue.pairing
    events, ends = [each.event for each in stream.writes], [end for _, end in pairing.requests]
    for position, message in enumerate(dialogue.node.messages):
        if not message.size and not 0 <= stream.shut_at < message.event:
            writes = bisect.bisect(events, message.event)
            asked = bisect.bisect(ends, dialogue.traffic.write_ends[writes - 1]) if writes else 0
            yield ReplyPart(position, (0, 0), asked - 1 if asked and not pairing.counting else None)


def add_dialogues(plan: Plan, dialogues: Sequence[Dialogue]) -> dict[Node, Encoded]:
    """For both nodes of each. They have to have their numbers."""
    numbers: dict[object, int] = {}
    encoded: dict[Node, Encoded] = {}
    for pool in pools_of(dialogues):
        number = numbers.setdefault(pool[0].peer, len(numbers) + 1)
        for dialogue, address in zip(pool, _add_pool(plan, pool), strict=True):
            encoded |= dict.fromkeys([dialogue.node, dialogue.writer], Encoded(address, number))
    return encoded


def _add_pool(plan: Plan, pool: Sequence[Dialogue]) -> Iterator[int]:
    transactions: list[bytes] = []
    fields: list[layout.DialogueFields] = []
    for dialogue in pool:
        parts, first, pairing = parts_of(dialogue), len(transactions), dialogue.pairing
        sent, parts_at = plan.add(dialogue.traffic.sent), _add_parts(plan, dialogue, parts, first)
        transactions += _transactions(plan, dialogue, parts, sent, parts_at)
        rule, counting = pairing.rule, pairing.counting
        is_big = rule.order == "big"
        fields.append(
            {
                "sent": sent,
                "sent_size": len(dialogue.traffic.sent),
                "needs": plan.add_numbers("I", _needs(dialogue, parts)),
                "parts": parts_at,
                "part_count": len(parts),
                "first_own": first,
                "end_of_own": len(transactions),
                "node": dialogue.node.number,
                "carrier": dialogue.node.outer.number if dialogue.node.outer else layout.NO_NODE,
                "unanswered_kinds": plan.add(pairing.unanswered) if counting else 0,
                "counter_format": counting.format if counting else 0,
                "counter_base": counting.base if counting else 0,
                "framing": layout.Framing.pack(
                    length=_span((rule.offset, rule.offset + rule.size)),
                    format=layout.NUMBER_BIG_ENDIAN if is_big else layout.NUMBER_LITTLE_ENDIAN,
                    scale=rule.scale,
                    base=rule.base,
                    kind_offset=pairing.kind_offset,
                ),
            }
        )
    address = plan.add_all(transactions)
    for each in fields:
        each |= {"transactions": address, "transaction_count": len(transactions)}
        yield plan.add(layout.Dialogue.pack(**each))


def _span(span: Span | None) -> bytes:
    return layout.Span.pack(offset=span[0], size=span[1] - span[0]) if span else b""


def _needs(dialogue: Dialogue, parts: Sequence[ReplyPart]) -> list[int]:
    pairing, needs = dialogue.pairing, [0] * len(dialogue.node.messages)
    for part in parts:
        need = pairing.requests[part.request][1] if part.request is not None else 0
        counted = pairing.counted_ends[part.count - 1] if part.count else 0
        needs[part.position] = max(needs[part.position], need, counted)
    return needs


def _add_parts(plan: Plan, dialogue: Dialogue, parts: Sequence[ReplyPart], first: int) -> int:
    packed, later = [], dict[int | None, int]()
    for index, part in reversed(list(enumerate(parts))):
        is_reply = part.request is not None
        packed.append(
            layout.ReplyPart.pack(
                ids=plan.add_all(map(_span, part.ids)),
                id_count=len(part.ids),
                bytes=_span(part.span),
                counter=_span(part.counter),
                count=part.count,
                message=dialogue.node.first_number + part.position,
                transaction=first + (part.request or 0) if is_reply else layout.NO_TRANSACTION,
                next=(later.get(part.request, index) - index) * is_reply,
            )
        )
        later[part.request] = index
    return plan.add_all(reversed(packed))


def _stale_bytes(dialogue: Dialogue) -> dict[int, int]:
    """As in struct transaction, by the start of the request."""
    sent, earlier, stale = dialogue.traffic.sent, bytearray(layout.BUFFER_WATCHED), {}
    starts = [start for start, _ in dialogue.pairing.requests]
    for first, end in itertools.pairwise([0, *dialogue.traffic.write_ends]):
        for start in starts[bisect.bisect_left(starts, first) : bisect.bisect_left(starts, end)]:
            pairs = zip(
                sent[start : start + 64], earlier[start - first : start - first + 64], strict=False
            )
            stale[start] = sum((new == old) << n for n, (new, old) in enumerate(pairs))
        size = min(end - first, layout.BUFFER_WATCHED)
        earlier[:size] = sent[first : first + size]
    return stale


def _transactions(
    plan: Plan, dialogue: Dialogue, parts: Sequence[ReplyPart], sent: int, parts_at: int
) -> Iterator[bytes]:
    replies = {part.request: index for index, part in reversed(list(enumerate(parts)))}
    echoes, stale = dialogue.echoes, _stale_bytes(dialogue) if dialogue.pairing.counting else {}
    for index, (start, end) in enumerate(dialogue.pairing.requests):
        echo, reply = echoes.get(index), replies.get(index)
        to = dialogue.stream.writes[index].destination[:128] if dialogue.node.has_packets else b""
        yield layout.Transaction.pack(
            request=sent + start,
            size=end - start,
            end=end,
            stale=stale.get(start, 0),
            reply=0 if reply is None else parts_at + reply * layout.ReplyPart.size,
            destination=plan.add(layout.Address.pack(size=len(to), bytes=to)) if to else 0,
            id=_span(echo.in_request if echo else None),
            id_form=echo.form if echo else 0,
            count=dialogue.pairing.counts.get(index, 0),
        )

"""Telling an error from a feature, such as an editor's `:!` or `:e`, that lets the user name any
command or file. A changed run may get to one, and a payload then reaches the canary too."""

import functools
import itertools
import operator
import re
from collections.abc import Callable
from dataclasses import replace

from envfuzz.engine import layout
from envfuzz.findings.detectors.injection import INJECTION
from envfuzz.findings.fault import CANARY, Fault
from envfuzz.findings.minimizing import reduced
from envfuzz.store.schedule import SCHEDULE
from envfuzz.world.events import Log
from envfuzz.world.inputs import Changes, Input, Inputs

_SHRINKING_RUNS = 512
_CUTS_TRIED = 128
_ONLY_PAYLOAD = re.compile(rb"([./;$(`'\"|&\n]|%2[ef])*" + CANARY.encode() + rb".{0,16}", re.DOTALL)
# The name is typed without these, or it would be the same payload again.
_PAYLOAD_START = re.compile(
    rb"((?:[./]|%%2[ef])*|\$\(|['\"]?([;`|&\n])(?=%s\2))%s" % (CANARY.encode(), CANARY.encode())
)


def is_asked_for(fault: Fault, changes: Changes, inputs: Inputs, log: Log) -> bool:
    """Changed settings, or the user's own commands, can tell a program to take any path or
    command from its input."""
    if not fault.canaries:
        return False
    with_payload = {inputs[n].node for n, data in changes.data.items() if CANARY.encode() in data}

    def asks(changed: Input, data: bytes) -> bool:
        if changed.node.flags & layout.NODE_TERMINAL:
            return not _adds_only_payload(changed.message.data(log), data)
        if changed.message.flags & layout.MESSAGE_TYPED:
            return changed.node not in with_payload
        return (
            changed.node.name != SCHEDULE and not changed.message.flags & layout.MESSAGE_UNTRUSTED
        )

    return any(asks(inputs[n], data) for n, data in changes.data.items())


def is_feature(
    fault: Fault, changes: Changes, inputs: Inputs, log: Log, examine: Callable[[Changes], object]
) -> bool:
    """It is one if the program gets to the canary when the user just types its name there."""

    def run(number: int, data: bytes) -> Fault | None:
        result = examine(replace(changes, data={**changes.data, number: data}))
        return result if isinstance(result, Fault) else None

    if fault.kind == INJECTION and " -c " not in (fault.message or ""):
        return False
    for number, data in changes.data.items():
        message = inputs[number].message
        if not message.flags & layout.MESSAGE_TYPED or not (found := _PAYLOAD_START.search(data)):
            continue
        if len(changes.data) == 1 and _adds_only_payload(message.data(log), data):
            return False
        if _can_be_named(fault, found, functools.partial(run, number)):
            return True
    return False


def _can_be_named(
    fault: Fault, payload: re.Match[bytes], run: Callable[[bytes], Fault | None]
) -> bool:
    """Only runs can tell where a name starts. So what the fault does not need before the payload
    is left out, and the bare name is tried after each byte that remains."""
    data, is_injection = payload.string, fault.kind == INJECTION
    name, runs = (b"" if is_injection else b"/") + CANARY.encode(), itertools.count()

    def suffices(before: list[int]) -> bool:
        new = next(runs) < _SHRINKING_RUNS and run(bytes(before) + data[payload.start() :])
        return bool(new and new.signature == fault.signature)

    def is_alike(new: Fault | None) -> bool:
        # With a path that needs no resolving, an earlier call may get there first.
        return bool(
            new and (new.signature == fault.signature if is_injection else new.kind == fault.kind)
        )

    before = bytes(reduced(data[: payload.start()], suffices))
    return any(
        is_alike(run(before[:cut] + name + rest))
        for cut in range(len(before) + 1)[-_CUTS_TRIED:]
        for rest in (b"\n", data[payload.end() :])
    )


def _common_length(first: bytes, second: bytes) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))


def _adds_only_payload(recorded: bytes, changed: bytes) -> bool:
    start = _common_length(recorded, changed.partition(CANARY.encode())[0])
    end = _common_length(recorded[start:][::-1], changed[start:][::-1])
    return bool(_ONLY_PAYLOAD.fullmatch(changed[start : len(changed) - end]))

"""Telling an error from a feature, such as an editor's `:!` or `:e`, that lets the user name any
command or file. A changed run may get to one, and a payload then reaches the canary too."""

import itertools
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from envfuzz.engine import layout
from envfuzz.findings.detectors.injection import INJECTION
from envfuzz.findings.fault import CANARY, Fault
from envfuzz.world.events import Log
from envfuzz.world.inputs import Changes, Inputs

_CUTS_TRIED = 48
_FIRST_WORDS = 3
_ONLY_PAYLOAD = re.compile(rb"([./;$(`'\"|&\n]|%2[ef])*" + CANARY.encode() + rb".{0,16}", re.DOTALL)
# The name is typed without these, or it would be the same payload again.
_PAYLOAD_START = re.compile(
    rb"((?:[./]|%%2[ef])*|\$\(|['\"]?([;`|&\n])(?=%s\2))%s" % (CANARY.encode(), CANARY.encode())
)
_LINE_START, _WORD = re.compile(rb"(?<![^\r\n\x1b])"), re.compile(rb"\w+|[^\w]", re.DOTALL)


def is_feature(
    fault: Fault, changes: Changes, inputs: Inputs, log: Log, examine: Callable[[Changes], object]
) -> bool:
    """It is one if the program gets to the canary when the user just types its name there."""

    def run(number: int, data: bytes) -> Fault | None:
        result = examine(replace(changes, data={**changes.data, number: data}))
        return result if isinstance(result, Fault) else None

    is_injection = fault.kind == INJECTION
    if not fault.canaries or (is_injection and " -c " not in (fault.message or "")):
        return False
    for number, data in changes.data.items():
        message = inputs[number].message
        if not message.flags & layout.MESSAGE_TYPED or not (found := _PAYLOAD_START.search(data)):
            continue
        if len(changes.data) == 1 and _adds_only_payload(message.data(log), data):
            return False
        name, before = (b"" if is_injection else b"/") + CANARY.encode(), data[: found.start()]
        # With the name in the very place of the payload, an earlier call may get there first.
        for start in [] if is_injection else _word_starts(before):
            typed = run(number, data[:start] + name + data[found.end() :])
            if typed and typed.kind == fault.kind:
                return True
        for cut in list(_cuts(before))[:_CUTS_TRIED]:
            typed = run(number, data[:cut] + name + b"\n")
            if typed and typed.signature == fault.signature:
                return True
    return False


def _common_length(first: bytes, second: bytes) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))


def _adds_only_payload(recorded: bytes, changed: bytes) -> bool:
    start = _common_length(recorded, changed[: changed.index(CANARY.encode())])
    end = _common_length(recorded[start:][::-1], changed[start:][::-1])
    return bool(_ONLY_PAYLOAD.fullmatch(changed[start : len(changed) - end]))


def _word_starts(before: bytes) -> set[int]:
    """Where the word may start that goes on after these bytes: at a space, or at a quote."""
    return {max(map(before.rfind, marks)) + 1 for marks in (b" \t\r\n", b"'\"\r\n")}


def _cuts(before: bytes) -> Iterator[int]:
    """After each of the first few words and signs of a line, from the last line back."""
    starts = [found.start() for found in _LINE_START.finditer(before)]
    for start, end in reversed(list(zip(starts, [*starts[1:], len(before)], strict=True))):
        words = 0
        for found in _WORD.finditer(before, start, end):
            words += found[0].isalnum()
            if words > _FIRST_WORDS or found.end() - start > _CUTS_TRIED // 2:
                break
            if not found[0].isalnum():
                yield found.end()
        yield start

"""Events as lines of text, in the manner of strace."""

import os
import shlex

from envfuzz.engine import layout
from envfuzz.engine.plan import describe_errno
from envfuzz.engine.runtime import signal_name
from envfuzz.engine.tables import Tables
from envfuzz.messages import printable
from envfuzz.world.events import AT_FDCWD, Event, Part

_DATA_SHOWN = 32
_ESCAPES = {9: r"\t", 10: r"\n", 11: r"\v", 12: r"\f", 13: r"\r", 34: r"\"", 92: r"\\"}
_SPELLINGS = [_ESCAPES.get(c) or (chr(c) if 32 <= c < 127 else rf"\x{c:02x}") for c in range(256)]


def quoted(data: bytes, hexadecimal: bool = False) -> str:
    """As a C string literal."""
    return '"' + "".join(rf"\x{c:02x}" if hexadecimal else _SPELLINGS[c] for c in data) + '"'


def describe(event: Event, tables: Tables) -> str | None:
    """None for what is only bookkeeping."""
    if event.kind == layout.EVENT_CALL:
        return _call(event, tables)
    if event.kind == layout.EVENT_START:
        command = shlex.join(event.strings(layout.START_ARGUMENTS))
        return printable(f"+++ runs {event.string(layout.START_PROGRAM)}: {command} +++")
    if event.kind == layout.EVENT_SIGNAL:
        return f"--- {signal_name(event.number)} ---"
    if event.kind == layout.EVENT_PREEMPTED:
        return "--- preempted ---"
    if event.kind == layout.EVENT_END and event.number:
        return f"+++ killed by {signal_name(event.number)} +++"
    return f"+++ exited with {event.result} +++" if event.kind == layout.EVENT_END else None


def _call(event: Event, tables: Tables) -> str:
    call = tables.calls.get(event.number)
    types = [each.type for each in call.arguments] if call else [layout.ARGUMENT_ANY] * 6
    name = tables.call_name(event.number)
    shown = [_value(event, index, kind) for index, kind in enumerate(types)]
    for part in event.parts():
        is_whole = part.shape <= layout.SHAPE_MESSAGE_DATA and not part.index
        if is_whole and part.argument < len(shown):
            shown[part.argument] = _excerpt(event, part)
    if layout.ARGUMENT_REQUEST in types:
        index = types.index(layout.ARGUMENT_REQUEST) - 1
        if request := tables.requests.get((name, event.args[index] % 2**32)):
            shown[index] = request.name
    if event.failed:
        result = f"-1 {describe_errno(-event.result)}"
    elif call and call.result_type == layout.ARGUMENT_ADDRESS:
        result = hex(event.result)
    else:
        result = str(event.result)
    return f"{name}({', '.join(shown)}) = {result}"


def _excerpt(event: Event, part: Part) -> str:
    if part.shape == layout.SHAPE_STRING:
        return quoted(os.fsencode(event.string(part.argument)))
    return quoted(event.read(part, _DATA_SHOWN)) + "..." * (part.size > _DATA_SHOWN)


def _value(event: Event, index: int, kind: int) -> str:
    value = event.args[index]
    if kind == layout.ARGUMENT_DIRFD and event.integer(index) == AT_FDCWD:
        return "AT_FDCWD"
    if kind in (layout.ARGUMENT_INT, layout.ARGUMENT_FD, layout.ARGUMENT_DIRFD):
        return str(event.integer(index))
    if kind == layout.ARGUMENT_FLAGS:
        return hex(value % 2**32) if value % 2**32 else "0"
    if kind == layout.ARGUMENT_LONG or (kind == layout.ARGUMENT_ANY and value < layout.PAGE):
        return str(value - (value >> 63 << 64))
    return hex(value) if value else "NULL"

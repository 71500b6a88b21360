"""A changed message in a form that people can read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from envfuzz.engine import layout
from envfuzz.world.edits import Edit, changed_bytes, edits_between
from envfuzz.world.inputs import Input
from envfuzz.world.listing import quoted

_HUNKS_SHOWN = 6
_EDITS_PER_HUNK = 6
_TEXT_CONTEXT, _BINARY_CONTEXT = 32, 6
_TEXT_BYTES = bytes(range(32, 127)) + b"\t\n\r\x1b" + bytes(range(0x80, 0xF5))


class Piece(NamedTuple):
    """Printable ASCII. Where both are the same, it is context."""

    old: str
    new: str


@dataclass(frozen=True)
class Hunk:
    offset: int
    """In the file, or for other sources in the message."""
    line: int | None
    pieces: list[Piece]

    @property
    def where(self) -> str:
        return f"line {self.line}" if self.line else f"byte {self.offset}"


@dataclass(frozen=True)
class InputDiff:
    source: str
    message: int
    old_size: int
    new_size: int
    changed_bytes: int
    hunks: list[Hunk]
    hunks_left_out: int


def diff_of(changed: Input, old: bytes, new: bytes) -> InputDiff:
    is_text = len(old.translate(None, _TEXT_BYTES)) * 50 <= len(old)
    base = changed.message.value if changed.node.kind == layout.NODE_FILE else 0
    edits = edits_between(old, new)
    groups = list(_groups(old, edits, is_text))
    hunks = [
        Hunk(
            base + group[0].start,
            old.count(b"\n", 0, group[0].start) + 1 if is_text and not base else None,
            list(_pieces(old, group, is_text, edits)),
        )
        for group in groups[:_HUNKS_SHOWN]
    ]
    sizes = len(old), len(new), changed_bytes(edits)
    return InputDiff(changed.node.name, changed.number, *sizes, hunks, len(groups) - len(hunks))


def _groups(old: bytes, edits: list[Edit], is_text: bool) -> Iterator[list[Edit]]:
    group: list[Edit] = []
    for edit in edits:
        between = old[group[-1].end : edit.start] if group else b""
        is_far = len(between) > (_TEXT_CONTEXT if is_text else _BINARY_CONTEXT)
        if is_far or (is_text and b"\n" in between) or len(group) == _EDITS_PER_HUNK:
            yield group
            group = []
        group.append(edit)
    if group:
        yield group


def _spell(data: bytes, is_text: bool) -> str:
    limit = 2 * (_TEXT_CONTEXT if is_text else _BINARY_CONTEXT)
    if len(data) > limit + limit // 2:
        head, tail = _spell(data[:limit], is_text), _spell(data[-limit // 8 :], is_text)
        return f"{head}[{len(data) - limit + -limit // 8} more bytes]{' ' * (not is_text)}{tail}"
    if is_text:
        return quoted(data)[1:-1].replace('\\"', '"')
    return "".join(f"{byte:02x} " for byte in data)


def _pieces(old: bytes, group: list[Edit], is_text: bool, edits: list[Edit]) -> Iterator[Piece]:
    """The context ends where another hunk's edit is, so both lines are true."""
    context, first, last = _TEXT_CONTEXT if is_text else _BINARY_CONTEXT, group[0], group[-1]
    start = max([first.start - context, 0, *(e.end for e in edits if e < first)])
    end = min([last.end + context, *(e.start for e in edits if e > last)])
    before, after = old[start : first.start], old[last.end : end]
    if is_text:
        before, after = before.rpartition(b"\n")[2], b"".join(after.partition(b"\n")[:2])
    at = first.start - len(before)
    for edit in group:
        if same := _spell(old[at : edit.start], is_text):
            yield Piece(same, same)
        yield Piece(_spell(old[edit.start : edit.end], is_text), _spell(edit.data, is_text))
        at = edit.end
    if same := _spell(after, is_text):
        yield Piece(same, same)

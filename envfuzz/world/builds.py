"""What a new build of some binaries means for the worlds that were recorded with the old one."""

from collections.abc import Collection, Mapping
from pathlib import Path

from envfuzz.engine import layout
from envfuzz.engine.binaries import read_elf
from envfuzz.store.manifest import Binary
from envfuzz.world.nodes import Message, Node
from envfuzz.world.process import Process

_ALL_EVENTS = 2**32


def apply_changes(
    process: Process, changed: Collection[str], binaries: Mapping[str, Binary]
) -> None:
    """Replay follows the log up to the start of a changed program, and the model runs that."""
    own, parent = _first_change(process, changed, _ALL_EVENTS), process.parent
    if parent and (found := _changed_in_ancestors(process, changed)):
        process.is_rebuilt = (
            parent.is_rebuilt and parent.start_index <= process.forked_at and not process.start
        )
        process.loaded_at = max(process.loaded_at, 1)
        process.obstacle = f"it is started by {found}, which has changed" * (not process.is_rebuilt)
    elif own and not process.start:
        process.obstacle = f"it loads {own[1]}, which has changed, without starting a program"
    elif own and (own[0] < process.start_index or process.loaded_at < 0):
        process.obstacle = f"it runs {own[1]}, which has changed, before its own program"
    else:
        process.is_rebuilt = bool(own)
    if process.is_rebuilt and (program := binaries[process.program]).sha256:
        loader = read_elf(program.location).loader
        process.loader = str(loader.resolve()) if loader else ""
    for node in process.nodes if process.is_rebuilt else ():
        if (
            node.binary
            and node.binary in changed
            and node.kind == layout.NODE_FILE
            and node.messages
        ):
            now = binaries.get(node.binary)
            _forget_content(node, now.location.stat().st_size if now and now.sha256 else 0)


def move_snapshot_points(process: Process) -> None:
    """To the calls at which the new build first looks at each message."""
    if not process.uses:
        return
    for node in process.nodes:
        numbers = range(node.first_number, node.first_number + len(node.messages))
        looks = [process.uses.looks.get(number) for number in numbers]
        if node.kind == layout.NODE_FILE:
            looks = [min(filter(None, looks), default=None)] * len(looks)
        is_applied_at_once = node is process.faults or node.name.startswith("env://")
        for number, message, look in zip(numbers, node.messages, looks, strict=True):
            if message.snapshot_point >= 0 and not is_applied_at_once:
                message.snapshot_point = look or process.loaded_at
                message.was_read = process.uses.was_read(number)


def _first_change(process: Process, changed: Collection[str], end: int) -> tuple[int, str] | None:
    """The event's index and the binary's name."""
    found = ((at, Path(path).name) for at, path in process.loads if at < end and path in changed)
    return next(found, None)


def _changed_in_ancestors(child: Process, changed: Collection[str]) -> str | None:
    while child.parent:
        if found := _first_change(child.parent, changed, child.forked_at):
            return found[1]
        child = child.parent
    return None


def _forget_content(node: Node, size: int) -> None:
    """It is then read from the new file. Its messages keep their numbers."""
    rest = (Message([], 0, value=size, flags=layout.MESSAGE_HOLE) for _ in node.messages[1:])
    node.size, node.messages = size, [Message([], size, flags=layout.MESSAGE_HOLE), *rest]

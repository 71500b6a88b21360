"""How large a patch is."""

from typing import NamedTuple

from envfuzz.messages import counted
from envfuzz.world.edits import changed_bytes, edits_between
from envfuzz.world.events import Log
from envfuzz.world.inputs import Changes, Inputs


class Size(NamedTuple):
    """Compared field by field, the most important first."""

    messages: int
    changed_bytes: int
    length: int

    def __str__(self) -> str:
        return (
            f"{counted(self.changed_bytes, 'changed byte')} in {counted(self.messages, 'message')}"
        )


def size_of(changes: Changes, inputs: Inputs, log: Log) -> Size:
    pairs = [(inputs[number].message.data(log), new) for number, new in changes.data.items()]
    changed = sum(changed_bytes(edits_between(old, new)) for old, new in pairs)
    return Size(len(pairs), changed, sum(len(new) for _, new in pairs))

"""The names of messages that hold for any build and any recording of a program.

A name is the process's lineage, the source, and which of that source's messages it is.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable

from envfuzz.store.schedule import SCHEDULE
from envfuzz.world.compressed import SCHEMES
from envfuzz.world.nodes import ARGUMENTS, INSERTED, TLS
from envfuzz.world.process import Process

# Their names hold a port, an inode or a process id, which may differ in another recording.
_VARYING = ("ip://", "ip6://", "unix://", "pipe://", "memfd://", TLS)
# These are followed by the name of another source.
_WRAPPING = (INSERTED, *SCHEMES)


def lineage_of(process: Process) -> str:
    """As 0.2 for the second child of the first process."""
    return f"{lineage_of(process.parent)}.{process.birth_order}" if process.parent else "0"


def messages_by_source(process: Process) -> dict[str, list[int]]:
    """The numbers of its inputs, in their order."""
    sources = defaultdict(list)
    for node in process.nodes:
        for number, message in enumerate(node.messages, node.first_number):
            if message.is_input:
                sources[node.name].append(number)
    return dict(sources)


def is_derived(name: str) -> bool:
    return name.startswith((ARGUMENTS, SCHEDULE, TLS, *_WRAPPING))


def same_source(name: str, among: Iterable[str]) -> str | None:
    """Itself, or else the only one that differs just in its folder or its address."""
    names = list(among)
    alike = [each for each in names if _kind(each) == _kind(name)]
    return name if name in names else alike[0] if len(alike) == 1 else None


def _kind(name: str) -> str:
    scheme, _, rest = name.partition("://")
    if name.startswith(_WRAPPING):
        return f"{scheme}://{_kind(rest)}"
    if name.startswith(_VARYING):
        return scheme
    return posixpath.basename(name) if name.startswith("/") else name

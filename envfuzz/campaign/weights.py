"""How much of the fuzzer's time each input starts out with."""

import enum
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from envfuzz.campaign.options import FuzzOptions
from envfuzz.engine import layout
from envfuzz.engine.binaries import read_elf
from envfuzz.errors import EnvfuzzError
from envfuzz.world.encode import SnapshotPoints
from envfuzz.world.filesystem import normalise
from envfuzz.world.inputs import Input, Inputs
from envfuzz.world.nodes import Node
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording
from envfuzz.world.selection import matches

_TOTAL_WEIGHT = 1 << 16
# The largest message that the runtime's mutator takes.
SIZE_LIMIT = 1 << 20


class Share(enum.IntEnum):
    """A kind of source gets this share however many sources it has, so a server's network input
    does not starve behind a hundred system files."""

    NETWORK = 64
    GIVEN = 32
    """Standard input, and files named on the command line."""
    LOCAL_PEER = 24
    OTHER_FILE = 12
    FAULTS = 16
    CONFIGURATION = 3
    SURROUNDINGS = 2
    """Environment variables and ioctl answers."""
    SYSTEM_FILE = 1


def weigh(
    inputs: Inputs, processes: Collection[Process], recording: Recording, options: FuzzOptions
) -> dict[Process, SnapshotPoints]:
    """Sets the weight of every message to be mutated, and returns the snapshot points."""
    shares: dict[Node, Share | None] = {}
    chosen, groups = set(processes), defaultdict(list)
    for each in inputs:
        process, each.message.weight = inputs.processes[each.world], 0
        if each.node not in shares:
            is_wanted = process in chosen and _is_wanted(
                each.node, process, inputs, recording, options
            )
            shares[each.node] = _share(each.node, process) if is_wanted else None
        if (share := shares[each.node]) and each.message.size <= SIZE_LIMIT:
            each.message.weight = min(
                layout.WEIGHT_LIMIT * share // Share.GIVEN, layout.WEIGHT_LIMIT
            )
            each.message.limit = options.max_len
            if each.message.was_read:
                groups[share, each.node.name, each.world, each.message.snapshot_point].append(each)
    if not groups:
        raise EnvfuzzError(_nothing_to_mutate(inputs, options))
    return _snapshot_points(inputs, groups)


def _is_wanted(
    node: Node, process: Process, inputs: Inputs, recording: Recording, options: FuzzOptions
) -> bool:
    here = recording.caller.directory
    if matches(node.name, options.ignore, here):
        return False
    if node is process.faults:
        return options.faults
    if options.only:
        return matches(node.name, options.only, here)
    variable = node.name.removeprefix("env://")
    if variable != node.name and not _mentions(inputs.locations[process.program], variable):
        return False
    is_own_code = node in _nodes_named(process, process.own_code)
    return not is_own_code and not matches(node.name, recording.tables.ignored, here)


def _mentions(program: Path, variable: str) -> bool:
    """Most variables are of no interest to a program, and their names are not in its code."""
    return len(variable) > 1 and read_elf(program).data.find(variable.encode() + b"\0") >= 0


def _nodes_named(process: Process, paths: Collection[str]) -> set[Node | int]:
    every = (process.files.names.get(normalise(process.directory, path), []) for path in paths)
    return {name.node for names in every for name in names}


def _share(node: Node, process: Process) -> Share:
    words = {
        part for command in process.commands for word in command[1:] for part in word.split("=")
    }
    if node.name.startswith(("ip://", "ip6://")):
        return Share.NETWORK
    if node.kind == layout.NODE_VIRTUAL:
        return Share.FAULTS if node is process.faults else Share.SURROUNDINGS
    if node.name.startswith("stdio://") or node.flags & layout.NODE_TERMINAL:
        return Share.GIVEN
    if node in _nodes_named(process, words):
        return Share.GIVEN
    if not node.name.startswith("/"):
        return Share.LOCAL_PEER
    if node.name.startswith("/etc/"):
        return Share.CONFIGURATION
    is_system = node.name.startswith(("/usr/", "/lib/", "/var/lib/", "/var/cache/"))
    return Share.SYSTEM_FILE if is_system else Share.OTHER_FILE


def _snapshot_points(
    inputs: Inputs, groups: dict[tuple[Share, str, int, int], list[Input]]
) -> dict[Process, SnapshotPoints]:
    """A kind's share is split evenly among its sources, and then among their snapshot points."""
    points_of_source = Counter((share, name) for share, name, _, _ in groups)
    sources_of_kind = Counter(share for share, _ in points_of_source)
    snapshot_points: dict[Process, dict[int, tuple[int, list[int]]]] = defaultdict(dict)
    for (share, name, world, event), members in groups.items():
        process = inputs.processes[world]
        weight = _TOTAL_WEIGHT * share // sources_of_kind[share] // points_of_source[share, name]
        earlier, messages = snapshot_points[process].get(event, (0, []))
        messages += [each.number - process.first_message for each in members]
        snapshot_points[process][event] = earlier + max(weight // Share.NETWORK, 1), messages
    return dict(snapshot_points)


def _nothing_to_mutate(inputs: Inputs, options: FuzzOptions) -> str:
    names = sorted({each.node.name for each in inputs if each.node.kind != layout.NODE_VIRTUAL})
    if not names:
        return "there is nothing to mutate: the program read no input when it was recorded"
    reason = "no source matches --only" if options.only else "every source is ignored"
    return f"there is nothing to mutate: {reason}. The sources are {', '.join(names[:20])}"

"""How much of the fuzzer's time each input starts out with."""

import functools
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from envfuzz.campaign.detecting import mark_untrusted
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.roles import Role, find_roles
from envfuzz.engine import layout
from envfuzz.engine.binaries import read_elf
from envfuzz.errors import EnvfuzzError
from envfuzz.world.encode import TREE_POINT, SnapshotPoint, SnapshotPoints
from envfuzz.world.inputs import Input, Inputs
from envfuzz.world.nodes import ARGUMENTS, Node
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording
from envfuzz.world.selection import Globs
from envfuzz.world.trees import Trees, is_in_tree

_TOTAL_WEIGHT = 1 << 16
# The largest message that the runtime's mutator takes.
SIZE_LIMIT = 16 << 20
# A tree gets this fraction of its usual share if nothing was written to its pipes when recorded.
_UNUSED_PIPE = 4

# A role gets its share however many sources have it, so a configuration file does not starve
# behind a hundred system files.
_SHARES = {
    Role.NETWORK: 64,
    Role.GIVEN: 32,
    Role.FAULTS: 16,
    Role.ARGUMENTS: 32,
    Role.SCHEDULE: 16,
    Role.SIGNALS: 12,
    Role.CIPHERTEXT: 12,
    Role.GIVEN_SETTINGS: 32,
    Role.LOCAL_PEER: 24,
    Role.OTHER_FILE: 12,
    Role.SCRIPT: 32,
    Role.CONFIGURATION: 3,
    Role.SURROUNDINGS: 2,
    Role.SYSTEM_FILE: 1,
    Role.OWN: 12,
}
# The main input is the first of these groups that the recording has a source of.
_MAIN_ROLES = (
    {Role.NETWORK, Role.GIVEN},
    {Role.GIVEN_SETTINGS, Role.LOCAL_PEER, Role.OTHER_FILE},
    {Role.SCRIPT},
    {Role.SCHEDULE, Role.SIGNALS},
    set(Role),
)
_NOT_CUSTOM = {Role.ARGUMENTS, Role.FAULTS, Role.SCHEDULE, Role.SIGNALS, Role.CIPHERTEXT}


class Weights:
    def __init__(self, inputs: Inputs, recording: Recording, options: FuzzOptions) -> None:
        self._inputs, self._options, self._messages = inputs, options, list(inputs)
        self._roles = find_roles(self._messages, inputs.processes, recording.tables.interpreters)
        here = recording.caller.directory
        self._only, self._ignored = Globs(options.only, here), Globs(options.ignore, here)
        self._never = Globs(recording.tables.ignored, here)
        self.main_sources: list[str] = []
        if options.detect:
            mark_untrusted(inputs, self._roles)

    def weigh(
        self, processes: Collection[Process], trees: Trees | None = None
    ) -> dict[Process, SnapshotPoints]:
        """Sets the weight of every message to be mutated, and returns the snapshot points."""
        chosen, every = set(processes), self._inputs.processes
        is_wanted = functools.cache(self._is_wanted)
        wanted = [
            each
            for each in self._messages
            if every[each.world] in chosen
            and each.message.size <= SIZE_LIMIT
            and is_wanted(each.node, every[each.world])
            and not _is_after_handshake(each)
        ]
        present = {self._roles[each.node] for each in wanted if each.message.was_read}
        if not present:
            raise EnvfuzzError(_nothing_to_mutate(self._inputs, self._options))
        main = present if self._options.only else next(r for r in _MAIN_ROLES if r & present)
        if Role.SCRIPT not in main:
            wanted = [each for each in wanted if self._roles[each.node] != Role.SCRIPT]
        for each in self._messages:
            each.message.weight = 0
        for each in wanted:
            weight = layout.WEIGHT_LIMIT * _SHARES[self._roles[each.node]] // _SHARES[Role.GIVEN]
            each.message.weight = min(weight, layout.WEIGHT_LIMIT)
            each.message.limit = self._options.max_len
        read = [each for each in wanted if each.message.was_read]
        for each in wanted if self._options.mutator or self._options._mutator_host else ():
            if self._roles[each.node] in main - _NOT_CUSTOM:
                each.message.flags |= layout.MESSAGE_CUSTOM * (not each.message.encoded)
        main = main | {Role.FAULTS, Role.ARGUMENTS, Role.SCHEDULE}
        self.main_sources = sorted({e.node.name for e in read if self._roles[e.node] in main})
        points = self._snapshot_points(read, main)
        for each in wanted:
            each.message.flags |= layout.MESSAGE_IN_TREE * is_in_tree(each, every[each.world])
        for world, process in enumerate(every):
            start = process.tree_start
            if not trees or not start or start.process.is_rebuilt or process not in points:
                continue
            point = self._tree_point(process, points[process], main)
            if point.messages and start.reached & chosen and trees.works(world):
                points[process][TREE_POINT] = point
        return dict(points)

    def _tree_point(
        self, process: Process, points: SnapshotPoints, main: set[Role]
    ) -> SnapshotPoint:
        """It has the process's main input, and as much time as its other points have for that."""
        tree = SnapshotPoint(is_main=True)
        for point in points.values():
            every = map(self._inputs.__getitem__, point.messages)
            own = [
                e.number for e in every if self._roles[e.node] in main and is_in_tree(e, process)
            ]
            tree.messages += own
            tree.weight += point.weight if own else 0
        assert process.tree_start
        tree.weight = max(tree.weight // (1 if process.tree_start.has_written else _UNUSED_PIPE), 1)
        return tree

    def _is_wanted(self, node: Node, process: Process) -> bool:
        if node.name in self._ignored or node.repeats:
            return False
        if node is process.faults:
            return self._options.faults
        if node.name == ARGUMENTS:
            return self._wants_arguments(process)
        if node.outer:
            return node.name in self._only or self._is_wanted(node.outer, process)
        if self._options.only:
            return node.name in self._only
        variable = node.name.removeprefix("env://")
        if variable != node.name and not _mentions(
            self._inputs.locations[process.program], variable
        ):
            return False
        return self._roles[node] != Role.OWN and node.name not in self._never

    def _wants_arguments(self, process: Process) -> bool:
        """Those of a child are its parent's to choose, unless the user has named the child."""
        is_asked = self._options.args or any("argv" in glob for glob in self._options.only)
        if not is_asked or (process.parent and not self._options.process):
            return False
        program = read_elf(self._inputs.locations[process.program])
        if program.is_position_independent and not program.loader:
            raise EnvfuzzError(
                f"cannot mutate the arguments of {process.program}: it is a static PIE"
            )
        return True

    def _snapshot_points(
        self, read: list[Input], main: set[Role]
    ) -> dict[Process, dict[int, SnapshotPoint]]:
        """A role's share is split evenly among its sources, then among their snapshot points."""
        groups = defaultdict(list)
        for each in read:
            source = self._roles[each.node], each.node.name
            groups[source, each.world, each.message.snapshot_point].append(each.number)
        points_of_source = Counter(source for source, _, _ in groups)
        sources_of_role = Counter(role for role, _ in points_of_source)
        points: dict[Process, dict[int, SnapshotPoint]] = defaultdict(dict)
        for ((role, name), world, event), numbers in groups.items():
            process = self._inputs.processes[world]
            weight = _TOTAL_WEIGHT * _SHARES[role] // _SHARES[Role.NETWORK]
            point = points[process].setdefault(event, SnapshotPoint())
            point.weight += max(weight // sources_of_role[role] // points_of_source[role, name], 1)
            point.messages += numbers
            point.is_main |= role in main
        return dict(points)


def _is_after_handshake(each: Input) -> bool:
    """A change of ciphertext would only end the connection."""
    plain = each.node.decrypted
    if each.node.outer and each.node.outer.inserted is each.node:
        return bool(each.node.outer.decrypted)
    return bool(plain and each.message.event >= plain.messages[0].event)


def _mentions(program: Path, variable: str) -> bool:
    """Most variables are of no interest to a program, and their names are not in its code."""
    return len(variable) > 1 and read_elf(program).data.find(variable.encode() + b"\0") >= 0


def _nothing_to_mutate(inputs: Inputs, options: FuzzOptions) -> str:
    names = sorted({each.node.name for each in inputs if each.node.kind != layout.NODE_VIRTUAL})
    if not names:
        return "there is nothing to mutate: the program read no input when it was recorded"
    reason = "no source matches --only" if options.only else "every source is ignored"
    return f"there is nothing to mutate: {reason}. The sources are {', '.join(names[:20])}"

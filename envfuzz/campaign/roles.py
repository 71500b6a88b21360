"""What each source is to the user: the input that they mean, or a part of its surroundings."""

import enum
import fnmatch
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from envfuzz.engine import layout
from envfuzz.store.schedule import SCHEDULE
from envfuzz.world.channels import read_status
from envfuzz.world.filesystem import normalise
from envfuzz.world.inputs import Input
from envfuzz.world.nodes import ARGUMENTS, Node
from envfuzz.world.process import Process

SETTINGS = re.compile(r"(\.(conf|cnf|cfg|ini|toml|ya?ml|properties|pem|crt|key)|/config|/\.\w+rc)$")
_DISPLAY = re.compile(r"unix://.*(\.X11-unix/|wayland-)")
SHELL = re.compile(r"/((ba|da|z|k|mk|a|c|tc|fi)?sh|busybox)$")
_SYSTEM_FOLDERS = ("/usr/", "/lib/", "/var/lib/", "/var/cache/")
# A word of a command may be an option with its value, or a line for a shell.
_PARTS = re.compile(r"""[^\s=@,;|&<>()'"]+""")


class Role(enum.Enum):
    NETWORK = enum.auto()
    GIVEN = enum.auto()
    """Standard input, terminals, a display, local clients, and files named on a command line."""
    FAULTS = enum.auto()
    ARGUMENTS = enum.auto()
    SCHEDULE = enum.auto()
    SIGNALS = enum.auto()
    """The schedule of a process that has one thread."""
    CIPHERTEXT = enum.auto()
    """A socket whose data the program gets through TLS."""
    GIVEN_SETTINGS = enum.auto()
    LOCAL_PEER = enum.auto()
    OTHER_FILE = enum.auto()
    SCRIPT = enum.auto()
    CONFIGURATION = enum.auto()
    SURROUNDINGS = enum.auto()
    """Environment variables and ioctl answers."""
    SYSTEM_FILE = enum.auto()
    OWN = enum.auto()
    """The program's own code, and what one of its processes wrote for another."""


def find_roles(
    messages: Sequence[Input], processes: Sequence[Process], interpreters: Mapping[str, list[str]]
) -> dict[Node, Role]:
    read = {each.node for each in messages if each.message.was_read}
    every = {each.node: processes[each.world] for each in messages}
    judge = _Judge(processes, interpreters, any(map(_is_served, read)))
    roles = {node: judge.role(node, process) for node, process in every.items()}
    inherited = _Heritage(processes, {node for node in read if roles[node] in _INPUT_ROLES})
    return {node: inherited.role(node, every[node]) or role for node, role in roles.items()}


_INPUT_ROLES = {Role.NETWORK, Role.GIVEN, Role.GIVEN_SETTINGS, Role.OTHER_FILE}


class _Heritage:
    """What a process gets from its relatives. If that stems from an input of theirs, the input is
    mutated instead, since the process may rely on what they have checked."""

    def __init__(self, processes: Sequence[Process], inputs: set[Node]) -> None:
        self._processes = {(each.part, each.number): each for each in processes}
        self._files = {
            process: {read_status(n.status)[:2] for n in own if n.kind == layout.NODE_FILE}
            for process in processes
            if (own := inputs.intersection(process.nodes))
        }

    def _has_input(self, process: Process) -> bool:
        return any(each in self._files for each in (process, *process.ancestors))

    def role(self, node: Node, process: Process) -> Role | None:
        while node.outer:
            node = node.outer
        if any(self._has_input(self._processes[process.part, n]) for n in node.writers):
            # The programs of a shell's pipeline promise each other nothing.
            sharer = self._processes[process.part, node.sharer]
            is_pipeline = SHELL.search(sharer.program) and sharer.number not in node.writers
            return Role.GIVEN if is_pipeline else Role.OWN
        if not process.parent:
            return None
        if node.name.startswith("env://"):
            return (
                None
                if _variable(node, process) == _variable(node, process.ancestors[-1])
                else Role.OWN
            )
        file = read_status(node.status)[:2] if node.kind == layout.NODE_FILE else None
        return Role.OWN if any(file in self._files.get(a, ()) for a in process.ancestors) else None


def _variable(node: Node, process: Process) -> list[str]:
    every = process.start.strings(layout.START_ENVIRONMENT) if process.start else []
    return [each for each in every if each.startswith(node.name.removeprefix("env://") + "=")]


def _is_served(node: Node) -> bool:
    return node.name.startswith(("ip://", "ip6://", "unix://")) and _is_server_side(node)


def _is_server_side(node: Node) -> bool:
    """Whether the other end came to an address that the process chose."""
    channel = node.channel
    is_accepted = channel and channel.remote and not channel.connects and channel.local[2:]
    return bool(is_accepted or any(node.bound[2:4]))


def _nodes_named(process: Process, paths: Iterable[str]) -> Iterator[Node]:
    for path in paths:
        for name in process.files.names.get(normalise(process.directory, path), []):
            if isinstance(name.node, Node):
                yield name.node


def _words(command: Sequence[str]) -> Iterator[str]:
    for word in command[1:]:
        yield from (word, word.partition("=")[2], word[2:], *_PARTS.findall(word))


class _Judge:
    def __init__(
        self, processes: Sequence[Process], interpreters: Mapping[str, list[str]], serves: bool
    ) -> None:
        self._serves = serves
        self._own: set[Node] = set()
        self._scripts: set[Node] = set()
        self._named: set[Node] = set()
        # For each file that a process wrote: what it was like before, and who wrote it.
        self._written: dict[tuple[int, int], list[tuple[Process, Node]]] = defaultdict(list)
        self._named_first = {
            normalise(first.directory, word)
            for first in processes
            if not first.parent
            for each in first.commands
            for word in _words(each)
        }
        for process in processes:
            self._own.update(_nodes_named(process, process.own_code))
            self._named.update(
                _nodes_named(process, (w for c in process.commands for w in _words(c)))
            )
            program = posixpath.basename(process.program)
            for glob, endings in interpreters.items():
                if fnmatch.fnmatchcase(program, glob):
                    self._note_scripts(process, tuple(endings))
            for node, image in process.files.images.items():
                if image.is_written:
                    self._written[read_status(node.status)[:2]].append((process, node))

    def _note_scripts(self, process: Process, endings: tuple[str, ...]) -> None:
        """The first argument is a script whatever its name. Any later one is the script's input."""
        words = process.command[1:]
        is_script = (word.endswith(endings) or not word.startswith("-") for word in words)
        position = next((index for index, found in enumerate(is_script) if found), len(words))
        given = set(_nodes_named(process, words[position + 1 :]))
        self._scripts.update(
            n for n in process.nodes if n.name.endswith(endings) and n not in given
        )
        self._scripts.update(_nodes_named(process, words[:1]))

    def _is_intermediate(self, node: Node, process: Process) -> bool:
        """As the assembly that a compiler writes for its assembler."""
        if node.kind != layout.NODE_FILE:
            return False
        status = read_status(node.status)
        return any(
            writer is not process
            and writer.part is process.part
            and writer.start_time < process.end_time
            and (read_status(before.status)[-2:], before.size) != (status[-2:], status.size)
            and read_status(before.status)[-2:] <= status[-2:]
            for writer, before in self._written.get(status[:2], ())
        )

    def role(self, node: Node, process: Process) -> Role:
        if node.outer and node.outer.decrypted is node:
            return self._plain_role(node.outer, process)
        if node.outer:
            return self.role(node.outer, process)
        return Role.CIPHERTEXT if node.decrypted else self._plain_role(node, process)

    def _plain_role(self, node: Node, process: Process) -> Role:
        name = node.name
        if name == ARGUMENTS:
            return Role.ARGUMENTS
        if name == SCHEDULE:
            return Role.SCHEDULE if process.concurrency.has_threads else Role.SIGNALS
        if name.startswith(("ip://", "ip6://")):
            return Role.NETWORK
        if node.kind == layout.NODE_VIRTUAL:
            return Role.FAULTS if node is process.faults else Role.SURROUNDINGS
        if node in self._own or self._is_intermediate(node, process):
            return Role.OWN
        if name.startswith("stdio://") or node.flags & layout.NODE_TERMINAL:
            return Role.GIVEN
        if node in self._scripts:
            return Role.SYSTEM_FILE if name.startswith(_SYSTEM_FOLDERS) else Role.SCRIPT
        if node in self._named or name in self._named_first:
            return Role.GIVEN_SETTINGS if self._serves or SETTINGS.search(name) else Role.GIVEN
        if not name.startswith("/"):
            is_display = _DISPLAY.match(name)
            return Role.GIVEN if _is_served(node) or is_display else Role.LOCAL_PEER
        if name.startswith("/etc/"):
            return Role.CONFIGURATION
        return Role.SYSTEM_FILE if name.startswith(_SYSTEM_FOLDERS) else Role.OTHER_FILE

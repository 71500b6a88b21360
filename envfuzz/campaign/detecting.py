"""Setting up the detectors of a campaign."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from envfuzz.campaign.roles import SETTINGS, SHELL, Role
from envfuzz.debug.filling import filling_fields
from envfuzz.engine import layout
from envfuzz.engine.runtime import is_fault
from envfuzz.errors import EnvfuzzError, ReplayError
from envfuzz.messages import log
from envfuzz.world.checks import has_checker
from envfuzz.world.encode import SnapshotPoints
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.nodes import Node
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording
from envfuzz.world.replayer import Replayer

DETECTORS = {
    "uninit": layout.DETECTOR_UNINIT,
    "injection": layout.DETECTOR_INJECTION,
    "traversal": layout.DETECTOR_TRAVERSAL,
}
# The first heap checker that can fill fresh memory has this in its report.
_FILLS = b"uninitialised bytes"


def choose_detectors(names: Collection[str], recording: Recording) -> int:
    """As the bits of enum detector."""
    if unknown := sorted(set(names) - {*DETECTORS, "all"}):
        raise EnvfuzzError(
            f"there is no detector {unknown[0]}: choose {', '.join(DETECTORS)} or all"
        )
    chosen = sum(bit for name, bit in DETECTORS.items() if name in names or "all" in names)
    checkers = [each for each in recording.manifest.binaries if has_checker([each.path])]
    if chosen & layout.DETECTOR_UNINIT and not any(_FILLS in each.content() for each in checkers):
        problem = "uninit needs the heap checker: record again with --sanitize"
        if "uninit" in names:
            raise EnvfuzzError(f"--detect {problem}")
        log.info(f"left out, since {problem}")
        chosen -= layout.DETECTOR_UNINIT
    return chosen


def mark_untrusted(inputs: Inputs, roles: Mapping[Node, Role]) -> None:
    """Settings, variables, arguments and scripts may name any file or program."""
    for each in inputs:
        node, process, role = each.node, inputs.processes[each.world], roles[each.node]
        while node.outer:
            node = node.outer
        is_typed = node.name.startswith("stdio://") or node.flags & layout.NODE_TERMINAL
        is_data = role in (Role.NETWORK, Role.GIVEN, Role.LOCAL_PEER, Role.OTHER_FILE)
        is_script = is_typed and SHELL.search(process.program) and not _has_script(process.command)
        if is_data and not is_script and not SETTINGS.search(node.name):
            each.message.flags |= layout.MESSAGE_UNTRUSTED | layout.MESSAGE_TYPED * bool(is_typed)
            is_peer = node.kind == layout.NODE_SOCKET and not is_typed
            each.message.flags |= layout.MESSAGE_FROM_PEER * is_peer


def _has_script(command: Iterable[str]) -> bool:
    return any(not word.startswith("-") for word in list(command)[1:])


def replays_when_filled(replayer: Replayer, inputs: Inputs, processes: Collection[Process]) -> bool:
    """False if the recorded run itself depends on what fresh memory holds."""
    for world in (n for n, process in enumerate(inputs.processes) if process in processes):
        try:
            fields = filling_fields(replayer, layout.FIRST_FILL) | {"checks": 0}
            if is_fault(replayer.replay(Changes(world, {}), **fields)):
                return False
        except ReplayError:
            return False
    return True


def unchanged_patches(
    inputs: Inputs, points: Mapping[Process, SnapshotPoints], recording: Recording
) -> Iterator[Changes]:
    """One for each process that has a main input."""
    for own in points.values():
        for number in [point.messages[0] for point in own.values() if point.is_main][:1]:
            each = inputs[number]
            yield Changes(each.world, {number: each.message.data(recording.log)})

"""The switches of a finding in terms of the program's code, in this build and in a later one."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from envfuzz.debug.instructions import preemption_sites
from envfuzz.debug.module import Module
from envfuzz.debug.places import Place
from envfuzz.findings.session import Session
from envfuzz.store.schedule import Switch, decode_schedule, encode_schedule, label_of
from envfuzz.world.inputs import Changes
from envfuzz.world.schedules import binary_of

_FUNCTION = re.compile(r"([\w.$]+)\+0x([0-9a-f]+)", re.ASCII)
# In a stripped binary, code is looked for this far from where it was.
_REACH = 512
_MOST_MOVES = 200


def switches_of(session: Session, changes: Changes) -> list[Switch]:
    number = session.inputs.processes[changes.world].schedule_message
    return decode_schedule(changes.data.get(number, b"")) if number is not None else []


def with_switches(session: Session, changes: Changes, switches: list[Switch]) -> Changes:
    number = session.inputs.processes[changes.world].schedule_message
    assert number is not None
    return replace(changes, data={**changes.data, number: encode_schedule(switches)})


def place_of(session: Session, switch: Switch) -> Place | None:
    """None for a call, and for another build."""
    if not (binary := binary_of(session.recording, switch)):
        return None
    index = session.recording.manifest.binaries.index(binary)
    return Place(session.examiner.modules[index], switch.address)


def annotated(session: Session, changes: Changes) -> Changes:
    """Each switch gets its function as a comment, by which it can be found after a rebuild."""

    def annotate(switch: Switch) -> Switch:
        place = place_of(session, switch)
        symbol = place and (
            place.module.symbols.at(place.address) or place.module.exports.at(place.address)
        )
        comment = f"{symbol.name}+{switch.address - symbol.extent.start:#x}" if symbol else ""
        return replace(switch, comment=comment) if _FUNCTION.fullmatch(comment) else switch

    switches = switches_of(session, changes)
    return with_switches(session, changes, list(map(annotate, switches))) if switches else changes


def stale_switches(session: Session, changes: Changes) -> list[Switch]:
    """Those that were made for another build."""
    switches = switches_of(session, changes)
    return [each for each in switches if each.label and not place_of(session, each)]


def _module_named(session: Session, label: str) -> Module | None:
    for index, binary in enumerate(session.recording.manifest.binaries):
        if binary.sha256 and label_of(binary.path, "") == label[: label.index("@") + 1]:
            return session.examiner.modules[index]
    return None


def _named_function(module: Module, switch: Switch) -> tuple[range, int] | None:
    """Its extent in this build, and the address at the switch's offset in it."""
    if not (match := _FUNCTION.fullmatch(switch.comment)):
        return None
    extent = module.symbols.extent_of(match[1]) or module.exports.extent_of(match[1])
    return (extent, extent.start + int(match[2], 16)) if extent else None


def has_function(session: Session, switch: Switch) -> bool:
    module = _module_named(session, switch.label)
    return bool(module and _named_function(module, switch))


def _moves(session: Session, switch: Switch) -> list[Switch]:
    """Where it may belong in this build, the likeliest first."""
    module = _module_named(session, switch.label) if switch.label else None
    if not module or place_of(session, switch):
        return [switch]
    if named := _named_function(module, switch):
        extents, guess = {named[0]}, named[1]
    else:
        guess, nearby = switch.address, range(switch.address - _REACH, switch.address + _REACH, 8)
        extents = {extent for address in nearby if (extent := module.function(address))}
    sites = sorted(
        (site for extent in extents for site in preemption_sites(module, extent)),
        key=lambda site: (abs(site - guess), site),
    )
    label = label_of(module.path, module.binary.sha256)
    return [replace(switch, label=label, address=site) for site in sites] or [switch]


def moved_schedules(session: Session, changes: Changes) -> Iterator[Changes]:
    """The same changes with their switches at places of this build, the likeliest first."""
    moves = [_moves(session, each) for each in switches_of(session, changes)]

    def by_rank() -> Iterator[tuple[Switch, ...]]:
        for rank in range(max(map(len, moves))):
            for index, own in enumerate(moves):
                before = [each[:rank] for each in moves[:index]]
                after = [each[: rank + 1] for each in moves[index + 1 :]]
                yield from itertools.product(*before, own[rank : rank + 1], *after)

    for switches in itertools.islice(by_rank(), _MOST_MOVES):
        yield with_switches(session, changes, list(switches))

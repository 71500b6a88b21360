"""The variables of an export."""

import itertools
import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from envfuzz.engine import layout
from envfuzz.findings.export.launch import Launch
from envfuzz.findings.fault import Fault
from envfuzz.findings.minimizing import reduced, same_fault
from envfuzz.findings.session import Session
from envfuzz.world.inputs import Changes

_SCHEME = "env://"
# These say where things are, or what the terminal and the language are.
_ALWAYS_KEPT = re.compile(
    r"PATH|HOME|PWD|SHELL|USER|TERM|TMPDIR|TZ|LANG(UAGE)?|DISPLAY|XAUTHORITY|(LC|LD|XDG)_\w+"
    r"|GLIBC_TUNABLES|\w+SAN_OPTIONS"
)


def environment_of(
    session: Session, launch: Launch, changes: Changes, fault: Fault | None
) -> dict[str, str]:
    """An export is made to be shared, so values that do not matter are emptied."""
    entries = (each.partition("=") for each in launch.start.strings(layout.START_ENVIRONMENT))
    variables = {name: value for name, equals, value in entries if name and equals}
    numbers = {
        each.node.name.removeprefix(_SCHEME): each.number
        for each in session.inputs
        if each.world == changes.world and each.node.name.startswith(_SCHEME)
    }
    changed = {name for name, number in numbers.items() if number in changes.data}
    doubtful = [
        name
        for name, value in variables.items()
        if value and name not in changed and not _ALWAYS_KEPT.fullmatch(name)
    ]

    def suffice(kept: list[str]) -> bool:
        values = {numbers[n]: os.fsencode(variables[n]) * (n in kept) for n in doubtful}
        trial = replace(changes, data={**changes.data, **values})
        return bool(fault and same_fault(session, trial, fault))

    # A changed variable does not reach the children that were started before.
    is_testable = fault and len(launch.family) == 1 and numbers.keys() >= set(doubtful)
    # With a variable among its changes a run is in the model from its start, which may by itself
    # lose the fault.
    if is_testable and suffice([]):
        kept: Collection[str] = ()
    elif is_testable and suffice(doubtful):
        kept = reduced(doubtful, suffice)
    else:
        kept = _mentioned(doubtful, session, launch, changes)
    variables |= dict.fromkeys(set(doubtful) - set(kept), "")
    for name in changed:
        variables[name] = os.fsdecode(changes.data[numbers[name]].partition(b"\0")[0])
    return _without_hooks(variables)


def _mentioned(names: list[str], session: Session, launch: Launch, changes: Changes) -> set[str]:
    """Those that occur in the code, the arguments or the input, as one that is asked for does."""
    nodes = (node for process in launch.family for node in process.nodes)
    inputs = (m for node in nodes if not node.name.startswith(_SCHEME) for m in node.messages)
    texts = itertools.chain(
        (binary.content() for binary in session.recording.manifest.binaries),
        (message.data(session.recording.log) for message in inputs),
        (os.fsencode(" ".join(process.command)) for process in launch.family),
        changes.data.values(),
    )
    return {name for text in texts for name in names if os.fsencode(name) in text}


def _without_hooks(variables: dict[str, str]) -> dict[str, str]:
    """`record` puts the libraries that `instrument` has made first."""
    first, _, rest = variables.get("LD_LIBRARY_PATH", "").partition(":")
    if first and any(Path(first).glob("libenvfuzz.so*")):
        variables["LD_LIBRARY_PATH"] = rest
    return variables

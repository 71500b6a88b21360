"""The variables of an export."""

import os
import re
from pathlib import Path

from envfuzz import layout
from envfuzz.export.launch import Launch
from envfuzz.inputs import Changes
from envfuzz.triage.faults import Fault
from envfuzz.triage.minimizing import gives_same_fault, reduced
from envfuzz.triage.workbench import Workbench

_SCHEME = "env://"
# These say where things are, or what the terminal and the language are.
_ALWAYS_KEPT = re.compile(
    r"PATH|HOME|PWD|SHELL|USER|TERM|TMPDIR|TZ|LANG(UAGE)?|DISPLAY|XAUTHORITY|(LC|LD|XDG)_\w+"
    r"|GLIBC_TUNABLES|\w+SAN_OPTIONS|\w*(PATH|HOME)"
)


def environment_of(
    bench: Workbench, launch: Launch, changes: Changes, fault: Fault | None
) -> dict[str, str]:
    """An export is made to be shared, so values that a replay shows not to matter are emptied."""
    entries = (each.partition("=") for each in launch.start.strings(layout.START_ENVIRONMENT))
    variables = {name: value for name, equals, value in entries if name and equals}
    numbers = {
        each.node.name.removeprefix(_SCHEME): each.number
        for each in bench.inputs
        if each.world == changes.world and each.node.name.startswith(_SCHEME)
    }
    doubtful = [
        name
        for name, number in numbers.items()
        if variables.get(name) and number not in changes.data and not _ALWAYS_KEPT.fullmatch(name)
    ]

    def suffice(kept: list[str]) -> bool:
        emptied = {numbers[name]: b"" for name in doubtful if name not in kept}
        trial = Changes(changes.world, {**changes.data, **emptied})
        return fault is not None and gives_same_fault(bench, trial, fault)

    # A replay does not run children, so it cannot show what they need.
    if len(launch.family) == 1:
        variables |= dict.fromkeys(set(doubtful) - set(reduced(doubtful, suffice)), "")
    for name, number in numbers.items():
        if number in changes.data:
            variables[name] = os.fsdecode(changes.data[number].partition(b"\0")[0])
    return _without_hooks(variables)


def _without_hooks(variables: dict[str, str]) -> dict[str, str]:
    """`record` puts the libraries that `instrument` has made first."""
    first, _, rest = variables.get("LD_LIBRARY_PATH", "").partition(":")
    if first and any(Path(first).glob("libenvfuzz.so*")):
        variables["LD_LIBRARY_PATH"] = rest
    return variables

"""Input has become shell syntax, or the name of a program: the run has started the canary."""

import itertools
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from envfuzz.debug.inspection import Inspection
from envfuzz.debug.unwinding import Frame, Unwinder
from envfuzz.findings.buckets import own_places, signature_of
from envfuzz.findings.fault import ABORTED, CANARY, Canary, Fault

INJECTION = "injection"

_EXECVE, _EXECVEAT = 59, 322
_ARGUMENTS_SHOWN = 16
_SHELL = re.compile(r"((ba|da|z|k|mk|a|c|tc|fi)?sh|busybox)")


class Spawn(NamedTuple):
    """A fork or an exec."""

    frames: list[Frame]
    command: list[str]
    """Empty for a fork."""


def read_spawn(inspection: Inspection, unwinder: Unwinder) -> Spawn:
    registers, command = inspection.stop.registers, []
    if registers["rax"] in (_EXECVE, _EXECVEAT):
        table = registers["rsi" if registers["rax"] == _EXECVE else "rdx"]
        pointers = (inspection.word(table + 8 * i) or 0 for i in range(_ARGUMENTS_SHOWN))
        command = list(map(inspection.string, itertools.takewhile(bool, pointers)))
    return Spawn(unwinder.unwind(registers).frames, command)


def _is_programs(spawn: Spawn) -> bool:
    own = own_places([frame.place for frame in spawn.frames])
    return bool(own) and not _SHELL.fullmatch(own[-1].module.name)


def describe_injection(spawns: Sequence[Spawn]) -> Fault:
    """The error is where the program hands over the first command that names the canary."""
    named = (n for n, each in enumerate(spawns) if any(CANARY in word for word in each.command))
    first = next(named, len(spawns) - 1)
    culprit = next(filter(_is_programs, reversed(spawns[: first + 1])), spawns[first])
    command = shlex.join(spawns[first].command)
    return Fault(
        INJECTION,
        signature_of(INJECTION, [frame.place for frame in culprit.frames]),
        culprit.frames,
        signal=ABORTED,
        message=f"the input starts the program {CANARY}, by way of: {command}",
        canaries=[Canary(f"/{CANARY}", True), Canary(f"/usr/bin/{CANARY}", True)],
    )

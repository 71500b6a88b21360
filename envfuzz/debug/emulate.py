"""Running a program wholly in the model, from its first instruction."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.debug.replay import explain
from envfuzz.engine import layout
from envfuzz.errors import CannotStartError
from envfuzz.messages import counted, log
from envfuzz.record.program import find_program
from envfuzz.store.manifest import identify
from envfuzz.store.survey import write_survey
from envfuzz.world.events import Event, encode_event, events
from envfuzz.world.inputs import Inputs
from envfuzz.world.programs import add_program, list_programs
from envfuzz.world.recording import Recording, open_recording
from envfuzz.world.replayer import Replayer


def emulate(
    caller: Caller, command: Sequence[str] = (), out: Path = Path("out"), log_level: int = 1
) -> int:
    """Runs the recorded command, or another, in the world of the recording's first process.

    Nothing that it does reaches the machine. Files that it needs and that the world lacks are
    copied into `out` first. Returns its exit status, 128+N for signal N.
    """
    recording = open_recording(caller, out)
    start = next(event for event in events(recording.log) if event.kind == layout.EVENT_START)
    parts = [start.data(index) for index in range(layout.START_FACTS + 1)]
    if command:
        recording = _with_command(recording, start, command, parts)
    list_programs(recording)
    inputs, added = Inputs(recording), 0
    while True:
        with _prepared(recording, inputs, parts) as (replayer, fields):
            outcome = replayer.replay(**fields)
        if not add_program(recording, outcome.lacking) and not recording.surveyor().grow(
            outcome.lacking
        ):
            break
        added += 1
    if added:
        write_survey(out, recording.survey)
        log.info(f"added {counted(added, 'path')} of this machine to the world")
    with _prepared(recording, inputs, parts) as (replayer, fields):
        outcome = replayer.replay(**fields | {"verbosity": log_level})
    explain(outcome, recording.tables, is_wanted=log_level > 0)
    return outcome.status


@contextlib.contextmanager
def _prepared(
    recording: Recording, inputs: Inputs, parts: Sequence[bytes]
) -> Iterator[tuple[Replayer, layout.PlanFields]]:
    with Replayer(recording, inputs) as replayer:
        start = encode_event(*parts, kind=layout.EVENT_START, thread=inputs.processes[0].pid)
        fields: layout.PlanFields = {"start": replayer.plan.add(start), "runs_alone": False}
        fields["marker_count"] = 0
        yield replayer, fields | {"emulation": layout.EMULATION_SILENT}


def _with_command(
    recording: Recording, start: Event, command: Sequence[str], parts: list[bytes]
) -> Recording:
    """Puts the command into the parts of the start event. It keeps the recorded environment."""
    program = find_program(command[0], recording.caller.search_path, verb="run")
    if not program.executable.samefile(program.path):
        raise CannotStartError(
            f"cannot run {command[0]}: it is a script. Name its interpreter first"
        )
    paths = [str(path.resolve()) if path else "" for path in (program.executable, program.loader)]
    strings = {layout.START_PROGRAM: paths[:1], layout.START_LOADER: paths[1:]}
    strings |= {layout.START_NAME: [program.path], layout.START_ARGUMENTS: list(command)}
    for index, words in strings.items():
        parts[index] = b"".join(os.fsencode(word) + b"\0" for word in words)
    binaries = {binary.path: binary for binary in recording.manifest.binaries}
    for path in filter(None, paths):
        binaries[path] = identify(path, path in binaries and binaries[path].hooked)
        recording.surveyor().resolve(path)
    return recording.with_binaries(list(binaries.values()))

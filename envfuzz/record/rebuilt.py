"""Opening a recording with the binaries that are on disk now, which may be a later build."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine import layout
from envfuzz.engine.binaries import NotAProgramError, read_elf
from envfuzz.engine.runtime import Outcome
from envfuzz.errors import BadFileError, CannotStartError, EnvfuzzError, ReplayError
from envfuzz.messages import listed, log
from envfuzz.record.program import Program, find_libraries
from envfuzz.store.manifest import Binary, identify
from envfuzz.store.survey import write_survey
from envfuzz.world.builds import move_snapshot_points
from envfuzz.world.checkout import IN_PLACE, Checkout
from envfuzz.world.derived import add_derived
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.process import Process
from envfuzz.world.programs import list_programs
from envfuzz.world.recording import Recording, open_recording
from envfuzz.world.replayer import Replayer

_BINARIES_NAMED = 3
_UNCHANGED_RUN_MILLISECONDS = 60_000


def open_current(
    caller: Caller, out: Path, checkout: Checkout | None = None
) -> tuple[Recording, Inputs]:
    """Each rebuilt program is run once, unchanged, and the world gets the files that it lacks.

    With a checkout, the binaries in it are run even if `pack` has made copies.
    """
    recording = replace(open_recording(caller, out), checkout=checkout)
    binaries = [_as_it_is(_in_checkout(each, checkout)) for each in recording.manifest.binaries]
    recording = recording.with_binaries(binaries)
    list_programs(recording)
    inputs = Inputs(recording)
    changed = sorted({path for part in recording.parts for path in recording.changed(part)})
    if changed:
        recording, inputs = _take_up_new_build(recording, inputs, changed)
    add_derived(recording, inputs)
    return recording, inputs


def _take_up_new_build(
    recording: Recording, inputs: Inputs, changed: list[str]
) -> tuple[Recording, Inputs]:
    names = listed([Path(path).name for path in changed], _BINARIES_NAMED)
    log.info(f"changed since it was recorded: {names}. The model runs the new build")
    rebuilt = [process for process in inputs.processes if process.is_rebuilt and process.start]
    recording.surveyor().add_new_names()
    recording = recording.with_binaries(_with_libraries(recording, rebuilt))
    inputs = Inputs(recording)
    has_grown = False
    while _run_unchanged(recording, inputs):
        has_grown = True
    if has_grown:
        with contextlib.suppress(EnvfuzzError):
            write_survey(recording.path.parent, recording.survey)
    for process in inputs.processes:
        move_snapshot_points(process)
    return recording, inputs


def _in_checkout(binary: Binary, checkout: Checkout | None) -> Binary:
    if not checkout:
        return binary
    location = Path(checkout.location(binary.path))
    return replace(binary, packed=None if location.is_file() else binary.packed, moved=location)


def _as_it_is(binary: Binary) -> Binary:
    """A copy that `pack` has made stays what it was."""
    if binary.packed or not binary.location.is_file():
        return binary if binary.packed else replace(binary, sha256="")
    now = identify(binary.path, binary.hooked, str(binary.location))
    if now.sha256 != binary.sha256:
        try:
            read_elf(binary.location)
        except NotAProgramError as error:
            raise BadFileError(f"{binary.location} has changed, and now {error}") from None
    return replace(binary, sha256=now.sha256)


def _with_libraries(recording: Recording, rebuilt: list[Process]) -> list[Binary]:
    """Adds those that the new programs need, and drops those that are gone."""
    binaries = {binary.path: binary for binary in recording.manifest.binaries}
    for process in {each.program: each for each in rebuilt}.values():
        program = binaries[process.program]
        if not program.sha256:
            raise BadFileError(f"the recording needs {program.location}: there is no such file")
        for location in _libraries_of(process, program):
            path = (recording.checkout or IN_PLACE).name(location)
            if not (known := binaries.get(path)) or not known.sha256:
                found = identify(path, False, str(location))
                binaries[path] = replace(found, packed=None, moved=location)
                recording.survey.files.pop(path, None)
                recording.surveyor().resolve(path)
    return [binary for binary in binaries.values() if binary.sha256]


def _libraries_of(process: Process, program: Binary) -> list[Path]:
    """Its loader is among them."""
    assert process.start
    variables = (each.partition("=") for each in process.start.strings(layout.START_ENVIRONMENT))
    environment = {name: value for name, _, value in variables if name == "LD_LIBRARY_PATH"}
    here = Path(process.directory) if os.path.isdir(process.directory) else None
    loader = read_elf(program.location).loader
    try:
        found = find_libraries(Program(program.path, program.location, loader), environment, here)
    except CannotStartError as error:
        # The unchanged run shows whether they are lacking in the world too.
        log.debug(str(error))
        found = []
    return [*found, loader.resolve()] if loader else []


def _run_unchanged(recording: Recording, inputs: Inputs) -> bool:
    """Notes how each rebuilt process ends. True if the world has grown meanwhile."""
    has_grown = False
    with Replayer(recording, inputs) as replayer:
        for world, process in enumerate(inputs.processes):
            if not process.is_rebuilt:
                continue
            try:
                outcome, process.uses = replayer.list_uses(
                    Changes(world, {}), _UNCHANGED_RUN_MILLISECONDS
                )
            except ReplayError as error:
                process.obstacle = f"its new build cannot be run: {error}"
                continue
            process.surprise = _surprise(recording, process, outcome)
            is_absent = not process.start and not process.uses.looks
            process.obstacle = "in the new build it is not forked, or reads nothing" * is_absent
            has_grown |= recording.surveyor().grow(outcome.lacking)
    return has_grown


def _surprise(recording: Recording, process: Process, outcome: Outcome) -> str:
    end = process.end
    status = end.result if end and not end.number else 0
    is_usual = outcome.kind not in (layout.OUTCOME_SIGNAL, layout.OUTCOME_TIMEOUT)
    if is_usual and (outcome.kind != layout.OUTCOME_EXIT or outcome.code == status):
        return ""
    return f"with the recorded input, the new build {outcome.describe(recording.tables)}"

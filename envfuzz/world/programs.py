"""Programs that the recording never started, but that a later run does."""

import contextlib
import os
import re
from dataclasses import replace
from pathlib import Path

from envfuzz.engine.binaries import NotAProgramError, read_elf
from envfuzz.errors import EnvfuzzError
from envfuzz.messages import log, printable
from envfuzz.store.manifest import identify
from envfuzz.store.survey import FOLDER, write_survey
from envfuzz.world.checkout import IN_PLACE
from envfuzz.world.recording import Recording

PROGRAM_LIMIT = 64

_INTERPRETER = re.compile(rb"#![ \t]*(/\S+)")
_COMMANDS = re.compile(r"(/usr(/local)?)?/s?bin")
_SEPARATOR = rb"[\0\s;|&()`'\"=/]"


def list_programs(recording: Recording) -> None:
    """Adds the survey's to the binaries. One that is gone from the machine is run from its copy."""
    binaries, survey = recording.manifest.binaries, recording.survey
    listed = {binary.path for binary in binaries}
    for path in survey.programs:
        digest = survey.files[path].digest if path in survey.files else None
        if path in listed or not digest:
            continue
        copy = recording.path.parent / FOLDER / digest
        for location in (Path((recording.checkout or IN_PLACE).location(path)), copy):
            with contextlib.suppress(EnvfuzzError, NotAProgramError, OSError):
                read_elf(location)
                found = identify(path, False, str(location))
                binaries.append(replace(found, packed=None, moved=location))
                break


def is_called_for(recording: Recording, path: str) -> bool:
    """A mutated shell asks for every command that the machine has. So one of those counts only if
    the recorded programs, what they read, or a script that was added has its name."""
    folder, name = os.path.split(path)
    if not _COMMANDS.fullmatch(folder):
        return True
    word = re.escape(os.fsencode(name))
    as_word = re.compile(rb"%b(?<=%b%b)%b" % (word, _SEPARATOR, word, _SEPARATOR))
    as_path = re.compile(rb"bin/%b\0" % word)
    added = set(recording.survey.programs)
    for binary in recording.manifest.binaries:
        # A library exports many a function that is named like a command.
        pattern = as_path if ".so" in Path(binary.path).name or binary.path in added else as_word
        with contextlib.suppress(NotAProgramError, OSError):
            if pattern.search(read_elf(binary.location).data):
                return True
    scripts = (Path(each) for each in added if _INTERPRETER.match(_start_of(each)))
    return any(map(as_word.search, [recording.log, *map(Path.read_bytes, scripts)]))


def add_program(recording: Recording, path: str) -> bool:
    """Copies what a run lacked into the world, if that is a program. Nothing else is read."""
    with recording.growing:
        before = len(recording.survey.programs)
        _copy(recording, path)
        if len(recording.survey.programs) == before:
            return False
        with contextlib.suppress(EnvfuzzError):
            write_survey(recording.path.parent, recording.survey)
        list_programs(recording)
    log.info(f"added the program {printable(path)} to the world, and starting again")
    return True


def _copy(recording: Recording, path: str) -> None:
    survey, location = recording.survey, (recording.checkout or IN_PLACE).location(path)
    start = _start_of(location)
    script = _INTERPRETER.match(start)
    if not (script or start.startswith(b"\x7fELF")) or len(survey.programs) >= PROGRAM_LIMIT:
        return
    had_path = path in survey.files
    found = recording.surveyor().resolve(path)
    is_binary = any(binary.path == found for binary in recording.manifest.binaries)
    if not found or path in survey.programs or (had_path and is_binary):
        return
    survey.programs += [each for each in {path: 0, found: 0} if each not in survey.programs]
    if not is_binary:
        recording.surveyor().copy(found)
    if script:
        _copy(recording, os.fsdecode(script[1]))


def _start_of(location: str) -> bytes:
    """Empty unless it is a regular file that may be run."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(location) and os.access(location, os.X_OK):
            with open(location, "rb") as file:
                return file.read(256)
    return b""

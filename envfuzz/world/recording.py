"""A recording that has been opened and checked."""

import contextlib
import gc
import mmap
import os
import shutil
import struct
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from envfuzz.caller import Caller
from envfuzz.engine import layout
from envfuzz.engine.runtime import log_flaw
from envfuzz.engine.tables import Tables, load_tables
from envfuzz.errors import BadFileError, EnvfuzzError
from envfuzz.messages import log
from envfuzz.store.capture import read_capture
from envfuzz.store.manifest import Binary, Manifest
from envfuzz.store.out import Out
from envfuzz.store.survey import Survey, read_survey, write_survey
from envfuzz.world.checkout import IN_PLACE, Checkout
from envfuzz.world.events import Log
from envfuzz.world.parts import Part
from envfuzz.world.processor import describe_lack
from envfuzz.world.surveyor import NEVER, Surveyor
from envfuzz.world.visits import Visits


@dataclass(frozen=True)
class Recording:
    path: Path
    manifest: Manifest
    """That of the first part, but with the binaries of all, as they are to be run."""
    file: IO[bytes]
    """The log alone, for the runtime to map."""
    log: Log
    tables: Tables
    caller: Caller
    processor_lack: str
    """Names the features that the recording's processor had and this one lacks, if any."""
    parts: Sequence[Part]
    checkout: Checkout | None = None
    """For a saved finding."""
    growing: threading.RLock = field(default_factory=threading.RLock)
    """Held while a program is added, or the survey and the binaries are put into a plan."""
    _surveys: list[Survey] = field(default_factory=list)

    def with_binaries(self, binaries: list[Binary]) -> "Recording":
        """The two share their survey."""
        return replace(self, manifest=replace(self.manifest, binaries=binaries))

    def changed(self, part: Part) -> set[str]:
        """Its binaries that are not the ones that will be run."""
        now = {binary.path: binary.sha256 for binary in self.manifest.binaries}
        return {each.path for each in part.manifest.binaries if now.get(each.path) != each.sha256}

    @property
    def survey(self) -> Survey:
        if not self._surveys:
            self._surveys.append(self._find_survey())
        return self._surveys[0]

    def surveyor(self) -> Surveyor:
        """To add what the machine has now."""
        return Surveyor(self.survey, NEVER, self.checkout or IN_PLACE)

    def _find_survey(self) -> Survey:
        """A recording that has none gets one of this machine as it is now."""
        if not (survey := read_survey(self.path.parent)):
            with self.interpreted():
                Visits(self.log, self.tables).add_to(survey := Survey(), self.checkout)
            with contextlib.suppress(EnvfuzzError):
                write_survey(self.path.parent, survey)
        return survey

    @contextlib.contextmanager
    def interpreted(self) -> Iterator[None]:
        """Turns errors into BadFileError: well-formed events can still contradict each other.

        The collector is paused meanwhile, since it would search all that is built again and again.
        """
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        except (AssertionError, LookupError, ValueError, ArithmeticError, struct.error) as error:
            raise BadFileError(
                f"cannot read the recording {self.path}: its events contradict each other ({error})"
            ) from error
        finally:
            if was_collecting:
                gc.enable()


def open_recording(caller: Caller, out: Path) -> Recording:
    tables, path = load_tables(caller.directory), Out(out).recording
    manifest, file = _read_checked(path, out)
    parts = [Part(1, manifest, 0, file.seek(0, os.SEEK_END))]
    binaries = {binary.path: binary for binary in manifest.binaries}
    for each in Out(out).added():
        added, more = _read_checked(each, out)
        with more:
            file.write(bytes(layout.Event.size))
            start = file.tell()
            more.seek(0)
            shutil.copyfileobj(more, file)
        parts.append(Part(len(parts) + 1, added, start, file.tell()))
        binaries |= {each.path: each for each in added.binaries if each.path not in binaries}
    file.flush()
    manifest = replace(manifest, binaries=list(binaries.values()))
    events = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    if lack := describe_lack(events):
        log.warning(f"{lack}: a program that uses such an instruction dies of SIGILL here")
    return Recording(path, manifest, file, events, tables, caller, lack, parts)


def _read_checked(path: Path, out: Path) -> tuple[Manifest, IO[bytes]]:
    manifest, file = read_capture(path, out)
    if flaw := log_flaw(file):
        raise BadFileError(f"cannot read the recording {path}: it is damaged: {flaw}")
    return manifest, file

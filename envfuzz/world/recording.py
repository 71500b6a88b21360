"""A recording that has been opened and checked."""

import contextlib
import functools
import gc
import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from envfuzz.caller import Caller
from envfuzz.engine.runtime import log_flaw
from envfuzz.engine.tables import Tables, load_tables
from envfuzz.errors import BadFileError, EnvfuzzError
from envfuzz.messages import log
from envfuzz.store.capture import read_capture
from envfuzz.store.manifest import Manifest
from envfuzz.store.out import Out
from envfuzz.store.survey import Survey, read_survey, write_survey
from envfuzz.world.events import Log
from envfuzz.world.processor import describe_lack
from envfuzz.world.visits import Visits


@dataclass(frozen=True)
class Recording:
    path: Path
    manifest: Manifest
    file: IO[bytes]
    """The log alone, for the runtime to map."""
    log: Log
    tables: Tables
    caller: Caller
    processor_lack: str
    """Names the features that the recording's processor had and this one lacks, if any."""

    @functools.cached_property
    def survey(self) -> Survey:
        """A recording that has none gets one of this machine as it is now."""
        if not (survey := read_survey(self.path.parent)):
            with self.interpreted():
                Visits(self.log, self.tables).add_to(survey := Survey())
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
    manifest, file = read_capture(path)
    if flaw := log_flaw(file):
        raise BadFileError(f"cannot read the recording {path}: it is damaged: {flaw}")
    events = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    if lack := describe_lack(events):
        log.warning(f"{lack}: a program that uses such an instruction dies of SIGILL here")
    return Recording(path, manifest, file, events, tables, caller, lack)

"""Exporting a finding to a folder of the user's."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import click

from envfuzz.caller import Caller
from envfuzz.errors import EnvfuzzError
from envfuzz.findings.export.reproducer import NotNativeError, reproducer_of
from envfuzz.findings.fault import Fault
from envfuzz.findings.schedules import switches_of
from envfuzz.findings.session import open_session
from envfuzz.findings.triage import Describer
from envfuzz.report.text import lines
from envfuzz.store.out import scratch_folder
from envfuzz.world.inputs import UNINIT


@dataclass(frozen=True)
class Exported:
    script: Path
    notes: list[str]
    """What whoever runs it should know."""


def export(caller: Caller, patch: Path, to: Path, out: Path = Path("out")) -> Exported:
    """`to` has to be new, or an empty folder. The program is replayed, but never really run."""
    if os.path.lexists(to) and (not to.is_dir() or any(to.iterdir())):
        raise EnvfuzzError(f"{to} exists: choose a new or empty folder with --to")
    with open_session(caller, out) as session:
        changes = session.inputs.load(patch)
        result = session.examiner.examine(changes)
        fault = result if isinstance(result, Fault) else None
        try:
            reproducer = reproducer_of(session, changes, fault)
        except NotNativeError as error:
            raise EnvfuzzError(
                f"{patch} cannot be made native: {error}; env-fuzz replay -d still shows it"
            ) from None
        notes, text = list(_notes(fault)), []
        if switches_of(session, reproducer.changes):
            notes.append("run.sh forces the schedule with ptrace, so not under another tool")
        if fault:
            finding = Describer(session).describe(patch, reproducer.changes, fault)
            text = list(map(click.unstyle, lines(finding)))
        text += [f"note: {note}" for note in notes]
        to.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(to.parent, ".export.") as scratch:
            (folder := scratch / "export").mkdir(0o700)
            reproducer.write(folder)
            (folder / "finding.txt").write_text("".join(f"{line}\n" for line in text), "utf-8")
            _move(folder, to)
        return Exported(to / "run.sh", notes)


def _notes(fault: Fault | None) -> list[str]:
    if not fault:
        return ["the patch gives no fault when it is replayed"]
    if fault.kind == UNINIT:
        return ["a native run shows nothing of uninitialised memory: try run.sh valgrind"]
    checked = "by itself the heap checker sees no plain load, and a store only later"
    return [f"{checked}: try run.sh valgrind"] * fault.is_checked


def _move(folder: Path, to: Path) -> None:
    """A folder that exists stays the same folder: someone may be in it."""
    if not to.is_dir():
        folder.rename(to)
        return
    for each in sorted(folder.iterdir(), key=lambda path: path.name == "run.sh"):
        shutil.move(each, to)

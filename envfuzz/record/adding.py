"""Storing a new recording, in place of what the folder holds or in addition to it."""

import contextlib
import fcntl
import os
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from envfuzz.messages import log
from envfuzz.store.manifest import Manifest
from envfuzz.store.out import Out, write_whole
from envfuzz.store.survey import Survey, read_survey, write_survey


def store(
    out: Out,
    name: str,
    manifest: Manifest,
    survey: Survey,
    write: Callable[[Path], None],
    adds: bool,
) -> None:
    """`write` makes the capture at the path that it is given."""
    with _one_at_a_time(out) if adds else contextlib.nullcontext():
        if adds and any(out.path.glob("*.pcap.gz")):
            _add(out, manifest, survey, write)
            return
        with out.replaced() as fresh:
            command = os.fsencode(shlex.join(manifest.command) + "\n")
            (fresh.path / "COMMAND.cmd").write_bytes(command)
            _write_surroundings(fresh, manifest, survey)
            write(fresh.path / name)


@contextlib.contextmanager
def _one_at_a_time(out: Out) -> Iterator[None]:
    """A test suite may add from several processes at once, even before the folder exists."""
    fd = os.open(out.path.absolute().parent, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)


def _write_surroundings(out: Out, manifest: Manifest, survey: Survey) -> None:
    write_survey(out.path, survey)
    # Outside its root, the name that the log has for such a binary leads elsewhere.
    for binary in manifest.binaries:
        if binary.packed and not binary.place_in(out.path).exists():
            write_whole(binary.place_in(out.path), binary.content())


def _add(out: Out, manifest: Manifest, survey: Survey, write: Callable[[Path], None]) -> None:
    with out.reading():
        if earlier := read_survey(out.path):
            # What the earlier recordings were fuzzed with stays as it is.
            survey.files |= earlier.files
            survey.listings |= earlier.listings
            survey.contents |= earlier.contents
        _write_surroundings(out, manifest, survey)
        path = out.next_added()
        path.parent.mkdir(exist_ok=True)
        write(partial := path.with_name(".partial"))
        partial.rename(path)
    log.info(f"added to {out.path} as recording {path.name.partition('.')[0]}")

"""Making instrumented copies of programs and libraries, which run without env-fuzz."""

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine import NATIVE
from envfuzz.engine.binaries import NotAProgramError
from envfuzz.errors import EnvfuzzError
from envfuzz.instrument.drafts import Job, publish, write_drafts
from envfuzz.instrument.glibc import LIBC, companions, libc_of, system_folder
from envfuzz.instrument.library import LIBRARY, draft_library, is_up_to_date, libc_origin
from envfuzz.instrument.linkage import Linkage, read_linkage
from envfuzz.messages import log
from rewriter import Report

HOOK_INCLUDE_DIR = NATIVE / "include"
"""Holds `envfuzz_hook.h`."""


@dataclass(frozen=True, kw_only=True)
class InstrumentOptions:
    lib: Path = Path("lib")
    """Where libraries go."""
    coverage: bool = True
    progress: Callable[[Path, float], None] | None = None
    """Is told each output, and how much of it is done, from 0 to 1."""


def instrument(
    caller: Caller, binaries: Sequence[str | Path], options: InstrumentOptions | None = None
) -> list[Path]:
    """A program becomes ./NAME.rr, and a library lib/SONAME. Returns those paths, in order.

    The patched libc and its library are put in lib/ too. A failure leaves no output.
    """
    options = options or InstrumentOptions()
    lib = options.lib
    if lib.exists() and not lib.is_dir():
        raise EnvfuzzError(f"cannot put libraries in {lib}: it is not a directory")
    subjects = [_read(caller, os.fspath(binary)) for binary in binaries]
    wanted = [_job(subject, options) for subject in subjects]
    jobs = _by_output(wanted)
    libc = _choose_libc(subjects, lib)
    if libc:
        _add_glibc(jobs, libc, lib)
    for job in jobs.values():
        _check_replaceable(job)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        drafts = {output: folder / str(index) for index, output in enumerate(jobs)}
        drafts |= draft_library(caller, folder, lib, libc) if libc else {}
        reports = write_drafts(list(jobs.values()), folder, options.progress or (lambda *_: None))
        for output in drafts:
            output.parent.mkdir(parents=True, exist_ok=True)
        publish(drafts)
    for job, report in zip(jobs.values(), reports, strict=True):
        log.info(_summary(job, report))
    for subject in subjects:
        _warn_of_limits(subject)
    return [job.output for job in wanted]


def _find(caller: Caller, name: str) -> Path:
    """A bare name may also be a command, or one of the system's libraries."""
    if "/" in name or Path(name).is_file():
        return Path(name)
    folders = (system_folder(), Path("/usr/local/lib"), Path("/usr/lib"))
    libraries = (folder / name for folder in folders if (folder / name).is_file())
    return Path(caller.which(name) or next(libraries, name))


def _read(caller: Caller, name: str) -> Linkage:
    try:
        subject = read_linkage(_find(caller, name))
    except NotAProgramError as error:
        raise EnvfuzzError(f"cannot instrument {name}: {error}") from None
    except OSError as error:
        raise EnvfuzzError(f"cannot instrument {name}: {error.strerror}") from None
    if subject.is_instrumented or subject.soname == LIBRARY:
        raise EnvfuzzError(f"cannot instrument {name}: it is already instrumented")
    return subject


def _job(subject: Linkage, options: InstrumentOptions) -> Job:
    if subject.is_program:
        output = Path(f"{subject.path.name}.rr")
    else:
        output = options.lib / (Path(subject.soname or "").name or subject.path.name)
    moved = subject.search_path_at(output, options.lib)
    search_path = moved if moved != subject.search_path else None
    return Job(subject.path, output, edges=options.coverage, search_path=search_path)


def _by_output(wanted: list[Job]) -> dict[Path, Job]:
    jobs: dict[Path, Job] = {}
    for job in wanted:
        other = jobs.setdefault(job.output, job).source
        if not other.samefile(job.source):
            raise EnvfuzzError(f"{other} and {job.source} would both become {job.output}")
    return jobs


def _choose_libc(subjects: list[Linkage], lib: Path) -> Path | None:
    """Libraries name no loader, so alone they go with the folder's libc, or with the system's."""
    found = [each.path if each.soname == LIBC else libc_of(each) for each in subjects]
    distinct = list(dict.fromkeys(path.resolve() for path in found if path))
    earlier = libc_origin(lib)
    if len(distinct) > 1:
        raise EnvfuzzError(
            f"{lib} cannot hold both {distinct[0]} and {distinct[1]}: "
            "instrument these files apart, each with its own --lib"
        )
    if distinct and earlier and earlier != distinct[0]:
        raise EnvfuzzError(
            f"{lib} holds the libc from {earlier}, but this needs {distinct[0]}: "
            "choose another folder with --lib"
        )
    if distinct or all(subject.is_program for subject in subjects):
        return next(iter(distinct), None)
    system = system_folder() / LIBC
    return earlier or (system if system.is_file() else None)


def _add_glibc(jobs: dict[Path, Job], libc: Path, lib: Path) -> None:
    """A libc that is up to date stays, with the counters that it may have been given."""
    is_current = is_up_to_date(lib, libc)
    for name, source in {LIBC: libc, **{path.name: path for path in companions(libc)}}.items():
        output = lib / name
        if output in jobs or not is_current or not output.exists():
            job = jobs.get(output, Job(source, output, edges=False))
            jobs[output] = replace(job, syscalls=True, needed=(LIBRARY,) * (name == LIBC))


def _check_replaceable(job: Job) -> None:
    """A project's own lib/ may hold the very library that is being instrumented."""
    try:
        is_ours = not job.output.exists() or read_linkage(job.output).is_instrumented
    except NotAProgramError:
        is_ours = False
    if not is_ours:
        advice = "move it away" + ", or choose another folder with --lib" * bool(
            job.output.parent.name
        )
        raise EnvfuzzError(
            f"cannot instrument {job.source}: {job.output} exists and is not instrumented; {advice}"
        )


def _summary(job: Job, report: Report) -> str:
    facts = [f"{report.counters} edge counters"] * job.edges + ["syscalls patched"] * job.syscalls
    if report.left_out:
        facts.append(f"{len(report.left_out)} of {report.wanted} patches left out")
    return f"wrote {job.output}" + f" ({', '.join(facts)})" * bool(facts)


def _warn_of_limits(subject: Linkage) -> None:
    if subject.is_program and not libc_of(subject):
        reason = "does not run on a glibc here" if subject.loader else "is statically linked"
        log.warning(
            f"{subject.path} {reason}, so ENVFUZZ_MODE and ENVFUZZ_HOOK have no effect on it"
        )
    elif subject.is_program and subject.path.stat().st_mode & 0o6000:
        log.warning(f"{subject.path} is set-user-ID or set-group-ID, and its copy is not")
    elif subject.soname and subject.soname.startswith("ld-linux"):
        log.warning(
            f"programs name their loader by its path, so none will use this {subject.soname}"
        )

"""Running findings against the binaries that are on disk now, to see which are fixed."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine import layout
from envfuzz.engine.runtime import Outcome
from envfuzz.errors import BadFileError, ReplayError
from envfuzz.findings.examining import SAVED_CRASH_MILLISECONDS
from envfuzz.findings.fault import Fault
from envfuzz.findings.schedules import has_function, moved_schedules, stale_switches
from envfuzz.findings.session import Session, open_session
from envfuzz.findings.triage import Describer
from envfuzz.report.checked import DIFFERENT, FAILING, FIXED, NOT_REACHED, Checked
from envfuzz.report.text import headline
from envfuzz.store.out import Out
from envfuzz.store.patch import read_patch
from envfuzz.store.saved import PATCH, Places, is_saved, unpack_saved
from envfuzz.world.checkout import IN_PLACE, Checkout
from envfuzz.world.inputs import Changes


def check(
    caller: Caller,
    patches: Sequence[Path] = (),
    out: Path = Path("out"),
    on_result: Callable[[Checked], None] | None = None,
) -> list[Checked]:
    """Checks patches, saved findings and folders of them. By default, all findings in `out`."""
    paths = [each for path in patches for each in _files_in(path)]
    if not patches:
        assert Out(out).recording
        paths = Out(out).all_findings()
    results = []
    with contextlib.ExitStack() as stack:
        session = None
        for path in paths:
            if is_saved(path):
                results.append(_check_saved(caller, path))
            else:
                session = session or stack.enter_context(open_session(caller, out, IN_PLACE))
                results.append(_check(session, path, path))
            if on_result:
                on_result(results[-1])
    return results


def _files_in(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise BadFileError(f"cannot read {path}: No such file or directory")
    if path.is_dir():
        yield from (
            each for each in sorted(path.rglob("*")) if each.suffix == ".patch" or is_saved(each)
        )
    else:
        yield path


def _checkout_of(caller: Caller, file: Path, places: Places) -> Checkout:
    """The working directory, unless only the file's own checkout has the binaries."""
    roots = caller.directory, caller.absolute(file.parent / places.from_file).resolve()
    root = max(roots, key=lambda root: sum((root / each).is_file() for each in places.binaries))
    return Checkout(Path(places.directory), root)


def _check_saved(caller: Caller, path: Path) -> Checked:
    with tempfile.TemporaryDirectory(prefix="envfuzz-") as name:
        try:
            checkout = _checkout_of(caller, path, unpack_saved(path, Path(name)))
            with open_session(caller, Path(name), checkout) as session:
                return _check(session, Path(name, PATCH), path)
        except BadFileError as error:
            return Checked(path, NOT_REACHED, str(error))


def _check(session: Session, patch: Path, shown: Path) -> Checked:
    try:
        changes = session.inputs.load(patch, by_name=True)
        # A hang that is now only slow has to get the time to end.
        timeout_ms = SAVED_CRASH_MILLISECONDS * (not _was_hang(patch))
        stale = stale_switches(session, changes)
        for moved in moved_schedules(session, changes) if stale else [changes]:
            if isinstance(result := session.examiner.examine(moved, timeout_ms), Fault):
                changes = moved
                break
        if isinstance(result, Fault):
            finding = Describer(session).describe(shown, changes, result)
            state = FAILING if _is_same(patch, result) else DIFFERENT
            return Checked(shown, state, headline(finding), finding)
        doubt = _doubt(session, changes, result)
        if lost := [each.label for each in stale if not has_function(session, each)]:
            doubt = f"its schedule is for {lost[0]}, and names no function that this build has"
    except (BadFileError, ReplayError) as error:
        return Checked(shown, NOT_REACHED, str(error))
    ending = f"the program {result.describe(session.recording.tables)}"
    return Checked(shown, NOT_REACHED if doubt else FIXED, doubt or ending)


def _was(patch: Path) -> tuple[str, str]:
    """The label and the function of its fault, as far as they are known."""
    label, _, function = (read_patch(patch).fault or "").partition(" in ")
    named = patch.name.partition("_")[0]
    return label or named * (named.startswith("SIG") or named in ("ABORT", "HANG")), function


def _was_hang(patch: Path) -> bool:
    return _was(patch)[0] == "HANG"


def _is_same(patch: Path, fault: Fault) -> bool:
    """Lines and addresses move with every edit, so only the signal and the function count."""
    label, function = _was(patch)
    return label in ("", fault.label) and (
        not function or not fault.functions or function in fault.functions
    )


def _doubt(session: Session, changes: Changes, outcome: Outcome) -> str:
    """Why a run with no fault does not show that the fault is gone."""
    inputs, tables = session.inputs, session.recording.tables
    if surprise := inputs.processes[changes.world].surprise:
        return f"{surprise}, unlike the old one. Record it again"
    again, uses = session.examiner.replayer.list_uses(changes, SAVED_CRASH_MILLISECONDS)
    if again.lacking:
        return f"the world lacks {again.lacking}"
    if outcome.kind == layout.OUTCOME_INCONCLUSIVE:
        return f"the program {outcome.describe(tables)}"
    if not any(map(uses.was_read, changes.data)):
        source = inputs[inputs.first_message(changes)].node.name
        return (
            f"the program {outcome.describe(tables)} without reading the changed part of {source}"
        )
    return ""

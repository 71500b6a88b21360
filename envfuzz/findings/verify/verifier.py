"""Exporting a finding, running that in the sandbox, and storing the verdict."""

import functools
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine.isolation import check_sandbox
from envfuzz.engine.sandbox.commands import TIME_LIMIT
from envfuzz.errors import BadFileError, ReplayError, SandboxError
from envfuzz.findings.examining import timeout_for
from envfuzz.findings.export.reproducer import NotNativeError, Reproducer, reproducer_of
from envfuzz.findings.fault import Fault
from envfuzz.findings.schedules import switches_of
from envfuzz.findings.session import Session, open_session
from envfuzz.findings.verify.comparing import (
    VALGRIND_STATUS,
    canary_verdict,
    crash_verdict,
    deadlock_verdict,
    hang_verdict,
    report_verdict,
    uninit_verdict,
    valgrind_verdict,
    with_schedule,
)
from envfuzz.findings.verify.native import CancelledError, Run, run_natively
from envfuzz.store.out import scratch_folder
from envfuzz.store.verdicts import (
    CONFIRMED,
    NOT_REPRODUCED,
    NOT_VERIFIED,
    UNTRIED,
    Verdict,
    store_verdict,
)
from envfuzz.world.inputs import UNINIT, Changes

# Addresses differ in each native run, so a quick run that does not crash is tried again.
_TRIES, _QUICK_SECONDS = 3, 3
_VALGRIND = ["valgrind", "-q", "--undef-value-errors=no", "--trace-children=yes"]
_VALGRIND += ["--exit-on-first-error=yes", f"--error-exitcode={VALGRIND_STATUS}"]
# The heap checker's widest. With its own 16 bytes, valgrind takes such an access for a neighbour's.
_VALGRIND += ["--redzone-size=512"]
_VALGRIND_SLOWDOWN = 5
_MEMCHECK = ["valgrind", "-q", "--trace-children=yes"]


def verify(
    caller: Caller,
    patches: Sequence[Path] = (),
    out: Path = Path("out"),
    timeout: float = TIME_LIMIT,
    on_verdict: Callable[[Path, Verdict], None] | None = None,
) -> dict[Path, Verdict]:
    """Runs the patches natively, by default all findings in `out`, and stores their verdicts.

    `timeout` is in seconds of processor time. If no sandbox can start, this raises SandboxError.
    """
    verdicts = {}
    with open_session(caller, out) as session:
        given = {path: session.inputs.load(path) for path in patches}
        verifier = Verifier(session, timeout)
        for path in given or session.out.all_findings():
            try:
                verdicts[path] = verifier.verify(
                    given.get(path) or session.inputs.load(path), timeout_ms=timeout_for(path)
                )
            except BadFileError as error:
                verdicts[path] = Verdict(UNTRIED, str(error))
            if on_verdict:
                on_verdict(path, verdicts[path])
    return verdicts


class Verifier:
    def __init__(self, session: Session, timeout: float = TIME_LIMIT) -> None:
        check_sandbox()
        self._session, self._timeout = session, timeout
        self._controls: dict[tuple[int, bool], Run] = {}
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        """From another thread. From now on nothing is run, and no verdict is given."""
        self._cancelled.set()

    def verify(self, changes: Changes, fault: Fault | None = None, timeout_ms: int = 0) -> Verdict:
        """`fault` is what the changes give in the model, if that is known already."""
        if self._cancelled.is_set():
            return NOT_VERIFIED
        try:
            result = fault or self._session.examiner.examine(changes, timeout_ms)
            verdict = self._run_and_compare(changes, result if isinstance(result, Fault) else None)
        except CancelledError:
            return NOT_VERIFIED
        except (NotNativeError, ReplayError, SandboxError) as error:
            verdict = Verdict(UNTRIED, str(error))
        store_verdict(self._session.out, self._session.inputs.to_patch(changes), verdict)
        return verdict

    def _run_and_compare(self, changes: Changes, fault: Fault | None) -> Verdict:
        reproducer = reproducer_of(self._session, changes, fault)
        control = functools.partial(self._control, changes.world, False)
        program = self._session.program_of(changes, fault)
        has_schedule = bool(switches_of(self._session, reproducer.changes))
        with scratch_folder(self._session.out.path, ".verify.") as folder:
            script = reproducer.write(folder)
            if fault and fault.kind == UNINIT:
                return self._uninit_under_valgrind(script)
            if fault and fault.is_timeout:
                run = self._run(script)
                verdict = hang_verdict(run, reproducer.ends, control)
                return with_schedule(verdict, run) if has_schedule else verdict
            for _ in range(_TRIES):
                start, run = time.monotonic(), self._run(script)
                if fault and fault.waiters:
                    verdict = deadlock_verdict(run)
                elif fault and fault.canaries:
                    verdict = canary_verdict(run)
                elif fault and fault.marker:
                    verdict = report_verdict(fault.marker, run, control)
                else:
                    verdict = crash_verdict(fault, program, run, control, has_schedule)
                if verdict.native != NOT_REPRODUCED or time.monotonic() - start > _QUICK_SECONDS:
                    break
            verdict = with_schedule(verdict, run) if has_schedule else verdict
            if verdict.native == CONFIRMED or not fault or fault.canaries or fault.marker:
                return verdict
            if fault.is_checked and has_schedule:
                cause = "only valgrind can see this heap error natively"
                return Verdict(UNTRIED, f"{cause}, and under it the schedule cannot be forced")
            if fault.is_checked:
                return self._under_valgrind(script, changes.world)
            # Natively a stray access may land in a neighbouring mapping.
            if fault.kind == "invalid-access" and not has_schedule:
                checked = self._under_valgrind(script, changes.world)
                verdict = checked if checked.native == CONFIRMED else verdict
        if not run.was_traced and (
            reproducer.launch.patched is not reproducer.launch.leader
            or program != reproducer.launch.leader.program
        ):
            return Verdict(UNTRIED, "the fault is in a child process, and ptrace is refused here")
        return verdict

    def _run(self, script: Path, has_valgrind: bool = False) -> Run:
        seconds = self._timeout * (_VALGRIND_SLOWDOWN if has_valgrind else 1)
        path = self._session.recording.caller.search_path
        return run_natively(path, script, seconds, _VALGRIND * has_valgrind, self._cancelled)

    def _under_valgrind(self, script: Path, world: int) -> Verdict:
        """The heap checker needs the model to see a plain load or store."""
        if not self._session.recording.caller.which("valgrind"):
            return Verdict(UNTRIED, "only valgrind can see this heap error natively: install it")
        run = self._run(script, has_valgrind=True)
        return valgrind_verdict(run, functools.partial(self._control, world, True))

    def _uninit_under_valgrind(self, script: Path) -> Verdict:
        caller, seconds = self._session.recording.caller, self._timeout * _VALGRIND_SLOWDOWN
        if not caller.which("valgrind"):
            return Verdict(
                UNTRIED, "only valgrind can see uninitialised memory natively: install it"
            )
        run = run_natively(caller.search_path, script, seconds, _MEMCHECK, self._cancelled)
        return uninit_verdict(run)

    def _control(self, world: int, has_valgrind: bool) -> Run:
        if (world, has_valgrind) not in self._controls:
            with scratch_folder(self._session.out.path, ".verify.") as folder:
                script = Reproducer(self._session, Changes(world, {}), None).write(folder)
                self._controls[world, has_valgrind] = self._run(script, has_valgrind)
        return self._controls[world, has_valgrind]

"""A recording made ready for the runtime, to be replayed any number of times."""

import contextlib
import fnmatch
import functools
import os
import signal
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self, Unpack

from envfuzz.engine import layout
from envfuzz.engine.binaries import Wanted, add_binaries
from envfuzz.engine.plan import Plan
from envfuzz.engine.runtime import Outcome, Report, launched, read_reports, signal_name
from envfuzz.errors import ReplayError
from envfuzz.messages import log
from envfuzz.store.schedule import label_of
from envfuzz.world.checks import Checks, choose_checked
from envfuzz.world.encode import SnapshotPoints, add_worlds
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.process import Process
from envfuzz.world.recording import Recording
from envfuzz.world.reports import add_markers
from envfuzz.world.trees import Trees
from envfuzz.world.uses import Uses


def _decoders_in(recording: Recording, path: str) -> tuple[tuple[str, int], ...]:
    name, rows = os.path.basename(path), recording.tables.decoders.items()
    return tuple((function, kind) for (glob, function), kind in rows if fnmatch.fnmatch(name, glob))


class Replayer:
    """Without `inputs` there is no model, and only a faithful replay is possible."""

    def __init__(
        self,
        recording: Recording,
        inputs: Inputs | None = None,
        covered: Collection[str] | None = None,
        snapshot_points: Mapping[Process, SnapshotPoints] | None = None,
        marked: Collection[str] = (),
    ) -> None:
        """`covered` has the modules that get counters."""
        self.recording, self.inputs = recording, inputs
        self.companions = contextlib.ExitStack()
        """What is to be closed with it."""
        self._build = functools.partial(self._build_plan, covered, snapshot_points, marked)
        self.disagreements: list[str] = []
        """Of the replays that have asked for them."""
        self._uses, self._plaintexts = Uses(), list[bytes]()
        self._lack = recording.processor_lack and f" ({recording.processor_lack})"
        with recording.growing:
            self._build()

    def _build_plan(
        self,
        covered: Collection[str] | None,
        snapshot_points: Mapping[Process, SnapshotPoints] | None,
        marked: Collection[str],
    ) -> None:
        recording, inputs = self.recording, self.inputs
        checked, covered = choose_checked(recording, inputs, covered), covered or ()
        self._closing, self._fds = contextlib.ExitStack(), [recording.file.fileno()]
        self._program_count = len(recording.survey.programs) if inputs else 0
        runs_alone = recording.manifest.follow in ("parent", "child")
        self.trees = Trees(inputs, self._try) if inputs and not runs_alone else None
        binaries = recording.manifest.binaries
        with self._closing as stack:
            wanted = [
                Wanted(
                    b.path,
                    b.hooked,
                    b.path in covered,
                    self._own(b.open()),
                    b.location,
                    accesses=b.path in checked,
                    marks=b.path in marked,
                    label=label_of(b.path, b.sha256) if inputs and inputs.has_schedule else "",
                    interposed=_decoders_in(recording, b.path)
                    if inputs and inputs.is_decrypted
                    else (),
                )
                for b in binaries
            ]
            self.plan = Plan(recording.tables)
            self.marks = add_binaries(recording.caller, self.plan, wanted)
            if inputs:
                paths = [binary.path for binary in binaries]
                with recording.interpreted():
                    add_worlds(
                        self.plan,
                        inputs.processes,
                        recording.log,
                        recording.survey,
                        paths,
                        snapshot_points or {},
                        inputs.dialogues,
                    )
            if inputs:
                add_markers(self.plan, recording)
            self.plan.fields |= {"log_fd": recording.file.fileno(), "log_size": len(recording.log)}
            self.plan.fields["process_count"] = recording.manifest.process_count
            self.plan.fields["refuses_fork"] = recording.manifest.follow == "fail"
            self.plan.fields["runs_alone"] = runs_alone
            self._plan_fd = self._own(os.memfd_create("envfuzz-plan"))
            self.plan.write(self._plan_fd)
            self._closing = stack.pop_all()
        self._base_size, self._base_fields = self.plan.size, self.plan.fields.copy()
        self._checks = Checks(self.plan, self._reports) if checked else None
        if self._checks and covered:
            self._checks.warn_of_suppressed()
            self._base_fields["checks"] = self._checks.add()
            self.plan.write(self._plan_fd, self._base_size)
            self._base_size, self._checks = self.plan.size, None

    def _own(self, fd: int) -> int:
        self._closing.callback(os.close, fd)
        self._fds.append(fd)
        return fd

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.companions.close()
        self._closing.close()

    @contextlib.contextmanager
    def launch(
        self, fields: layout.PlanFields, fds: Sequence[int] = ()
    ) -> Iterator[tuple[subprocess.Popen[bytes], Iterator[Report]]]:
        """One at a time. What was added to the plan for this launch is dropped after it."""
        read_end, write_end = os.pipe()
        with open(read_end, "rb") as pipe, contextlib.ExitStack() as stack:
            try:
                self.plan.fields = {**self._base_fields, **fields, "report_fd": write_end}
                self.plan.write(self._plan_fd, self._base_size)
                shows, obeys = bool(fields.get("verbosity")), bool(fields.get("inspects"))
                every = [*self._fds, *fds, write_end]
                process = stack.enter_context(
                    launched(self._plan_fd, every, shows_output=shows, takes_orders=obeys)
                )
            finally:
                os.close(write_end)
                self.plan.cut(self._base_size)
            yield process, read_reports(pipe)

    def replay_fields(
        self, changes: Changes | None, **fields: Unpack[layout.PlanFields]
    ) -> layout.PlanFields:
        all_fields: layout.PlanFields = {"mode": layout.MODE_REPLAY, **fields}
        # Only if nothing has been put into the plan for this launch, which would be lost.
        if self.inputs and self.plan.size == self._base_size:
            self._take_up_programs()
        is_tree = bool(
            changes
            and self.trees
            and "profiling" not in fields
            and self.trees.is_needed(changes, fields.get("timeout_ms"))
        )
        if (
            changes
            and "checks" not in fields
            and self._checks
            and self._checks.stop(changes, fields.get("timeout_ms"))
        ):
            all_fields["checks"] = self._checks.add()
        if changes:
            assert self.inputs
            all_fields |= {
                "has_patch": True,
                "gives_any_reply": changes.expects_any_reply,
                "patch": self.inputs.encode(self.plan, changes, is_tree=is_tree),
            }
        return all_fields

    def _take_up_programs(self) -> None:
        with self.recording.growing:
            if self._program_count != len(self.recording.survey.programs):
                self._closing.close()
                self._build()

    def _try(self, changes: Changes, is_tree: bool, timeout_ms: int) -> Outcome | None:
        """A quiet run, which leaves in the plan what has been added for the next."""
        assert self.inputs
        size, self._base_size = self._base_size, self.plan.size
        self.plan.write(self._plan_fd, size)
        fields: layout.PlanFields = {"mode": layout.MODE_REPLAY, "timeout_ms": timeout_ms}
        fields |= {"emulation": layout.EMULATION_SILENT, "has_patch": True}
        fields["patch"] = self.inputs.encode(self.plan, changes, is_tree=is_tree)
        try:
            with self.launch(fields) as (_, reports):
                return next((r.outcome for r in reports if r.kind == layout.REPORT_OUTCOME), None)
        finally:
            self._base_size = size

    def _reports(self, changes: Changes | None, fields: layout.PlanFields) -> Iterator[Report]:
        with self.launch(self.replay_fields(changes, **fields)) as (_, reports):
            yield from reports

    def list_uses(self, changes: Changes, timeout_ms: int) -> tuple[Outcome, Uses]:
        self._uses = Uses()
        fields: layout.PlanFields = {"lists_uses": True, "timeout_ms": timeout_ms}
        fields["emulation"] = layout.EMULATION_SILENT
        return self.replay(changes, **fields), self._uses

    def list_plaintext(self, changes: Changes, timeout_ms: int) -> list[bytes]:
        self._plaintexts = []
        fields: layout.PlanFields = {"lists_plaintext": True, "timeout_ms": timeout_ms}
        fields["emulation"] = layout.EMULATION_SILENT
        self.replay(changes, **fields)
        return self._plaintexts

    def list_served(self, changes: Changes, timeout_ms: int) -> list[bytes]:
        fields: layout.PlanFields = {"lists_served": True, "timeout_ms": timeout_ms}
        fields["emulation"] = layout.EMULATION_SILENT
        return [r.body for r in self._reports(changes, fields) if r.kind == layout.REPORT_SERVED]

    def as_real_input(self, every: Sequence[Changes]) -> list[Changes]:
        """Each change of decompressed data becomes one of the bytes that the program reads."""
        inputs = self.inputs
        assert inputs
        if not any(inputs[number].message.encoded for each in every for number in each.data):
            return list(every)
        queue = self.plan.add_all(inputs.encode(self.plan, each) for each in every)
        fields = self.replay_fields(None, encodes_queue=True, queue=queue, queue_count=len(every))
        with self.launch(fields) as (_, reports):
            encoded = [Changes(each.world, each.changes()) for each in reports]
        return [
            Changes(
                each.world, {n: d for n, d in each.data.items() if not inputs[n].message.encoded}
            )
            for each in encoded
        ]

    def replay(
        self,
        changes: Changes | None = None,
        fds: Sequence[int] = (),
        **fields: Unpack[layout.PlanFields],
    ) -> Outcome:
        outcome, lacking = None, ""
        with self.launch(self.replay_fields(changes, **fields), fds) as (process, reports):
            for report in reports:
                if report.kind == layout.REPORT_FAILURE:
                    raise ReplayError(report.text + self._lack)
                if report.kind == layout.REPORT_WARNING:
                    log.warning(report.text)
                elif report.kind == layout.REPORT_DISAGREEMENT:
                    self.disagreements.append(report.text)
                elif report.kind == layout.REPORT_PLAINTEXT:
                    self._plaintexts.append(report.body)
                elif report.kind == layout.REPORT_USE:
                    self._uses.add(report.body)
                elif report.kind == layout.REPORT_LACKING:
                    lacking = os.fsdecode(report.body)
                else:
                    outcome = replace(report.outcome, lacking=lacking)
            status = process.wait()
        if outcome:
            return outcome
        if status == -signal.SIGPIPE:
            return Outcome(layout.OUTCOME_KILLED, -status, 0, 0)
        raise lost_runtime(status)


def lost_runtime(status: int) -> ReplayError:
    return ReplayError(f"the runtime ended with {signal_name(-status) if status < 0 else status}")

"""Checks on the loads and stores of a program that was recorded under the heap checker.

The checker by itself cannot see an instruction read. So a campaign runs with checks in its
overlays. A single replay gets them only if a dry run shows that a check fails. So any other fault
is confirmed, traced and debugged in the original code.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from envfuzz.engine import layout
from envfuzz.engine.binaries import read_elf
from envfuzz.engine.plan import Plan
from envfuzz.engine.runtime import CHECKER, Report
from envfuzz.messages import listed, log
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.recording import Recording
from envfuzz.world.selection import choose_covered

# Rewriting more would take minutes before each first replay.
_CODE_LIMIT = 12 << 20
_DRY_RUN_MILLISECONDS = 5000
_SITES_NAMED = 3

_Run = Callable[[Changes | None, layout.PlanFields], Iterator[Report]]


def has_checker(paths: Iterable[str]) -> bool:
    return any(Path(path).name.startswith(CHECKER.name) for path in paths)


def choose_checked(
    recording: Recording, inputs: Inputs | None, covered: Collection[str] | None
) -> set[str]:
    """The modules that get counters by default; for a campaign, those of them that it covers."""
    binaries = {binary.path: binary for binary in recording.manifest.binaries}
    if not inputs or not has_checker(binaries):
        return set()
    paths = choose_covered(recording, (process.program for process in inputs.processes), ())
    return {
        path
        for path in paths
        if (covered is None or path in covered)
        and read_elf(binaries[path].location).code_size <= _CODE_LIMIT
    }


class Checks:
    """Instructions that fail a check in the unchanged run are suppressed: that may be intended."""

    def __init__(self, plan: Plan, run: _Run) -> None:
        self._plan, self._run = plan, run
        self._suppressed: dict[int, str] = {}
        learned = self._reports(None, layout.CHECKS_LEARN, {})
        self._suppressed = {report.outcome.place: report.text for report in learned}

    def warn_of_suppressed(self) -> None:
        if names := sorted(self._suppressed.values()):
            log.warning(
                "these instructions stray from their heap blocks in the unchanged run already, "
                f"and are not checked: {listed(names, _SITES_NAMED)}"
            )

    def stop(self, changes: Changes, timeout_ms: int | None) -> bool:
        """Whether they stop the changed run."""
        fields: layout.PlanFields = {"emulation": layout.EMULATION_SILENT}
        fields["timeout_ms"] = timeout_ms or _DRY_RUN_MILLISECONDS
        return bool(changes.data and list(self._reports(changes, layout.CHECKS_DRY_RUN, fields)))

    def add(self, mode: int = layout.CHECKS_ENFORCE) -> int:
        """A struct checks, in the plan of the next launch."""
        suppressed = self._plan.add_numbers("Q", list(self._suppressed))
        count = len(self._suppressed)
        return self._plan.add(
            layout.Checks.pack(suppressed=suppressed, suppressed_count=count, mode=mode)
        )

    def _reports(
        self, changes: Changes | None, mode: int, fields: layout.PlanFields
    ) -> Iterator[Report]:
        """Any other problem is left for the replay that follows to report."""
        reports = self._run(changes, fields | {"checks": self.add(mode)})
        return (report for report in reports if report.kind == layout.REPORT_ACCESS)

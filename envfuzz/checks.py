"""Checks on the loads and stores of a program that was recorded under the heap checker.

The checker by itself cannot see an instruction read. So a campaign runs with checks in its
overlays. A single replay gets them only if they are what stops it, which a silent one finds out
first: any other fault is still confirmed, traced and debugged in the original code.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from envfuzz import layout
from envfuzz.elf import read_elf
from envfuzz.figures import listed
from envfuzz.inputs import Changes, Inputs
from envfuzz.messages import log
from envfuzz.recording.capture import Manifest
from envfuzz.runtime import Report
from envfuzz.sanitize import CHECKER
from envfuzz.selection import choose_covered

if TYPE_CHECKING:
    from envfuzz.replayer import Replayer

# Rewriting more would take minutes before each first replay.
_CODE_LIMIT = 12 << 20
_DRY_RUN_MILLISECONDS = 5000
_SITES_NAMED = 3


def choose_checked(
    manifest: Manifest, inputs: Inputs | None, covered: Collection[str] | None
) -> set[str]:
    """The modules that get counters by default; for a campaign, those of them that it covers."""
    binaries = {binary.path: binary for binary in manifest.binaries}
    if not inputs or not any(Path(path).name.startswith(CHECKER.name) for path in binaries):
        return set()
    paths = choose_covered(manifest, (process.program for process in inputs.processes), ())
    return {
        path
        for path in paths
        if (covered is None or path in covered)
        and read_elf(binaries[path].location).code_size <= _CODE_LIMIT
    }


class Checks:
    """Instructions that stray even in the recording are suppressed: they may well mean to."""

    def __init__(self, replayer: "Replayer") -> None:
        self._replayer = replayer
        self._suppressed: dict[int, str] = {}
        learned = self._reports(None, layout.CHECKS_LEARN)
        self._suppressed = {report.outcome.place: report.text for report in learned}

    def warn_of_suppressed(self) -> None:
        if names := sorted(self._suppressed.values()):
            log.warning(
                "these instructions stray from their heap blocks in the unchanged run already, "
                f"and are not checked: {listed(names, _SITES_NAMED)}"
            )

    def stop(self, changes: Changes, timeout_ms: int | None) -> bool:
        """Whether they stop the changed run."""
        fields = {"emulation": layout.EMULATION_SILENT}
        fields["timeout_ms"] = timeout_ms or _DRY_RUN_MILLISECONDS
        return bool(changes.data and list(self._reports(changes, layout.CHECKS_DRY_RUN, **fields)))

    def add(self, mode: int = layout.CHECKS_ENFORCE) -> int:
        """A struct checks, in the plan of the next launch."""
        plan = self._replayer.plan
        suppressed = plan.add_numbers("Q", list(self._suppressed))
        fields = {"suppressed": suppressed, "suppressed_count": len(self._suppressed), "mode": mode}
        return plan.add(layout.structs["checks"].pack(**fields))

    def _reports(self, changes: Changes | None, mode: int, **fields: int) -> Iterator[Report]:
        """Whatever else goes wrong, the replay that follows will say."""
        all_fields = self._replayer.replay_fields(changes, checks=self.add(mode), **fields)
        with self._replayer.launch(all_fields) as (_, reports):
            yield from (report for report in reports if report.kind == layout.REPORT_ACCESS)

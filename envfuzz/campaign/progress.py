"""The counters that the runtime shares while it fuzzes, and stats.json."""

import itertools
import mmap
import os
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from envfuzz.engine import layout
from envfuzz.engine.binaries import is_c_library
from envfuzz.store.stats import STATS_VERSION
from envfuzz.world.inputs import Inputs
from envfuzz.world.nodes import INSERTED
from envfuzz.world.recording import Recording

_ACTIVITIES = {
    "program": layout.ACTIVITY_PROGRAM,
    "generated": layout.ACTIVITY_GENERATED,
    "model": layout.ACTIVITY_MODEL,
    "restore": layout.ACTIVITY_RESTORE,
    "fuzzer": layout.ACTIVITY_FUZZER,
}


class Progress:
    """Each job has counters of its own, which this adds up."""

    def __init__(self, inputs: Inputs, recording: Recording, jobs: int) -> None:
        self._tables = recording.tables
        self._modules = [binary.path for binary in recording.manifest.binaries]
        self._covered: Collection[str] = ()
        self._earlier_edges = 0
        self._sources: dict[str, list[range]] = defaultdict(list)
        for each in inputs:
            if not each.message.weight:
                continue
            spans = self._sources[each.node.name.removeprefix(INSERTED)]
            start = spans.pop().start if spans and spans[-1].stop == each.number else each.number
            spans.append(range(start, each.number + 1))
        size = layout.Progress.size + inputs.count * layout.Effort.size
        size += -size % layout.PAGE
        self.fd = os.memfd_create("envfuzz-progress")
        os.ftruncate(self.fd, size * jobs)
        memory = memoryview(mmap.mmap(self.fd, size * jobs))
        self._jobs = [memory[i * size : (i + 1) * size].cast("Q") for i in range(jobs)]

    def close(self) -> None:
        os.close(self.fd)

    def __getitem__(self, name: str) -> int:
        return self._total(layout.Progress.offsets[name] // 8)

    def _total(self, index: int) -> int:
        return sum(job[index] for job in self._jobs)

    def _set(self, name: str, value: int, count: int = 1) -> None:
        for job, index in itertools.product(self._jobs, range(count)):
            job[layout.Progress.offsets[name] // 8 + index] = value

    def begin(self, covered: Collection[str]) -> None:
        """Each launch of the runtime counts the edges of the whole queue afresh."""
        self._covered, self._earlier_edges = covered, self._edges()
        self._set("stop", 0)
        self._set("edges", 0)
        self._set("ticks", 0, layout.ACTIVITY_LIMIT)
        self._set("module_ticks", 0, layout.PROFILED_MODULE_LIMIT)

    def _edges(self) -> int:
        """The last count stands until a new launch has one."""
        return self["edges"] or self._earlier_edges

    def stop(self) -> None:
        self._set("stop", 1)

    def stats(self, seconds: float) -> dict[str, Any]:
        execs, first = self["execs"], layout.Progress.offsets["inconclusive"] // 8
        by_call = [self._total(first + number) for number in range(layout.CALL_LIMIT)]
        return {
            "version": STATS_VERSION,
            "execs": execs,
            "seconds": round(seconds, 3),
            "execs_per_sec": round(execs / seconds, 1) if seconds else 0,
            "edges": self._edges(),
            "stability": round(100 - 100 * self["unstable_repeats"] / max(self["repeats"], 1), 2),
            "timeouts": self["timeouts"],
            "early_exits": self["early_exits"],
            "workers": len(self._jobs),
            "lost_workers": self["lost_executors"],
            "digest": f"{self['digest']:016x}" if self["digest"] else None,
            "disagreements": max(
                job[layout.Progress.offsets["disagreements"] // 8] for job in self._jobs
            ),
            "inconclusive": sum(by_call),
            "inconclusive_by_syscall": {
                self._tables.call_name(number): count
                for number, count in enumerate(by_call)
                if count
            },
            "sources": {name: self._effort(spans) for name, spans in self._sources.items()},
            "replay_seconds": round(self["replay_time"] / 1e9, 3),
        } | self._profile()

    def _profile(self) -> dict[str, dict[str, int]]:
        first, modules = (layout.Progress.offsets[name] // 8 for name in ("ticks", "module_ticks"))
        uncovered = {
            path: self._total(modules + index)
            for index, path in enumerate(self._modules[: layout.PROFILED_MODULE_LIMIT])
            if path not in self._covered and not is_c_library(path)
        }
        return {
            "profile": {name: self._total(first + index) for name, index in _ACTIVITIES.items()},
            "uncovered": {path: ticks for path, ticks in uncovered.items() if ticks},
        }

    def _effort(self, spans: list[range]) -> dict[str, float]:
        jobs, width = (
            [job[layout.Progress.size // 8 :] for job in self._jobs],
            layout.Effort.size // 8,
        )
        execs, finds, time = (
            sum(
                sum(job[width * s.start + i : width * s.stop : width])
                for s in spans
                for job in jobs
            )
            for i in range(width)
        )
        return {"execs": execs, "finds": finds, "seconds": round(time / 1e9, 3)}

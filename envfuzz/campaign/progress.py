"""The counters that the runtime shares while it fuzzes, and stats.json."""

import mmap
import os
from collections import defaultdict
from typing import Any

from envfuzz.engine import layout
from envfuzz.engine.tables import Tables
from envfuzz.store.stats import STATS_VERSION
from envfuzz.world.inputs import Inputs


class Progress:
    """Each job has counters of its own, which this adds up."""

    def __init__(self, inputs: Inputs, tables: Tables, jobs: int) -> None:
        self._tables = tables
        self._sources: dict[str, list[range]] = defaultdict(list)
        for each in inputs:
            if not each.message.weight:
                continue
            spans = self._sources[each.node.name]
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

    def stop(self) -> None:
        for job in self._jobs:
            job[layout.Progress.offsets["stop"] // 8] = 1

    def stats(self, seconds: float) -> dict[str, Any]:
        execs, first = self["execs"], layout.Progress.offsets["inconclusive"] // 8
        by_call = [self._total(first + number) for number in range(layout.CALL_LIMIT)]
        return {
            "version": STATS_VERSION,
            "execs": execs,
            "seconds": round(seconds, 3),
            "execs_per_sec": round(execs / seconds, 1) if seconds else 0,
            "edges": self["edges"],
            "stability": round(100 - 100 * self["unstable_repeats"] / max(self["repeats"], 1), 2),
            "timeouts": self["timeouts"],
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
        }

    def _effort(self, spans: list[range]) -> dict[str, int]:
        jobs = [job[layout.Progress.size // 8 :] for job in self._jobs]
        return {
            name: sum(sum(job[2 * s.start + i : 2 * s.stop : 2]) for s in spans for job in jobs)
            for i, name in enumerate(layout.Effort.offsets)
        }

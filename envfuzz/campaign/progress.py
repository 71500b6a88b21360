"""The counters that the runtime shares while it fuzzes, and stats.json."""

import mmap
import os
import struct
from collections import defaultdict
from typing import Any

from envfuzz import layout
from envfuzz.inputs import Inputs
from envfuzz.tables import Tables

STATS_VERSION = 1

_PROGRESS = layout.structs["progress"]
_EFFORT = layout.structs["effort"]


class Progress:
    def __init__(self, inputs: Inputs, tables: Tables) -> None:
        self._tables = tables
        self._sources: dict[str, list[range]] = defaultdict(list)
        for each in inputs:
            if not each.message.weight:
                continue
            spans = self._sources[each.node.name]
            start = spans.pop().start if spans and spans[-1].stop == each.number else each.number
            spans.append(range(start, each.number + 1))
        size = _PROGRESS.size + inputs.count * _EFFORT.size
        self.fd = os.memfd_create("envfuzz-progress")
        os.ftruncate(self.fd, size)
        self._memory = mmap.mmap(self.fd, size)

    def close(self) -> None:
        os.close(self.fd)

    def __getitem__(self, name: str) -> int:
        return int(struct.unpack_from("<Q", self._memory, _PROGRESS.offsets[name])[0])

    def __setitem__(self, name: str, value: int) -> None:
        struct.pack_into("<Q", self._memory, _PROGRESS.offsets[name], value)

    def stats(self, seconds: float) -> dict[str, Any]:
        fields = _PROGRESS.unpack(self._memory)
        by_call = memoryview(fields["inconclusive"]).cast("Q")
        repeats = fields["repeats"]
        return {
            "version": STATS_VERSION,
            "execs": fields["execs"],
            "seconds": round(seconds, 3),
            "execs_per_sec": round(fields["execs"] / seconds, 1) if seconds else 0,
            "edges": fields["edges"],
            "stability": round(100 - 100 * fields["unstable_repeats"] / max(repeats, 1), 2),
            "timeouts": fields["timeouts"],
            "lost_workers": fields["lost_workers"],
            "digest": f"{fields['digest']:016x}" if fields["digest"] else None,
            "inconclusive": sum(by_call),
            "inconclusive_by_syscall": {
                self._tables.call_name(number): count
                for number, count in enumerate(by_call)
                if count
            },
            "sources": {name: self._effort(spans) for name, spans in self._sources.items()},
        }

    def _effort(self, spans: list[range]) -> dict[str, int]:
        values = memoryview(self._memory)[_PROGRESS.size :].cast("Q")
        return {
            name: sum(sum(values[2 * span.start + i : 2 * span.stop : 2]) for span in spans)
            for i, name in enumerate(_EFFORT.offsets)
        }

"""The local out/ of a cluster campaign: what rounds bring back, and their summed statistics."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from envfuzz.integrations.cluster.transfer import OUT, Files
from envfuzz.messages import log
from envfuzz.store.out import FINDING_KINDS, Out, write_whole
from envfuzz.store.patch import decode_patch
from envfuzz.store.stats import STATS_VERSION, Stats, write_stats
from envfuzz.store.timeline import Timeline
from envfuzz.store.verdicts import count_findings

_ENTRY = re.compile(r"queue/m(\d{1,10})/.*")
_FINDING = re.compile(rf"((?:{'|'.join(FINDING_KINDS)})/\w{{1,100}})_m\d{{1,10}}\.patch", re.ASCII)
_NOTHING: Stats = {"execs": 0, "edges": 0, "stability": 100.0, "digest": None, "sources": {}}
_NOTHING |= {"unconfirmed": 0, "timeouts": 0, "lost_workers": 0, "inconclusive": 0}
_NOTHING |= {"inconclusive_by_syscall": {}, "version": STATS_VERSION, "blackbox": False}
_NOTHING |= {"left_alone": [], "lacking": [], "disagreements": 0}
_NOTHING |= {"profile": {}, "uncovered": {}, "replay_seconds": 0, "early_exits": 0}
_SUMMED = (
    "execs",
    "early_exits",
    "replay_seconds",
    "unconfirmed",
    "timeouts",
    "lost_workers",
    "inconclusive",
)
_SUMMED_BY_NAME = ("sources", "inconclusive_by_syscall", "profile", "uncovered")


class Results:
    def __init__(self, out: Out, identity: str) -> None:
        self._out, self._identity = out, identity
        self._queue = {str(path.relative_to(out.path)): path.read_bytes() for path in out.queue()}
        self._faults = {
            f"{kind}/{path.name.rsplit('_', 1)[0]}"
            for kind in FINDING_KINDS
            for path in out.findings(kind)
        }
        self._timeline = Timeline(out)
        self._closed = _NOTHING
        self._open: dict[int, Stats] = {}

    @property
    def queue(self) -> Files:
        return Files({f"{OUT}/{place}": data for place, data in self._queue.items()})

    def save(self, patches: Mapping[str, bytes]) -> None:
        """A name from a worker has to be of one of the two known forms to have any effect."""
        for place, data in patches.items():
            entry, finding = _ENTRY.fullmatch(place), _FINDING.fullmatch(place)
            if not (entry or finding) or not self._is_ours(data):
                log.warning(f"a worker sent {place!r}, which is no patch for this recording")
            elif entry:
                own = f"queue/m{int(entry[1])}/{hashlib.sha256(data).hexdigest()[:16]}.patch"
                write_whole(self._out.path / own, data)
                self._queue[own] = data
            elif finding and finding[1] not in self._faults:
                write_whole(self._out.path / place, data)
                self._faults.add(finding[1])
                log.info(f"found {self._out.path / place}")

    def _is_ours(self, data: bytes) -> bool:
        try:
            return decode_patch(data).recording == self._identity
        except ValueError:
            return False

    def note(self, number: int, stats: Stats) -> None:
        """The latest figures of a round that is running."""
        if stats:
            self._open[number] = stats

    def close(self, number: int) -> None:
        if number in self._open:
            self._closed = _merge(self._closed, self._open.pop(number))

    @property
    def closed_execs(self) -> int:
        return int(self._closed["execs"])

    def write_stats(self, seconds: float, is_last: bool, **more: int) -> Stats:
        stats = self._closed
        for each in self._open.values():
            stats = _merge(stats, each)
        stats = stats | more | count_findings(self._out)
        stats |= {
            "seconds": round(seconds, 3),
            "execs_per_sec": round(stats["execs"] / seconds, 1) if seconds else 0,
            "queue": len(self._queue),
        }
        write_stats(self._out, stats)
        self._timeline.add(stats, is_last)
        return stats


def _merge(total: Stats, part: Stats) -> Stats:
    merged = part | {key: _sum(total[key], part[key]) for key in _SUMMED + _SUMMED_BY_NAME}
    unstable = sum((100 - each["stability"]) * each["execs"] for each in (total, part))
    return merged | {
        # Each round runs the whole queue first, so its count includes what others had found.
        "edges": max(total["edges"], part["edges"]),
        "stability": round(100 - unstable / max(merged["execs"], 1), 2),
        "digest": None,
        "lacking": sorted({*total["lacking"], *part["lacking"]}),
        "disagreements": max(total["disagreements"], part["disagreements"]),
    }


def _sum(first: Any, second: Any) -> Any:
    if not isinstance(first, dict):
        return first + second
    return first | second | {key: _sum(first[key], second[key]) for key in first if key in second}

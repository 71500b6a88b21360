"""stats.json: the figures of the latest campaign."""

import contextlib
import json
import math
from typing import Any

from envfuzz.errors import BadFileError
from envfuzz.store.out import Out, write_whole

STATS_VERSION = 1

Stats = dict[str, Any]

_NUMBERS = {"execs", "seconds", "execs_per_sec", "edges", "queue", "stability", "timeouts"}
_NUMBERS |= {"inconclusive", "unconfirmed", "crashes", "aborts", "blackbox"}


def write_stats(out: Out, stats: Stats) -> None:
    write_whole(out.stats, json.dumps(stats, indent=2).encode() + b"\n")


def read_stats(out: Out) -> Stats:
    """Empty before the first campaign."""
    if not (path := out.stats).exists():
        return {}
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        stats = dict(json.loads(path.read_bytes()))
        if stats["version"] > STATS_VERSION:
            raise BadFileError(f"{path} is of version {stats['version']}: upgrade env-fuzz")
        efforts = [each[name] for each in stats["sources"].values() for name in ("execs", "finds")]
        numbers = [
            *efforts,
            *stats["inconclusive_by_syscall"].values(),
            *(stats[n] for n in _NUMBERS),
        ]
        if all(map(math.isfinite, numbers)):
            return stats
    raise BadFileError(f"{path} is damaged: fuzz again, or remove it")

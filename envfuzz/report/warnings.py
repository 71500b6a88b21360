"""The signs, in stats.json, that a campaign is wasting its time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from envfuzz.messages import share

# A share of fewer runs than this says little.
_ENOUGH_RUNS = 200
_BARREN_RUNS = 100_000
_PATIENCE_SECONDS = 10
_LOW_STABILITY = 90
_LARGE_SHARE = 0.1
_CALLS_NAMED = 3


def warnings_for(stats: Mapping[str, Any]) -> dict[str, str]:
    """By name, what was seen and what to do about it."""
    return dict(_of_reach(stats)) | dict(_of_runs(stats))


def _of_reach(stats: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    runs, sources = stats["execs"], stats["sources"]
    if not runs and stats["seconds"] >= _PATIENCE_SECONDS:
        yield "nothing is mutated", "no run has ended yet. env-fuzz show lists the sources"
    elif runs and all(name.startswith(("env://", "ioctl://")) for name in sources):
        yield (
            "little to mutate",
            "no file or stream is among the sources. Record a run that reads one, "
            "or check --only and --ignore",
        )
    if stats["blackbox"] or runs < _ENOUGH_RUNS:
        return
    if not stats["edges"]:
        yield "no coverage", "no run reaches a covered module. Name the right ones with --cover"
    elif runs >= _BARREN_RUNS and not any(stats[n] for n in ("queue", "crashes", "aborts")):
        yield (
            "no progress",
            "no mutation has led anywhere new. The code that parses the input may be in "
            "another module: try --cover",
        )


def _of_runs(stats: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    runs = stats["execs"]
    if runs < _ENOUGH_RUNS:
        return
    if stats["stability"] < _LOW_STABILITY:
        yield (
            "low stability",
            f"only {int(stats['stability'])}% of repeated runs take the same path. "
            "Leave the erratic module out with --cover",
        )
    if stats["inconclusive"] > _LARGE_SHARE * runs:
        calls = Counter(stats["inconclusive_by_syscall"]).most_common(_CALLS_NAMED)
        named = ", ".join(f"{name} ({share(count, runs)})" for name, count in calls)
        yield (
            "many inconclusive runs",
            f"the model has no answer to {named}. Record a run that makes these calls",
        )
    if stats["timeouts"] > _LARGE_SHARE * runs:
        yield (
            "many timeouts",
            f"{share(stats['timeouts'], runs)} of runs are cut short. "
            "If the program is only slow, raise --timeout",
        )

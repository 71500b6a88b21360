"""The signs, in stats.json, that a campaign is wasting its time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from envfuzz.messages import listed, printable, share

# A share of fewer runs than this says little.
_ENOUGH_RUNS = 200
_BARREN_RUNS = 100_000
_PATIENCE_SECONDS = 10
_LOW_STABILITY = 90
_LARGE_SHARE = 0.1
_CALLS_NAMED = _MODULES_NAMED = 3
# A profile has a sample for each 4 ms of processor time.
_ENOUGH_SAMPLES = 100
_MOST = 0.5
_SLOW_RATE = 100
_SLOW_AFTER_SECONDS = 4


def warnings_for(stats: Mapping[str, Any]) -> dict[str, str]:
    """By name, what was seen and what to do about it."""
    checks = _of_reach, _of_sight, _of_runs, _of_speed
    return {name: text for check in checks for name, text in check(stats)}


def describe_rewrites(waiting: Mapping[str, float]) -> str:
    names = [name + f" ({done:.0%})" * bool(done) for name, done in waiting.items()]
    return f"instrumenting {printable(listed(names, _MODULES_NAMED))}"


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
    if walls := stats.get("walls"):
        yield (
            "a wall",
            f"no change passes the comparison in {printable(listed(walls, _MODULES_NAMED))}, and "
            "there is new code behind it. It may check a signature or a secret. Record a build "
            "without the check, or give --mutator one that passes it",
        )
    if stats["blackbox"] or stats.get("instrumenting") or runs < _ENOUGH_RUNS:
        return
    if not stats["edges"]:
        yield "no coverage", "no run reaches a covered module. Name the right ones with --cover"
    elif runs >= _BARREN_RUNS and not any(stats[n] for n in ("queue", "crashes", "aborts")):
        yield (
            "no progress",
            "no mutation has led anywhere new. The code that parses the input may be in "
            "another module: try --cover",
        )


def _of_sight(stats: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    profile, uncovered = Counter(stats.get("profile", {})), Counter(stats.get("uncovered", {}))
    own = profile["program"] + profile["generated"]
    if stats["blackbox"] or stats.get("instrumenting") or own < _ENOUGH_SAMPLES:
        return
    if uncovered.total() > _MOST * own or (uncovered and not stats["edges"]):
        names = [printable(Path(path).name) for path, _ in uncovered.most_common(_MODULES_NAMED)]
        yield (
            "blind spot",
            f"{share(uncovered.total(), own)} of the program's time is in modules with no "
            f"coverage, such as {', '.join(names)}. Name the ones to count with --cover",
        )
    if profile["generated"] > _LARGE_SHARE * own:
        yield (
            "generated code",
            f"{share(profile['generated'], own)} of the program's time is in code that it makes "
            "as it runs, as a JIT compiler does, and that can have no coverage. Turn its JIT off "
            "when you record, or give the input's words with --dict",
        )


def _of_speed(stats: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    profile, time = Counter(stats.get("profile", {})), stats["seconds"] * stats.get("workers", 1)
    runs = stats["execs"]
    if (
        not profile.total()
        or stats["seconds"] < _SLOW_AFTER_SECONDS
        or not 0 < runs < _SLOW_RATE * time
    ):
        return
    if stats["replay_seconds"] > _MOST * time:
        cause = f"{share(stats['replay_seconds'], time)} of the time goes on replaying the start"
        cure = "Record a shorter one, or choose one source with --only"
    elif stats["timeouts"] > _LARGE_SHARE * runs:
        cause, cure = f"{share(stats['timeouts'], runs)} of runs time out", "Lower --timeout"
    elif profile["restore"] > _MOST * profile.total():
        cause = f"{share(profile['restore'], profile.total())} of the time goes on restoring memory"
        cure = "Try --snapshot fork, or record a run that needs less"
    else:
        own = share(profile["program"] + profile["generated"], profile.total())
        cause = f"{own} of that is the program's own work after it reads its input"
        cure = "Record a smaller job, choose a later source with --only, or use more cores with -j"
    yield "slow", f"a run takes {1000 * time / runs:,.0f} ms, and {cause}. {cure}"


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
            f"the model has no answer to {named}. Record a run that makes these calls, "
            "or add the files that they lack with record --include",
        )
    if stats["timeouts"] > _LARGE_SHARE * runs:
        yield (
            "many timeouts",
            f"{share(stats['timeouts'], runs)} of runs are cut short. "
            "If the program is only slow, raise --timeout",
        )

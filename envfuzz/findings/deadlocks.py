"""The threads of a deadlock, and which of them make it what it is."""

import re
from typing import NamedTuple

from envfuzz.debug.inspection import Stop
from envfuzz.debug.unwinding import Frame, Stack, Unwinder
from envfuzz.findings.buckets import Signature, own_places

DEADLOCK = "deadlock"

_STANDARD = re.compile(r"_ZN?K?St|_ZL\d+__g(thread|libcxx)")
_FRAMES, _FRAMES_IF_STRIPPED = 2, 5


class Waiter(NamedTuple):
    number: int
    holder: int
    """The number of the thread that holds the lock that it waits for, or 0."""
    frames: list[Frame]


def within_handler(stack: Stack) -> list[Frame]:
    """Where a signal has struck is chance, so the frames that it interrupted are left out."""
    frames = stack.frames[: stack.interruptions[0].depth] if stack.interruptions else []
    return frames if own_places([frame.place for frame in frames]) else stack.frames


def _sites(frames: list[Frame]) -> list[str]:
    """Unoptimised C++ takes each lock through the same few functions of its library."""
    own = own_places([frame.place for frame in frames])
    symbols = [place.module.symbols.at(place.address) for place in own]
    kept = [p for p, s in zip(own, symbols, strict=True) if not (s and _STANDARD.match(s.name))]
    return [place.site for place in kept[: _FRAMES if any(symbols) else _FRAMES_IF_STRIPPED]]


def describe_deadlock(stop: Stop, unwinder: Unwinder) -> tuple[list[Waiter], Signature]:
    """Every thread, with those of the deadlock first."""
    stacks = {each.number: unwinder.unwind(each.registers) for each in stop.threads}
    holders = {each.number: each.holder for each in stop.threads}
    chain = [stop.threads[0].number]
    while (holder := holders[chain[-1]]) in holders and holder not in chain:
        chain.append(holder)
    if holder in chain:
        members = chain[chain.index(holder) :]
    else:
        members = [each.number for each in stop.threads if not each.is_joining] or chain
    sites = {" ".join(_sites(within_handler(stacks[number]))) for number in members}
    order = sorted(holders, key=lambda number: (number not in members, number))
    waiters = [Waiter(number, holders[number], stacks[number].frames) for number in order]
    return waiters, Signature(DEADLOCK, tuple(sorted(sites)))

"""What this kernel and processor offer, found by trying each thing."""

import subprocess
from typing import NamedTuple

from envfuzz.engine.isolation import check_sandbox
from envfuzz.engine.runtime import RUNTIME
from envfuzz.errors import SandboxError


class Feature(NamedTuple):
    name: str
    is_needed: bool
    without: str
    """What follows if it is missing."""


_FEATURES = {
    "dispatch": Feature("Syscall User Dispatch", True, "nothing works; it takes Linux 5.11"),
    "seccomp": Feature("seccomp filters", True, "nothing can be replayed or fuzzed"),
    "rdtsc": Feature("trapping rdtsc", True, "nothing can be recorded or replayed"),
    "reserve": Feature(
        "reserving 8 GB of addresses",
        True,
        "nothing can be fuzzed; raise ulimit -v and -d, or set vm.overcommit_memory to 0",
    ),
    "cpuid": Feature(
        "trapping cpuid",
        False,
        "a program that uses rdrand does not replay, nor may a recording from another processor",
    ),
    "pagemap": Feature(
        "/proc/self/pagemap",
        False,
        "a thread that spins without a syscall hangs the recording, and vfork acts as fork",
    ),
}


def examine() -> dict[Feature, bool]:
    probe = subprocess.run([RUNTIME], env={"ENVFUZZ_PROBE": "1"}, capture_output=True, text=True)
    found = dict(line.split() for line in probe.stdout.splitlines())
    features = {feature: found.get(key) == "1" for key, feature in _FEATURES.items()}
    sandbox = Feature("a bubblewrap sandbox", False, "verify, run.sh and record --isolate fail")
    try:
        check_sandbox()
    except SandboxError as error:
        return features | {sandbox._replace(without=f"{sandbox.without} ({error})"): False}
    return features | {sandbox: True}

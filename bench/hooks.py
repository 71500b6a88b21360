"""What interception adds to the cheapest syscall, getppid. Times are CPU time, best of N."""

import os
import subprocess
import tempfile
from pathlib import Path

from envfuzz.api import HOOK_INCLUDE_DIR, InstrumentOptions, instrument

_JOBS = Path(__file__).with_name("hook_jobs")
_ROUNDS = 15
_CALLS_MADE = 500_000


def _build(source: str, output: Path, *flags: str) -> Path:
    command = ["gcc", "-O2", f"-I{HOOK_INCLUDE_DIR}", *flags, str(_JOBS / source)]
    subprocess.run([*command, "-o", output], check=True)
    return output


def _nanoseconds(program: Path, variables: dict[str, str]) -> float:
    time, *hooked = subprocess.check_output([program], env=variables).split()
    if "ENVFUZZ_HOOK" in variables and not (hooked and int(hooked[0]) >= _CALLS_MADE):
        raise RuntimeError("the hook did not see every call")
    return float(time)


def measure() -> list[tuple[str, float, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        program = _build("calls.c", folder / "calls")
        before = _build("pass.c", folder / "before.so", "-shared", "-fPIC")
        both = _build("pass.c", folder / "both.so", "-shared", "-fPIC", "-DWATCH")
        instrument(["libc.so.6"], InstrumentOptions(lib=folder / "lib", coverage=False))
        patched = {"LD_LIBRARY_PATH": os.fspath(folder / "lib")}
        cases = [{}, patched, *(patched | {"ENVFUZZ_HOOK": str(hook)} for hook in (before, both))]
        # The cases take turns, so that a busy spell of the machine falls on all alike.
        rounds = [[_nanoseconds(program, case) for case in cases] for _ in range(_ROUNDS)]
    raw, unhooked, hooked, watched = map(min, zip(*rounds, strict=True))
    return [
        ("raw syscall, ns", raw, ""),
        ("through the library with no hook, over raw", unhooked / raw, ""),
        ("through a pass-through hook, over raw", hooked / raw, "at most 1.3"),
        ("through a hook that also sees the result, over raw", watched / raw, ""),
    ]


if __name__ == "__main__":
    for name, figure, target in measure():
        print(f"{name:<52}{figure:8.2f}  {target}")

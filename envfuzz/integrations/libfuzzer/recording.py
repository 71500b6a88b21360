"""Recording a harness, as it starts, warms up and runs one input."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from envfuzz.campaign.options import FuzzOptions
from envfuzz.engine import lifeline
from envfuzz.errors import CannotStartError
from envfuzz.integrations.libfuzzer.flags import Flags
from envfuzz.integrations.libfuzzer.harness import SANITIZER_RUNTIME, Harness
from envfuzz.world.recording import open_recording
from envfuzz.world.selection import choose_covered

# A sanitizer's finding has to be a signal. Its report is left to the run that confirms it, so no
# allocation needs a backtrace. The quarantine has to outlast only one input.
_SANITIZER_OPTIONS = (
    "abort_on_error=1:detect_leaks=0:symbolize=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0"
    ":handle_abort=0:handle_sigill=0:log_path=stderr:allocator_release_to_os_interval_ms=-1"
    ":malloc_context_size=0:quarantine_size_mb=16"
)
_PIPE_SIZE, _LARGEST_PIPE = 1 << 16, 1 << 20
_LAST_LINES = 5


def _environment(harness: Harness, flags: Flags) -> dict[str, str]:
    # A sanitizer calls its hook only once it has a block, and the model would not map so much.
    limit = f":max_allocation_size_mb={flags.block_limit_mb}:allocator_may_return_null=0"
    environment = harness.environment_with(_SANITIZER_OPTIONS + limit * bool(flags.block_limit_mb))
    ascii_only = {"ENVFUZZ_DRIVER_ASCII": "1"} if flags.only_ascii else {}
    return environment | ascii_only | {"ENVFUZZ_DRIVER_FUZZ": "1"}


def record_harness(
    harness: Harness, warm_ups: Sequence[Path], data: bytes, out: Path, flags: Flags
) -> None:
    """In a process of its own, since the recorded program gets its recorder's stdio."""
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-P", "-m", "envfuzz", "record", "--out", str(out)]
    command += ["--fork", "parent", *["--sanitize"] * bool(flags.sanitize)]
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as stdin:
        # All of it waits in the pipe, so that one read takes it and it is one message.
        with open(write_end, "wb") as pipe:
            data = data[:_LARGEST_PIPE]
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, max(len(data), _PIPE_SIZE))
            pipe.write(data)
        with lifeline.started(
            [*command, "--", *harness.command(warm_ups)],
            env=_environment(harness, flags),
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as done:
            errors = done.communicate()[1]
    if done.returncode:
        lines = errors.decode(errors="replace").splitlines()[-_LAST_LINES:]
        problem = f"{harness.path.name} ended with status {done.returncode} when it was recorded"
        raise CannotStartError("\n  ".join([problem, *lines]))


def options_for(harness: Harness, out: Path) -> FuzzOptions:
    """Only the input is mutated, and the harness is covered whatever its name."""
    recording = open_recording(harness.caller, out)
    cover = choose_covered(recording, [str(harness.path.resolve())], ())
    cover = [path for path in cover if not SANITIZER_RUNTIME.fullmatch(Path(path).name)]
    return FuzzOptions(only=["stdio://stdin"], process=["0"], cover=cover, depth=1)

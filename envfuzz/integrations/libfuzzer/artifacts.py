"""Reporting a failure in libFuzzer's words, and writing its artifact."""

import base64
import os
import sys
from pathlib import Path

from envfuzz.integrations.libfuzzer.corpus import sha1
from envfuzz.integrations.libfuzzer.flags import Flags
from envfuzz.integrations.libfuzzer.native import Failure
from envfuzz.store.out import write_whole

_LONGEST_PRINTED = 256
_OUT_OF_MEMORY = 71


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def report(failure: Failure, flags: Flags) -> int:
    """Returns the exit status."""
    sys.stderr.buffer.write(failure.output)
    say(f"=={os.getpid()}== ERROR: libFuzzer: {failure.summary}")
    say(f"SUMMARY: libFuzzer: {failure.summary}")
    statuses = {"timeout": flags.timeout_exitcode, "oom": _OUT_OF_MEMORY}
    return statuses.get(failure.kind, flags.error_exitcode) % 256


def write_artifact(kind: str, data: bytes, flags: Flags) -> None:
    prefix = flags.artifact_prefix or "./"
    path = flags.exact_artifact_path or f"{prefix}{kind}-{sha1(data)}"
    # It comes first so that a full disk does not lose the input.
    if len(data) <= _LONGEST_PRINTED:
        say(f"Base64: {base64.b64encode(data).decode()}")
    if Path(path).exists() and not Path(path).is_file():
        Path(path).write_bytes(data)
    else:
        write_whole(Path(path), data)
    say(f"artifact_prefix='{prefix}'; Test unit written to {path}")


def is_fatal(failure: Failure, flags: Flags) -> bool:
    ignoring = {"timeout": flags.ignore_timeouts, "oom": flags.ignore_ooms}
    return not ignoring.get(failure.kind, flags.ignore_crashes)

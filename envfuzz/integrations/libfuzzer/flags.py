"""libFuzzer's command line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from envfuzz.messages import log

LAST_FLAG = "-ignore_remaining_args=1"
INPUT_LIMIT = 16 << 20


def _flag(default: int | str, meaning: str) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Flags:
    runs: int = _flag(-1, "Stop after this many runs. 0 runs the corpus only; -1 is no limit.")
    max_total_time: int = _flag(0, "Stop after this many seconds. 0 is no limit.")
    max_len: int = _flag(0, "The longest input, up to 1 MB. 0: the longest seed, at least 4096.")
    timeout: int = _flag(1200, "An input that runs for this many seconds is a finding.")
    seed: int = _flag(0, "The random seed. 0 picks one.")
    dict: str = _flag("", "A dictionary file.")
    merge: int = _flag(0, "If 1, add to the first corpus what the others add to its coverage.")
    artifact_prefix: str = _flag("", "Put this before the names of crash-, leak- and timeout-.")
    exact_artifact_path: str = _flag("", "Write the finding to this path instead.")
    error_exitcode: int = _flag(77, "The exit status for a crash or leak.")
    timeout_exitcode: int = _flag(70, "The exit status for a timeout.")
    ignore_crashes: int = _flag(0, "If 1, save each distinct crash and go on.")
    ignore_timeouts: int = _flag(0, "If 1, save timeouts and go on.")
    fork: int = _flag(0, "Fuzz with this many jobs.")
    jobs: int = _flag(0, "As -fork.")
    workers: int = _flag(0, "As -fork.")
    sanitize: int = _flag(0, "If 1, make heap errors abort a harness that was built without ASan.")
    detect_leaks: int = _flag(1, "If 0, LeakSanitizer is off.")
    close_fd_mask: int = _flag(0, "Discard the harness's stdout (1), stderr (2) or both (3).")
    verbosity: int = _flag(1, "If 0, print no progress.")
    print_final_stats: int = _flag(0, "If 1, print stat:: lines at the end.")
    ignore_remaining_args: int = _flag(0, "If 1, what follows is for the harness alone.")
    help: int = _flag(0, "If 1, print this.")


@dataclass(frozen=True)
class CommandLine:
    flags: Flags
    paths: list[Path]
    """The harness, then the corpus folders or the files."""
    passed_on: list[str]
    """All the rest, for LLVMFuzzerInitialize to look at."""


def parse(arguments: Sequence[str]) -> CommandLine:
    """Raises ValueError for a value that makes no sense."""
    defaults = {each.name: each.default for each in fields(Flags)}
    end = arguments.index(LAST_FLAG) if LAST_FLAG in arguments else len(arguments)
    dashed = [argument for argument in arguments[:end] if argument.startswith("-")]
    values: dict[str, Any] = {}
    for argument in dashed:
        name, has_value, value = argument[1:].partition("=")
        if name in defaults and has_value:
            values[name] = value if isinstance(defaults[name], str) else _number(name, value)
        elif not name.startswith("-"):
            log.warning(f"unrecognized flag '{argument}'; use -help=1 to list all flags")
    if values.get("max_len", 0) > INPUT_LIMIT:
        log.warning(f"-max_len is lowered to {INPUT_LIMIT}, the longest input that env-fuzz makes")
        values["max_len"] = INPUT_LIMIT
    paths = [Path(argument) for argument in arguments[:end] if not argument.startswith("-")]
    return CommandLine(Flags(**values), paths, [*dashed, *arguments[end:]])


def _number(name: str, value: str) -> int:
    may_be_negative = name in ("runs", "seed")
    if not re.fullmatch(r"-?[0-9]{1,19}" if may_be_negative else r"[0-9]{1,9}", value):
        kind = "a whole number" if may_be_negative else "a whole number from 0 to 999999999"
        raise ValueError(f"-{name} takes {kind}, not {value!r}")
    return int(value)


def describe_flags() -> Iterator[str]:
    yield "Flags: (strictly in form -flag=value)"
    for each in fields(Flags):
        yield f" {each.name:22}{each.default!s:5} {each.metadata['meaning']}"
    yield "Flags starting with '--' are passed on to the harness."

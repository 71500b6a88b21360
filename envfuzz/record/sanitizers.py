"""The variables that put a program under our heap checker, or make its own sanitizer abort."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine.binaries import read_elf
from envfuzz.engine.runtime import CHECKER
from envfuzz.errors import CannotStartError
from envfuzz.messages import log
from envfuzz.record.program import Program
from envfuzz.store.out import write_whole
from rewriter.elf.symbols import Symbols

# A report has to end in a signal. LeakSanitizer needs ptrace, and the symbolizer is a child.
_ABORTING = "abort_on_error=1:halt_on_error=1:symbolize=0"
# A plain fault is quicker to find, and is shown where it happened.
_COMMON = f"{_ABORTING}:handle_segv=0:handle_sigbus=0:handle_sigfpe=0"
_OPTIONS = {
    "ASAN_OPTIONS": f"{_COMMON}:detect_leaks=0:allocator_may_return_null=1",
    "MSAN_OPTIONS": f"{_COMMON}:allocator_may_return_null=1",
    "TSAN_OPTIONS": f"{_COMMON}:allocator_may_return_null=1",
    "UBSAN_OPTIONS": _COMMON,
}
# The start of a symbol's name, in the string table of a file that uses or holds the sanitizer.
_MARKS = {
    "ASAN_OPTIONS": b"\0__asan_init",
    "MSAN_OPTIONS": b"\0__msan_init",
    "TSAN_OPTIONS": b"\0__tsan_init",
    "UBSAN_OPTIONS": b"\0__ubsan_handle_",
}
# Those with a malloc of their own.
_ALLOCATORS = ("ASAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS")


def sanitizer_variables(
    caller: Caller,
    program: Program,
    libraries: Sequence[Path],
    environment: Mapping[str, str],
    checks_heap: bool,
) -> dict[str, str]:
    """Those to add or replace. Options that the user has set come last, and so prevail."""
    files = [program.executable, *(path for path in libraries if _may_be_sanitized(path))]
    wanted = [
        name
        for name, mark in _MARKS.items()
        if name in environment or any(_holds(path, mark) for path in files)
    ]
    variables = {name: _joined(_OPTIONS[name], environment.get(name)) for name in wanted}
    if checks_heap and any(_holds(path, _MARKS[name]) for path in files for name in _ALLOCATORS):
        log.warning(f"--sanitize is not needed: a sanitizer checks {program.path} already")
    elif checks_heap:
        _check_suitable(program)
        variables["LD_PRELOAD"] = _joined(
            str(_lasting_checker(caller)), environment.get("LD_PRELOAD")
        )
    return variables


def _joined(first: str, second: str | None) -> str:
    return f"{first}:{second}" if second else first


def _may_be_sanitized(library: Path) -> bool:
    """Searching all of a desktop program's libraries would slow every recording."""
    is_runtime = re.match(r"lib([at]san|ubsan|clang_rt)\b", library.name)
    return bool(is_runtime) or not library.is_relative_to("/usr/lib")


def _holds(path: Path, mark: bytes) -> bool:
    return read_elf(path).data.find(mark) >= 0


def _check_suitable(program: Program) -> None:
    refusal = f"cannot record {program.path} with --sanitize"
    if not program.loader:
        raise CannotStartError(
            f"{refusal}: it is statically linked, so its malloc cannot be replaced"
        )
    if "musl" in program.loader.name:
        raise CannotStartError(f"{refusal}: it uses musl, and the heap checker needs glibc")
    if Symbols(read_elf(program.executable), is_dynamic=True).addresses_of("malloc"):
        log.warning(f"{program.executable} has a malloc of its own, whose blocks are not checked")


def _lasting_checker(caller: Caller) -> Path:
    """A recording needs the very library that made it, so it gets a copy that outlives upgrades."""
    content = CHECKER.read_bytes()
    name = f"{CHECKER.name}.{hashlib.sha256(content).hexdigest()[:16]}"
    path = caller.user_folder("XDG_DATA_HOME", ".local/share") / name
    if re.search(r"[\s:]", str(path)):
        raise CannotStartError(
            f"cannot preload {path}: set XDG_DATA_HOME to a path with no space or colon in it"
        )
    if not path.is_file() or path.read_bytes() != content:
        write_whole(path, content)
    return path

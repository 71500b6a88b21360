"""Telling what kind of harness a file is, and what it takes to start it."""

import hashlib
import os
import re
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine import NATIVE
from envfuzz.engine.binaries import NotAProgramError, read_elf
from envfuzz.errors import CannotStartError
from envfuzz.integrations.libfuzzer.flags import Flags
from envfuzz.messages import log
from envfuzz.store.out import write_whole
from rewriter.elf.image import DT_NEEDED, Image, string_at
from rewriter.elf.linking import dynamic_names, dynamic_symbols, static_strings, static_symbols
from rewriter.errors import RewriteError

DRIVER_FOLDER = NATIVE / "driver"
SANITIZER_RUNTIME = re.compile(r"lib[atl]san\.so.*|libclang_rt\..*")

MUTATOR, CROSSOVER = "LLVMFuzzerCustomMutator", "LLVMFuzzerCustomCrossOver"

_HOST, _PRELOAD, _MALLOC = "envfuzz-host", "libenvfuzz-preload.so", "libenvfuzz-malloc.so"
_DRIVER_MARK, _PRELOAD_MARK = b"ENVFUZZ_DRIVER_FUZZ", b"envfuzz_preloaded"
_STARTED_MARK = b"ENVFUZZ_DRIVER_IS_STARTED"
_ALLOCATORS = re.compile(rb"\0__[almt]san_init\0")
_ENTRY, _LIBFUZZER = "LLVMFuzzerTestOneInput", "_ZN6fuzzer12FuzzerDriverEPiPPPcPFiPKhmE"
# As enum symbol in preload.c.
_SYMBOLS = (
    _LIBFUZZER,
    "main",
    _ENTRY,
    "LLVMFuzzerInitialize",
    MUTATOR,
    CROSSOVER,
    "LLVMFuzzerMutate",
)
# clang leaves these for the executable to bring. ASan's runtime includes UBSan's.
_CLANG_SANITIZERS = {"__asan_init": "asan", "__ubsan_handle_": "ubsan_standalone"}
_SANITIZER_VARIABLES = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS")


@dataclass(frozen=True)
class Harness:
    caller: Caller
    path: Path
    program: Path
    """The harness itself, or the host that loads it."""
    arguments: Sequence[str]
    environment: dict[str, str]
    has_asan: bool
    is_preloaded: bool
    """Whether it gets our library, which has the limits of memory, mutators and a quick merge."""
    mutators: Collection[str]
    """Those of MUTATOR and CROSSOVER that it has, and that can be used."""
    executable: Path | None = None
    """What is run under the program's name, if that is a copy."""

    def command(self, files: Sequence[Path]) -> list[str]:
        return [str(self.program), *map(str, files), *self.arguments]

    def environment_with(self, sanitizer_options: str) -> dict[str, str]:
        """These come after the user's own options, and so prevail."""
        return self.environment | {
            name: joined(self.environment.get(name), sanitizer_options)
            for name in _SANITIZER_VARIABLES
            if name in self.environment
        }


def joined(*parts: str | None) -> str:
    return ":".join(filter(None, parts))


def find_harness(
    caller: Caller, given: Path, arguments: Sequence[str], flags: Flags, is_kept: bool = False
) -> Harness:
    """`is_kept`: its recording will outlast this command."""
    try:
        return _read(caller, caller.directory / given, arguments, flags, is_kept)
    except OSError as error:
        raise CannotStartError(f"cannot fuzz {given}: {error.strerror}") from None
    except RewriteError as error:
        raise CannotStartError(f"cannot fuzz {given}: {error.cause}") from None
    except NotAProgramError as error:
        raise CannotStartError(f"cannot fuzz {given}: {error}") from None


def _read(
    caller: Caller, path: Path, arguments: Sequence[str], flags: Flags, is_kept: bool
) -> Harness:
    image, content = read_elf(path), path.read_bytes()
    # The driver of the first release has only the first of the marks.
    is_old = _DRIVER_MARK in content and _PRELOAD_MARK not in content
    has_driver = is_old or _STARTED_MARK in content
    is_object = not has_driver and not image.loader
    if not is_object and not os.access(path, os.X_OK):
        raise NotAProgramError("permission denied: it is not executable")
    is_preloaded = is_object or (not is_old and "ld-linux" in str(image.loader))
    folder = _lasting_folder(caller) if is_kept and is_preloaded else DRIVER_FOLDER
    program = folder / _HOST if is_object else path
    # Binding a symbol at its first call would be done again in every run.
    own, preloads = {"LD_BIND_NOW": "1", "ENVFUZZ_DRIVER_PROGRAM": str(program)}, []
    if is_object:
        own["ENVFUZZ_DRIVER_HARNESS"], preloads = str(path), _preloads_for_object(caller, image)
    elif not has_driver:
        own["ENVFUZZ_DRIVER_SYMBOLS"] = _addresses_for_preload(image, is_preloaded)
    given = caller.environment
    if is_preloaded:
        has_allocator = flags.sanitize or _ALLOCATORS.search(content)
        preloads += [_PRELOAD] if has_allocator else [_PRELOAD, _MALLOC]
        own["LD_LIBRARY_PATH"] = joined(given.get("LD_LIBRARY_PATH"), str(folder))
        own["ENVFUZZ_DRIVER_LIMITS"] = f"{flags.block_limit_mb},{flags.rss_limit_mb}"
    own["LD_PRELOAD"] = joined(*preloads, given.get("LD_PRELOAD"))
    # `record` would have UBSan stop at its first report. Under libFuzzer that is the user's choice.
    own["UBSAN_OPTIONS"] = joined("halt_on_error=0", given.get("UBSAN_OPTIONS"))
    # Our library comes before gcc's ASan, but has no malloc.
    own["ASAN_OPTIONS"] = joined("verify_asan_link_order=0", given.get("ASAN_OPTIONS"))
    for mark, name in {b"\0__msan_init": "MSAN_OPTIONS", b"\0__tsan_init": "TSAN_OPTIONS"}.items():
        own |= {name: given.get(name, "")} if mark in content else {}
    defined = _defined(image, content, (MUTATOR, CROSSOVER))
    lacking = [*defined, *["a limit of memory"] * (flags.block_limit_mb != Flags().block_limit_mb)]
    if lacking and not is_preloaded:
        advice = "link it with this release's driver" if is_old else "link it to glibc dynamically"
        log.warning(f"{' and '.join(lacking)} cannot be used: {advice}")
    has_asan, mutators = b"\0__asan_init" in content, defined if is_preloaded else {}
    return Harness(
        caller, path, program, arguments, {**given, **own}, has_asan, is_preloaded, mutators
    )


def _defined(image: Image, content: bytes, names: Sequence[str]) -> dict[str, int]:
    if not any(name.encode() in content for name in names):
        return {}
    tables = [
        (static_symbols(image), static_strings(image)),
        (dynamic_symbols(image), image.dynamic_strings),
    ]
    return {
        name: row.value
        for rows, strings in tables
        for row in rows
        if row.section and (name := string_at(strings, row.name)) in names
    }


def _addresses_for_preload(image: Image, is_preloaded: bool) -> str:
    found = _defined(image, bytes(image.data), _SYMBOLS)
    if _LIBFUZZER in found:
        found.pop("main", None)
    if not is_preloaded or not (_LIBFUZZER in found or {"main", _ENTRY} <= set(found)):
        raise NotAProgramError(
            "it is an executable without our driver, and with no symbol for libFuzzer or "
            f"{_ENTRY}. Leave it unstripped, or link it with $(env-fuzz libfuzzer --print archive)"
        )
    return "".join(f"{found.get(name, 0)}," for name in _SYMBOLS)


def _lasting_folder(caller: Caller) -> Path:
    """A recording needs the very files that made it, so it gets copies that outlive upgrades."""
    contents = {name: (DRIVER_FOLDER / name).read_bytes() for name in (_HOST, _PRELOAD, _MALLOC)}
    digest = hashlib.sha256(b"".join(contents.values())).hexdigest()[:16]
    folder = caller.user_folder("XDG_DATA_HOME", ".local/share") / f"driver.{digest}"
    for name, content in contents.items():
        if not os.access(folder / name, os.X_OK):
            write_whole(folder / name, content)
            (folder / name).chmod(0o755)
    return folder


def _preloads_for_object(caller: Caller, image: Image) -> list[str]:
    """A sanitizer's runtime has to be there before the object is loaded."""
    defined, imported, needed = (
        dynamic_names(image, True),
        dynamic_names(image, False),
        image.strings(DT_NEEDED),
    )
    if _ENTRY not in defined:
        is_mangled = any(_ENTRY in name for name in defined)
        raise NotAProgramError(f"it does not export {_ENTRY}" + is_mangled * ' as extern "C"')
    if runtimes := [name for name in needed if SANITIZER_RUNTIME.fullmatch(name)]:
        return runtimes
    if any(name.startswith("libubsan") for name in needed):
        return []
    for prefix, sanitizer in _CLANG_SANITIZERS.items():
        if any(name.startswith(prefix) for name in imported):
            return [_clang_runtime(caller, sanitizer)]
    return []


def _clang_runtime(caller: Caller, sanitizer: str) -> str:
    for name in (f"libclang_rt.{sanitizer}-x86_64.so", f"libclang_rt.{sanitizer}.so"):
        if clang := caller.which("clang"):
            asked = [clang, f"-print-file-name={name}"]
            found = subprocess.run(asked, capture_output=True, text=True).stdout.strip()
            if Path(found).is_file():
                return found
    raise NotAProgramError(
        f"it needs clang's {sanitizer} runtime, which is not here. "
        "Link it as an executable, with $(env-fuzz libfuzzer --print archive)"
    )

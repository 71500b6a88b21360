"""Telling what kind of harness a file is, and what it takes to start it."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine import NATIVE
from envfuzz.engine.binaries import NotAProgramError, read_elf
from envfuzz.errors import CannotStartError
from envfuzz.integrations.libfuzzer.flags import Flags
from envfuzz.messages import log
from rewriter.elf.image import DT_NEEDED, Image
from rewriter.elf.linking import dynamic_names
from rewriter.errors import RewriteError

DRIVER_FOLDER = NATIVE / "driver"
SANITIZER_RUNTIME = re.compile(r"lib[atl]san\.so.*|libclang_rt\..*")

_DRIVER_MARK = b"ENVFUZZ_DRIVER_FUZZ"
_ENTRY = "LLVMFuzzerTestOneInput"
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

    def command(self, files: Sequence[Path]) -> list[str]:
        return [str(self.program), *map(str, files), *self.arguments]

    def environment_with(self, sanitizer_options: str) -> dict[str, str]:
        """These come after the user's own options, and so prevail."""
        return self.environment | {
            name: ":".join(filter(None, [self.environment.get(name), sanitizer_options]))
            for name in _SANITIZER_VARIABLES
        }


def find_harness(caller: Caller, given: Path, arguments: Sequence[str], flags: Flags) -> Harness:
    path = caller.directory / given
    # Binding a symbol at its first call would be done again in every run.
    environment = dict(caller.environment) | {"LD_BIND_NOW": "1"}
    # `record` would have UBSan stop at its first report. Under libFuzzer that is the user's choice.
    environment["UBSAN_OPTIONS"] = f"halt_on_error=0:{environment.get('UBSAN_OPTIONS', '')}"
    try:
        image, content = read_elf(path), path.read_bytes()
        if _DRIVER_MARK not in content:
            preloads = [*_preloads_for_object(caller, image), environment.get("LD_PRELOAD")]
            environment["ENVFUZZ_DRIVER_HARNESS"] = str(path)
            environment["LD_PRELOAD"] = ":".join(filter(None, preloads))
        elif not os.access(path, os.X_OK):
            raise NotAProgramError("permission denied: it is not executable")
    except OSError as error:
        raise CannotStartError(f"cannot fuzz {given}: {error.strerror}") from None
    except RewriteError as error:
        raise CannotStartError(f"cannot fuzz {given}: {error.cause}") from None
    except NotAProgramError as error:
        raise CannotStartError(f"cannot fuzz {given}: {error}") from None
    if b"LLVMFuzzerCustomMutator" in content:
        log.warning("LLVMFuzzerCustomMutator is not used: env-fuzz mutates bytes")
    program = path if _DRIVER_MARK in content else DRIVER_FOLDER / "envfuzz-host"
    return Harness(caller, path, program, arguments, environment, b"\0__asan_init" in content)


def _preloads_for_object(caller: Caller, image: Image) -> list[str]:
    """A sanitizer's runtime has to be there before the object is loaded."""
    defined, imported, needed = (
        dynamic_names(image, True),
        dynamic_names(image, False),
        image.strings(DT_NEEDED),
    )
    if image.loader:
        raise NotAProgramError(
            "it is an executable without our driver. Link it with "
            "$(env-fuzz libfuzzer --print archive) and no -fsanitize=fuzzer, or with -shared"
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

"""Finding the program to record, and saying at once why it could not start."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from envfuzz.engine.binaries import NotAProgramError, read_elf
from envfuzz.errors import CannotStartError
from envfuzz.messages import log

LOADER_GAVE_UP = 127
_SCRIPT_DEPTH = 5
_LISTED = re.compile(r"^\t(?:.* => )?(.*) \(0x[0-9a-f]+\)$", re.MULTILINE)


@dataclass(frozen=True)
class Program:
    path: str
    """For execve, in the program's own working directory."""
    executable: Path
    """The ELF file that will run: for a script, its interpreter."""
    loader: Path | None


def find_program(name: str, search_path: str | None, verb: str = "record") -> Program:
    """An instrumented ./NAME.rr stands in for NAME."""
    found = name if "/" in name else shutil.which(name, path=search_path)
    if not found:
        hint = f"; for the file here, write ./{name}" if name and Path(name).is_file() else ""
        raise CannotStartError(f"cannot {verb} {name}: there is no such command{hint}")
    try:
        files = _check(Path(found))
        stand_in = Path(f"{Path(found).name}.rr")
        if stand_in.is_file() and stand_in.stat().st_mtime < Path(found).stat().st_mtime:
            log.warning(f"{stand_in} is older than {found}, and is not used")
        elif stand_in.is_file():
            found, files = f"./{stand_in}", _check(stand_in)
    except NotAProgramError as error:
        raise CannotStartError(f"cannot {verb} {name}: {error}") from None
    return Program(found, *files)


def find_libraries(
    program: Program, environment: Mapping[str, str], directory: Path | None
) -> list[Path]:
    """Has the loader look for the libraries, which runs none of the program's code."""
    if not program.loader:
        return []
    command = [str(program.loader), "--list", os.path.realpath(program.executable)]
    listed = subprocess.run(command, env=environment, cwd=directory, capture_output=True)
    if listed.returncode == LOADER_GAVE_UP:
        cause = os.fsdecode(listed.stderr).strip().split("\n")[0].removeprefix(f"{command[2]}: ")
        raise CannotStartError(f"cannot record {program.path}: {cause}")
    names = _LISTED.findall(os.fsdecode(listed.stdout))
    return [path.resolve() for name in names if (path := Path(directory or "", name)).is_file()]


def _check(path: Path, depth: int = 0) -> tuple[Path, Path | None]:
    """Returns the ELF file that will run, and its loader."""
    try:
        if path.is_dir():
            raise NotAProgramError("it is a directory")
        if not path.is_file():
            raise NotAProgramError("it is not a regular file" if path.exists() else "no such file")
        with path.open("rb") as file:
            line = file.readline(256)
        is_script = line.startswith(b"#!") and depth < _SCRIPT_DEPTH
        next_path = _interpreter(line) if is_script else read_elf(path).loader
    except OSError as error:
        raise NotAProgramError(error.strerror) from None
    if not os.access(path, os.X_OK):
        raise NotAProgramError("permission denied: it is not executable")
    try:
        files = _check(next_path, depth + 1) if next_path else (path, None)
    except NotAProgramError as error:
        role = "interpreter" if is_script else "loader"
        raise NotAProgramError(f"its {role} {next_path}: {error}") from None
    return files if is_script else (path, next_path)


def _interpreter(line: bytes) -> Path:
    word = line[2:].rstrip(b"\n").replace(b"\t", b" ").strip(b" ").split(b" ")[0].split(b"\0")[0]
    if word.endswith(b"\r"):
        raise NotAProgramError("its #! line ends in a carriage return, which Linux does not strip")
    if not word:
        raise NotAProgramError("its #! line names no interpreter")
    return Path(os.fsdecode(word))

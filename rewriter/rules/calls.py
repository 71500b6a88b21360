"""Compiling and embedding the user's C, and the tables by which calls.c calls it."""

import os
import shlex
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

from rewriter.errors import FileAccessError, RuleError, UnsupportedFileError
from rewriter.instruction import Instruction
from rewriter.patch.payload import INCLUDE_DIR, Embedded
from rewriter.rewrite import Rewrite
from rewriter.rules.arguments import Kind
from rewriter.rules.patches import Call
from rewriter.x86.assembly import Code

_SITE, _ARGUMENT, _ROW = struct.Struct("<3QBB6x"), struct.Struct("<Q3B3b2x"), struct.Struct("<4Q")
_OUTCOMES = {"": 0, "break": 1, "goto": 2}
# As enum step in calls.c.
_END, _RELOCATE, _IMPORT, _IMPORT_WEAK, _INITIALISE, _FINALISE = range(6)
_COMPILERS = {".c": ("CC", "cc"), **dict.fromkeys([".cc", ".cpp", ".cxx"], ("CXX", "c++"))}
_SUPPORT_FLAGS = ["-nostdlib", "-ffreestanding", "-fcf-protection=none", "-Wl,-Bsymbolic"]


def _compile(source: Path, output: Path, flags: Sequence[str]) -> Path:
    variable, default = _COMPILERS[source.suffix]
    command = [*shlex.split(os.environ.get(variable, default)), "-O2", "-shared", "-fPIC"]
    command += ["-fno-stack-protector", f"-I{INCLUDE_DIR}", str(source.absolute()), *flags]
    try:
        done = subprocess.run([*command, "-o", output], stdin=subprocess.DEVNULL)
    except OSError as error:
        raise FileAccessError(source, f"running {command[0]} failed: {error.strerror}") from None
    if done.returncode:
        raise UnsupportedFileError(source, "it does not compile")
    return output


def _overloads(embedded: Embedded, name: str) -> list[int]:
    mangled = f"_Z{len(name)}{name}"
    return [at for own, at in embedded.symbols.items() if own == name or own.startswith(mangled)]


class Calls:
    """All of a rewrite's calls. `finish` has to come before the file is written."""

    def __init__(self, rewrite: Rewrite, scratch: Path) -> None:
        self._rewrite, self._scratch = rewrite, scratch
        self._objects: dict[Path, Embedded] = {}
        self._support: dict[str, int] = {}
        self._copies: dict[bytes, int] = {}

    def function(self, call: Call) -> int:
        """Embeds its file, if that is new."""
        paths = [Path(call.file + ending) for ending in ("", ".so", *_COMPILERS)]
        if not (path := next(filter(Path.is_file, paths), None)):
            raise RuleError(f"there is no file {call.file}, for the call of {call.function}")
        if path.resolve() not in self._objects:
            self._objects[path.resolve()] = self._embed(path)
        found = _overloads(self._objects[path.resolve()], call.function)
        if not found:
            raise RuleError(f"{path} exports no function {call.function}")
        if len(found) > 1:
            raise RuleError(f"{call.function} is overloaded in {path}, which is not supported")
        return found[0]

    def _embed(self, path: Path) -> Embedded:
        if not self._support:
            source = Path(__file__).with_name("calls.c")
            built = _compile(source, self._scratch / "calls.so", _SUPPORT_FLAGS)
            self._support = self._rewrite.embed(built)
        if path.suffix not in _COMPILERS:
            return self._rewrite._link(path, path)
        flags = shlex.split(os.environ.get("CFLAGS", ""))
        return self._rewrite._link(_compile(path, self._scratch / "own.so", flags), path)

    def _copy(self, data: bytes) -> int:
        if data not in self._copies:
            self._copies[data] = self._rewrite.constant(data)
        return self._copies[data]

    def code(self, call: Call, function: int, site: Instruction) -> Code:
        rows = []
        for value, *rest in (make(site) for make in call.arguments):
            if isinstance(value, bytes):
                value, rest = self._copy(value), [Kind.ADDRESS, *rest[1:]]
            rows.append(_ARGUMENT.pack(value % 2**64, *rest))
        end, outcome = site.address + site.size, _OUTCOMES[call.outcome]
        table = self._rewrite._table(
            lambda at: _SITE.pack(at, function, end, len(rows), outcome) + b"".join(rows)
        )
        return self._rewrite._call(self._support["dispatch"], table, may_leave=bool(outcome))

    def finish(self) -> list[str]:
        """Returns the libraries that the embedded code needs."""
        if not self._objects:
            return []
        rows = [row for each in self._objects.values() for row in self._relocations(each)]
        for each in self._objects.values():
            init, fini = (_overloads(each, name)[:1] for name in ("init", "fini"))
            if fini and not self._rewrite._has_glibc:
                raise RuleError("fini needs a program that is linked to glibc dynamically")
            rows += [(_INITIALISE, at, 0, 0) for at in each.constructors]
            rows += [(_INITIALISE, 0, function, 0) for function in init]
            if self._rewrite._has_glibc:
                rows += [(_FINALISE, at, 0, 0) for at in each.destructors]
                rows += [(_FINALISE, 0, function, 0) for function in fini]
        steps = b"".join(_ROW.pack(*(n % 2**64 for n in row)) for row in [*rows, (_END, 0, 0, 0)])
        head = struct.Struct("<2Q")
        table = self._rewrite._table(lambda at: head.pack(at, self._rewrite._has_glibc) + steps)
        self._rewrite._at_start(self._support["start"], table)
        return list(dict.fromkeys(name for each in self._objects.values() for name in each.needed))

    def _relocations(self, embedded: Embedded) -> list[tuple[int, int, int, int]]:
        return [
            (_IMPORT + is_weak, at, value, self._copy(name + b"\0"))
            if name
            else (_RELOCATE, at, value, 0)
            for at, value, name, is_weak in embedded.relocations
        ]

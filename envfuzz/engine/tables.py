"""The .tab files: the built-in ones, with those of the working directory laid over them."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from envfuzz.engine import NATIVE, layout
from envfuzz.errors import BadFileError

REQUEST_TABLES = ("ioctl", "fcntl", "prctl")

_DIRECTIONS = {"in": layout.DIRECTION_IN, "out": layout.DIRECTION_OUT}
_DIRECTIONS["inout"] = layout.DIRECTION_INOUT
_REQUEST_DIRECTIONS = _DIRECTIONS | {"-": 0, "fail": layout.DIRECTION_FAIL}
_TREATMENTS = {
    word: getattr(layout, f"TREATMENT_{word.upper()}")
    for word in ("model", "recall", "succeed", "declined")
} | {"partly": layout.TREATMENT_MODEL}
_SCALARS = {
    word: getattr(layout, f"ARGUMENT_{word.upper()}")
    for word in ("any", "int", "flags", "long", "fd", "dirfd", "address", "path", "string")
} | {"request": layout.ARGUMENT_REQUEST}
_RESULTS = {"-": 0, "fd": layout.ARGUMENT_FD, "address": layout.ARGUMENT_ADDRESS}
_VECTORS = {
    "iovec": layout.ARGUMENT_IOVEC,
    "msghdr": layout.ARGUMENT_MSGHDR,
    "mmsghdr": layout.ARGUMENT_MMSGHDR,
}
_LENGTHS = {
    "": layout.LENGTH_ARGUMENT,
    "result<": layout.LENGTH_RESULT,
    "*": layout.LENGTH_POINTED,
    "bits:": layout.LENGTH_BITS,
    "pages:": layout.LENGTH_PAGES,
}
_LARGEST_BUFFER = 1 << 24


class Argument(NamedTuple):
    type: int
    direction: int = 0
    length: int = layout.LENGTH_ONE
    operand: int = 0
    unit: int = 0


class Call(NamedTuple):
    number: int
    name: str
    treatment: int
    result_type: int
    arguments: tuple[Argument, ...]


class Request(NamedTuple):
    name: str
    direction: int
    size: int


class Marker(NamedTuple):
    """A row of reports.tab."""

    kind: str
    library: str
    mark: str
    is_whole: bool
    text: str


@dataclass
class Tables:
    sizes: dict[str, int] = field(default_factory=dict)
    calls: dict[int, Call] = field(default_factory=dict)
    requests: dict[tuple[str, int], Request] = field(default_factory=dict)
    """By the name of the call and the value of the request."""
    ignored: list[str] = field(default_factory=list)
    interpreters: dict[str, list[str]] = field(default_factory=dict)
    """By a glob for the program's name, the endings of its scripts."""
    decoders: dict[tuple[str, str], int] = field(default_factory=dict)
    """By a glob for the library's name and the function, its kind."""
    markers: list[Marker] = field(default_factory=list)
    included: list[tuple[str, str]] = field(default_factory=list)
    """What to do with the files that a glob matches."""

    def call_name(self, number: int) -> str:
        return self.calls[number].name if number in self.calls else f"syscall_{number}"

    def numbers(self) -> dict[str, int]:
        return {call.name: call.number for call in self.calls.values()}


def user_tables(directory: Path) -> list[str]:
    names = sorted(path.name for path in (NATIVE / "tab").glob("*.tab"))
    return [name for name in names if (directory / name).is_file()]


def load_tables(directory: Path) -> Tables:
    """Those in `directory` are laid over the built-in ones."""
    tables = Tables()
    for place in (NATIVE / "tab", directory):
        _read(place / "syscall.tab", lambda line: _add_syscall_row(tables, line.lower().split()))
        for call in REQUEST_TABLES:
            _read(place / f"{call}.tab", _request_reader(tables, call))
        _read(place / "ignore.tab", tables.ignored.append)
        _read(place / "interpreters.tab", lambda line: _add_interpreter(tables, *line.split()))
        _read(place / "decoders.tab", lambda line: _add_decoder(tables, line.split()))
        _read(place / "include.tab", lambda line: tables.included.append(_include_row(line)))
        _read(place / "reports.tab", lambda line: tables.markers.append(_marker_row(line)))
    return tables


def _add_decoder(tables: Tables, words: list[str]) -> None:
    kinds = ("read", "read_ex", "write", "write_ex", "pending", "peek", "free")
    if len(words) != 3 or words[2] not in kinds:
        raise ValueError(f"a row is a library, a function and one of {', '.join(kinds)}")
    tables.decoders[words[0], words[1]] = getattr(layout, f"DECODER_{words[2].upper()}")


def _add_interpreter(tables: Tables, program: str, *endings: str) -> None:
    tables.interpreters[program] = list(endings)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return
    except UnicodeDecodeError:
        raise BadFileError(f"{path.name}: it is not UTF-8 text: save it as that") from None
    for number, line in enumerate(text.split("\n"), 1):
        if "\0" in line:
            raise BadFileError(f"{path.name}:{number}: it holds a NUL byte: save it as UTF-8 text")
        if row := re.sub(r"(^|\s)#.*", "", line).strip():
            yield number, row


def _read(path: Path, add_row: Callable[[str], None]) -> None:
    for number, row in _lines(path):
        try:
            add_row(row)
        except ValueError as error:
            raise BadFileError(f"{path.name}:{number}: {error}") from None


def _number(word: str, meaning: str, limit: int) -> int:
    if not re.fullmatch(r"0x[0-9a-f]+|[0-9]+", word.lower()):
        raise ValueError(f"the {meaning} {word!r} is not a decimal or hex number")
    value = int(word, 16 if "x" in word.lower() else 10)
    if value >= limit:
        raise ValueError(f"the {meaning} {word} is too large: the most is {limit - 1}")
    return value


def _choice(word: str, meaning: str, choices: dict[str, int]) -> int:
    if word.lower() not in choices:
        raise ValueError(f"the {meaning} {word!r} is not one of {', '.join(choices)}")
    return choices[word.lower()]


def _request_reader(tables: Tables, call: str) -> Callable[[str], None]:
    def add_row(row: str) -> None:
        words = row.split("#")[0].split()
        if [word.lower() for word in words[:2]] == ["name", "value"]:
            return
        if len(words) != 4:
            raise ValueError(f"a row is Name Value Input? Size, but this has {len(words)} fields")
        tables.requests[call, _number(words[1], "value", 1 << 32)] = Request(
            words[0],
            _choice(words[2], "direction", _REQUEST_DIRECTIONS),
            _number(words[3], "size", _LARGEST_BUFFER),
        )

    return add_row


def _marker_row(row: str) -> Marker:
    if len(words := shlex.split(row)) != 5 or not all(words):
        raise ValueError("a row is a kind, a library, a mark, whole or part, and a text")
    is_whole = _choice(words[3], "write", {"whole": True, "part": False})
    return Marker(words[0], words[1], words[2], bool(is_whole), words[4])


def _include_row(row: str) -> tuple[str, str]:
    action, *pattern = row.split(maxsplit=1)
    _choice(action, "action", dict.fromkeys(("copy", "list", "empty"), 0))
    if not pattern or not pattern[0].startswith("/"):
        raise ValueError("a row is an action and then a glob that starts with /")
    return action.lower(), pattern[0]


def _add_syscall_row(tables: Tables, words: list[str]) -> None:
    if words[0] == "size" and len(words) >= 3:
        tables.sizes[words[1]] = _number(words[2], "size", _LARGEST_BUFFER)
        return
    if not 4 <= len(words) <= 10:
        raise ValueError("a row is Number Name Treatment Result, then up to six arguments")
    number = _number(words[0], "number", layout.CALL_LIMIT)
    tables.calls[number] = Call(
        number,
        words[1],
        _choice(words[2], "treatment", _TREATMENTS),
        _choice(words[3], "result", _RESULTS),
        tuple(_argument(word, tables.sizes) for word in words[4:]),
    )


def _argument(word: str, sizes: dict[str, int]) -> Argument:
    buffer = re.fullmatch(r"(\w+)\[(.+)\]", word)
    if not buffer:
        return Argument(_choice(word, "argument", _SCALARS))
    direction, extent = _choice(buffer[1], "direction", _DIRECTIONS), buffer[2]
    if extent in _VECTORS:
        return Argument(_VECTORS[extent], direction)
    if counted := re.fullmatch(r"(|result<|\*|bits:|pages:)\$([1-6])(?:\*(\w+))?", extent):
        length, operand, unit = _LENGTHS[counted[1]], int(counted[2]) - 1, counted[3] or "1"
    elif headed := re.fullmatch(r"(\w+)\+\$([1-6])", extent):
        length, operand, unit = layout.LENGTH_HEADED, int(headed[2]) - 1, headed[1]
    else:
        length, operand, unit = layout.LENGTH_ONE, 0, extent
    size = sizes.get(unit) or _number(unit, "size", _LARGEST_BUFFER)
    if not size:
        raise ValueError(f"the size in {word} is 0")
    return Argument(layout.ARGUMENT_BUFFER, direction, length, operand, size)

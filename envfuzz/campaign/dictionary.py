"""Dictionaries: files in the format of AFL and libFuzzer, and the strings of a module."""

import re
import string
from collections.abc import Iterable, Sequence
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine import layout
from envfuzz.engine.binaries import read_elf
from envfuzz.engine.cache import cached
from envfuzz.engine.plan import Plan
from envfuzz.errors import BadFileError
from envfuzz.store.manifest import Binary
from rewriter.elf.image import Image

TOKEN_LIMIT = 128

_TABLE_LIMIT, _KEYWORD_LIMIT = 2048, 65536
_FOLDED = bytes(byte | 0x20 for byte in range(256))
_ENTRY = re.compile(rb'(?:[^"=]*=?\s*)"(.*)"')
_ESCAPE = re.compile(rb"\\([xX][0-9a-fA-F]{2}|.?)", re.DOTALL)
_OPTION = re.compile(rb"(?<![\w-])--?[A-Za-z][\w-]{1,40}")
_NAME = re.compile(rb"(?<![^\0])[a-z][a-z0-9-]{1,40}(?![^\0])")
_WORD = re.compile(rb"\0([!-$&-~][ -$&-~]{1,23})(?=\0)")


def auto_dictionary(caller: Caller, binary: Binary) -> list[bytes]:
    """The short strings in its read-only data."""

    def search() -> bytes:
        image = read_elf(binary.location)
        words = _WORD.findall(b"\0" + image.contents(image.section(".rodata")))
        return b"\n".join(word for word in dict.fromkeys(words) if word.count(b" ") < 2)

    return cached(caller, f"{binary.sha256[:40]}.words", search).splitlines()


def _string_tables(image: Image) -> list[list[bytes]]:
    """numpy is slow to import, and a campaign whose modules are cached needs none."""
    from rewriter.elf.string_tables import string_tables

    return string_tables(image)


def keyword_tables(caller: Caller, binary: Binary) -> list[list[bytes]]:
    def search() -> bytes:
        return b"\n".join(map(b" ".join, _string_tables(read_elf(binary.location))))

    lines = cached(caller, f"{binary.sha256[:40]}.tables", search).splitlines()
    return [line.split() for line in lines]


def options_of(images: Iterable[Image]) -> list[bytes]:
    """What may be an option of these programs. getopt's tables hold the names with no dashes."""
    options = [b"-%c" % letter for letter in (string.ascii_letters + string.digits).encode()]
    for image in images:
        text = image.contents(image.section(".rodata")) or bytes(image.data)
        options += _OPTION.findall(text)
        # The linker makes one string the end of another, so only a pointer shows where it starts.
        names = [word for table in _string_tables(image) for word in table]
        options += (b"--" + word for word in names + _NAME.findall(text) if _NAME.fullmatch(word))
    return list(dict.fromkeys(options))


def add_tokens(plan: Plan, tokens: Iterable[bytes]) -> int:
    return plan.add_all(
        layout.Token.pack(data=plan.add(each, 1), size=len(each)) for each in tokens
    )


def add_words(
    plan: Plan, given: Sequence[bytes], found: Sequence[bytes], tables: Sequence[list[bytes]]
) -> layout.PlanFields:
    words: list[bytes] = []
    keywords: list[bytes] = []
    for table in tables:
        if len(table) <= _TABLE_LIMIT and len(words) + len(table) <= _KEYWORD_LIMIT:
            place = {"table": len(words), "table_size": len(table)}
            keywords += (
                layout.Keyword.pack(data=plan.add(w, 1), size=len(w), **place) for w in table
            )
            words += table
    order = sorted(range(len(words)), key=lambda index: words[index].translate(_FOLDED))
    return {
        "tokens": add_tokens(plan, [*given, *found]),
        "token_count": len(given) + len(found),
        "given_token_count": len(given),
        "keywords": plan.add_all(keywords),
        "keyword_order": plan.add_numbers("I", order),
        "keyword_count": len(words),
    }


def read_dictionary(path: Path, longest: int = TOKEN_LIMIT) -> list[bytes]:
    """Each line is `"token"` or `name="token"`, with the escapes \\xNN, \\\\ and \\"."""
    tokens = []
    for number, raw in enumerate(path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        line = raw.strip()
        if not line or line.startswith(b"#"):
            continue
        try:
            tokens.append(_token(line, longest))
        except ValueError as error:
            raise BadFileError(f"{path}:{number}: {error}") from None
    return tokens


def _token(line: bytes, longest: int) -> bytes:
    entry = _ENTRY.fullmatch(line)
    if not entry and b"\0" in line:
        raise ValueError("it holds a NUL byte: save it as UTF-8 text")
    if not entry:
        raise ValueError('a line is "token" or name="token", in double quotes')
    token = _ESCAPE.sub(_unescape, entry[1])
    if not 0 < len(token) <= longest:
        raise ValueError(f"a token has 1 to {TOKEN_LIMIT} bytes, but this has {len(token)}")
    return token


def _unescape(escape: re.Match[bytes]) -> bytes:
    if len(escape[1]) == 3:
        return bytes.fromhex(escape[1][1:].decode())
    if escape[1] not in (b"\\", b'"'):
        raise ValueError(r"the only escapes are \xNN, \\ and \"")
    return escape[1]

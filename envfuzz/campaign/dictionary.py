"""Dictionaries: files in the format of AFL and libFuzzer, and the strings of a module."""

import re
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.engine.binaries import read_elf
from envfuzz.engine.cache import cached
from envfuzz.errors import BadFileError
from envfuzz.store.manifest import Binary

TOKEN_LIMIT = 128

_ENTRY = re.compile(rb'(?:[^"=]*=?\s*)"(.*)"')
_ESCAPE = re.compile(rb"\\([xX][0-9a-fA-F]{2}|.?)", re.DOTALL)
_WORD = re.compile(rb"\0([!-$&-~][ -$&-~]{1,23})(?=\0)")


def auto_dictionary(caller: Caller, binary: Binary) -> list[bytes]:
    """The short strings in its read-only data."""

    def search() -> bytes:
        image = read_elf(binary.location)
        words = _WORD.findall(b"\0" + image.contents(image.section(".rodata")))
        return b"\n".join(word for word in dict.fromkeys(words) if word.count(b" ") < 2)

    return cached(caller, f"{binary.sha256[:40]}.words", search).splitlines()


def read_dictionary(path: Path) -> list[bytes]:
    """Each line is `"token"` or `name="token"`, with the escapes \\xNN, \\\\ and \\"."""
    tokens = []
    for number, raw in enumerate(path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        line = raw.strip()
        if not line or line.startswith(b"#"):
            continue
        try:
            tokens.append(_token(line))
        except ValueError as error:
            raise BadFileError(f"{path}:{number}: {error}") from None
    return tokens


def _token(line: bytes) -> bytes:
    entry = _ENTRY.fullmatch(line)
    if not entry and b"\0" in line:
        raise ValueError("it holds a NUL byte: save it as UTF-8 text")
    if not entry:
        raise ValueError('a line is "token" or name="token", in double quotes')
    token = _ESCAPE.sub(_unescape, entry[1])
    if not 0 < len(token) <= TOKEN_LIMIT:
        raise ValueError(f"a token has 1 to {TOKEN_LIMIT} bytes, but this has {len(token)}")
    return token


def _unescape(escape: re.Match[bytes]) -> bytes:
    if len(escape[1]) == 3:
        return bytes.fromhex(escape[1][1:].decode())
    if escape[1] not in (b"\\", b'"'):
        raise ValueError(r"the only escapes are \xNN, \\ and \"")
    return escape[1]

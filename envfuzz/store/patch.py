"""The patch file format."""

import codecs
import contextlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from envfuzz.errors import BadFileError

VERSION = 2

_MATCHED, _UNINIT = "replies=matched", "detect=uninit"
_ENTRY = re.compile(
    rb"PATCH id=#(\d{1,10}) len=(\d{1,10}) port=(\d{1,10}) src=(.*?) data=[ \t]*\r?\n"
)
# Editors add blank lines, and drop the last line end of a file.
_AFTER_DATA = re.compile(rb"\r?\n\s*+(?=PATCH |ENVFUZZ |\Z)|\Z")
_NEXT_PART = re.compile(rb"\n(?=PATCH |ENVFUZZ )|\n?\Z")
_UTF16_STARTS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"P\0A\0", b"\0P\0A")
_TRAILER = re.compile(rb"^ENVFUZZ version=(\d{1,9})(?: recording=(\w+))?.*\s*\Z", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    message: int
    port: int
    source: str
    data: bytes
    occurrence: int | None = None
    """Which of its source's messages it is, from 0. Version 1 does not say."""


@dataclass(frozen=True)
class Patch:
    entries: tuple[Entry, ...]
    recording: str | None
    """The identity of its recording. A patch written by hand may leave it out."""
    lineage: str | None = None
    """Of its process. With a source and an occurrence, that names a message in any recording."""
    fault: str | None = None
    """What it gave when it was saved as a finding, such as "SIGSEGV in parse"."""
    expects_any_reply: bool = False
    """It is a finding from before replies were matched to requests."""
    is_uninit: bool = False
    """Its fault shows only when two runs with different fresh memory are compared."""

    def encode(self) -> bytes:
        parts = []
        for entry in self.entries:
            source = quote(os.fsencode(entry.source), safe="/:@[]+,=")
            head = f"PATCH id=#{entry.message} len={len(entry.data)} port={entry.port} src={source}"
            parts += [head.encode(), b" data=\n", entry.data, b"\n"]
        words = [f"ENVFUZZ version={VERSION} recording={self.recording}"]
        if self.lineage:
            occurrences = ",".join(str(entry.occurrence) for entry in self.entries)
            words += [f"process={self.lineage}", f"occurrences={occurrences}"]
        words += [_UNINIT] * self.is_uninit
        if self.fault:
            words += [_MATCHED] * (not self.expects_any_reply)
            words.append(f"fault={quote(os.fsencode(self.fault))}")
        return b"".join(parts) + f"{' '.join(words)}\n".encode()


def read_patch(path: Path) -> Patch:
    try:
        return decode_patch(path.read_bytes())
    except OSError as error:
        raise BadFileError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise BadFileError(f"cannot read {path}: {error}") from None


def decode_patch(data: bytes) -> Patch:
    """Also reads one that an editor or git has saved, as long as each `len` still fits."""
    if data.startswith(_UTF16_STARTS):
        raise ValueError("it was saved as UTF-16, which has changed its bytes: save it as UTF-8")
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    if not data.partition(b"\n")[0].endswith(b"\r"):
        return _decode(data)
    # Either every line end was converted, or the data was typed with CRLF and counted so.
    for reading in (data.replace(b"\r\n", b"\n"), data):
        with contextlib.suppress(_LengthError):
            return _decode(reading)
    raise ValueError(
        "its line ends are CRLF, and no longer fit the lengths in its PATCH lines. Get the "
        "original again, and keep git from converting it with `*.patch -text` in .gitattributes"
    )


class _LengthError(ValueError):
    pass


def _decode(data: bytes) -> Patch:
    entries, offset = [], 0
    while head := _ENTRY.match(data, offset):
        end = head.end() + int(head[2])
        gap = _AFTER_DATA.match(data, end)
        # After a plain PATCH line, a carriage return can only be data that `len` has left out.
        if end > len(data) or not gap or gap[0].startswith(b"\r") > head[0].endswith(b"\r\n"):
            raise _LengthError(_explain_length(head))
        source = os.fsdecode(unquote_to_bytes(head[4]))
        entries.append(Entry(int(head[1]), int(head[3]), source, data[head.end() : end]))
        offset = gap.end()
    trailer = _TRAILER.search(data, offset)
    if trailer and int(trailer[1]) > VERSION:
        raise ValueError(f"it is a patch of version {int(trailer[1])}: upgrade env-fuzz to read it")
    if data.startswith(b"PATCH ", offset):
        line = data.count(b"\n", 0, offset) + 1
        raise ValueError(f"line {line} is not of the form PATCH id=#N len=N port=N src=NAME data=")
    if not entries:
        raise ValueError("it is not a patch: it does not start with a PATCH line")
    if data[offset : trailer.start() if trailer else None].strip():
        raise ValueError(f"it is damaged or cut short at byte {offset}")
    patch = Patch(tuple(entries), trailer[2].decode() if trailer and trailer[2] else None)
    if not trailer:
        return patch
    patch = _with_names(patch, trailer[0])
    is_older = int(trailer[1]) == 1 or bool(patch.fault and _MATCHED.encode() not in trailer[0])
    return replace(
        patch, expects_any_reply=is_older, is_uninit=_UNINIT.encode() in trailer[0].split()
    )


def _with_names(patch: Patch, trailer: bytes) -> Patch:
    """Names that no longer fit the entries, after an edit by hand, are left out."""
    if fault := re.search(rb" fault=(\S+)", trailer):
        patch = replace(patch, fault=os.fsdecode(unquote_to_bytes(fault[1])))
    names = re.search(rb" process=([\d.]+) occurrences=(\d{1,10}(?:,\d{1,10})*)", trailer)
    if not names or len(numbers := names[2].split(b",")) != len(patch.entries):
        return patch
    entries = (replace(e, occurrence=int(n)) for e, n in zip(patch.entries, numbers, strict=True))
    return replace(patch, entries=tuple(entries), lineage=names[1].decode())


def _explain_length(head: re.Match[bytes]) -> str:
    following = _NEXT_PART.search(head.string, head.end() - 1)
    assert following
    length = max(following.start() - head.end(), 0)
    return (
        f"message #{int(head[1])} is {length} bytes long, but its PATCH line says "
        f"len={int(head[2])}. If you edited it, correct that. Otherwise the file is cut short, or "
        "an editor has changed its line ends, its spaces or its encoding"
    )

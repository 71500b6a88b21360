"""The content of schedule://: a line for each switch of threads, and for each early signal."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

SCHEDULE = "schedule://"
SWITCH_LIMIT = 16
LONGEST_DELAY = 10_000_000

_LABEL_SIZE, _DIGEST_SIZE = 64, 8
_PLACE = re.compile(r"([\w.-]+@[0-9a-f]{8})\+0x([0-9a-f]{1,8})", re.ASCII)
_RANGES = {"thread": 2**31, "hit": 2**31, "signal": 64, "split": 1, "to": 2**31}
_RANGES["delay"] = LONGEST_DELAY


def label_of(path: str, sha256: str) -> str:
    """Names one build of a binary."""
    name = re.sub(r"[^\w.-]", "_", os.path.basename(path), flags=re.ASCII)[:_LABEL_SIZE]
    return f"{name}@{sha256[:_DIGEST_SIZE]}"


@dataclass(frozen=True)
class Switch:
    """What happens when a thread is about to run an instruction, or make a call."""

    thread: int
    """From 1, in the order of creation."""
    hit: int
    """Which time, from 1."""
    label: str = ""
    address: int = 0
    """As linked."""
    call: str = ""
    signal: int = 0
    split: int = 0
    to: int = 0
    delay: int = 0
    """In microseconds."""
    comment: str = ""

    def __str__(self) -> str:
        place = f"call={self.call}" if self.call else f"at={self.label}+{self.address:#x}"
        extras = ((key, getattr(self, key)) for key in ("signal", "split", "to", "delay"))
        words = [f"thread={self.thread}", place, f"hit={self.hit}"]
        words += [f"{key}={value}" for key, value in extras if value]
        return " ".join(words + [f"# {self.comment}"] * bool(self.comment))


def encode_schedule(switches: Iterable[Switch]) -> bytes:
    return "".join(f"{each}\n" for each in switches).encode()


def decode_schedule(data: bytes) -> list[Switch]:
    """Raises ValueError, with the cause."""
    switches = []
    for number, line in enumerate(data.decode(errors="replace").split("\n"), 1):
        text, _, comment = line.partition("#")
        try:
            switches += [_decode_line(text, comment.strip())] if text.strip() else []
        except ValueError as error:
            raise ValueError(f"line {number} of its schedule {error}") from None
    if len(switches) > SWITCH_LIMIT:
        raise ValueError(f"its schedule has more than {SWITCH_LIMIT} lines")
    return switches


def _decode_line(text: str, comment: str) -> Switch:
    words: dict[str, str] = {}
    for key, _, value in (each.partition("=") for each in text.rstrip("\r").split(" ") if each):
        if key not in (*_RANGES, "at", "call") or key in words:
            raise ValueError(f"has the {'second' if key in words else 'unknown'} word {key!a}")
        words[key] = value
    if not {"thread", "hit"} <= words.keys() or ("at" in words) == ("call" in words):
        raise ValueError(
            "needs thread=N, hit=N, and either at=BINARY@DIGEST+0xADDRESS or call=NAME"
        )
    numbers = {key: _number(key, words[key]) for key in _RANGES if key in words}
    if "call" in words:
        if not re.fullmatch(r"[a-z0-9_]+", words["call"]):
            raise ValueError(f"has call={words['call']!a}, which is not the name of a syscall")
        return Switch(**numbers, label="", call=words["call"], comment=comment)
    if not (place := _PLACE.fullmatch(words["at"])):
        raise ValueError(f"has at={words['at']!a}, which is not BINARY@DIGEST+0xADDRESS")
    numbers["address"] = int(place[2], 16)
    return Switch(**numbers, label=place[1], call="", comment=comment)


def _number(key: str, value: str) -> int:
    least = int(key in ("thread", "hit"))
    if not re.fullmatch(r"[0-9]{1,10}", value) or not least <= int(value) <= _RANGES[key]:
        raise ValueError(
            f"has {key}={value!a}, which is not a number from {least} to {_RANGES[key]}"
        )
    return int(value)

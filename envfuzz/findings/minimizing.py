"""Shrinking a patch while it gives the same fault."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from envfuzz.caller import Caller
from envfuzz.errors import EnvfuzzError, ReplayError
from envfuzz.findings.examining import KNOWN_HANG_MILLISECONDS, SAVED_HANG_MILLISECONDS
from envfuzz.findings.fault import Fault
from envfuzz.findings.session import Session, open_session
from envfuzz.findings.sizes import Size, size_of
from envfuzz.messages import log
from envfuzz.store.out import unused_name, write_whole
from envfuzz.store.patch import decode_patch
from envfuzz.store.schedule import SCHEDULE, Switch, decode_schedule, encode_schedule
from envfuzz.world.edits import Edit, apply, edits_between, edits_in_place
from envfuzz.world.inputs import Changes

_Item = TypeVar("_Item")
_NOTICE_SECONDS = 5
# A longer insertion is there for its length, so only its ends are cut.
_LONGEST_SIFTED = 256


@dataclass(frozen=True)
class Minimized:
    path: Path
    before: Size
    after: Size
    original: Path | None
    """Where the patch is kept as it was, if it has been replaced."""
    is_complete: bool
    """False if the time ran out, or KeyboardInterrupt came."""


class _OutOfTimeError(Exception):
    pass


def minimize(
    caller: Caller,
    patch: Path,
    out: Path = Path("out"),
    to: Path | None = None,
    max_time: float | None = None,
) -> Minimized:
    """Writes the result to `to`, which must not exist, or else over `patch`, keeping a copy."""
    if to and os.path.lexists(to):
        raise EnvfuzzError(f"{to} exists: choose another name with --to")
    with open_session(caller, out) as session:
        changes, content = session.inputs.load(patch), patch.read_bytes()
        search = _Search(session, changes, _fault_of(session, patch, changes), max_time)
        before, is_complete = search.size, False
        try:
            search.run()
            is_complete = True
        except (KeyboardInterrupt, _OutOfTimeError):
            pass
        original = None
        if not to and search.size < before:
            write_whole(original := unused_name(patch, ".orig"), content)
        if to or original:
            write_whole(
                to or patch,
                session.inputs.to_patch(search.best, decode_patch(content).fault).encode(),
            )
        return Minimized(to or patch, before, search.size, original, is_complete)


def _fault_of(session: Session, patch: Path, changes: Changes) -> Fault:
    fault = session.examiner.examine(changes)
    if not isinstance(fault, Fault):
        raise EnvfuzzError(
            f"{patch} gives no fault: the program {fault.describe(session.recording.tables)}"
        )
    return fault


def same_fault(
    session: Session, changes: Changes, fault: Fault, hang_ms: int = KNOWN_HANG_MILLISECONDS
) -> Fault | None:
    """The fault as these changes give it, if they do."""
    try:
        new = session.examiner.examine(changes, hang_ms if fault.is_timeout else 0)
    except ReplayError:
        return None
    if isinstance(new, Fault) and (new.signature, new.signal) == (fault.signature, fault.signal):
        return new
    return None


def without_needless(session: Session, fault: Fault, changes: Changes) -> tuple[Fault, Changes]:
    """Leaves out the changed messages that the fault does not need."""
    fewest = fault, changes

    def suffice(data: dict[int, bytes]) -> bool:
        nonlocal fewest
        same = same_fault(session, fewer := replace(changes, data=data), fault) if data else None
        fewest = (same, fewer) if same else fewest
        return bool(same)

    _drop_messages(changes.data, suffice)
    return fewest


def _drop_messages(every: Mapping[int, bytes], suffice: Callable[[dict[int, bytes]], bool]) -> None:
    reduced(list(every), lambda numbers: suffice({number: every[number] for number in numbers}))


def reduced(items: Sequence[_Item], suffices: Callable[[list[_Item]], bool]) -> list[_Item]:
    """Leaves out ever shorter stretches, down to single items."""
    kept, step = list(items), len(items)
    while step:
        for start in reversed(range(0, len(kept), step)):
            if suffices(fewer := kept[:start] + kept[start + step :]):
                kept = fewer
        step = min((step + 1) // 2, len(kept)) if step > 1 else 0
    return kept


class _Search:
    def __init__(
        self, session: Session, changes: Changes, fault: Fault, max_time: float | None
    ) -> None:
        self._session, self._fault = session, fault
        self.best, self.size = changes, self._size(changes)
        self._verdicts: dict[int, bool] = {}
        self._deadline = time.monotonic() + (max_time or float("inf"))
        self._notice_time = time.monotonic() + _NOTICE_SECONDS

    def _size(self, changes: Changes) -> Size:
        return size_of(changes, self._session.inputs, self._session.recording.log)

    def run(self) -> None:
        size = None
        while size != self.size:
            size = self.size
            _drop_messages(self.best.data, self._gives_fault)
            for number in list(self.best.data):
                is_schedule = self._session.inputs[number].node.name == SCHEDULE
                (self._shrink_schedule if is_schedule else self._shrink_message)(number)

    def _shrink_message(self, number: int) -> None:
        old = self._session.recorded(number)

        def suffice(edits: list[Edit]) -> bool:
            return self._gives_fault({**self.best.data, number: apply(old, edits)})

        # In a binary format what matters is where bytes are, and in a text what they follow.
        for align in (edits_between, edits_in_place):
            edits = reduced(align(old, self.best.data.get(number, old)), suffice)
            for index in range(len(edits)):
                _shrink_edit(old, edits, index, suffice)

    def _shrink_schedule(self, number: int) -> None:
        def suffice(switches: list[Switch]) -> bool:
            return self._gives_fault({**self.best.data, number: encode_schedule(switches)})

        kept = reduced(decode_schedule(self.best.data.get(number, b"")), suffice)
        for index in range(len(kept)):
            for word, plain in (("delay", 0), ("to", 0), ("split", 0), ("hit", 1)):
                changed: dict[str, Any] = {word: plain}
                if suffice(
                    new := [*kept[:index], replace(kept[index], **changed), *kept[index + 1 :]]
                ):
                    kept = new

    def _gives_fault(self, data: dict[int, bytes]) -> bool:
        data = {
            number: new for number, new in data.items() if new != self._session.recorded(number)
        }
        key = hash(tuple(sorted(data.items())))
        if key not in self._verdicts:
            changes = replace(self.best, data=data)
            self._verdicts[key] = bool(data) and self._is_same(changes)
            if self._verdicts[key] and (size := self._size(changes)) < self.size:
                self.best, self.size = changes, size
        return self._verdicts[key]

    def _is_same(self, changes: Changes) -> bool:
        if time.monotonic() > self._deadline:
            raise _OutOfTimeError
        if time.monotonic() > self._notice_time:
            self._notice_time = time.monotonic() + _NOTICE_SECONDS
            log.info(f"down to {self.size} after {len(self._verdicts):,} replays")
        return bool(same_fault(self._session, changes, self._fault, SAVED_HANG_MILLISECONDS))


def _shrink_edit(
    old: bytes, edits: list[Edit], index: int, suffice: Callable[[list[Edit]], bool]
) -> None:
    def works(edit: Edit) -> bool:
        if result := suffice([*edits[:index], edit, *edits[index + 1 :]]):
            edits[index] = edit
        return result

    start, end, data = edits[index]
    if len(data) == end - start:

        def keeping(places: list[int]) -> bool:
            mixed = bytearray(old[start:end])
            for place in places:
                mixed[place] = data[place]
            return works(Edit(start, end, bytes(mixed)))

        reduced(range(len(data)), keeping)
        return
    if len(data) < end - start and works(Edit(start, start + len(data), data)):
        return
    _halve(len(data), lambda n: works(Edit(start, end, data[: len(data) - n])))
    data = edits[index].data
    _halve(len(data), lambda n: works(Edit(start, end, data[n:])))
    if len(data := edits[index].data) <= _LONGEST_SIFTED:
        data = bytes(reduced(data, lambda kept: works(Edit(start, end, bytes(kept)))))
    _halve(end - start, lambda n: works(Edit(start, end - n, data)))
    end = edits[index].end
    _halve(end - start, lambda n: works(Edit(start + n, end, data)))


def _halve(most: int, works: Callable[[int], bool]) -> None:
    """Looks for the largest number that works, which is then the last that did."""
    low = 0
    while low < most:
        middle = (low + most + 1) // 2
        low, most = (middle, most) if works(middle) else (low, middle - 1)

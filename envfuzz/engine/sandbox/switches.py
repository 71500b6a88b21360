"""One switch of threads.json, and where its instruction lies in a real process."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import procfs


class Switch:
    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields, self._hits, self._address = fields, 0, 0
        self._is_other_build = False
        self.thread: int = fields["thread"]
        self.call: int | None = fields.get("call")
        self.signal: int = fields.get("signal", 0)
        self.comes_by_itself: bool = fields.get("comes_by_itself", False)
        self.to: int = fields.get("to", 0)
        self.delay: float = fields.get("delay", 0)
        """In seconds."""
        self.is_done = False

    @property
    def failure(self) -> str:
        """Why it is not done."""
        where, hit = self._fields["where"], self._fields["hit"]
        if self._is_other_build:
            return f"{where} is in another build"
        if self._hits >= hit:
            return f"the signal did not come while thread {self.thread} was at {where}"
        return f"thread {self.thread} got to {where} {self._hits} of {hit} times"

    def is_due_at_hit(self) -> bool:
        self._hits += 1
        return bool(self._hits == self._fields["hit"])

    def address(self, pid: int) -> int:
        """0 while its binary is not loaded."""
        if self._address or self._is_other_build or self.call is not None:
            return self._address
        for code in procfs.mapped_files(pid):
            within = self._fields["offset"] - code.offset
            is_named = os.path.basename(code.path) == self._fields["module"]
            if is_named and code.is_code and 0 <= within < code.size:
                digest = hashlib.sha256(Path(code.path).read_bytes()).hexdigest()
                self._is_other_build = digest != self._fields["sha256"]
                self._address = 0 if self._is_other_build else code.start + within
        return self._address

    def split_memory(self, pid: int, registers: Mapping[str, int]) -> tuple[int, int] | None:
        """The address and size of what the instruction loads and stores, if it is to be split."""
        if not (operand := self._fields.get("split")):
            return None
        values = {**registers, "rip": self.address(pid)}
        base, index = (values.get(operand[name], 0) for name in ("base", "index"))
        return base + index * operand["scale"] + operand["displacement"], operand["size"]

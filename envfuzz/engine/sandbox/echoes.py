"""Putting the ids that the program really uses into the replies that echo them."""

from __future__ import annotations

import re
from typing import Any

_KEPT = 1 << 20


class Requests:
    """What the program has sent to one peer."""

    def __init__(self) -> None:
        self._heard = bytearray()
        self._ids: dict[tuple[str, str, bytes], bytes] = {}
        """The real id for each of the model's, with what is around it in its request."""

    def hear(self, data: bytes) -> None:
        self._heard += data
        del self._heard[:-_KEPT]

    def carry_ids(self, reply: bytes, echoes: list[dict[str, Any]]) -> bytes:
        ids = [self._real_id(each, reply[slice(*each["at"])]) for each in echoes]
        for echo, real in reversed(list(zip(echoes, ids, strict=True))):
            reply = reply[: echo["at"][0]] + real + reply[echo["at"][1] :]
        return reply

    def _real_id(self, echo: dict[str, Any], modelled: bytes) -> bytes:
        """That of the first such request which has had no reply."""
        before, after = key = echo["before"], echo["after"]
        if (*key, modelled) not in self._ids:
            form = rb"(\d+)" if echo["is_number"] else b"(.{%d})" % len(modelled)
            pattern = re.escape(bytes.fromhex(before)) + form + re.escape(bytes.fromhex(after))
            taken = {real for other, real in self._ids.items() if other[:2] == key}
            free = [each for each in re.findall(pattern, self._heard, re.S) if each not in taken]
            self._ids[before, after, modelled] = (
                modelled if modelled in free else [*free, modelled][0]
            )
        return self._ids[before, after, modelled]

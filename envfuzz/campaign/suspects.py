"""The runs that are waiting to be compared, for the detector of uninitialised memory."""

import time
from collections import deque

from envfuzz.world.inputs import Changes

# After a comparison, this multiple of the time that it took is left to the fuzzer.
_REST = 15
# For this long there is no rest, since a campaign's first entries are the likeliest.
_ADVANCE_SECONDS = 0.25
_WAITING_LIMIT = 4096


class Suspects:
    """Those that the runtime has seen a sign of go before the entries of the queue."""

    def __init__(self) -> None:
        self.likely: deque[Changes] = deque(maxlen=_WAITING_LIMIT)
        self.entries: deque[Changes] = deque(maxlen=_WAITING_LIMIT)
        self._began, self._spent = time.monotonic(), 0.0

    @property
    def due(self) -> float | None:
        """When the next may be compared."""
        rest = max(self._spent - _ADVANCE_SECONDS, 0) * (_REST + 1)
        return self._began + rest if self.likely or self.entries else None

    def take(self) -> Changes:
        return (self.likely or self.entries).popleft()

    def charge(self, seconds: float) -> None:
        self._spent += seconds

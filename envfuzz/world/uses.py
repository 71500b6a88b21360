"""When a run first looked at each message of its world, and which ones it read."""

from envfuzz.engine import layout


class Uses:
    def __init__(self) -> None:
        self.looks: dict[int, int] = {}
        """For a rebuilt program, the snapshot point of each."""
        self._read: set[int] = set()

    def add(self, report: bytes) -> None:
        use = layout.Use.unpack(report)
        self.looks.setdefault(use["message"], use["position"])
        if use["kind"] == layout.USE_READ:
            self._read.add(use["message"])

    def was_read(self, message: int) -> bool:
        return message in self._read

"""One of the recordings that a folder holds."""

from dataclasses import dataclass

from envfuzz.store.manifest import Manifest


@dataclass(frozen=True, eq=False)
class Part:
    """Their logs lie end to end, each followed by an empty event."""

    number: int
    """From 1."""
    manifest: Manifest
    start: int
    end: int

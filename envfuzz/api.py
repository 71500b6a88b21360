"""The public Python API. Progress and warnings go to the `envfuzz` logger."""

from pathlib import Path

from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.supervisor import FuzzResult, fuzz
from envfuzz.errors import BadFileError, CannotStartError, EnvfuzzError, ReplayError
from envfuzz.out import Out
from envfuzz.record import RecordOptions, record
from envfuzz.replay import ReplayOptions, replay

__all__ = [
    "BadFileError",
    "CannotStartError",
    "EnvfuzzError",
    "FuzzOptions",
    "FuzzResult",
    "RecordOptions",
    "ReplayError",
    "ReplayOptions",
    "fuzz",
    "record",
    "replay",
    "reset",
]


def reset(out: Path = Path("out")) -> None:
    """Forgets the queue and the findings, and keeps the recording."""
    Out(out).reset()

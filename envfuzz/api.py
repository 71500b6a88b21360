"""The public Python API. Progress and warnings go to the `envfuzz` logger."""

from pathlib import Path

from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.supervisor import FuzzResult, fuzz
from envfuzz.errors import BadFileError, CannotStartError, EnvfuzzError, ReplayError
from envfuzz.instrument import HOOK_INCLUDE_DIR, InstrumentOptions, instrument
from envfuzz.out import Out
from envfuzz.record import RecordOptions, record
from envfuzz.replay import ReplayOptions, replay

__all__ = [
    "HOOK_INCLUDE_DIR",
    "BadFileError",
    "CannotStartError",
    "EnvfuzzError",
    "FuzzOptions",
    "FuzzResult",
    "InstrumentOptions",
    "RecordOptions",
    "ReplayError",
    "ReplayOptions",
    "fuzz",
    "instrument",
    "record",
    "replay",
    "reset",
]


def reset(out: Path = Path("out")) -> None:
    """Forgets the queue and the findings, and keeps the recording."""
    Out(out).reset()

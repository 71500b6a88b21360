"""The public Python API. Progress and warnings go to the `envfuzz` logger."""

from pathlib import Path

from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.supervisor import FuzzResult, fuzz
from envfuzz.cluster import fuzz_on_cluster
from envfuzz.errors import BadFileError, CannotStartError, EnvfuzzError, ReplayError, SandboxError
from envfuzz.export.exporting import Exported, export
from envfuzz.gcov import GcovResult, gcov
from envfuzz.instrument import HOOK_INCLUDE_DIR, InstrumentOptions, instrument
from envfuzz.out import Out
from envfuzz.pack import pack
from envfuzz.record import RecordOptions, record
from envfuzz.replay import ReplayOptions, replay
from envfuzz.report.page import report
from envfuzz.triage.entries import Finding, triage
from envfuzz.triage.minimizing import Minimized
from envfuzz.verdicts import Verdict
from envfuzz.verify.minimizing import minimize
from envfuzz.verify.verifier import verify

__all__ = [
    "HOOK_INCLUDE_DIR",
    "BadFileError",
    "CannotStartError",
    "EnvfuzzError",
    "Exported",
    "Finding",
    "FuzzOptions",
    "FuzzResult",
    "GcovResult",
    "InstrumentOptions",
    "Minimized",
    "RecordOptions",
    "ReplayError",
    "ReplayOptions",
    "SandboxError",
    "Verdict",
    "export",
    "fuzz",
    "fuzz_on_cluster",
    "gcov",
    "instrument",
    "minimize",
    "pack",
    "record",
    "replay",
    "report",
    "reset",
    "triage",
    "verify",
]


def reset(out: Path = Path("out")) -> None:
    """Forgets the queue and the findings, and keeps the recording."""
    Out(out).reset()

"""The public Python API. Progress and warnings go to the `envfuzz` logger."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from envfuzz.caller import Caller, python_caller
from envfuzz.campaign.corpus import corpus as _corpus
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.preparing import fuzz as _fuzz
from envfuzz.campaign.running import FuzzResult
from envfuzz.coverage.gcov import GcovResult, gcov as _gcov
from envfuzz.coverage.lines import Coverage, coverage as _coverage
from envfuzz.debug.emulate import emulate as _emulate
from envfuzz.debug.replay import ReplayOptions, replay as _replay
from envfuzz.errors import BadFileError, CannotStartError, EnvfuzzError, ReplayError, SandboxError
from envfuzz.findings.checking import check as _check
from envfuzz.findings.export.exporting import Exported, export as _export
from envfuzz.findings.minimizing import Minimized
from envfuzz.findings.reporting import report as _report
from envfuzz.findings.saving import Saved, save as _save
from envfuzz.findings.triage import triage as _triage
from envfuzz.findings.verify.minimizing import minimize as _minimize
from envfuzz.findings.verify.verifier import verify as _verify
from envfuzz.instrument.copies import HOOK_INCLUDE_DIR, InstrumentOptions, instrument as _instrument
from envfuzz.integrations.cluster import fuzz_on_cluster as _fuzz_on_cluster
from envfuzz.record.pack import pack as _pack
from envfuzz.record.recorder import RecordOptions, record as _record
from envfuzz.report.checked import Checked
from envfuzz.report.finding import Finding
from envfuzz.store.out import Out
from envfuzz.store.verdicts import Verdict
from rewriter.rules.applying import apply_rules as rewrite

__all__ = [
    "HOOK_INCLUDE_DIR",
    "BadFileError",
    "CannotStartError",
    "Checked",
    "Coverage",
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
    "Saved",
    "Verdict",
    "check",
    "corpus",
    "coverage",
    "emulate",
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
    "rewrite",
    "save",
    "triage",
    "verify",
]

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _public(function: Callable[Concatenate[Caller, _P], _R]) -> Callable[_P, _R]:
    """The function without its first parameter. Each call reads the caller's directory anew."""

    @functools.wraps(function)
    def public(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
        return function(python_caller(), *arguments, **keywords)

    vars(public)["__signature__"] = inspect.signature(functools.partial(function, python_caller()))
    public.__module__ = __name__
    return public


check = _public(_check)
corpus = _public(_corpus)
coverage = _public(_coverage)
emulate = _public(_emulate)
export = _public(_export)
fuzz = _public(_fuzz)
fuzz_on_cluster = _public(_fuzz_on_cluster)
gcov = _public(_gcov)
instrument = _public(_instrument)
minimize = _public(_minimize)
pack = _public(_pack)
record = _public(_record)
replay = _public(_replay)
report = _public(_report)
save = _public(_save)
triage = _public(_triage)
verify = _public(_verify)


def reset(out: Path = Path("out")) -> None:
    """Forgets the queue and the findings, and keeps the recording."""
    Out(out).reset()

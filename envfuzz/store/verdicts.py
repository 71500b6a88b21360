"""out/verdicts/: what happened when each finding was run natively."""

import contextlib
import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from envfuzz.errors import BadFileError
from envfuzz.store.out import FINDING_KINDS, Out, write_whole
from envfuzz.store.patch import Patch, read_patch

VERSION = 1
CONFIRMED, UNTRIED, NOT_REPRODUCED = "confirmed", "untried", "not-reproduced"

_BEST_FIRST = (CONFIRMED, UNTRIED, NOT_REPRODUCED)


@dataclass(frozen=True)
class Verdict:
    native: str
    """ "confirmed", "not-reproduced" or "untried"."""
    reason: str
    is_slow: bool = False
    """It hangs in the model, but natively it comes to an end."""

    @property
    def rank(self) -> int:
        return _BEST_FIRST.index(self.native)


NOT_VERIFIED = Verdict(UNTRIED, "env-fuzz verify has not run it")


def _path(out: Out, patch: Patch) -> Path:
    """A verdict goes by the changes, so it follows a copy of the patch, and not an edit of it."""
    changes = sorted({entry.message: entry.data for entry in patch.entries}.items())
    key = b"".join(b"%d %d %s" % (number, len(data), data) for number, data in changes)
    return out.verdicts / f"{hashlib.sha256(key).hexdigest()[:32]}.json"


def store_verdict(out: Out, patch: Patch, verdict: Verdict) -> None:
    text = json.dumps({"version": VERSION} | asdict(verdict), indent=2)
    write_whole(_path(out, patch), f"{text}\n".encode())


def stored_verdict(out: Out, path: Path) -> Verdict:
    """For the patch in that file. A verdict that is damaged is no verdict."""
    with contextlib.suppress(BadFileError, FileNotFoundError, ValueError, LookupError, TypeError):
        fields = json.loads(_path(out, read_patch(path)).read_bytes())
        if fields["version"] > VERSION:
            return Verdict(UNTRIED, "its verdict is of a newer version: upgrade env-fuzz")
        if fields["native"] in _BEST_FIRST:
            return Verdict(fields["native"], str(fields["reason"]), bool(fields["is_slow"]))
    return NOT_VERIFIED


def count_findings(out: Out) -> dict[str, int]:
    """Under the keys of stats.json."""
    verdicts = {
        kind: [stored_verdict(out, p) for p in out.findings(kind)] for kind in FINDING_KINDS
    }
    every = [verdict.native for each in verdicts.values() for verdict in each]
    slow = sum(verdict.is_slow for verdict in verdicts["hang"])
    return {
        "crashes": len(verdicts["crash"]),
        "aborts": len(verdicts["abort"]),
        "hangs": len(verdicts["hang"]) - slow,
        "slow": slow,
        "confirmed": every.count(CONFIRMED),
        "not_reproduced": every.count(NOT_REPRODUCED),
    }

"""Failed assertions of the system's libraries."""

import re
from collections.abc import Sequence

from envfuzz.debug.places import Place
from envfuzz.engine.binaries import SYSTEM_LIBRARIES
from envfuzz.findings.buckets import Signature, own_places

_ASSERTION = re.compile(r"[^\s:]+:\d+: .*Assertion .* failed")


def assertion_signature(message: str | None, places: Sequence[Place | None]) -> Signature | None:
    """Such a library checks in one place what many of its functions get, so that is one fault."""
    found, own = _ASSERTION.search(message or ""), own_places(places)
    if not found or not own or not own[0].module.path.startswith(SYSTEM_LIBRARIES):
        return None
    return Signature("assertion", (found[0],)) if ".so" in own[0].module.name else None

"""The canary files of an injection or a traversal, which the sandbox watches."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

from envfuzz.findings.fault import CANARY, Canary

_CONTENT = f'#!/bin/sh\necho "{CANARY}: the input has reached this file" >&2\n'


def write_canaries(canaries: Sequence[Canary], folder: Path) -> Iterator[dict[str, Any]]:
    """Into the export's files/. Yields their entries for files.json."""
    for path, exists in canaries:
        yield {"path": str(PurePath(path).parent), "type": "directory"}
        yield {"path": path, "type": "file" if exists else "absent", "is_canary": True}
        if exists:
            (copy := folder / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(_CONTENT)

"""Filling the cache of overlays in a process of its own, while the caller gets on with its work."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Self

from envfuzz.engine import lifeline
from envfuzz.messages import log
from rewriter.errors import RewriteError
from rewriter.overlay import cached_overlays

Request = tuple[Path, bool, bool, bool]
"""As for `cached_overlays`."""


class Rewriting:
    """They start in the given order, as many at once as there are processors."""

    def __init__(self, requests: Sequence[Request], cache: Path) -> None:
        self.waiting = {str(request[0]): 0.0 for request in requests}
        """How much of each unfinished rewrite is done, from 0 to 1. It is replaced, not changed."""
        self.failed: set[str] = set()
        self.has_ended = threading.Event()
        self._is_closed = False
        order = json.dumps([str(cache), [(str(path), *rest) for path, *rest in requests]])
        self._closing = contextlib.ExitStack()
        process = self._closing.enter_context(
            lifeline.started(
                [sys.executable, "-P", "-m", __name__, order],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        )
        assert process.stdout
        lines = open(os.dup(process.stdout.fileno()), "rb")  # noqa: SIM115
        threading.Thread(target=self._listen, args=[lines], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_closed = True
        self._closing.close()

    def _listen(self, lines: IO[bytes]) -> None:
        with lines:
            for path, done, error in map(json.loads, lines):
                if error:
                    log.warning(f"{error}; going on without that")
                    self.failed.add(path)
                waiting = self.waiting | {path: done}
                self.waiting = {name: part for name, part in waiting.items() if part < 1}
        if not self._is_closed:
            for path in self.waiting:
                log.warning(f"the process that rewrote {path} has died; going on without that")
            self.failed.update(self.waiting)
            self.waiting = {}
        self.has_ended.set()


def _say(path: Path, done: float, error: str = "") -> None:
    os.write(sys.stdout.fileno(), json.dumps([str(path), done, error]).encode() + b"\n")


def _main() -> None:
    cache, rows = json.loads(sys.argv[1])
    requests = [(Path(row[0]), row[1], row[2], row[3]) for row in rows]
    results = cached_overlays(requests, cache=Path(cache), advanced=_say)
    for (path, *_), result in zip(requests, results, strict=True):
        _say(path, 1, str(result) if isinstance(result, RewriteError) else "")


if __name__ == "__main__":
    _main()

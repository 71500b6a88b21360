"""Verifying findings as someone else saves them, as the rounds of a cluster do."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent import futures
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.findings.keeping import Keeper
from envfuzz.findings.session import open_session
from envfuzz.findings.verify.verifier import Verifier

_POLL_SECONDS = 0.5


@contextlib.contextmanager
def verifying_meanwhile(caller: Caller, out: Path) -> Iterator[None]:
    """Leaving the block waits for the last verdict, unless that is interrupted."""
    with open_session(caller, out) as session, futures.ThreadPoolExecutor(1) as pool:
        verifier, is_over = Verifier(session), threading.Event()
        keeper = Keeper(session, verifier.verify)

        def work() -> None:
            while not is_over.wait(_POLL_SECONDS):
                keeper.verify_rest()
            keeper.verify_rest()

        working = pool.submit(work)
        try:
            yield
            is_over.set()
            with contextlib.suppress(KeyboardInterrupt):
                working.result()
        finally:
            is_over.set()
            verifier.cancel()

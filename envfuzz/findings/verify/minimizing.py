"""Minimising a patch without losing its verdict."""

from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.errors import SandboxError
from envfuzz.findings import minimizing
from envfuzz.findings.verify.verifier import verify
from envfuzz.messages import log
from envfuzz.store.out import Out
from envfuzz.store.verdicts import NOT_VERIFIED, stored_verdict


def minimize(
    caller: Caller,
    patch: Path,
    out: Path = Path("out"),
    to: Path | None = None,
    max_time: float | None = None,
) -> minimizing.Minimized:
    """Writes the result to `to`, which must not exist, or else over `patch`, keeping a copy.

    If the patch has been verified, so is the result.
    """
    before = stored_verdict(Out(out), patch)
    result = minimizing.minimize(caller, patch, out, to, max_time)
    if before != NOT_VERIFIED == stored_verdict(Out(out), result.path):
        try:
            after = verify(caller, [result.path], out)[result.path]
        except SandboxError as error:
            log.warning(f"the result is not verified: {error}")
            return result
        if after.rank > before.rank:
            log.warning(
                f"{result.original or patch} is {before.native}, "
                f"but the result is {after.native}: {after.reason}"
            )
    return result

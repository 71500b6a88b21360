"""`reset`."""

from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.cli.console import command


@command()
def reset(caller: Caller, out: Path) -> int:
    """Forget the queue and the findings, and keep the recording.

    \b
    Example:
      env-fuzz reset --out out
    """
    from envfuzz.store.out import Out

    Out(out).reset()
    return 0

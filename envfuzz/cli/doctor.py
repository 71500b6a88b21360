"""`doctor`."""

import os
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.cli.console import FAILURE, command


@command()
def doctor(caller: Caller, out: Path) -> int:
    """Say what this kernel and processor offer, and what follows from anything missing.

    \b
    Example:
      env-fuzz doctor
    """
    from envfuzz.engine.doctor import examine

    system, features = os.uname(), examine()
    print(f"{system.sysname} {system.release} on {system.machine}")
    for feature, is_there in features.items():
        print(
            f"  ok       {feature.name}"
            if is_there
            else f"  missing  {feature.name}: {feature.without}"
        )
    is_usable = all(is_there or not feature.is_needed for feature, is_there in features.items())
    return 0 if is_usable else FAILURE

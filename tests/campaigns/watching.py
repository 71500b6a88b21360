"""Looking at campaigns while they run."""

import contextlib
import json
import os
import time
from pathlib import Path

_PATIENCE_SECONDS = 120


def wait_until(condition):
    """Returns its first true value."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value


def stat(name, out="out"):
    """From stats.json, or 0 until there is one."""
    path = Path(out, "stats.json")
    return json.loads(path.read_text())[name] if path.exists() else 0


def children(pid):
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int((path / "stat").read_bytes().rsplit(b")", 1)[1].split()[1]) == pid:
                found.append(int(path.name))
    return found


def working_in(folder):
    """The processes, besides this one, whose working directory is in the folder."""
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (path / "cwd").readlink().is_relative_to(folder) and int(path.name) != os.getpid():
                found.append(int(path.name))
    return found

"""Looking at campaigns while they run."""

import contextlib
import json
import os
import signal
import time
from pathlib import Path

_PATIENCE_SECONDS = 60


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


def _status(pid):
    """Its state and its parent, or None if it has gone."""
    with contextlib.suppress(OSError):
        state, parent = Path(f"/proc/{pid}/stat").read_bytes().rsplit(b")", 1)[1].split()[:2]
        return state.decode(), int(parent)
    return None, None


def children(pid):
    every = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [each for each in every if _status(each)[1] == pid]


def freeze(pid):
    """Stops it, so that it cannot end by itself. False if it has ended already."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: _status(pid)[0] in ("T", "Z", None))
    return _status(pid)[0] == "T"


def working_in(folder):
    """The processes, besides this one, whose working directory is in the folder."""
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (path / "cwd").readlink().is_relative_to(folder) and int(path.name) != os.getpid():
                found.append(int(path.name))
    return found

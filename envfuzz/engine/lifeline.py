"""Starting a process that the kernel kills when we die, however that happens."""

import contextlib
import fcntl
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def started(
    command: Sequence[str | Path],
    *,
    pass_fds: Sequence[int] = (),
    variable: str = "",
    **options: Any,
) -> Iterator[subprocess.Popen[bytes]]:
    """Takes the options of Popen. With `start_new_session`, its whole process group is killed.

    The process holds the reading end of a pipe, which is set to raise SIGKILL once the writing end
    closes. Unlike PR_SET_PDEATHSIG, that reaches a whole group, and is not tied to one thread.
    We can name the process to be killed only after it has started. One that names itself leaves no
    such gap: it finds the descriptor after a comma, at the end of `variable` in `env`.
    """
    theirs, ours = os.pipe()
    with open(ours, "wb") as lifeline, open(theirs, "rb"):
        fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
        if variable:
            options["env"][variable] += f",{theirs}"
        process = subprocess.Popen(command, pass_fds=[theirs, *pass_fds], **options)
        try:
            is_group = options.get("start_new_session")
            fcntl.fcntl(theirs, fcntl.F_SETOWN, -process.pid if is_group else process.pid)
            yield process
        finally:
            lifeline.close()
            process.kill()
            with contextlib.suppress(BrokenPipeError), process:
                pass

"""The process that fuzzes for one round. It stops early once its stdin is closed, so it does not
outlive its worker."""

import logging.handlers
import os
import pickle
import signal
import sys
import threading
from pathlib import Path

from envfuzz.caller import python_caller
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.preparing import fuzz
from envfuzz.errors import EnvfuzzError
from envfuzz.integrations.cluster.transfer import OUT, RoundResult
from envfuzz.messages import log


def _interrupt_at_end_of_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGINT)


def _fuzz(options: FuzzOptions) -> RoundResult:
    kept = logging.handlers.BufferingHandler(sys.maxsize)
    log.addHandler(kept)
    stopped_on_crash, error = False, None
    try:
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            threading.Thread(target=_interrupt_at_end_of_input, daemon=True).start()
            stopped_on_crash = fuzz(python_caller(), OUT, options).stopped_on_crash
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        pass
    except (EnvfuzzError, OSError) as caught:
        error = str(caught)
    warnings = [record.getMessage() for record in kept.buffer]
    return RoundResult(warnings=warnings, stopped_on_crash=stopped_on_crash, error=error)


if __name__ == "__main__":
    options_file, ending_file = map(Path, sys.argv[1:])
    ending_file.write_bytes(pickle.dumps(_fuzz(pickle.loads(options_file.read_bytes()))))

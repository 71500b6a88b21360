"""Running the commands as a user would."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from envfuzz.caller import python_caller
from envfuzz.world.recording import open_recording

ENV_FUZZ = str(Path(sys.executable).with_name("env-fuzz"))


def env_fuzz(*arguments, status=0, **options):
    """Checks the exit status, unless that is None. Output is captured as bytes."""
    options = {"timeout": 120, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    if "stdin" not in options:
        options.setdefault("input", b"")
    result = subprocess.run([ENV_FUZZ, *map(str, arguments)], **options)
    errors = (result.stderr or b"").decode(errors="replace")
    assert "Traceback" not in errors, errors
    assert status in (None, result.returncode), f"status {result.returncode}: {errors}"
    return result


def fuzz(*arguments, **options):
    """Returns stats.json."""
    env_fuzz("fuzz", *arguments, **options)
    return json.loads(Path("out/stats.json").read_text())


def require(program):
    path = shutil.which(program, path=f"/usr/bin:/usr/sbin:{os.environ['PATH']}")
    if not path:
        pytest.skip(f"{program} is not installed")
    return path


def opened(out="out"):
    return open_recording(python_caller(), Path(out))

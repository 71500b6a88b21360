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

# The benchmarks have the first release record the same subjects.
ENV_FUZZ = os.environ.get("ENVFUZZ_UNDER_TEST", str(Path(sys.executable).with_name("env-fuzz")))

FORKED = []
"""What stands in for ENV_FUZZ by way of the fork server. conftest.py fills it in."""

_FORKABLE = {"timeout", "input", "stdin", "stdout", "stderr", "cwd", "env"}


def _start_up_variables(environment):
    return {item for item in environment.items() if item[0].startswith(("PYTHON", "L", "TMP"))}


_AT_START = _start_up_variables(os.environ)


def _command(options):
    """A test that changes how Python starts gets the real command."""
    is_plain = _start_up_variables(options.get("env", os.environ)) == _AT_START
    return FORKED if FORKED and is_plain and set(options) <= _FORKABLE else [ENV_FUZZ]


def env_fuzz(*arguments, status=0, **options):
    """Checks the exit status, unless that is None. Output is captured as bytes."""
    options = {"timeout": 120, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    if "stdin" not in options:
        options.setdefault("input", b"")
    result = subprocess.run([*_command(options), *map(str, arguments)], **options)
    errors = (result.stderr or b"").decode(errors="replace")
    assert "Traceback" not in errors, errors
    assert status in (None, result.returncode), (
        f"status {result.returncode}: {errors}{(result.stdout or b'')[-500:]}"
    )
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


def swept(values, but=()):
    """As parameters that run only in `make test-all`, apart from those in `but`."""
    return [each if each in but else pytest.param(each, marks=pytest.mark.sweep) for each in values]


def opened(out="out"):
    return open_recording(python_caller(), Path(out))

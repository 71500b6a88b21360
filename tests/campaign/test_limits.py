"""A resource limit, a closed stream or an encoding never gives a traceback."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from driver import ENV_FUZZ, env_fuzz
from findings.handmade import stdin_patches

pytestmark = pytest.mark.usefixtures("scratch")

COMMANDS = ["show", "replay 0.patch", "triage 0.patch", "fuzz --max-execs 50", "verify 0.patch"]


def shell(script):
    result = subprocess.run(["bash", "-c", script, ENV_FUZZ], input=b"", capture_output=True)
    assert b"Traceback" not in result.stderr and b"Exception ignored" not in result.stderr, script
    return result


@pytest.fixture
def recorded(compiled):
    env_fuzz(
        "record", compiled("findings/verify/programs/moody.c"), "-", "caf\xe9 \udcff", input=b".."
    )
    stdin_patches(b"c\xc3\xa9")


@pytest.mark.parametrize("limit", ["-f 100", "-n 12", "-v 150000"])
def test_tight_limit(recorded, limit):
    for command in [*COMMANDS, "record -o other true"]:
        result = shell(f'ulimit {limit}; exec "$0" {command}')
        assert result.returncode in (0, 1, 125, 139), (command, result.stderr)
        assert result.returncode != 125 or b"error: " in result.stderr


def test_log_that_outgrows_the_limit_stops_the_whole_tree():
    result = shell('ulimit -f 10000; "$0" record sh -c "cat /dev/zero >/dev/null; sleep 600"')
    assert result.returncode == 125
    assert b"File too large" in result.stderr and b"ulimit -f" in result.stderr


@pytest.mark.sweep
def test_closed_streams(recorded):
    for command, status in zip(COMMANDS, (125, 139, 125, 0, 125), strict=True):
        assert shell(f'"$0" {command} <&- >&- 2>&-').returncode == status, command
    assert b"No space left" in shell('"$0" show >/dev/full').stderr
    assert shell('"$0" fuzz --max-execs 60 2>/dev/full').returncode == 0
    assert json.loads(Path("out/stats.json").read_text())["execs"] == 60
    assert shell('"$0" record -o other test ! -e /proc/self/fd/1 >&-').returncode == 0


def test_terminal_that_has_only_ascii(recorded):
    options = {"env": os.environ | {"PYTHONIOENCODING": "ascii"}}
    assert rb"caf\xe9" in env_fuzz("show", **options).stdout
    assert b"null-dereference" in env_fuzz("triage", "0.patch", **options).stdout


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["ignore.tab", "words.dict"])
def test_file_saved_as_utf_16(recorded, name, encoding):
    Path(name).write_text('"word"\n', encoding)
    Path("words.dict").touch()
    said = env_fuzz("fuzz", "--dict", "words.dict", status=125).stderr.decode()
    assert name in said and "UTF-8" in said

"""The text of run.sh. All that comes from the recording is quoted."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence

from envfuzz.findings.export.launch import Launch

_HEAD = """\
#!/bin/sh
# Runs the original program on the inputs of a finding; see finding.txt.
# It runs in a bubblewrap sandbox, with no network, and whatever it writes is thrown away.
#
#   ./run.sh                     the exit status is the program's: 128+N for signal N
#   ./run.sh valgrind -q         under another tool
#   PROGRAM=/my/build ./run.sh   another build
#   TIMEOUT=600 ./run.sh         stop it only after this many seconds of processor time
set -eu
here=$(cd "$(dirname "$0")" && pwd)
"""
_SANDBOX = 'exec "${ENVFUZZ_PYTHON:-python3}" -I -S -B "$here/sandbox" run --export "$here"'
_UNLIMITED = 2**63
_UNSAFE = re.compile(r"([^ -~]+)")


def quoted(text: str) -> str:
    """One word, in printable ASCII. `$nl` stands for a newline, which `$(...)` would drop."""
    words = []
    for piece in filter(None, re.split(r"(\n)", text)):
        for index, part in enumerate(_UNSAFE.split(piece)):
            if part == "\n":
                words.append('"$nl"')
            elif index % 2:
                escapes = "".join(f"\\{byte:03o}" for byte in os.fsencode(part))
                words.append(f"\"$(printf '{escapes}')\"")
            elif part:
                words.append(shlex.quote(part))
    return "".join(words) or "''"


def script(launch: Launch, arguments: Sequence[str], variables: Mapping[str, str]) -> str:
    lines = [_SANDBOX, f"--chdir {quoted(launch.directory)}", '${TIMEOUT:+--timeout "$TIMEOUT"}']
    lines += [f"--stack {launch.stack_size}"] * (launch.stack_size < _UNLIMITED)
    lines += [quoted(f"--env={name}={value}") for name, value in variables.items()]
    lines.append(" ".join(['--tool $# -- "$@" "$program"', *map(quoted, arguments)]))
    body = f'program=${{PROGRAM:-}}\n[ -n "$program" ] || program={quoted(launch.program)}\n\n'
    body += " \\\n    ".join(lines) + "\n"
    return _HEAD + "nl='\n'\n" * ('"$nl"' in body) + body

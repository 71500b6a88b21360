"""The text of run.sh. All that comes from the recording is quoted."""

import os
import re
import shlex
import textwrap
from collections.abc import Mapping, Sequence

_HEAD = """\
#!/bin/sh
# Runs the original program on the inputs of a finding; see finding.txt.
# A changed input can make a program do anything, so run this where that does no harm.
#
#   ./run.sh                     the exit status is the program's: 128+N for signal N
#   ./run.sh valgrind -q         under another tool
#   PROGRAM=/my/build ./run.sh   another build
set -eu
here=$(cd "$(dirname "$0")" && pwd)
"""
_COPY = """\
# The program works on a copy of files/, which is thrown away.
work=$(mktemp -d)
trap 'chmod -R u+rwX "$work"; rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
cp -a "$here/files/." "$work"
"""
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


def prefixed(text: str, prefixes: Mapping[re.Pattern[str], str]) -> str:
    """Quoted, with a variable put before each match of its pattern."""
    cuts = sorted((m.start(), name) for each, name in prefixes.items() for m in each.finditer(text))
    words, done = [], 0
    for start, name in cuts:
        words += [quoted(text[done:start])] * (start > done) + [f'"${name}"']
        done = start
    return "".join(words) + quoted(text[done:])


def assignments(variables: Mapping[str, str]) -> list[str]:
    """The lines that follow `env -i`, for values that are quoted already."""
    words = {name: quoted(f"{name}=") for name in variables}
    empty = [words[name] for name, value in variables.items() if value == "''"]
    plain = " ".join(word for word in empty if " " not in word)
    lines = [words[name] + value for name, value in variables.items() if value != "''"]
    lines += [word for word in empty if " " in word]
    return lines + textwrap.wrap(plain, 90, break_long_words=False, break_on_hyphens=False)


def script(program: str, directory: str | None, command: Sequence[str]) -> str:
    """`command` is in lines. Without a `directory`, it sees to its own files."""
    body = f'program=${{PROGRAM:-}}\n[ -n "$program" ] || program={quoted(program)}\n\n'
    if directory:
        body += f'{_COPY}cd "$work"{quoted(directory)}\n\n'
    body += " \\\n    ".join(command) + "\n"
    return _HEAD + "nl='\n'\n" * ('"$nl"' in body) + body

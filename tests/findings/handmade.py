"""Patches written by hand, and what triage says of them."""

import json
import os
import subprocess
from pathlib import Path
from urllib.parse import quote

from driver import env_fuzz, opened

from envfuzz.world.inputs import Inputs

PROGRAMS = Path(__file__).with_name("programs")


def messages(part):
    """The numbers and source of the messages whose source has this in its name."""
    inputs = Inputs(opened())
    return [(each.number, each.node.name) for each in inputs if part in each.node.name]


def write_patch(name, *changes):
    """Each change is one of `messages`, and its new bytes."""
    with open(name, "wb") as file:
        for (number, source), data in changes:
            head = f"PATCH id=#{number} len={len(data)} port=0 src={quote(os.fsencode(source))}"
            file.write(head.encode() + b" data=\n" + data + b"\n")
    return name


def stdin_patches(*contents):
    message = messages("stdin")[0]
    return [write_patch(f"{n}.patch", (message, data)) for n, data in enumerate(contents)]


def triage(*patches, **options):
    return json.loads(env_fuzz("triage", "--json", *patches, **options).stdout)["findings"]


def run_export(folder, *starter, **options):
    return subprocess.run(
        [*starter, f"{folder}/run.sh"], capture_output=True, timeout=120, **options
    )


def marked(source, mark):
    """The number of the line that says FAULT and the mark."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if f"FAULT {mark} " in f"{line} ")
    return number

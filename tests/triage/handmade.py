"""Patches written by hand, and what triage says of them."""

import json
from pathlib import Path

from driver import env_fuzz

from envfuzz.inputs import Inputs
from envfuzz.recording.capture import read_capture
from envfuzz.tables import load_tables

PROGRAMS = Path(__file__).with_name("programs")


def messages(ending):
    """The numbers and source of the messages whose source ends so."""
    inputs = Inputs(read_capture(Path("out/RECORD.pcap.gz")), load_tables())
    return [(each.number, each.node.name) for each in inputs if each.node.name.endswith(ending)]


def write_patch(name, *changes):
    """Each change is one of `messages`, and its new bytes."""
    Path(name).write_bytes(
        b"".join(
            f"PATCH id=#{number} len={len(data)} port=0 src={source} data=\n".encode()
            + data
            + b"\n"
            for (number, source), data in changes
        )
    )
    return name


def stdin_patches(*contents):
    message = messages("stdin")[0]
    return [write_patch(f"{n}.patch", (message, data)) for n, data in enumerate(contents)]


def triage(*patches, **options):
    return json.loads(env_fuzz("triage", "--json", *patches, **options).stdout)["findings"]


def marked(source, mark):
    """The number of the line that says FAULT and the mark."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if f"FAULT {mark} " in f"{line} ")
    return number

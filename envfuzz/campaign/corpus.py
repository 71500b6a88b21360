"""Writing the queue's inputs as plain files, which other fuzzers take as seeds."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.weights import Weights
from envfuzz.engine import layout
from envfuzz.errors import EnvfuzzError
from envfuzz.store.out import Out, write_whole
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.nodes import Node
from envfuzz.world.recording import open_recording


def corpus(
    caller: Caller, to: Path, out: Path = Path("out"), only: Sequence[str] = ()
) -> list[Path]:
    """One file for each distinct content of the main input, or of the sources that `only` picks.

    The recorded contents are among them. Each is named by its SHA-1, as libFuzzer does.
    """
    if to.exists() and not to.is_dir():
        raise EnvfuzzError(f"{to} is a file: name a folder with --to")
    recording = open_recording(caller, out)
    inputs = Inputs(recording)
    weights = Weights(inputs, recording, FuzzOptions(only=only))
    weights.weigh(inputs.processes)
    wanted, numbers = set(weights.main_sources), defaultdict(list)
    for each in inputs:
        if each.node.name in wanted:
            numbers[each.node].append(each.number)

    def content(node: Node, changes: Changes) -> bytes:
        first = inputs.first_of(numbers[node][0])
        return b"".join(
            changes.data.get(
                number,
                message.data(recording.log)
                if message.pieces or message.made is not None
                else bytes(message.size),
            )
            for number, message in enumerate(node.messages, first)
            if not message.flags & layout.MESSAGE_OWN
        )

    recorded = [(node, Changes(0, {})) for node in numbers]
    queue = inputs.load_all(Out(out).queue())
    changed = [
        (inputs[n].node, each) for each in queue for n in each.data if inputs[n].node in numbers
    ]
    paths: dict[Path, None] = {}
    for node, changes in recorded + changed:
        data = content(node, changes)
        if (path := to / hashlib.sha1(data).hexdigest()) not in paths:
            write_whole(path, data)
            paths[path] = None
    return list(paths)

"""Writing the queue's inputs as plain files, which other fuzzers take as seeds."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.weights import Weights
from envfuzz.engine import layout
from envfuzz.errors import EnvfuzzError
from envfuzz.record.rebuilt import open_current
from envfuzz.store.out import Out, write_whole
from envfuzz.world.inputs import Changes
from envfuzz.world.nodes import Node
from envfuzz.world.replayer import Replayer


def corpus(
    caller: Caller, to: Path, out: Path = Path("out"), only: Sequence[str] = ()
) -> list[Path]:
    """One file for each distinct content of the main input, or of the sources that `only` picks.

    The recorded contents are among them. Each is named by its SHA-1, as libFuzzer does.
    """
    if to.exists() and not to.is_dir():
        raise EnvfuzzError(f"{to} is a file: name a folder with --to")
    recording, inputs = open_current(caller, out)
    weights = Weights(inputs, recording, FuzzOptions(only=only))
    weights.weigh(inputs.processes)
    main = {each.node for each in inputs if each.node.name in weights.main_sources}
    # Decompressed data is written as a part of its outer source, unless it alone is asked for.
    nodes = [n for n in main if n.outer not in main or n.flags & layout.NODE_DECRYPTED]
    nodes = sorted((n for n in nodes if n.decrypted not in main), key=lambda n: n.first_number)
    queue = inputs.load_all(Out(out).queue())
    if any(node.messages[0].encoded for node in main - set(nodes)):
        with Replayer(recording, inputs) as replayer:
            queue = replayer.as_real_input(queue)

    def content(node: Node, changes: Changes) -> Iterator[bytes]:
        for number, message in enumerate(node.messages, node.first_number):
            if not message.flags & layout.MESSAGE_OWN:
                yield changes.data.get(
                    number, message.data(recording.log).ljust(message.size, b"\0")
                )
            if message.inserted and node.inserted:
                yield changes.data.get(message.inserted, b"")

    wanted = set(nodes)
    pairs = [(node, Changes(0, {})) for node in nodes]
    for changes in queue:
        changed = (inputs[number].node for number in changes.data)
        owners = (n.outer if n.outer and n.outer.inserted is n else n for n in changed)
        pairs += [(node, changes) for node in dict.fromkeys(owners) if node in wanted]
    paths: dict[Path, None] = {}
    for node, changes in pairs:
        data = b"".join(content(node, changes))
        if (path := to / hashlib.sha1(data).hexdigest()) not in paths:
            write_whole(path, data)
            paths[path] = None
    return list(paths)

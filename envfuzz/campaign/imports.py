"""What a campaign runs before it mutates: the queue of earlier ones, and the user's corpus."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from envfuzz.campaign.weights import SIZE_LIMIT
from envfuzz.engine import layout
from envfuzz.engine.plan import Plan
from envfuzz.errors import BadFileError, EnvfuzzError
from envfuzz.messages import log
from envfuzz.store.out import Out
from envfuzz.world.encode import TREE_POINT, SnapshotPoints, size_limit
from envfuzz.world.inputs import Changes, Input, Inputs
from envfuzz.world.process import Process

# As CHANGE_LIMIT in the runtime.
_CHANGE_LIMIT = 64


def corpus_files(places: Sequence[Path]) -> list[Path]:
    """Within a folder the smallest come first. What AFL keeps for itself is hidden, and skipped."""
    files = []
    for place in places:
        if not place.exists():
            raise BadFileError(f"cannot read the corpus {place}: there is no such folder")
        inside = (
            path
            for path in place.rglob("*")
            if path.is_file() and not any(p.startswith(".") for p in path.relative_to(place).parts)
        )
        files += sorted(inside, key=lambda p: (p.stat().st_size, p)) if place.is_dir() else [place]
    return files


def add_imports(
    plan: Plan,
    out: Out,
    inputs: Inputs,
    corpus: Sequence[Path],
    points: Mapping[Process, SnapshotPoints],
) -> layout.PlanFields:
    every = [(changes, False, False) for changes in _earlier_queue(out, inputs)]
    every += [(changes, True, False) for changes in _seeds(inputs, corpus)] if corpus else []
    # The whole tree runs them too, since their coverage may be in another process.
    every += [
        (changes, is_seed, True)
        for changes, is_seed, _ in every
        if TREE_POINT in points.get(inputs.processes[changes.world], {})
        and all(inputs[number].message.flags & layout.MESSAGE_IN_TREE for number in changes.data)
    ]
    every.sort(key=lambda each: (each[0].world, not each[2], inputs.snapshot_point(each[0])))
    queue = plan.add_all(inputs.encode(plan, *each) for each in every)
    return {"queue": queue, "queue_count": len(every)}


def _earlier_queue(out: Out, inputs: Inputs) -> Iterator[Changes]:
    for changes in inputs.load_all(out.queue()):
        if all(inputs[number].message.weight for number in changes.data):
            yield changes


def _seeded_messages(inputs: Inputs) -> list[Input]:
    """The first takes a seed. The others are emptied, unless a peer sent them in a dialogue."""
    wanted = [each for each in inputs if each.message.weight]
    # A seed is for the source as the program reads it, or for what is sent over TLS.
    nodes = {each.node for each in wanted}
    inner = {n for n in nodes if n.outer in nodes and not n.flags & layout.NODE_DECRYPTED}
    wanted = [e for e in wanted if e.node not in inner and e.node.decrypted not in nodes]
    names = sorted(
        {each.node.name for each in wanted} - {"fault://calls", "argv://", "schedule://"}
    )
    if len(names) != 1:
        raise EnvfuzzError(
            f"a corpus seeds one source: choose it with --only, from {', '.join(names[:20])}"
        )
    first = next(each for each in wanted if each.node.name == names[0])
    is_dialogue = any((first.node.outer or first.node).socket)
    return [first] if is_dialogue else [each for each in wanted if each.node is first.node]


def _seeds(inputs: Inputs, files: Sequence[Path]) -> Iterator[Changes]:
    first, *rest = _seeded_messages(inputs)
    if len(rest) >= _CHANGE_LIMIT:
        raise EnvfuzzError(
            f"a corpus cannot replace so long a {first.node.name}: record a shorter one"
        )
    is_bounded = first.node.has_packets or first.message.limit or not first.node.can_grow
    limit = min(size_limit(first.node, first.message), SIZE_LIMIT) if is_bounded else SIZE_LIMIT
    if cut := sum(path.stat().st_size > limit for path in files):
        log.warning(f"of {cut} of the corpus's files, only the first {limit:,} bytes are used")
    for path in files:
        with path.open("rb") as file:
            data = {first.number: file.read(limit)} | {each.number: b"" for each in rest}
        yield Changes(first.world, data)

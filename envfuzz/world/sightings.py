"""What the processes of a recording found under each name, for a run that has several of them."""

import functools
import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from envfuzz.engine import layout
from envfuzz.engine.plan import Plan
from envfuzz.store.survey import Survey
from envfuzz.world.channels import read_status
from envfuzz.world.known_files import KnownFiles
from envfuzz.world.process import Process
from envfuzz.world.tree import File

_END_OF_TIME = 2**64 - 1

_Sighting = tuple[int, File | None]


def add_sightings(
    plan: Plan, family: Sequence[Process], survey: Survey, known: KnownFiles
) -> layout.WorldFields:
    by_name: dict[tuple[str, str], list[_Sighting]] = defaultdict(list)
    for process in family if len(family) > 1 else ():
        for directory, name, time, file in process.tree.sightings:
            is_there = file and (not file.is_assumed or file.path in survey.files)
            by_name[directory, name].append((time, file if is_there else None))
    string = functools.cache(plan.add_string)
    rows = [
        layout.Sighting.pack(
            directory=string(directory),
            name=string(name),
            file=known.add(file) if file else 0,
            time=time,
        )
        for directory, name in sorted(by_name, key=lambda key: [*map(os.fsencode, key)])
        for time, file in _telling(sorted(by_name[directory, name], key=lambda s: s[0]), survey)
    ]
    return {"sightings": plan.add_all(rows), "sighting_count": len(rows)}


def _telling(every: Sequence[_Sighting], survey: Survey) -> Iterator[_Sighting]:
    """Without those that the next one repeats. A file that has stayed as it was is added last."""
    for (time, file), (_, later) in itertools.pairwise(every):
        if not (_is_covered(file, later) if file and later else file is later):
            yield time, file
    yield every[-1]
    for _, file in sorted(every, key=lambda each: _is_opened(each[1]))[-1:]:
        surveyed = survey.files.get(file.path or "") if file and file.status else None
        if file and surveyed and read_status(surveyed.status) == read_status(file.status):
            yield _END_OF_TIME, file


def _is_opened(file: File | None) -> bool:
    return bool(file and file.node and file.node.channel)


def _is_covered(file: File, later: File) -> bool:
    has_nothing_more = not file.node or (file.node.binary and later.node and later.node.binary)
    is_same = file.type == later.type and file.status[:16] == later.status[:16]
    return bool(has_nothing_more and is_same and file.text == later.text and not file.listed_at)

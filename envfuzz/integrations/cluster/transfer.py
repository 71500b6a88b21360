"""What travels between the coordinator and the workers, which share no folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from envfuzz.campaign.dictionary import read_dictionary
from envfuzz.campaign.imports import corpus_files
from envfuzz.campaign.options import FuzzOptions
from envfuzz.engine.tables import user_tables
from envfuzz.store.out import RECORDING, Out
from envfuzz.store.stats import Stats
from envfuzz.world.recording import Recording
from envfuzz.world.selection import choose_covered

OUT = Path("out")
CORPUS = Path("corpus")
_MUTATOR = Path("mutator.so")


@dataclass(frozen=True)
class Files:
    """By their place in the working directory of a round."""

    contents: dict[str, bytes]


@dataclass(frozen=True)
class RoundResult:
    """What a round brings back."""

    stats: Stats = field(default_factory=dict)
    patches: dict[str, bytes] = field(default_factory=dict)
    """New queue entries and findings, by their place in out/."""
    warnings: Sequence[str] = ()
    stopped_on_crash: bool = False
    error: str | None = None


def pack_subject(recording: Recording, options: FuzzOptions) -> tuple[Files, FuzzOptions]:
    """What every round needs, and the options in terms of that."""
    here = recording.caller.directory
    contents = {OUT / RECORDING: recording.path.read_bytes()}
    added = Out(recording.path.parent).added()
    contents |= {OUT / path.relative_to(recording.path.parent): path.read_bytes() for path in added}
    contents |= {binary.place_in(OUT): binary.content() for binary in recording.manifest.binaries}
    contents |= {OUT / place: data for place, data in recording.survey.encode().items()}
    contents |= {Path(name): (here / name).read_bytes() for name in user_tables(here)}
    dictionaries = [Path(f"{number}.dict") for number in range(len(options.dictionaries))]
    for name, path in zip(dictionaries, options.dictionaries, strict=True):
        read_dictionary(path)
        contents[name] = path.read_bytes()
    if options.mutator:
        contents[_MUTATOR] = options.mutator.read_bytes()
    return Files({str(path): data for path, data in contents.items()}), replace(
        options,
        dictionaries=dictionaries,
        mutator=options.mutator and _MUTATOR,
        corpus=(),
        verify=False,
        wait_for_coverage=True,
        only=_with_resolved(here, options.only),
        ignore=_with_resolved(here, options.ignore),
        process=_with_resolved(here, options.process),
        cover=choose_covered(recording, [], options.cover) if options.cover else (),
    )


def _with_resolved(here: Path, globs: Sequence[str]) -> list[str]:
    """A glob may be a path from here, which means nothing on a worker."""
    return [*globs, *(str((here / glob).resolve()) for glob in globs if (here / glob).exists())]


def pack_corpus(corpus: Sequence[Path]) -> Files:
    files = enumerate(corpus_files(corpus))
    return Files({f"{CORPUS}/{number}": path.read_bytes() for number, path in files})

"""What travels between the coordinator and the workers, which share no folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from envfuzz.campaign.dictionary import read_dictionary
from envfuzz.campaign.imports import corpus_files
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.supervisor import Stats
from envfuzz.out import RECORDING, Out
from envfuzz.pack import content_of, user_tables
from envfuzz.recording.capture import Manifest
from envfuzz.selection import choose_covered

OUT = Path("out")
CORPUS = Path("corpus")


@dataclass(frozen=True)
class Files:
    """By their place in the working directory of a round."""

    contents: dict[str, bytes]


@dataclass(frozen=True)
class Harvest:
    """What a round brings back."""

    stats: Stats = field(default_factory=dict)
    patches: dict[str, bytes] = field(default_factory=dict)
    """New queue entries and findings, by their place in out/."""
    warnings: Sequence[str] = ()
    stopped_on_crash: bool = False
    error: str | None = None


def pack_subject(out: Out, manifest: Manifest, options: FuzzOptions) -> tuple[Files, FuzzOptions]:
    """What every round needs, and the options in terms of that."""
    contents = {OUT / RECORDING: out.recording.read_bytes()}
    contents |= {binary.place_in(OUT): content_of(binary) for binary in manifest.binaries}
    contents |= {path: path.read_bytes() for path in user_tables()}
    dictionaries = [Path(f"{number}.dict") for number in range(len(options.dictionaries))]
    for name, path in zip(dictionaries, options.dictionaries, strict=True):
        read_dictionary(path)
        contents[name] = path.read_bytes()
    return Files({str(path): data for path, data in contents.items()}), replace(
        options,
        dictionaries=dictionaries,
        corpus=(),
        verify=False,
        only=_with_resolved(options.only),
        ignore=_with_resolved(options.ignore),
        process=_with_resolved(options.process),
        cover=choose_covered(manifest, [], options.cover) if options.cover else (),
    )


def _with_resolved(globs: Sequence[str]) -> list[str]:
    """A glob may be a path from here, which means nothing on a worker."""
    return [*globs, *(str(Path(glob).resolve()) for glob in globs if Path(glob).exists())]


def pack_corpus(corpus: Sequence[Path]) -> Files:
    files = enumerate(corpus_files(corpus))
    return Files({f"{CORPUS}/{number}": path.read_bytes() for number, path in files})

"""The settings of a campaign."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class MutatorHost(NamedTuple):
    """Private: a program that runs a custom mutator."""

    name: Path
    command: Sequence[str]
    environment: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class FuzzOptions:
    max_time: float | None = None
    """In seconds, from the first execution."""
    max_execs: int | None = None
    seed: int = 0
    """0 picks one at random. With a seed and `max_execs`, a campaign repeats exactly."""
    timeout: int | None = None
    """Milliseconds of processor time for one run. By default it is calibrated."""
    depth: int = 8
    """The most messages that one run changes."""
    blackbox: bool = False
    faults: bool = False
    args: bool = False
    """Also mutate the arguments."""
    detect: Sequence[str] = ()
    """Detectors to turn on: "uninit", "injection", "traversal" or "all"."""
    mutator: Path | None = None
    """A shared library with AFL++'s interface for custom mutators."""
    only: Sequence[str] = ()
    ignore: Sequence[str] = ()
    cover: Sequence[str] = ()
    process: Sequence[str] = ()
    dictionaries: Sequence[Path] = ()
    snapshot: str = "restore"
    stop_on_crash: bool = False
    jobs: int = 1
    """How many processors fuzz."""
    corpus: Sequence[Path] = ()
    """Folders or files. Each file is tried as the content of the source that `only` picks."""
    max_len: int | None = None
    """The most bytes that a message grows to. By default twice its size, and 4 KB more."""
    dry_run: bool = False
    """Run the queue and the corpus, and stop."""
    verify: bool = False
    """Run each finding natively, in a sandbox, and store its verdict."""
    wait_for_coverage: bool = False
    """Start only once every module has its counters, instead of fuzzing meanwhile."""
    _may_persist: bool = False
    """Private: the program is a harness that can run one input after another."""
    _mutator_host: MutatorHost | None = None
    """Private: in place of `mutator`."""

    @property
    def is_repeatable(self) -> bool:
        return bool(self.seed and self.max_execs and self.jobs == 1)

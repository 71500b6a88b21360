"""-minimize_crash and -cleanse_crash: native runs of variants of a file that fails."""

import itertools
import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from envfuzz.engine import lifeline
from envfuzz.integrations.libfuzzer.artifacts import report, say
from envfuzz.integrations.libfuzzer.corpus import sha1
from envfuzz.integrations.libfuzzer.flags import Flags
from envfuzz.integrations.libfuzzer.harness import MUTATOR, Harness
from envfuzz.integrations.libfuzzer.native import Failure, Watch, run_files
from envfuzz.store.out import write_whole

# So many variants share a process, in which each gets a fork.
_BATCH = 32
# The harness's own mutator gets so many batches without success.
_MUTATOR_PATIENCE = 30
_TELLING = re.compile(rb"DEDUP_TOKEN: .*|SUMMARY: \w+Sanitizer: [\w-]+|Assertion .* failed")
_DOES_NOT_FAIL = 1


def reduce_crash(harness: Harness, path: Path, flags: Flags, scratch: Path) -> int:
    data = path.read_bytes()
    if not (failure := next(run_files(harness, [path], flags, Watch(is_quiet=True)), None)):
        say(f"ERROR: the input {path} did not crash")
        return _DOES_NOT_FAIL
    report(failure, flags)
    output = Path(
        flags.exact_artifact_path or f"{flags.artifact_prefix}minimized-from-{sha1(data)}"
    )
    reducer = _Reducer(harness, flags, scratch, _sign(failure), data, output)
    if flags.cleanse_crash:
        reducer.cleanse()
    else:
        reducer.minimize()
    say(f"CRASH_MIN: {len(reducer.best)} of {len(data)} bytes written to {output}")
    return 0


def _sign(failure: Failure) -> object:
    return failure.kind, failure.summary, _TELLING.findall(failure.output)


class _Reducer:
    """The output always holds the best so far, so an interrupt loses nothing."""

    def __init__(
        self, harness: Harness, flags: Flags, scratch: Path, sign: object, data: bytes, output: Path
    ) -> None:
        self._harness, self._flags, self._sign, self._output = harness, flags, sign, output
        self._paths = [scratch / str(number) for number in range(_BATCH)]
        self._deadline = time.monotonic() + (flags.max_total_time or float("inf"))
        self._runs_left = flags.runs if flags.runs > 0 else float("inf")
        self._keep(data)

    def _keep(self, data: bytes) -> None:
        self.best = data
        write_whole(self._output, data)

    def _first_to_fail(self, variants: Iterable[bytes]) -> int | None:
        """Keeps it, and returns its index."""
        left = iter(variants)
        for start in itertools.count(0, _BATCH):
            if self._runs_left <= 0 or time.monotonic() > self._deadline:
                break
            if not (batch := list(itertools.islice(left, _BATCH))):
                break
            for path, data in zip(self._paths, batch, strict=False):
                path.write_bytes(data)
            paths = self._paths[: len(batch)]
            for failure in run_files(self._harness, paths, self._flags, Watch(is_quiet=True)):
                if _sign(failure) == self._sign:
                    self._runs_left -= (index := paths.index(failure.path)) + 1
                    self._keep(batch[index])
                    return start + index
            self._runs_left -= len(batch)
        return None

    def minimize(self) -> None:
        before = None
        while len(self.best) != before:
            before = len(self.best)
            for size in (1 << shift for shift in reversed(range(before.bit_length()))):
                self._erase_blocks(size)
            while (
                MUTATOR in self._harness.mutators
                and self._first_to_fail(self._mutated()) is not None
            ):
                pass

    def _erase_blocks(self, size: int) -> None:
        start = 0
        while True:
            data, starts = self.best, range(start, len(self.best), size)
            if (
                index := self._first_to_fail(data[:at] + data[at + size :] for at in starts)
            ) is None:
                return
            start = starts[index]

    def _mutated(self) -> Iterator[bytes]:
        """Shorter variants by the harness's mutator, which keeps their checksums and lengths."""
        paths = [path.with_suffix(".mutated") for path in self._paths]
        for number in range(_MUTATOR_PATIENCE):
            seed = str(self._flags.seed % 2**20 + number + _MUTATOR_PATIENCE * len(self.best))
            (source := paths[0].with_suffix(".best")).write_bytes(self.best)
            with lifeline.started(
                self._harness.command([source, *paths]),
                env=self._harness.environment | {"ENVFUZZ_DRIVER_SHORTEN": seed},
                stdin=subprocess.DEVNULL,
            ) as process:
                if process.wait():
                    return
            made = {path.read_bytes() for path in paths}
            yield from sorted(
                (d for d in made if 0 < len(d) < len(self.best)), key=lambda d: (len(d), d)
            )

    def cleanse(self) -> None:
        for blank in (b" ", b"\xff"):
            for size in (1 << shift for shift in reversed(range(len(self.best).bit_length()))):
                self._blank_blocks(size, blank)

    def _blank_blocks(self, size: int, blank: bytes) -> None:
        start = 0
        while True:
            data = self.best
            starts = [
                at for at in range(start, len(data), size) if data[at : at + size].strip(b" \xff")
            ]
            variants = (
                data[:at] + blank * len(data[at : at + size]) + data[at + size :] for at in starts
            )
            if (index := self._first_to_fail(variants)) is None:
                return
            start = starts[index] + size

"""The campaign on a harness. What it finds counts once the harness has failed on it for real."""

import contextlib
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

from envfuzz.campaign.dictionary import TOKEN_LIMIT, read_dictionary
from envfuzz.campaign.options import FuzzOptions, MutatorHost
from envfuzz.campaign.preparing import fuzz
from envfuzz.errors import BadFileError, CannotStartError
from envfuzz.integrations.libfuzzer.artifacts import is_fatal, report, say, write_artifact
from envfuzz.integrations.libfuzzer.corpus import Corpus
from envfuzz.integrations.libfuzzer.flags import INPUT_LIMIT, Flags
from envfuzz.integrations.libfuzzer.harness import MUTATOR, Harness
from envfuzz.integrations.libfuzzer.native import Failure, Watch, run_files
from envfuzz.integrations.libfuzzer.recording import options_for, record_harness
from envfuzz.messages import log
from envfuzz.store.out import FINDING_KINDS, Out
from envfuzz.store.patch import Patch, read_patch
from envfuzz.store.stats import Stats

# Seeds that are run before the snapshot, so that tables are built and files are seen only once.
_WARM_UPS = 8
# How often the harness is recorded again because of a fault that only the recording has.
_RERECORDINGS = 8
# Seconds past -max_total_time that confirming a finding may take.
_OVERTIME = 10
_RELOAD_SECONDS = 10
# As make_ascii in the driver.
_TO_ASCII = bytes(n if 32 <= n < 127 or 9 <= n <= 13 else 32 for n in [*range(128)] * 2)


class Search:
    def __init__(
        self, harness: Harness, corpus: Corpus, seeds: list[Path], out: Path, flags: Flags
    ) -> None:
        """The harness has passed each of the seeds, of which there is at least one."""
        self._harness, self._corpus, self._out, self._flags = harness, corpus, out, flags
        self._seeds = [_within_limit(path, corpus) for path in seeds]
        step = -len(seeds) // _WARM_UPS
        self._warm_ups = self._seeds[::step]
        self._recorded = self._seeds[0]
        self._extra_warm_ups: list[Path] = []
        self._examined: set[Path] = set()
        self._entries: deque[bytes] = deque()
        self._is_due_again = self._is_stopped = False
        self._next_reload = max(flags.reload, _RELOAD_SECONDS)
        self._dictionaries = [_short_tokens(Path(flags.dict), corpus)] if flags.dict else []
        self._deadline = float("inf")
        self._printed: tuple[int, int, int] | None = None
        self.status: int | None = None
        self.runs, self.seconds, self.edges = 0, 0.0, 0

    def run(self, runs: int | None) -> None:
        """Until a fatal finding, a limit or an interrupt."""
        flags = self._flags
        while True:
            self._record()
            left = flags.max_total_time - self.seconds if flags.max_total_time else None
            self._deadline = time.monotonic() + left if left else float("inf")
            max_execs = runs - self.runs if runs else None
            options = replace(self._options(), max_time=left, max_execs=max_execs)
            stats = fuzz(
                self._harness.caller, self._out, options, self._on_stats, self._on_entry
            ).stats
            self.runs, self.edges = self.runs + stats["execs"], stats["edges"]
            self.seconds += stats["seconds"]
            self._examine_news()
            is_spent = bool(runs and self.runs >= runs) or bool(left and stats["seconds"] >= left)
            if self.status is not None or is_spent or self._is_stopped or not self._is_due_again:
                return

    def _record(self) -> None:
        self._examined, self._is_due_again = set(), False
        data, rest = self._recorded.read_bytes(), (self._out, self._flags)
        if self._warm_ups:
            with contextlib.suppress(CannotStartError):
                return record_harness(
                    self._harness, self._warm_ups + self._extra_warm_ups, data, *rest
                )
        # The harness cannot be run twice in a process, so each run has to be its first.
        self._warm_ups = []
        data = self._extra_warm_ups[-1].read_bytes() if self._extra_warm_ups else data
        return record_harness(self._harness, [], data or self._recorded.read_bytes(), *rest)

    def _options(self) -> FuzzOptions:
        flags, harness = self._flags, self._harness
        return replace(
            options_for(self._harness, self._out),
            corpus=self._seeds + self._corpus.added + self._length_probes(),
            max_len=self._corpus.max_len,
            # Shadow memory and the sanitizer's allocator make restoring cost more than a run.
            _may_persist=self._harness.has_asan
            and bool(self._warm_ups)
            and not self._extra_warm_ups,
            seed=flags.seed,
            jobs=flags.fork or flags.workers or 1,
            dictionaries=self._dictionaries,
            _mutator_host=MutatorHost(harness.path, harness.command([]), harness.environment)
            if harness.mutators
            else None,
            stop_on_crash=not (flags.ignore_crashes or flags.ignore_ooms)
            and len(self._extra_warm_ups) < _RERECORDINGS,
        )

    def _length_probes(self) -> list[Path]:
        """Mutation grows inputs slowly, so these find what a harness does only with long ones."""
        longest = 0 if MUTATOR in self._harness.mutators else self._corpus.max_len
        lengths = {longest >> shift for shift in range(longest.bit_length())}
        return [self._corpus.stash(bytes(length)) for length in sorted(lengths)]

    def _on_entry(self, patch: Patch) -> None:
        self._entries.append(self._input_of(patch))

    def _input_of(self, patch: Patch) -> bytes:
        return patch.entries[0].data.translate(_TO_ASCII if self._flags.only_ascii else None)

    def _on_stats(self, stats: Stats) -> None:
        self._examine_news()
        if self.status is None:
            self._print_progress(stats)
        if self._flags.stop_file and Path(self._flags.stop_file).exists():
            self._is_stopped = True
        elif self._flags.reload and self.seconds + stats["seconds"] >= self._next_reload:
            self._reload()
        if self.status is not None or self._is_due_again or self._is_stopped:
            raise KeyboardInterrupt

    def _reload(self) -> None:
        """Taking up new seeds costs a restart, so it gets ever rarer."""
        if passed := self._passing(self._corpus.reload()):
            say(f"RELOAD {len(passed)} new files")
            self._seeds += passed
            self._is_due_again = True
        self._next_reload = 2 * self._next_reload if passed else self._next_reload + _RELOAD_SECONDS

    def _print_progress(self, stats: Stats) -> None:
        """As libFuzzer does: at new coverage, and whenever the number of runs has doubled."""
        runs, size = self.runs + stats["execs"], len(self._seeds) + len(self._corpus.added)
        last, now = self._printed, (stats["edges"], size, runs.bit_length())
        if self._flags.verbosity and now != last and stats["edges"]:
            event = "INITED" if not last else "NEW" if now[:2] != last[:2] else "pulse"
            rate = f"exec/s: {stats['execs_per_sec']:.0f}"
            say(f"#{runs}\t{event:6} cov: {stats['edges']} corp: {size} {rate}")
            self._printed = now

    def _examine_news(self) -> None:
        for kind in FINDING_KINDS:
            for path in Out(self._out).findings(kind):
                if path not in self._examined and self.status is None:
                    self._examine_finding(path, kind == "hang")
        # Only a real run shows a sleep, a deadlock, a leak or a call of _exit.
        entries = [self._entries.popleft() for _ in range(len(self._entries))]
        paths = [self._corpus.stash(data) for data in dict.fromkeys(entries) if data]
        for path in self._passing(paths):
            self._corpus.add(path.read_bytes())

    def _examine_finding(self, finding: Path, is_hang: bool) -> None:
        try:
            path = self._corpus.stash(self._input_of(read_patch(finding)))
        except BadFileError:
            # It has just been renamed, and comes up again under the new name.
            return
        self._examined.add(finding)
        if is_hang:
            log.info(f"an input is slow; seeing if it ends within -timeout={self._flags.timeout}")
        if self._passing([path]) and not is_hang:
            self._learn_from(path)

    def _passing(self, paths: list[Path]) -> list[Path]:
        """Runs them for real, and reports those that fail."""
        timeout = self._flags.timeout or None
        left = max(self._deadline - time.monotonic(), 0) + _OVERTIME
        if is_cut_short := left < (timeout or float("inf")):
            timeout = int(left)
        failed = set()
        for failure in run_files(self._harness, paths, self._flags, Watch(timeout=timeout)):
            failed.add(failure.path)
            is_undecided = failure.kind == "timeout" and is_cut_short
            if self.status is None:
                self._report(failure, is_undecided)
            if self.status is not None or is_undecided:
                paths = paths[: paths.index(failure.path)]
                break
        return [path for path in paths if path not in failed]

    def _report(self, failure: Failure, is_undecided: bool) -> None:
        flags, data = self._flags, failure.path.read_bytes()
        if is_undecided:
            log.warning("-max_total_time is up, and an input is still running")
            write_artifact("slow-unit", data, replace(flags, exact_artifact_path=""))
        else:
            status = report(failure, flags)
            write_artifact(failure.kind, data, flags)
            self.status = status if is_fatal(failure, flags) else None

    def _learn_from(self, path: Path) -> None:
        """The cause was a file that the recording lacks, or state left by the warm-up."""
        if len(self._extra_warm_ups) < _RERECORDINGS:
            log.info("a fault did not happen for real; recording the harness again with that input")
            self._extra_warm_ups.append(path)
            self._is_due_again = True
        else:
            log.warning("a fault did not happen for real, and is passed over")


def _within_limit(path: Path, corpus: Corpus) -> Path:
    is_long = path.stat().st_size > INPUT_LIMIT
    return corpus.stash(path.read_bytes()[:INPUT_LIMIT]) if is_long else path


def _short_tokens(dictionary: Path, corpus: Corpus) -> Path:
    """libFuzzer too leaves out those that are too long."""
    tokens = read_dictionary(dictionary, INPUT_LIMIT)
    if count := sum(len(token) > TOKEN_LIMIT for token in tokens):
        log.warning(f"{dictionary}: leaving out {count} of more than {TOKEN_LIMIT} bytes")
    lines = ("".join(f"\\x{byte:02x}" for byte in t) for t in tokens if len(t) <= TOKEN_LIMIT)
    return corpus.stash("".join(f'"{line}"\n' for line in lines).encode())

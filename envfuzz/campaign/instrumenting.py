"""Putting counters into the covered modules. Where that takes long, fuzzing starts meanwhile."""

import contextlib
from collections.abc import Collection, Sequence
from pathlib import Path

from envfuzz.engine.binaries import read_elf
from envfuzz.engine.cache import cache_folder
from envfuzz.engine.rewriting import Rewriting
from envfuzz.messages import log
from envfuzz.report.warnings import describe_rewrites
from envfuzz.world.recording import Recording
from rewriter.overlay import is_cached

# Less code than this takes a few seconds, and a short campaign should not spend those blind.
_WORTH_NOT_WAITING = 4 << 20
_WORTH_A_RESTART = 1 << 20
_PROGRESS_SECONDS = 5


class Instrumenting:
    def __init__(
        self,
        recording: Recording,
        modules: Sequence[str],
        checked: Collection[str],
        stack: contextlib.ExitStack,
    ) -> None:
        """The modules are rewritten in this order, until `stack` is closed."""
        binaries = {binary.path: binary for binary in recording.manifest.binaries}
        self._files = {path: str(binaries[path].location) for path in modules}
        self._sizes = {path: read_elf(binaries[path].location).code_size for path in modules}
        cache = cache_folder(recording.caller)
        requests = {
            p: (binaries[p].location, binaries[p].hooked, True, p in checked) for p in modules
        }
        missing = [path for path, request in requests.items() if not is_cached(request, cache)]
        self._rewriting = None
        if sum(self._sizes[path] for path in missing) >= _WORTH_NOT_WAITING:
            self._rewriting = stack.enter_context(Rewriting([requests[p] for p in missing], cache))
            log.info(describe_rewrites(self.waiting))
        self.in_use: list[str] = []

    @property
    def waiting(self) -> dict[str, float]:
        """How far the rewrite of each unfinished module has got, from 0 to 1."""
        files = self._rewriting.waiting if self._rewriting else {}
        return {Path(p).name: round(files[f], 2) for p, f in self._files.items() if f in files}

    def wait(self) -> None:
        while self._rewriting and not self._rewriting.has_ended.wait(_PROGRESS_SECONDS):
            if waiting := self.waiting:
                log.info(describe_rewrites(waiting))

    def _ready(self) -> list[str]:
        unready = {*self._rewriting.waiting, *self._rewriting.failed} if self._rewriting else ()
        return [path for path, file in self._files.items() if file not in unready]

    def take(self) -> list[str]:
        """The modules that a campaign can cover now."""
        self.in_use = self._ready()
        return self.in_use

    def has_more(self) -> bool:
        """Whether enough has become ready since then to start the runtime again for."""
        is_last, ready = not self.waiting, self._ready()
        before, now = (sum(self._sizes[path] for path in each) for each in (self.in_use, ready))
        return ready != self.in_use and (is_last or now >= max(2 * before, _WORTH_A_RESTART))

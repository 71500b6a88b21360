"""Whether a patch is run in its process alone, or in the whole tree that its changes can reach.

Alone, the relatives that were started earlier are answered from the recording. That is much faster,
but they neither get what the process now writes nor answer it.
"""

import functools
import os
from collections.abc import Callable

from envfuzz.engine import layout
from envfuzz.engine.runtime import Outcome, is_fault
from envfuzz.world.inputs import Changes, Input, Inputs
from envfuzz.world.process import Process

_TRIAL_MILLISECONDS = 10_000

_Run = Callable[[Changes, bool, int], Outcome | None]
"""Takes whether to run the tree, and a timeout. None if the replay fails."""


def is_in_tree(each: Input, process: Process) -> bool:
    """Whether a run from the process's tree start reads the message."""
    start, node = process.tree_start, each.node
    while node.outer:
        node = node.outer
    if not start or node in start.carried or node.kind == layout.NODE_VIRTUAL:
        return False
    return start.process is not process or each.message.snapshot_point > start.event


class Trees:
    def __init__(self, inputs: Inputs, run: _Run) -> None:
        self._inputs, self._run = inputs, run
        self.works = functools.cache(self._works)
        self._last: tuple[Changes, bool] | None = None

    def _works(self, world: int) -> bool:
        """Whether the model can run the unchanged tree, to the same end as was recorded."""
        start = self._inputs.processes[world].tree_start
        if not start or start.process.obstacle:
            return False
        outcome, end = self._run(Changes(world, {}), True, _TRIAL_MILLISECONDS), start.process.end
        if outcome and outcome.kind == layout.OUTCOME_EXIT:
            return not end or bool(end.number) or outcome.code == os.WEXITSTATUS(end.result << 8)
        return bool(outcome and outcome.kind in (layout.OUTCOME_IDLE, layout.OUTCOME_KILLED))

    def is_needed(self, changes: Changes, timeout_ms: int | None) -> bool:
        if not self._last or self._last[0] != changes:
            self._last = changes, self._try(changes, timeout_ms or _TRIAL_MILLISECONDS)
        return self._last[1]

    def _try(self, changes: Changes, timeout_ms: int) -> bool:
        process = self._inputs.processes[changes.world]
        start, every = process.tree_start, map(self._inputs.__getitem__, changes.data)
        if not start or not changes.data or not all(is_in_tree(each, process) for each in every):
            return False
        if not self.works(changes.world):
            return False
        # A fault that depends on no answer of a relative is as real alone.
        alone = None if start.is_fed_back else self._run(changes, False, timeout_ms)
        if alone and (is_fault(alone) or alone.kind == layout.OUTCOME_TIMEOUT):
            return False
        whole = self._run(changes, True, timeout_ms)
        return bool(whole and whole.kind != layout.OUTCOME_INCONCLUSIVE)

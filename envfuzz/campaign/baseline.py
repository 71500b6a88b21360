"""Checking the unchanged replay before fuzzing, so that a finding is the mutation's doing."""

from collections.abc import Collection

from envfuzz.errors import EnvfuzzError, ReplayError
from envfuzz.inputs import Changes, Inputs
from envfuzz.messages import log
from envfuzz.replayer import Replayer
from envfuzz.runtime import is_fault, signal_name
from envfuzz.world.process import Process


def sound_processes(
    replayer: Replayer, inputs: Inputs, wanted: Collection[Process]
) -> list[Process]:
    """Those that replay and do not crash. One that fails does not keep the others from fuzzing."""
    if not _problem(replayer, None):
        return list(wanted)
    problems = {
        process: _problem(replayer, Changes(world, {}))
        for world, process in enumerate(inputs.processes)
        if process in wanted
    }
    sound = [process for process, problem in problems.items() if not problem]
    if not sound:
        raise EnvfuzzError(f"cannot fuzz: {next(iter(problems.values()))}")
    for process, problem in problems.items():
        if problem:
            log.warning(f"process {process.number} is left alone: {problem}")
    return sound


def _problem(replayer: Replayer, changes: Changes | None) -> str | None:
    try:
        outcome = replayer.replay(changes)
    except ReplayError as error:
        return f"the unchanged replay fails: {error}"
    if is_fault(outcome):
        return (
            f"the program died of {signal_name(outcome.code)} when it was recorded, "
            "so a crash would say nothing of a mutation. Record a run that ends well"
        )
    return None

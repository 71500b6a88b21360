"""Checking the unchanged replay before fuzzing, so that a finding is the mutation's doing."""

from collections.abc import Collection, Mapping
from typing import Any

from envfuzz.engine.runtime import FAULTS, is_fault, signal_name
from envfuzz.errors import EnvfuzzError, ReplayError
from envfuzz.messages import log
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.process import Process
from envfuzz.world.replayer import Replayer

_CURE = "Record the new build with record --add, which keeps the queue"


def obstacles(processes: Collection[Process]) -> dict[Process, str]:
    """Those that a new build keeps from being fuzzed, with why."""
    problems = {each: why for each in processes if (why := each.obstacle or each.surprise)}
    if len(problems) == len(processes):
        raise EnvfuzzError(f"cannot fuzz: {next(iter(problems.values()))}. {_CURE}")
    for process, problem in problems.items():
        log.warning(f"process {process.number} is left alone: {problem}. {_CURE}")
    return problems


def check_baseline(
    replayer: Replayer, inputs: Inputs, wanted: Collection[Process]
) -> dict[Process, str]:
    """Those that crash or do not replay, with why. They do not keep the others from fuzzing."""
    has_crashed = any(process.end and process.end.number in FAULTS for process in wanted)
    is_one_replay = not any(p.log_start or p.is_rebuilt or p.obstacle for p in inputs.processes)
    if is_one_replay and not has_crashed and not _problem(replayer, None):
        return {}
    problems = {
        process: problem
        for world, process in enumerate(inputs.processes)
        if process in wanted and (problem := _problem(replayer, Changes(world, {})))
    }
    if len(problems) == len(wanted):
        raise EnvfuzzError(f"cannot fuzz: {next(iter(problems.values()))}")
    for process, problem in problems.items():
        log.warning(f"process {process.number} is left alone: {problem}")
    return problems


def left_alone(
    inputs: Inputs,
    chosen: Collection[Process],
    fuzzed: Collection[Process],
    problems: Mapping[Process, str],
) -> list[dict[str, Any]]:
    """As stats.json lists them."""
    reasons = dict.fromkeys(inputs.processes, "not chosen by --process or record --fork")
    reasons |= dict.fromkeys(chosen, "no source to mutate")
    reasons |= {process: problem.partition("\n")[0] for process, problem in problems.items()}
    return [
        {"process": process.number, "program": process.program, "reason": reason}
        for process, reason in reasons.items()
        if process not in fuzzed
    ]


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

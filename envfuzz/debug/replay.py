"""Replaying a recording, with or without patches."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.debug.filling import Comparer, filling_fields
from envfuzz.debug.inspection import HANG_MILLISECONDS
from envfuzz.engine import layout
from envfuzz.engine.runtime import Outcome
from envfuzz.engine.tables import Tables
from envfuzz.errors import BadFileError, ReplayError
from envfuzz.messages import counted, log, printable
from envfuzz.record.rebuilt import open_current
from envfuzz.world.inputs import Changes, Inputs
from envfuzz.world.listing import quoted
from envfuzz.world.programs import add_program
from envfuzz.world.recording import Recording, open_recording
from envfuzz.world.replayer import Replayer
from envfuzz.world.selection import choose_processes

# Under gdb, a run that is not known to hang gets this many times as long.
_DEBUG_PATIENCE = 10
_EXCERPT = 200


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    emulate: int | None = None
    """A mismatch is fatal (0), warns (1) or is emulated (2). By default 2 with a patch, else 0."""
    log: int = layout.VERBOSITY_OUTPUT
    """0: quiet; 1: the program's output; 2: also what each patch changed; 3: also each call."""
    hex: bool = False
    process: str | None = None
    """Replay this process alone: its number, or a glob for its program."""
    debug: bool = False
    """Run one process under gdb, on the caller's stdio. The exit status is then gdb's."""
    disagreements: bool = False
    """Show no output, but the calls that the model would answer otherwise. Status 1 if any."""


def replay(
    caller: Caller,
    patches: Sequence[Path] = (),
    out: Path = Path("out"),
    options: ReplayOptions | None = None,
) -> int:
    """Returns the program's exit status, 128+N for signal N. Several patches apply together."""
    options = options or ReplayOptions()
    recording, inputs = (
        open_current(caller, out) if patches else (open_recording(caller, out), None)
    )
    default = layout.EMULATION_SILENT if patches else layout.EMULATION_FATAL
    emulation = default if options.emulate is None else options.emulate
    is_alone = options.process or recording.manifest.follow in ("parent", "child")
    needs_model = patches or emulation or is_alone or options.debug or options.disagreements
    inputs = inputs or (Inputs(recording) if needs_model else None)
    changes = None
    if inputs and patches:
        changes = _combine(inputs, patches)
        if options.log >= layout.VERBOSITY_CHANGES:
            _show_changes(recording, inputs, changes, options.hex)
    elif inputs and is_alone:
        wanted = [options.process] if options.process else []
        process = choose_processes(
            [p for p in inputs.processes if not p.log_start], wanted, recording
        )[-1]
        changes = Changes(inputs.processes.index(process), {})
    fields: layout.PlanFields = {
        "emulation": emulation,
        "verbosity": 0 if options.disagreements else options.log,
        "lists_disagreements": options.disagreements,
        "hex": options.hex,
    }
    with Replayer(recording, inputs) as replayer:
        if options.debug:
            from envfuzz.debug.gdb.session import debug

            is_hang = any(path.parent.name == "hang" for path in patches)
            fields["timeout_ms"] = HANG_MILLISECONDS * (1 if is_hang else _DEBUG_PATIENCE)
            return debug(replayer, changes or Changes(0, {}), fields)
        difference = None
        if inputs and changes and changes.is_uninit:
            difference = Comparer(replayer, inputs).compare(changes)
            fields |= filling_fields(replayer, difference.byte) if difference else {}
        outcome = replayer.replay(changes, **fields)
        if difference:
            outcome = Outcome(
                layout.OUTCOME_SIGNAL, signal.SIGABRT, 0, 0, detector=layout.DETECTOR_UNINIT
            )
        while patches and add_program(recording, outcome.lacking):
            outcome = replayer.replay(changes, **fields)
    if options.disagreements:
        for text in replayer.disagreements:
            log.info(text)
        log.info(f"the model disagrees with {counted(len(replayer.disagreements), 'call')}")
        return bool(replayer.disagreements) * 1
    explain(outcome, recording.tables, is_wanted=bool(patches) and options.log > 0)
    return outcome.status


def _combine(inputs: Inputs, patches: Sequence[Path]) -> Changes:
    every = [inputs.load(path) for path in patches]
    if len({changes.world for changes in every}) > 1:
        raise BadFileError("these patches are for different processes: replay them one by one")
    data = {number: new for each in every for number, new in each.data.items()}
    expects_any_reply = any(each.expects_any_reply for each in every)
    return Changes(every[0].world, data, expects_any_reply, any(each.is_uninit for each in every))


def _show_changes(
    recording: Recording, inputs: Inputs, changes: Changes, hexadecimal: bool
) -> None:
    for number, new in sorted(changes.data.items()):
        old = inputs[number].message.data(recording.log)
        same = next(
            (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b),
            min(len(old), len(new)),
        )
        start = max(same - _EXCERPT // 10, 0)
        log.info(f"message #{number} from {inputs[number].node.name}, from byte {start}:")
        for sign, data in (("-", old), ("+", new)):
            more = "..." * (len(data) > start + _EXCERPT)
            log.info(f"  {sign} {quoted(data[start : start + _EXCERPT], hexadecimal)}{more}")


def explain(outcome: Outcome, tables: Tables, is_wanted: bool) -> None:
    if outcome.kind == layout.OUTCOME_INCONCLUSIVE:
        cause = "the recording does not show what the kernel would answer"
        if outcome.lacking:
            cause = f"the world lacks {printable(outcome.lacking)}. record --include can add it"
        raise ReplayError(
            f"the run is inconclusive: the program called {tables.call_name(outcome.code)}, "
            f"and {cause}"
        )
    if is_wanted and outcome.kind not in (layout.OUTCOME_EXIT, layout.OUTCOME_KILLED):
        log.info(f"the program {outcome.describe(tables)}")

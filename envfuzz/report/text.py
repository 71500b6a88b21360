"""Findings as lines for a terminal or a bug report."""

from collections.abc import Iterator, Sequence

import click

from envfuzz.messages import counted, printable
from envfuzz.report.diffs import InputDiff
from envfuzz.report.finding import Call, Finding
from envfuzz.store.schedule import SCHEDULE

_WIDEST_NAME = 40
_VERDICT_COLOURS = {"confirmed": "red", "untried": "yellow"}


def headline(finding: Finding) -> str:
    title, culprit = finding.kind, finding.culprit
    if culprit:
        title += f" in {culprit.function}" * bool(culprit.function) + f" at {culprit.where}"
    return printable(title)


def styled_verdict(native: str, reason: str) -> str:
    return (
        f"{click.style(native, fg=_VERDICT_COLOURS.get(native), bold=True)} ({printable(reason)})"
    )


def cause(finding: Finding) -> str:
    """The signal and the access."""
    access = finding.access and f"{finding.access.type} at {finding.access.address:#x}"
    return ", ".join(filter(None, [finding.signal, access]))


def remarks(call: Call) -> str:
    return " (inlined)" * call.inlined + " (guessed)" * call.guessed


def summary(diff: InputDiff) -> str:
    size = counted(diff.old_size, "byte")
    size += f", now {diff.new_size:,}" * (diff.new_size != diff.old_size)
    return f"message #{diff.message}, {size}; {diff.changed_bytes:,} changed"


def lines(finding: Finding) -> Iterator[str]:
    """With colours, which click.echo leaves out unless it writes to a terminal."""
    yield click.style(headline(finding), fg="red", bold=True)
    yield f"  native:  {styled_verdict(finding.native, finding.native_reason)}"
    facts = {
        "patch": [str(finding.patch)],
        "same": list(map(str, finding.duplicates)),
        "program": [finding.program],
        "signal": [cause(finding)] * bool(finding.signal),
        "message": finding.message.split("\n") if finding.message else [],
    }
    for label, values in facts.items():
        for index, value in enumerate(values):
            yield f"  {'' if index else label + ':':9}{printable(value)}"
    stacks = dict(each.titled_backtrace for each in finding.threads)
    stacks = stacks or {"backtrace": finding.backtrace, "freed": finding.freed}
    for label, calls in (stacks | {"allocated": finding.allocated}).items():
        if calls:
            yield f"  {label}:"
            yield from _stack(calls)
        if calls is finding.backtrace and finding.stack_is_overwritten:
            yield "    ... the rest of the stack is overwritten"
    for diff in finding.inputs:
        if diff.source == SCHEDULE:
            yield f"  changed: {SCHEDULE}"
            yield from (f"    {printable(each.text)}" for each in finding.switches)
        else:
            yield from _diff(diff)


def _stack(calls: Sequence[Call]) -> Iterator[str]:
    names = [printable(call.function or "??") for call in calls]
    width = max((len(name) for name in names if len(name) <= _WIDEST_NAME), default=0)
    for index, (call, name) in enumerate(zip(calls, names, strict=True)):
        if index and (gap := call.depth - calls[index - 1].depth - 1) > 0:
            yield f"    ... {counted(gap, 'frame')} of the same recursion"
        line = f"    #{call.depth:<2} {name:{width}}  {printable(call.where)}{remarks(call)}"
        yield click.style(line, dim=True) if call.library else line


def _diff(diff: InputDiff) -> Iterator[str]:
    yield f"  changed: {printable(diff.source)} ({summary(diff)})"
    for hunk in diff.hunks:
        yield f"    {hunk.where}:"
        for side, (sign, colour) in enumerate((("-", "red"), ("+", "green"))):
            texts = (
                piece.old if piece.old == piece.new else click.style(piece[side], colour, bold=True)
                for piece in hunk.pieces
            )
            yield f"    {click.style(sign, colour)} {''.join(texts)}"
    if diff.hunks_left_out:
        yield f"    ... and {counted(diff.hunks_left_out, 'more place')}"

"""The findings' part of the page."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from envfuzz.figures import counted
from envfuzz.report.markup import Content, tag
from envfuzz.triage.diffs import InputDiff
from envfuzz.triage.entries import Call, Finding
from envfuzz.triage.text import cause, remarks, summary

# With more findings than this, each is folded at first.
_MOST_UNFOLDED = 3


def _badge(finding: Finding) -> Element:
    severity = {None: "hang", "SIGABRT": "abort"}.get(finding.signal, "crash")
    return tag(f"span.badge.{severity}", finding.kind)


def findings_section(findings: Sequence[Finding], out: Path) -> Iterator[Element]:
    if not findings:
        yield tag("p.card.empty", "No crash, abort or hang has been found.")
    for number, finding in enumerate(findings, 1):
        culprit = finding.culprit
        title = tag(
            "summary",
            _badge(finding),
            tag(f"span.verdict.{finding.native}", finding.native),
            tag("code.function", culprit.function) if culprit and culprit.function else None,
            tag("code.quiet", Path(culprit.where).name) if culprit else None,
            tag("span.quiet.from", ", ".join(dict.fromkeys(d.source for d in finding.inputs))),
        )
        is_open = {"open": ""} if len(findings) <= _MOST_UNFOLDED or number == 1 else {}
        body = tag("div.body", *_details(finding, out))
        yield tag("details.card.finding", title, body, id=f"finding-{number}", **is_open)


def _lines(lines: Sequence[str]) -> Element:
    return tag("div.lines", *(tag("div", line) for line in lines))


def _details(finding: Finding, out: Path) -> Iterator[Content]:
    facts = {
        "Native": [f"{finding.native}: {finding.native_reason}"],
        "Program": [finding.program],
        "Signal": [cause(finding)] * bool(finding.signal),
        "Message": finding.message.split("\n") if finding.message else [],
        "Patch": [str(path) for path in (finding.patch, *finding.duplicates)],
    }
    pairs = ((tag("dt", name), tag("dd", _lines(lines))) for name, lines in facts.items() if lines)
    yield tag("dl", *(each for pair in pairs for each in pair))
    stacks = {"Backtrace": finding.backtrace, "Freed by": finding.freed}
    for name, calls in (stacks | {"Allocated by": finding.allocated}).items():
        if calls:
            yield tag("h3", name)
            yield tag("div.stack", *(each for call in calls for each in _call(call, finding)))
        if calls is finding.backtrace and finding.stack_is_overwritten:
            yield tag("p.quiet", "The rest of the stack is overwritten.")
    for diff in finding.inputs:
        yield from _diff(diff)
    if finding.stderr not in ([], facts["Message"]) and not finding.allocated:
        yield tag("h3", "The last on stderr")
        yield tag("div.block", _lines(finding.stderr))
    words = [*["--out", str(out)] * (out != Path("out")), str(finding.patch)]
    steps = ("verify", "minimize", "replay -d", "export --to repro")
    yield tag("h3", "Next")
    yield tag("div.block", _lines([f"env-fuzz {step} {shlex.join(words)}" for step in steps]))


def _call(call: Call, finding: Finding) -> Iterator[Element]:
    style = ".culprit" if call is finding.culprit else ".quiet" * call.library
    yield tag("span.quiet", f"#{call.depth}")
    yield tag(f"span{style}", call.function or "??")
    yield tag(f"span{style}", call.where + remarks(call))


def _diff(diff: InputDiff) -> Iterator[Element]:
    yield tag("h3", "Changed: ", tag("code", diff.source), " ", tag("span.quiet", summary(diff)))
    rows = []
    for hunk in diff.hunks:
        rows.append(tag("div.quiet", hunk.where))
        for side, (sign, mark) in enumerate((("- ", "del"), ("+ ", "ins"))):
            pieces = (p.old if p.old == p.new else tag(mark, p[side]) for p in hunk.pieces)
            rows.append(tag("div", tag("span.quiet", sign), *pieces))
    if diff.hunks_left_out:
        rows.append(tag("div.quiet", f"and {counted(diff.hunks_left_out, 'more place')}"))
    yield tag("div.block.lines", *rows)

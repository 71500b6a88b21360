"""The results of `check`, and the forms in which CI systems read them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import click

from envfuzz import __version__
from envfuzz.messages import printable
from envfuzz.report.finding import Call, Finding
from envfuzz.report.text import lines

FAILING, DIFFERENT, FIXED, NOT_REACHED = (
    "still failing",
    "failing differently",
    "fixed",
    "not reached",
)


@dataclass(frozen=True)
class Checked:
    path: Path
    state: str
    """ "still failing", "failing differently", "fixed" or "not reached"."""
    reason: str
    finding: Finding | None = None
    """The fault that it gives now."""

    @property
    def text(self) -> str:
        return printable(f"{self.state}: {self.reason}")


def junit(results: Sequence[Checked]) -> bytes:
    """A finding that is not reached is an error, and one that fails a failure."""
    counts = {
        "tests": str(len(results)),
        "failures": str(sum(bool(each.finding) for each in results)),
        "errors": str(sum(each.state == NOT_REACHED for each in results)),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(
        root, "testsuite", counts, name="env-fuzz check", skipped="0", time="0"
    )
    for each in results:
        case = ElementTree.SubElement(
            suite, "testcase", classname="env-fuzz", name=printable(str(each.path)), time="0"
        )
        if each.finding:
            failure = ElementTree.SubElement(
                case, "failure", message=each.text, type=printable(each.finding.kind)
            )
            failure.text = "\n".join(printable(click.unstyle(line)) for line in lines(each.finding))
        elif each.state == NOT_REACHED:
            ElementTree.SubElement(case, "error", message=each.text, type=NOT_REACHED)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def sarif(results: Sequence[Checked], root: Path) -> bytes:
    """Version 2.1.0. Paths below `root` are relative to it, as code scanning wants them."""
    failing = [(each, each.finding) for each in results if each.finding]
    unreached = [each for each in results if each.state == NOT_REACHED]
    rules = [{"id": kind} for kind in sorted({finding.kind for _, finding in failing})]
    notes = [{"level": "error", "message": _message(each)} for each in unreached]
    run = {
        "tool": {"driver": {"name": "env-fuzz", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not notes, "toolExecutionNotifications": notes}],
        "results": [_result(each, finding, root) for each, finding in failing],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return (
        json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2).encode()
        + b"\n"
    )


def _message(result: Checked) -> dict[str, str]:
    """In SARIF's text, brackets make a link and braces a placeholder."""
    text = f"{printable(str(result.path))}: {result.text}"
    return {"text": text.translate(str.maketrans({"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}))}


def _result(result: Checked, finding: Finding, root: Path) -> dict[str, Any]:
    frames = [{"location": _location(call, result.path, root)} for call in finding.backtrace]
    return {
        "ruleId": finding.kind,
        "level": "error",
        "message": _message(result),
        "locations": [_location(finding.culprit, result.path, root)],
        "stacks": [{"frames": frames}],
    }


def _location(call: Call | None, patch: Path, root: Path) -> dict[str, Any]:
    """Without a source line, the finding's own file stands in."""
    path = root / (call.file if call and call.file and call.line else patch)
    name = bytes(path.relative_to(root)) if path.is_relative_to(root) else None
    place: dict[str, Any] = {"artifactLocation": {"uri": quote(name) if name else path.as_uri()}}
    if call and call.file and call.line:
        place["region"] = {"startLine": call.line}
    names = (
        [{"name": printable(call.function), "kind": "function"}] if call and call.function else []
    )
    return {"physicalLocation": place, "logicalLocations": names}

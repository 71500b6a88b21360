"""Triaging every finding and writing the campaign's page."""

from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.errors import EnvfuzzError
from envfuzz.findings.session import open_session
from envfuzz.findings.triage import Describer
from envfuzz.report.page import render
from envfuzz.store.out import write_whole
from envfuzz.store.stats import read_stats

_START = b"<!DOCTYPE html>\n<!-- env-fuzz report -->\n"


def report(caller: Caller, out: Path = Path("out"), to: Path | None = None) -> Path:
    """Returns the page's path: `to`, or report.html in `out`. Only a report is ever replaced."""
    path = to or out / "report.html"
    if path.exists() and not _is_report(path):
        raise EnvfuzzError(f"{path} exists, and is not a report: choose another name with --to")
    with open_session(caller, out) as session:
        stats, findings = read_stats(session.out), Describer(session).describe_all()
        page = render(session.out, session.recording.manifest.command, stats, findings)
    write_whole(path, _START + page.encode())
    return path


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_START)) in (_START, b"")

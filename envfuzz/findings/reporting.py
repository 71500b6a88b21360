"""Triaging every finding and writing the campaign's page."""

from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.coverage.lines import Coverage, measure, open_sources
from envfuzz.errors import EnvfuzzError, ReplayError
from envfuzz.findings.session import Session, open_session
from envfuzz.findings.triage import Describer
from envfuzz.messages import log
from envfuzz.report.page import render
from envfuzz.store.out import write_whole
from envfuzz.store.stats import read_stats

_START = b"<!DOCTYPE html>\n<!-- env-fuzz report -->\n"
_COVERAGE_SECONDS = 30


def report(caller: Caller, out: Path = Path("out"), to: Path | None = None) -> Path:
    """Returns the page's path: `to`, or report.html in `out`. Only a report is ever replaced."""
    path = to or out / "report.html"
    if path.exists() and not _is_report(path):
        raise EnvfuzzError(f"{path} exists, and is not a report: choose another name with --to")
    with open_session(caller, out) as session:
        stats, findings = read_stats(session.out), Describer(session).describe_all()
        command = session.recording.manifest.command
        page = render(session.out, command, stats, findings, _coverage(session))
    write_whole(path, _START + page.encode())
    return path


def _coverage(session: Session) -> Coverage | None:
    """None if no function could be named."""
    recording, inputs = session.recording, session.inputs
    modules = {
        path: each for path, each in open_sources(recording, inputs).items() if each.has_names
    }
    try:
        return (
            measure(recording, inputs, session.out, modules, _COVERAGE_SECONDS) if modules else None
        )
    except ReplayError as error:
        log.warning(f"the report has no source coverage: {error}")
        return None


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_START)) in (_START, b"")

"""The stored results as a table."""

from collections import Counter
from collections.abc import Iterator

from bench.campaign.running import Fault, Result


def _kinds(faults: list[Fault], verdict: str) -> str:
    counts = Counter(each["kind"] for each in faults if each["verdict"] == verdict)
    return ", ".join(f"{count} {kind}" for kind, count in counts.most_common())


def table(results: dict[str, Result]) -> Iterator[str]:
    verdicts = "confirmed", "not-reproduced", "untried"
    yield "| Program | Version | Runs | Edges | Confirmed | Not reproduced | Untried |"
    yield "|---" * 7 + "|"
    for name, result in results.items():
        cells = [name, result["version"], f"{result['runs']:,}", f"{result['edges']:,}"]
        yield f"| {' | '.join(cells + [_kinds(result['faults'], each) for each in verdicts])} |"
    totals = Counter(each["verdict"] for result in results.values() for each in result["faults"])
    yield f"| All | | | | {' | '.join(str(totals[each]) for each in verdicts)} |"

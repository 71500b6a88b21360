"""The stored results as a table."""

from collections import Counter
from collections.abc import Iterator

from bench.campaign.running import Fault, Result
from envfuzz.store.verdicts import CONFIRMED, NOT_REPRODUCED, UNTRIED

_VERDICTS = CONFIRMED, NOT_REPRODUCED, UNTRIED


def _kinds(faults: list[Fault], verdict: str) -> str:
    counts = Counter(each["kind"] for each in faults if each["verdict"] == verdict)
    return ", ".join(f"{count} {kind}" for kind, count in counts.most_common())


def _places(faults: list[Fault]) -> int:
    return len({each["place"] for each in faults if each["verdict"] == CONFIRMED})


def table(results: dict[str, Result]) -> Iterator[str]:
    yield "| Program | Version | Runs | Edges | Places | Confirmed | Not reproduced | Untried |"
    yield "|---" * 8 + "|"
    for name, result in results.items():
        cells = [name, result["version"], f"{result['runs']:,}", f"{result['edges']:,}"]
        cells += [
            str(_places(result["faults"])),
            *(_kinds(result["faults"], each) for each in _VERDICTS),
        ]
        yield f"| {' | '.join(cells)} |"
    faults = [each for result in results.values() for each in result["faults"]]
    counts = Counter(each["verdict"] for each in faults)
    totals = [_places(faults), *(counts[each] for each in _VERDICTS)]
    yield f"| All | | | | {' | '.join(map(str, totals))} |"

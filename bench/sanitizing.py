"""What `--sanitize` and AddressSanitizer cost, in executions a second."""

import statistics
import tempfile
from pathlib import Path

from bench.fuzzing import ENV_FUZZ, SEED, SOURCE, our_stats, run

SECONDS = 5
ROUNDS = 3

_JSON = b'{"name": "caf\\u00e9", "sizes": [1, 2.5e3, null], "more": {"ok": true}}'
_XML = b'<?xml version="1.0"?>\n<a x="1"><b>t &amp; u</b><!-- c --><![CDATA[d]]></a>\n'
_SQL = b"create table t(a, b); insert into t values (1, 'one'); select upper(b) from t order by a;"
# Each reads its input from stdin.
SUBJECTS = {
    "small parser": (["../plain"], SEED),
    "jq": (["jq", "."], _JSON),
    "xmllint": (["xmllint", "--format", "-"], _XML),
    "sqlite3": (["sqlite3"], _SQL),
}


def _recorded(parent: Path, stdin: bytes, *arguments: str) -> Path:
    folder = Path(tempfile.mkdtemp(dir=parent))
    run(folder, ENV_FUZZ, "record", *arguments, stdin=stdin)
    return folder


def _rates(*folders: Path) -> list[float]:
    options = "--only", "stdio://stdin", "--max-time", str(SECONDS)
    rounds = [
        [our_stats(folder, *options)["execs_per_sec"] for folder in folders] for _ in range(ROUNDS)
    ]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def measure() -> list[tuple[str, float, str]]:
    figures = []
    with tempfile.TemporaryDirectory() as scratch:
        parent = Path(scratch)
        run(parent, "gcc", "-O2", SOURCE, "-o", "plain")
        run(parent, "gcc", "-O2", "-fsanitize=address", SOURCE, "-o", "asan")
        for name, (command, stdin) in SUBJECTS.items():
            plain, checked = _rates(
                _recorded(parent, stdin, *command), _recorded(parent, stdin, "--sanitize", *command)
            )
            figures += [
                (f"{name}: runs a second", plain, ""),
                (f"{name}: with --sanitize, runs a second", checked, ""),
                (f"{name}: cost of --sanitize", plain / checked, "at most 3"),
            ]
        (rate,) = _rates(_recorded(parent, SEED, "../asan"))
    return [*figures, ("small parser: with -fsanitize=address, runs a second", rate, "")]

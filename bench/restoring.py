"""Executions a second on Debian programs: restoring memory beside forking for each run."""

import statistics
import tempfile
from pathlib import Path

from bench.fuzzing import ENV_FUZZ, our_stats, run

SECONDS = 10
JOBS = {
    "jq": (["."], b'{"name": "caf\\u00e9", "sizes": [1, 2.5e3, null], "more": {"ok": true}}'),
    "xmllint": (
        ["--format", "-"],
        b'<?xml version="1.0"?>\n<a x="1"><b>t &amp; u</b><!-- c --><![CDATA[d]]></a>\n',
    ),
    "sqlite3": (
        ["data.db"],
        b"create table t(a integer primary key, b text);\n"
        b"insert into t(b) values ('one'), ('two');\n"
        b"select a * 2, upper(b) from t where b like '%' order by b;\n",
    ),
}


def measure() -> list[tuple[str, float, str]]:
    figures, ratios = [], []
    for program, (arguments, seed) in JOBS.items():
        with tempfile.TemporaryDirectory() as name:
            run(Path(name), ENV_FUZZ, "record", program, *arguments, stdin=seed)
            restoring, forking = (
                our_stats(Path(name), f"--max-time={SECONDS}", f"--snapshot={way}")["execs_per_sec"]
                for way in ("restore", "fork")
            )
        ratios.append(restoring / forking)
        figures += [
            (f"{program}: restoring, runs a second", restoring, ""),
            (f"{program}: restoring / forking", ratios[-1], ""),
        ]
    mean = statistics.geometric_mean(ratios)
    return [*figures, ("geometric mean, restoring / forking", mean, "at least 3")]

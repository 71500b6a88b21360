"""Line coverage from a plain binary, against gcov."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz
from findings.ledger import build

from bench.depth import DUKTAPE, PARSERS
from envfuzz import api

pytestmark = pytest.mark.usefixtures("scratch")

SMALL = [Path(__file__).parents[2] / "bench/subjects/parser.c"], b"a=1;b=two;c=[3,4]\n"


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def lcov_lines():
    env_fuzz("coverage", "--lcov", "queue.info")
    lines = {}
    for row in Path("queue.info").read_text().splitlines():
        if row.startswith("SF:"):
            file = row[3:]
        elif row.startswith("DA:"):
            line, count = map(int, row[3:].split(","))
            lines[Path(file).name, line] = bool(count)
    return lines


def gcov_lines(sources):
    """Of native runs of the queue's inputs, in a build of its own."""
    env_fuzz("corpus", "--to", "seeds")
    run("gcc", "-O0", "--coverage", *sources, "-o", "counted")
    for seed in Path("seeds").iterdir():
        subprocess.run(["./counted"], input=seed.read_bytes(), capture_output=True, timeout=60)
    run("gcov", "--json-format", *Path().glob("*.gcda"), capture_output=True)
    reports = [json.loads(gzip.decompress(path.read_bytes())) for path in Path().glob("*.json.gz")]
    return {
        (Path(file["file"]).name, line["line_number"]): bool(line["count"])
        for report in reports
        for file in report["files"]
        for line in file["lines"]
    }


@pytest.mark.parametrize(
    "subject",
    [SMALL, PARSERS["stb_image"], pytest.param(PARSERS["Duktape"], marks=pytest.mark.sweep)],
    ids=["small", "stb_image", "Duktape"],
)
def test_agrees_with_gcov(subject):
    sources, seed = subject
    run("gcc", "-O0", "-g", *sources, "-o", "plain")
    env_fuzz("record", "./plain", input=seed, status=None)
    fuzz("--seed", 1, "--max-execs", 2000, "--only", "stdio://stdin", "--wait-for-coverage")
    ours, theirs = lcov_lines(), gcov_lines(sources)
    agreeing = sum(ours.get(line) == has_run for line, has_run in theirs.items())
    assert agreeing >= 0.95 * len(theirs) > 0


def test_separate_debug_file_and_none():
    build()
    run("objcopy", "--only-keep-debug", "ledger", "ledger.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=ledger.debug", "ledger")
    env_fuzz("record", "./ledger", input=b"total\n")
    assert b"ledger.c" in env_fuzz("coverage").stdout
    reached = {each.name: each.is_reached for each in api.coverage().functions}
    assert reached["main"] and not reached["divide"]
    Path("ledger.debug").unlink()
    result = env_fuzz("coverage")
    assert b"build with -g" in result.stderr and b"blocks" in result.stdout


def test_report_shows_what_is_not_reached():
    build()
    env_fuzz("record", "./ledger", input=b"total\n")
    env_fuzz("report")
    stuck, unreached = Path("out/report.html").read_text().split("Functions never reached")
    assert "<code>divide</code>" in unreached and "<code>main</code>" not in unreached
    assert "ledger.c:" in stuck.partition("Where the search is stuck")[2]


@pytest.mark.sweep
def test_queue_keeps_its_coverage_when_duktape_is_mended():
    """Debian's source, with two faults planted in its lexer."""
    shutil.copytree(DUKTAPE, "duktape")
    source = Path("duktape/duktape.c")
    anchor = "\tif (++lex_ctx->token_count >= lex_ctx->token_limit) {"
    planted = "\tif (DUK__L0() == 0x40) __builtin_trap();\n", "\tif (DUK__L0() == 0x23) abort();\n"
    text = source.read_text()
    assert anchor in text
    (script, *_), seed = PARSERS["Duktape"]

    def build_with(faults):
        source.write_text(text.replace(anchor, "".join(faults) + anchor, 1))
        run("gcc", "-O0", "-g", script, source, "-Iduktape", "-lm", "-o", "duk")

    build_with(planted)
    env_fuzz("record", "./duk", input=seed)
    fuzz("--seed", 1, "--max-execs", 20_000, "--wait-for-coverage")
    trap, aborted = next(Path("out/crash").glob("SIGILL*")), next(Path("out/abort").iterdir())
    before = sum(lcov_lines().values())
    build_with(planted[1:])
    env_fuzz("check", trap)
    env_fuzz("check", aborted, status=1)
    assert sum(lcov_lines().values()) >= 0.95 * before
    size = len(list(Path("out/queue").rglob("*.patch")))
    fuzz("--seed", 2, "--max-execs", 5000, "--wait-for-coverage")
    assert len(list(Path("out/queue").rglob("*.patch"))) > size

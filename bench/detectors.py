"""What `--detect all` finds in real programs, whether that is real, and what it costs."""

import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.fuzzing import ENV_FUZZ, our_stats, run

LONG_SECONDS = 300
SECONDS = 20
ROUNDS = 3
NGINX = """daemon off; master_process off; pid pid; error_log stderr; events {}
http { access_log off; server { listen 8080; root pages; autoindex on; } }
"""
SQL = b"create table t(a, b);\ninsert into t values (1, 'one');\nselect upper(b) from t;\n.dump\n"

Figures = Iterator[tuple[str, float, str]]


def _record(folder: Path, *arguments: str, stdin: bytes = b"") -> None:
    run(folder, ENV_FUZZ, "record", "--sanitize", *arguments, stdin=stdin)


def _write_site(folder: Path) -> list[str]:
    (folder / "pages").mkdir()
    (folder / "pages/index.html").write_text("hello\n")
    (folder / "nginx.conf").write_text(NGINX)
    folder.chmod(0o755)
    return ["/usr/sbin/nginx", "-p", ".", "-c", "nginx.conf"]


def _nginx(folder: Path) -> None:
    _record(folder, "--client", "curl -s localhost:8080/index.html", "--", *_write_site(folder))


def _curl(folder: Path) -> None:
    with subprocess.Popen(_write_site(folder), cwd=folder) as server:
        try:
            run(folder, "curl", "-s", "--retry", "9", "--retry-connrefused", "localhost:8080")
            _record(folder, "curl", "-sLOJ", "127.0.0.1:8080/index.html")
        finally:
            server.terminate()


def _redis(folder: Path) -> None:
    client = "redis-cli set a 1; redis-cli get a"
    _record(folder, "--client", client, "--", "redis-server", "--logfile", "log", "--save", "")


def _git(folder: Path) -> None:
    (folder / "notes").write_text("one\ntwo\n")
    identity = "-c", "user.name=a", "-c", "user.email=a@example.org"
    for words in (["init"], ["add", "notes"], [*identity, "commit", "-m", "first"]):
        run(folder, "git", *words)
    (folder / "notes").write_text("one\nthree\n")
    _record(folder, "git", "--no-pager", "diff", "HEAD")


SUBJECTS: dict[str, Callable[[Path], None]] = {
    "nginx": _nginx,
    "redis": _redis,
    "git": _git,
    "curl": _curl,
    "sqlite3": lambda folder: _record(folder, "sqlite3", "data.db", stdin=SQL),
}


def count_findings(name: str, folder: Path) -> Figures:
    our_stats(folder, "--detect", "all", "--max-time", str(LONG_SECONDS))
    subprocess.run([ENV_FUZZ, "verify"], cwd=folder, capture_output=True)
    shown = subprocess.run([ENV_FUZZ, "triage", "--json"], cwd=folder, capture_output=True)
    findings = json.loads(shown.stdout)["findings"]
    for kind in sorted({each["kind"] for each in findings}):
        yield f"{name}: {kind}", sum(each["kind"] == kind for each in findings), ""
    others = sum(each["native"] != "confirmed" for each in findings)
    yield f"{name}: findings that are not confirmed natively", others, "0"


def compare_speed(name: str, folder: Path) -> Figures:
    options = "--max-time", str(SECONDS), "--wait-for-coverage"
    rounds = [
        [our_stats(folder, *options, *more)["execs_per_sec"] for more in ([], ["--detect", "all"])]
        for _ in range(ROUNDS)
    ]
    plain, detecting = map(statistics.median, zip(*rounds, strict=True))
    yield f"{name}: runs a second", plain, ""
    yield f"{name}: with --detect all / without", detecting / plain, "at least 0.8"


def measure() -> Figures:
    for name, record in SUBJECTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            record(folder := Path(scratch))
            yield from compare_speed(name, folder)
            yield from count_findings(name, folder)

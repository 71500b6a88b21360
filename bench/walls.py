"""How far a campaign gets from one short session, through TLS, and with checksums on."""

import json
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.depth import SUBJECTS, png
from bench.fuzzing import ENV_FUZZ, our_stats, run
from envfuzz.store.out import Out
from envfuzz.store.patch import read_patch

SECONDS = 60
ROUNDS = 3
# Those of ngx_http_headers_in, which nginx has whatever modules it is built with.
NGINX_HEADERS = """Host Connection If-Modified-Since If-Unmodified-Since If-Match If-None-Match
User-Agent Referer Content-Length Content-Range Content-Type Range If-Range Transfer-Encoding TE
Expect Upgrade Accept-Encoding Via Authorization Keep-Alive Cookie"""
NGINX = """daemon off; master_process off; pid pid; error_log stderr; events {}
http { access_log off; server { listen 8080 %s; root .;
    ssl_certificate cert.pem; ssl_certificate_key key.pem; } }
"""
CERTIFICATE = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"

Figures = Iterator[tuple[str, float, str]]


def _edges(folder: Path, *options: str) -> int:
    stats = our_stats(folder, "--max-time", str(SECONDS), "--wait-for-coverage", *options)
    return int(stats["edges"])


def _share_in_queue(folder: Path, words: set[str], pattern: bytes) -> float:
    entries = (entry for path in Out(folder / "out").queue() for entry in read_patch(path).entries)
    found = {word.decode().lower() for each in entries for word in re.findall(pattern, each.data)}
    return len({word.lower() for word in words} & found) / len(words)


def _redis(folder: Path) -> Figures:
    server = ["redis-server", "--logfile", "log", "--save", ""]
    listing = "redis-cli --json command list >commands"
    run(folder, ENV_FUZZ, "record", "-o", "listing", "--client", listing, "--", *server)
    commands = {each for each in json.loads((folder / "commands").read_text()) if "|" not in each}
    run(folder, ENV_FUZZ, "record", "--client", "redis-cli set a 1; redis-cli get a", "--", *server)
    yield "redis: edges", _edges(folder), ""
    share = _share_in_queue(folder, commands, rb"(?m)^([\w:-]+)(?= |\r?$)")
    yield f"redis: share of its {len(commands)} commands in the queue", share, "at least 0.7"


def _nginx(folder: Path) -> Figures:
    run(folder, "openssl", *CERTIFICATE.split())
    (folder / "index.html").write_text("hello\n")
    server, edges = ["/usr/sbin/nginx", "-p", ".", "-c", "nginx.conf"], {}
    for scheme, setting in {"http": "", "https": "ssl"}.items():
        (folder / "nginx.conf").write_text(NGINX % setting)
        client = f"curl -ks {scheme}://localhost:8080/index.html"
        run(folder, ENV_FUZZ, "record", "--client", client, "--", *server)
        edges[scheme] = _edges(folder, "--cover", "nginx", "--only", "ip://*")
        yield f"nginx over {scheme}: edges", edges[scheme], ""
        share = _share_in_queue(folder, set(NGINX_HEADERS.split()), rb"\n([\w-]+):")
        yield f"nginx over {scheme}: share of its headers in the queue", share, "at least 0.7"
    yield "nginx: over TLS / in the clear", edges["https"] / edges["http"], "at least 0.9"


def _libpng(folder: Path) -> Figures:
    sources, edges = [SUBJECTS / "png_harness.c", SUBJECTS / "harness_main.c"], {}
    for state, flags in {"off": [], "on": ["-DCHECKS_SUMS"]}.items():
        subprocess.run(
            ["gcc", "-O2", *flags, *sources, "-lpng", "-o", "png"], cwd=folder, check=True
        )
        rounds = []
        for _ in range(ROUNDS):
            run(folder, ENV_FUZZ, "record", "./png", stdin=png())
            rounds.append(_edges(folder, "--cover", "libpng*"))
        edges[state] = statistics.median(rounds)
        yield f"libpng with checksums {state}: edges", edges[state], ""
    yield "libpng: checksums on / off", edges["on"] / edges["off"], "at least 0.9"


def measure() -> Figures:
    for part in (_redis, _nginx, _libpng):
        with tempfile.TemporaryDirectory() as scratch:
            yield from part(Path(scratch))

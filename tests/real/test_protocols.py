"""Real servers and clients, from one short session."""

import json
import re
import subprocess
import tarfile
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require
from findings.handmade import run_export, write_patch

from bench.walls import CERTIFICATE, NGINX, NGINX_HEADERS
from envfuzz.store.patch import read_patch

pytestmark = pytest.mark.usefixtures("scratch")


def words_in_queue(pattern):
    entries = (e for path in Path("out/queue").rglob("*.patch") for e in read_patch(path).entries)
    return {word.decode().lower() for each in entries for word in re.findall(pattern, each.data)}


def nginx_with_tls():
    subprocess.run([require("openssl"), *CERTIFICATE.split()], check=True, capture_output=True)
    Path("nginx.conf").write_text(NGINX % "ssl")
    Path("index.html").write_text("hello\n")
    return [require("nginx"), "-p", ".", "-c", "nginx.conf"]


def test_nginx_is_sent_its_headers_through_tls():
    env_fuzz("record", "--client", "curl -ks https://localhost:8080/", "--", *nginx_with_tls())
    fuzz("--seed", 1, "--max-execs", 30_000, "--cover", "nginx", "--only", "tls://*")
    assert words_in_queue(rb"\n([\w-]+):") >= set(NGINX_HEADERS.lower().split())


def test_curl_gets_a_changed_page_natively_too():
    server = " ".join(nginx_with_tls())
    get = "curl -s --retry 20 --retry-delay 1 --retry-connrefused --cacert cert.pem"
    with subprocess.Popen(server.split()) as nginx:
        try:
            subprocess.run(
                [*get.split(), "https://localhost:8080/"], check=True, capture_output=True
            )
            env_fuzz("record", "curl", "-s", "--cacert", "cert.pem", "https://localhost:8080/")
        finally:
            nginx.terminate()
    sources = json.loads(env_fuzz("show", "--json").stdout)["sources"]
    (source,) = (each for each in sources if each["name"].startswith("tls://"))
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nother\n"
    patch = write_patch("changed.patch", ((source["messages"][0], source["name"]), reply))
    assert env_fuzz("replay", patch).stdout == b"other\n"
    env_fuzz("export", patch, "--to", "exported")
    assert run_export("exported").stdout == b"other\n"


@pytest.mark.sweep
def test_redis_is_sent_its_commands():
    server = [require("redis-server"), "--logfile", "log", "--save", ""]
    env_fuzz("record", "--client", "redis-cli set a 1", "--", *server)
    fuzz("--seed", 1, "--max-execs", 20_000, "--cover", "redis*", "--only", "ip://*")
    assert words_in_queue(rb"\n(\w+)\r") >= {"hset", "zadd", "xadd", "eval", "subscribe", "geoadd"}


@pytest.mark.sweep
def test_tar_is_given_changed_headers_with_the_right_sum():
    Path("member").write_text("hello\n")
    with tarfile.open("a.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add("member")
    env_fuzz("record", require("tar"), "tvf", "a.tar")
    fuzz("--seed", 1, "--max-execs", 20_000, "--only", "a.tar")
    env_fuzz("corpus", "--to", "seeds")
    sums = set()
    for head in (path.read_bytes()[:512] for path in Path("seeds").iterdir()):
        total = sum(head[:148] + b" " * 8 + head[156:])
        sums |= {total} if head[148:154] == b"%06o" % total else set()
    assert len(sums) > 20

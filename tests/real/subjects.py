"""Debian programs, each recorded doing real work in the working directory.

Each function returns the recorded status and output, and the source that has to get mutated.
"""

import contextlib
import functools
import http.server
import os
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from driver import env_fuzz, require
from real.screens import record_in_terminal, type_into, x_server
from real.services import ask_dns, exchange, free_port, recording, wait_until

SUBJECTS = {}


def subject(function):
    SUBJECTS[function.__name__] = function
    return function


def with_file(name, text, *command):
    Path(name).write_text(text)
    return env_fuzz("record", require(command[0]), *command[1:]), str(Path(name).resolve())


@subject
def cat():
    return with_file("notes", "one\ttwo\n\n\nthree \x7f\n", "cat", "-A", "-n", "-s", "notes")


@subject
def jq():
    document = '{"name": "caf\\u00e9", "sizes": [1, 2.5e3, null], "more": {"ok": true}}'
    return with_file("data.json", document, "jq", ".", "data.json")


@subject
def xmllint():
    document = '<?xml version="1.0"?>\n<a x="1"><b>t &amp; u</b><!-- c --><![CDATA[d]]></a>\n'
    return with_file("page.xml", document, "xmllint", "--format", "page.xml")


@subject
def sqlite3():
    script = b"""create table t(a integer primary key, b text);
        insert into t(b) values ('one'), ('two'), (hex(randomblob(4)));
        select a * 2, upper(b), datetime('now') from t where b like '%' order by b;"""
    return env_fuzz("record", require("sqlite3"), "data.db", input=script), "stdio://stdin"


@subject
def dnsmasq():
    port = free_port()
    Path("dnsmasq.conf").write_text(
        f"port={port}\nlisten-address=127.0.0.1\nbind-interfaces\nno-resolv\nno-hosts\n"
        "address=/example.test/192.0.2.7\nlog-queries\n"
    )
    with recording(require("dnsmasq"), "-d", "-C", "dnsmasq.conf", port=port) as result:
        assert ask_dns(port, b"www.example.test").endswith(bytes([192, 0, 2, 7]))
        assert ask_dns(port, b"other.test")
    return result, f"ip://127.0.0.1:{port}"


@subject
def bind9():
    port = free_port()
    Path("example.zone").write_text(
        "$TTL 60\n@ SOA ns admin 1 60 60 60 60\n@ NS ns\nns A 192.0.2.1\nwww A 192.0.2.7\n"
    )
    Path("named.conf").write_text(
        f'options {{ directory "{os.getcwd()}"; pid-file none; session-keyfile none;\n'
        f"listen-on port {port} {{ 127.0.0.1; }}; listen-on-v6 {{ none; }};\n"
        "recursion no; dnssec-validation no; notify no; }; controls {};\n"
        'zone "example.test" { type primary; file "example.zone"; };\n'
    )
    with recording(require("named"), "-g", "-c", "named.conf", port=port) as result:
        wait_until(lambda: b" running\n" in Path("recorded.err").read_bytes())
        assert bytes([192, 0, 2, 7]) in ask_dns(port, b"www.example.test")
        assert ask_dns(port, b"other.test")
    return result, f"ip://127.0.0.1:{port}"


def fetch_pages(port):
    Path("index.html").write_text("<h1>Hello</h1>\n")
    request = b"GET /%s HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n"
    assert exchange(port, request % b"index.html?a=1")[0].startswith(b"HTTP/1.1 200")
    assert exchange(port, request % b"missing")[0].startswith(b"HTTP/1.1 404")


def fetch_pages_at_once(port):
    """So that several processes of a server get some."""
    requests = [b"GET /index.html?%d HTTP/1.0\r\n\r\n" % number for number in range(12)]
    with ThreadPoolExecutor(4) as clients:
        for (reply,) in clients.map(functools.partial(exchange, port), requests):
            assert reply.startswith(b"HTTP/1.1 200")


def not_as_root():
    """What to put before a command, so that it has our files and rights under another user id."""
    return [require("unshare"), "--map-user=65534", "--map-group=65534"] * (os.geteuid() == 0)


@subject
def lighttpd():
    port = free_port()
    Path("lighttpd.conf").write_text(
        f'server.document-root = "{os.getcwd()}"\nserver.bind = "127.0.0.1"\nserver.port = {port}\n'
    )
    with recording(require("lighttpd"), "-D", "-f", "lighttpd.conf", port=port) as result:
        fetch_pages(port)
    return result, f"ip://127.0.0.1:{port}"


def record_nginx(main="", http="", server=""):
    port, here = free_port(), os.getcwd()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    Path("nginx.conf").write_text(
        f"daemon off; pid nginx.pid; {'user root;' * (os.geteuid() == 0)} {main} events {{}}\n"
        f"error_log stderr notice; http {{ {''.join(f'{k}_temp_path temp; ' for k in kinds)}\n"
        f"access_log access.log; {http}\n"
        f"server {{ listen 127.0.0.1:{port}; root {here}; {server} }} }}\n"
    )
    command = require("nginx"), "-e", "stderr", "-p", here, "-c", "nginx.conf"
    with recording(*command, port=port) as result:
        fetch_pages(port)
        if main:
            fetch_pages_at_once(port)
    return result, f"ip://127.0.0.1:{port}"


@subject
def nginx():
    return record_nginx()


@subject
def nginx_workers():
    return record_nginx(
        "worker_processes 3;",
        "limit_req_zone $request_uri zone=pages:10m rate=1000r/s;\n"
        "limit_conn_zone $binary_remote_addr zone=clients:1m;",
        "limit_req zone=pages burst=100 nodelay; limit_conn clients 100;",
    )


@subject
def apache_prefork():
    """Its children share the scoreboard, and take a System V semaphore to accept."""
    port, here = free_port(), os.getcwd()
    modules = ("mpm_prefork", "authz_core", "status")
    Path("httpd.conf").write_text(
        "".join(f"LoadModule {m}_module /usr/lib/apache2/modules/mod_{m}.so\n" for m in modules)
        + f"ServerName localhost\nListen 127.0.0.1:{port}\nListen 127.0.0.2:{port}\n"
        f"DocumentRoot {here}\nPidFile httpd.pid\nErrorLog /dev/stderr\nMutex sysvsem\n"
        "StartServers 3\nMinSpareServers 1\n"
        "<Location /status>\nSetHandler server-status\n</Location>\n"
    )
    command = require("apache2"), "-d", here, "-f", "httpd.conf", "-D", "NO_DETACH"
    with recording(*command, port=port, prefix=not_as_root()) as result:
        fetch_pages(port)
        fetch_pages_at_once(port)
        assert b"Scoreboard" in exchange(port, b"GET /status?auto HTTP/1.0\r\n\r\n")[0]
    return result, f"ip://127.0.0.1:{port}"


@subject
def postgres():
    """With its default of 128 MB of shared buffers, and a query that has parallel workers."""
    port, folder = free_port(), Path(require("/usr/lib/postgresql/15/bin/postgres")).parent
    setup = folder / "initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "test", "data"
    subprocess.run([*not_as_root(), *setup], check=True, stdout=subprocess.DEVNULL)
    script = b"""create table t(a serial primary key, b text);
        insert into t(b) values ('one'), ('two'), (md5('three'));
        select a * 2, upper(b), '{"c": [1]}'::jsonb from t where b like '%o%' order by b;
        update t set b = b || '!' where a = 2;"""
    parallel = b"set force_parallel_mode = on; select count(*) from t;"
    command = folder / "postgres", "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", ""
    client = folder / "psql", "-XAt", "-h", "127.0.0.1", "-p", str(port), "postgres", "test"
    with recording(*command, port=port, prefix=not_as_root()) as result:
        wait_until(lambda: b"ready to accept" in Path("recorded.err").read_bytes())
        assert b"4|TWO" in subprocess.check_output(client, input=script)
        assert subprocess.check_output(client, input=parallel).endswith(b"3\n")
    return result, f"ip://127.0.0.1:{port}"


@subject
def redis_server():
    port = free_port()
    with recording(
        require("redis-server"), "--bind", "127.0.0.1", "--port", port, port=port
    ) as result:
        replies = exchange(
            port, b"SET a 41\r\n", b"INCR a\r\n", b"*3\r\n$5\r\nLPUSH\r\n$1\r\nl\r\n$1\r\nx\r\n"
        )
        assert replies == [b"+OK\r\n", b":42\r\n", b":1\r\n"]
    return result, f"ip://127.0.0.1:{port}"


@subject
def memcached():
    port, user = free_port(), ["-u", "root"] * (os.geteuid() == 0)
    with recording(require("memcached"), "-l", "127.0.0.1", "-p", port, *user, port=port) as result:
        assert exchange(port, b"set k 0 0 2\r\n41\r\n", b"incr k 1\r\n") == [
            b"STORED\r\n",
            b"42\r\n",
        ]
    return result, f"ip://127.0.0.1:{port}"


@contextlib.contextmanager
def web_server():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@subject
def curl():
    Path("index.html").write_text("<h1>Hello</h1>\n")
    with web_server() as port:
        address = f"http://127.0.0.1:{port}/index.html"
        return env_fuzz(
            "record", require("curl"), "-qsi", "--noproxy", "*", address
        ), f"ip://127.0.0.1:{port}"


@subject
def vim():
    Path("notes").write_text("first line\n")
    steps = [
        (b"first line", b"o"),
        (b"INSERT", b"second"),
        (b"second", b"\x1b:s/o/0/\r"),
        (b"0", b":wq\r"),
    ]
    result = record_in_terminal([require("vim"), "--clean", "notes"], steps)
    assert Path("notes").read_text() == "first line\nsec0nd\n"
    return result, "stdio://stdin"


@subject
def nano():
    Path("notes").write_text("first line\n")
    steps = [
        (b"first line", b"new "),
        (b"new", b"\x0f"),
        (b"File Name", b"\r"),
        (b"Wrote", b"\x18"),
    ]
    result = record_in_terminal([require("nano"), "notes"], steps)
    assert Path("notes").read_text() == "new first line\n"
    return result, "stdio://stdin"


@subject
def python3():
    script = """
import json, random, subprocess, threading
numbers, order = json.load(open("numbers.json")), []
threads = [threading.Thread(target=lambda n=n: order.append(sum(range(n % 9999)))) for n in numbers]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(order, random.random(), hash("a"), subprocess.check_output(["date", "+%N"]))
"""
    return with_file("numbers.json", "[3000, 20, 100, 7]", "python3", "-c", script)


@subject
def node():
    Path("sum.js").write_text(
        'const items = JSON.parse(require("fs").readFileSync(process.argv[2]));\n'
        "console.log(items.reduce((sum, item) => sum + item.size, 0));\n"
    )
    document = '[{"name": "a", "size": 2}, {"name": "b", "size": 1.5}]'
    return with_file("items.json", document, "node", "sum.js", "items.json")


@subject
def bash_pipeline():
    script = (
        'sort words | uniq -c | while read n w; do echo "$w=$n $RANDOM"; done; echo $(date +%N) >&2'
    )
    return with_file("words", "b\na\nc\na\n", "bash", "-c", script)


@subject
def gcc():
    source = "int twice(int x) { int unused; return x * 2; }\n"
    result = with_file("twice.c", source, "gcc", "-Wall", "-c", "twice.c")
    assert Path("twice.o").read_bytes().startswith(b"\x7fELF")
    return result


@subject
def git():
    command = [require("git"), "-c", "user.name=Test", "-c", "user.email=test@example.test"]
    Path("notes").write_text("one\n")
    for step in (["init", "-q"], ["add", "notes"], ["commit", "-qm", "First"]):
        subprocess.run([*command, *step], check=True)
    Path("notes").write_text("one\ntwo\n")
    return env_fuzz("record", *command, "commit", "-am", "Second"), str(Path("notes").resolve())


@subject
def xz():
    text = " ".join(map(str, random.Random(1).choices(range(1000), k=5000)))
    return with_file("numbers", text, "xz", "-T4", "-0", "--block-size=4096", "-c", "numbers")


@subject
def go():
    environment = os.environ | {"GOCACHE": str(Path("cache").resolve()), "GOPROXY": "off"}
    Path("out.programs").mkdir()
    command = [
        require("go"),
        "build",
        "-o",
        "out.programs/workers",
        Path(__file__).with_name("workers.go"),
    ]
    subprocess.run(command, env=environment, check=True)
    Path("numbers").write_text("1 2 3\n40 50\n600\n")
    return env_fuzz("record", "out.programs/workers", "numbers"), str(Path("numbers").resolve())


def calculate(program, window, keys, **settings):
    with x_server() as environment:
        options = {"env": environment | settings, "stop": None}
        with recording(require(program), **options) as result:
            type_into(environment, window, *keys)
        return result, "*/.X11-unix/*"


@subject
def xcalc():
    return calculate("xcalc", "Calculator", ["1", "2", "plus", "3", "equal", "q"])


@subject
def gnome_calculator():
    keys = ["1", "2", "plus", "3", "Return", "ctrl+q"]
    settings = {
        "GSK_RENDERER": "cairo",
        "DBUS_SESSION_BUS_ADDRESS": "disabled:",
        "GTK_A11Y": "none",
    }
    return calculate("gnome-calculator", "Calculator", keys, **settings)

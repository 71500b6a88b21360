"""Debian programs, each recorded doing real work in the working directory.

Each function returns the recorded status and output, and the source that has to get mutated.
"""

import os
from pathlib import Path

from driver import env_fuzz, require
from real.services import ask_dns, exchange, free_port, recording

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


def fetch_pages(port):
    Path("index.html").write_text("<h1>Hello</h1>\n")
    request = b"GET /%s HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n"
    assert exchange(port, request % b"index.html?a=1")[0].startswith(b"HTTP/1.1 200")
    assert exchange(port, request % b"missing")[0].startswith(b"HTTP/1.1 404")


@subject
def lighttpd():
    port = free_port()
    Path("lighttpd.conf").write_text(
        f'server.document-root = "{os.getcwd()}"\nserver.bind = "127.0.0.1"\nserver.port = {port}\n'
    )
    with recording(require("lighttpd"), "-D", "-f", "lighttpd.conf", port=port) as result:
        fetch_pages(port)
    return result, f"ip://127.0.0.1:{port}"

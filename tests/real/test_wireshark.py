"""tshark is the oracle for the capture file."""

import subprocess

import pytest
from driver import env_fuzz, require
from real.subjects import SUBJECTS

pytestmark = pytest.mark.usefixtures("scratch")


def fields(display_filter, *names, options=()):
    command = [require("tshark"), "-n", "-r", "out/RECORD.pcap.gz", "-Y", display_filter, *options]
    command += ["-T", "fields", *(f"-e{name}" for name in names)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_http_is_dissected():
    port = SUBJECTS["lighttpd"]()[1].rsplit(":", 1)[1]
    requests = fields("http.request", "tcp.dstport", "http.request.uri", "tcp.stream")
    assert [line.split("\t")[:2] for line in requests] == [
        [port, "/index.html?a=1"],
        [port, "/missing"],
    ]
    assert len({line.split("\t")[2] for line in requests}) == 2
    assert not fields("tcp.analysis.flags", "frame.number")


def test_dns_is_dissected():
    port = SUBJECTS["dnsmasq"]()[1].rsplit(":", 1)[1]
    answers = fields(
        "dns.a", "udp.srcport", "dns.qry.name", "dns.a", options=["-d", f"udp.port=={port},dns"]
    )
    assert answers == [f"{port}\twww.example.test\t192.0.2.7"]


def test_calls_are_readable_and_packets_fit():
    env_fuzz("record", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=2")
    assert any(
        'openat(AT_FDCWD, "/dev/urandom", 0, 0) = 3' in line
        for line in fields("syslog", "syslog.msg")
    )
    assert max(map(int, fields("frame", "frame.len"))) <= 262144
    assert sum(map(int, fields("tcp", "tcp.len"))) >= 4 << 20

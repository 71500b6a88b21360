"""A reply goes to the request that it belongs to, in the model and in an export."""

import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require, swept
from findings.handmade import messages, run_export, stdin_patches, triage, write_patch
from real.services import free_port, is_bound, wait_until

pytestmark = pytest.mark.usefixtures("scratch")

WORDS = b"apple fig banana kiwi\n"
OTHER_ORDER = b"kiwi apple apple banana kiwi fig "
QUICK = [
    "plain pipelines tcp",
    "decimal bytes unix",
    "little pipelines tcp",
    "counted pipelines unix",
    "random waits udp",
    "http reconnects tcp",
    "json waits pipes",
    "decimal waits tls",
]
OTHERS = [
    *(f"{each} waits tcp" for each in ("plain", "decimal", "big", "little", "counted", "numbered")),
    *(
        f"{each} pipelines unix"
        for each in ("decimal", "json", "big", "random", "http", "numbered")
    ),
    *(f"{each} bytes tcp" for each in ("http", "little", "counted")),
    *(f"{each} udp" for each in ("plain waits", "big pipelines", "random reconnects")),
    "big waits pair",
    "plain pipelines tls",
    "http bytes tls",
    "plain pipelines pipes",
    "decimal reconnects tcp",
]


@pytest.fixture
def record(compiled):
    def record_client(setting, words=WORDS):
        flags = ("-DTLS", "-lssl") if setting.endswith("tls") else ()
        if flags:
            command = "req -x509 -newkey rsa:2048 -nodes -subj /CN=a -keyout key.pem -out cert.pem"
            subprocess.run([require("openssl"), *command.split()], check=True, capture_output=True)
        command = [compiled("world/dialogues/lookup.c", *flags), *setting.split()]
        if setting.startswith("counted"):
            words = words.replace(b"fig", b"!one !three fig")
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                env_fuzz("record", *command, int(server.stdout.readline()) or 1, input=words)
            finally:
                server.kill()
        Path("socket").unlink(missing_ok=True)

    return record_client


@pytest.mark.parametrize("setting", swept(QUICK + OTHERS, but=QUICK))
def test_requests_in_another_order_and_unknown_ones(record, setting):
    record(setting)
    notes = b"!two " * setting.startswith("counted")
    other, fewer = stdin_patches(notes + OTHER_ORDER, b"apple fig")
    assert env_fuzz("replay", other).stdout == OTHER_ORDER
    assert env_fuzz("replay", fewer).stdout == b"apple fig "
    runs = 100 if setting.endswith(("tls", "pipes", "pair")) else 2000
    stats = fuzz("--seed", 1, "--max-execs", runs, "--only", "stdin", "--process", 0, "--blackbox")
    assert stats["aborts"] == stats["crashes"] == stats["unconfirmed"] == stats["inconclusive"] == 0


@pytest.mark.parametrize("setting", ["plain pipelines tcp", "counted waits unix"])
def test_unknown_request_gets_neither_a_reply_nor_a_hang_up(record, setting):
    record(setting)
    result = env_fuzz("replay", *stdin_patches(b"fig figs apple"), status=None)
    assert result.stdout == b"fig "
    assert b"waits for more input" in result.stderr


EXPORTED = [
    "decimal pipelines tcp",
    "random reconnects udp",
    "counted waits unix",
    "http reconnects tcp",
    "json pipelines tls",
]


@pytest.mark.parametrize("setting", swept(EXPORTED, but=EXPORTED[:2]))
def test_export_serves_what_the_model_served(record, setting):
    record(setting)
    for patch, words in zip(stdin_patches(OTHER_ORDER, WORDS), (OTHER_ORDER, WORDS), strict=True):
        env_fuzz("export", patch, "--to", f"{patch}.export")
        result = run_export(f"{patch}.export")
        assert (result.returncode, result.stdout.split()) == (0, words.split()), result.stderr


def test_changed_reply_follows_its_request(record):
    record("decimal waits tcp")
    changes = (
        (messages("stdin")[0], b"kiwi fig apple"),
        (messages("ip://")[0], b"7 OK 0000000000 apple\n"),
    )
    patch = write_patch("found.patch", *changes)
    assert env_fuzz("replay", patch, status=128 + 6).stdout == b"kiwi fig "
    env_fuzz("verify", patch)


def test_wrong_reply_is_a_change_of_the_peer(record):
    record("plain waits tcp")
    fuzz("--seed", 1, "--max-execs", 5000, "--blackbox")
    findings = triage()
    assert findings
    for patch in Path("out/abort").iterdir():
        assert b"ip://127.0.0.1" in patch.read_bytes()
    env_fuzz("verify")


def test_finding_of_an_earlier_release_gets_the_replies_in_their_order(record):
    record("plain waits tcp")
    (patch,) = map(Path, stdin_patches(b"fig apple"))
    entries = patch.read_bytes()
    patch.write_bytes(entries + b"ENVFUZZ version=2 fault=ABORT%20in%20check\n")
    env_fuzz("replay", patch, status=128 + 6)
    env_fuzz("verify", patch)
    patch.write_bytes(entries + b"ENVFUZZ version=2 replies=matched fault=ABORT%20in%20check\n")
    assert env_fuzz("replay", patch).stdout == b"fig apple "


def test_name_lookups_of_the_c_library(compiled):
    port = free_port()
    command = [require("dnsmasq"), "-dzRh", "-C", "/dev/null", "-a", "127.0.0.1", "-p", str(port)]
    command += ["-A", "/a.test/192.0.2.1", "-A", "/b.test/192.0.2.2"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_bound(port))
            env_fuzz("record", compiled("world/dialogues/resolves.c"), port, input=b"a.test b.test")
        finally:
            server.kill()
    again, unknown = stdin_patches(b"b.test b.test a.test", b"c.test a.test")
    assert env_fuzz("replay", unknown).stdout == b"none 192.0.2.1 "
    env_fuzz("export", again, "--to", "exported")
    addresses = b"192.0.2.2 192.0.2.2 192.0.2.1 "
    assert env_fuzz("replay", again).stdout == run_export("exported").stdout == addresses

"""What comes over TLS is mutated in the clear, and an export speaks TLS."""

import json
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from driver import ENV_FUZZ, env_fuzz, fuzz, require, swept
from findings.handmade import run_export, write_patch

SEARCH = ("--seed", 1, "--max-execs", 200_000, "--stop-on-crash", "--cover", "secure")
OPENSSL, GNUTLS = ("-lssl",), ("-DGNUTLS", "-lgnutls")


@pytest.fixture(autouse=True)
def certificate(scratch):
    command = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    subprocess.run([require("openssl"), *command.split()], check=True, capture_output=True)


def converse(connection, *lines):
    with connection:
        for line in lines:
            connection.sendall(line)
            assert connection.recv(3) == b"OK\n"


def record_server(program, version=ssl.TLSVersion.TLSv1_3):
    context = ssl.create_default_context(cafile="cert.pem")
    context.maximum_version = version
    with subprocess.Popen(
        [ENV_FUZZ, "record", program, "cert.pem"], stdout=subprocess.PIPE
    ) as server:
        port = int(server.stdout.readline())
        for lines in [b"hello\n", b"list all\n"], [b"hello\n"]:
            raw = socket.create_connection(("127.0.0.1", port))
            converse(context.wrap_socket(raw, server_hostname="localhost"), *lines)
        server.stdout.read()
    assert server.returncode == 0
    return port


def find_and_export():
    stats = fuzz(*SEARCH, status=1)
    assert [name[:6] for name in stats["main_sources"]] == ["tls://"]
    (patch,) = Path("out/crash").iterdir()
    assert b"drop everything" in patch.read_bytes()
    env_fuzz("export", patch, "--to", "exported")
    assert run_export("exported").returncode == 128 + 11
    return patch


@pytest.mark.parametrize("flags", [OPENSSL, GNUTLS], ids=["OpenSSL", "GnuTLS"])
def test_fault_in_a_server(compiled, flags):
    record_server(compiled("runtime/decoded/secure.c", *flags))
    find_and_export()
    env_fuzz("verify")


def test_fault_in_a_client_that_checks_the_certificate(compiled):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("cert.pem", "key.pem")
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(20)
        serving = pool.submit(
            lambda: converse(
                context.wrap_socket(listener.accept()[0], server_side=True), b"hello\n"
            )
        )
        program = compiled("runtime/decoded/secure.c", *OPENSSL)
        env_fuzz("record", program, "cert.pem", listener.getsockname()[1])
        serving.result()
    find_and_export()


@pytest.mark.parametrize("size", swept([1, 4, 100], but=[4]))
def test_changed_messages_of_any_size_reach_the_program(compiled, size):
    shutil.copy(compiled("runtime/decoded/secure.c", *OPENSSL, f"-DREAD_SIZE={size}"), "secure")
    port = record_server("./secure", ssl.TLSVersion.TLSv1_2)
    name = f"tls://127.0.0.1:{port}"
    shown = json.loads(env_fuzz("show", "--json").stdout)["sources"]
    first, second, third = next(each["messages"] for each in shown if each["name"] == name)
    long = b"x" * 150
    changes = [(first, b"a\n" + long + b"\n"), (second, b""), (third, b"b\n")]
    patch = write_patch("changed.patch", *(((number, name), data) for number, data in changes))
    expected = b"%d\ngot a\ngot %s\ngot b\n" % (port, long)
    assert env_fuzz("replay", patch).stdout == expected
    shutil.copy(compiled("runtime/decoded/secure.c", *OPENSSL, "-DREAD_SIZE=50", "-O2"), "secure")
    assert env_fuzz("replay", patch).stdout == expected

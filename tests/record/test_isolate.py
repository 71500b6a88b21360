"""`record --isolate` and `--client`, and the hosts that a recording names."""

import socket
import sys
import tempfile
from pathlib import Path

import pytest
from driver import env_fuzz

pytestmark = pytest.mark.usefixtures("scratch")

# It sleeps between its two sockets, and says what it is sent.
SERVER = """
import socket, sys, time
family, kind, address = eval(sys.argv[1])
server = socket.socket(family, kind)
time.sleep(0.3)
server.bind(address)
if kind == socket.SOCK_STREAM:
    server.listen()
while True:
    print((server.accept()[0] if kind == socket.SOCK_STREAM else server).recv(9), flush=True)
"""
CLIENT = """
import socket, sys
family, kind, address = eval(sys.argv[1])
client = socket.socket(family, kind)
client.connect(address)
client.send(b"hello")
"""
# Addresses for documentation, and there is no route to them here.
REACHES = """
import socket
socket.socket().connect_ex(("192.0.2.7", 443))
socket.socket().connect_ex(("127.0.0.1", 9))
query = b"id\\1\\0\\0\\1" + bytes(6) + b"\\5rates\\4test\\0\\0\\1\\0\\1"
socket.socket(type=socket.SOCK_DGRAM).sendto(query, ("127.0.0.1", 53))
try:
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"", ("198.51.100.1", 123))
except OSError:
    pass
"""


def test_only_writes_to_the_working_directory_last():
    with (
        tempfile.NamedTemporaryFile("w+", dir="/var/tmp") as outside,
        tempfile.NamedTemporaryFile("w+", dir="/tmp") as unnamed,
        socket.create_server(("127.0.0.1", 0)),
    ):
        Path("names").write_text(f"{outside.name} {unnamed.name}")
        script = """read a b <names; test -e $b && exit 1
            echo 1 >$a; echo 2 >$b; echo 3 >../beside; echo 4 >own; cat $a $b ../beside own
            tail -n +2 /proc/net/tcp"""
        assert env_fuzz("record", "--isolate", "sh", "-c", script).stdout == b"1\n2\n3\n4\n"
        assert outside.read() == unnamed.read() == ""
    assert not Path("../beside").exists()
    assert Path("own").read_text() == "4\n"
    assert env_fuzz("replay").stdout == b"1\n2\n3\n4\n"


@pytest.mark.parametrize(
    ("place", "starter"),
    [
        ("2, 1, ('127.0.0.1', 7001)", []),
        ("2, 2, ('127.0.0.1', 7001)", ["sh", "-c", '"$@"; :', "-"]),
        ("1, 1, '/tmp/socket'", ["setsid", "--fork"]),
    ],
)
def test_client(place, starter):
    Path("client.py").write_text(CLIENT)
    client = f'{sys.executable} -S client.py "{place}"'
    server = [*starter, sys.executable, "-S", "-c", SERVER, place]
    assert env_fuzz("record", "--isolate", "--client", client, *server).stdout == b"b'hello'\n"
    assert env_fuzz("replay", status=None).stdout == b"b'hello'\n"


def test_client_that_fails_or_has_no_server():
    server = sys.executable, "-S", "-c", SERVER, "1, 1, 'socket'"
    assert b"status 3" in env_fuzz("record", "--client", "exit 3", *server, status=3).stderr
    said = env_fuzz("record", "--client", "touch ran", "echo", "bye", status=125).stderr
    assert b"ended before it listened" in said
    assert not Path("ran").exists()
    assert env_fuzz("replay").stdout == b"bye\n"


def test_outside_hosts_are_named():
    said = env_fuzz("record", "--isolate", sys.executable, "-S", "-c", REACHES).stderr.decode()
    assert "tried to reach 192.0.2.7:443, rates.test, 198.51.100.1:123;" in said
    assert not env_fuzz("record", "-o", "quiet", "true").stderr

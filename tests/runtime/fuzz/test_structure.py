"""Keywords, length prefixes, records and inserted messages, with no grammar."""

from pathlib import Path

import pytest
from driver import env_fuzz, fuzz
from runtime.fuzz.clients import record_server

pytestmark = pytest.mark.usefixtures("scratch")

SEARCH = ("--seed", 1, "--max-execs", 100_000, "--stop-on-crash")
WORDS = (b"put", b"key", b"value")
IN_TEXT = b"*3\r\n" + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in WORDS)
IN_BINARY = b"".join(b"\1" + len(word).to_bytes(2, "big") + word for word in WORDS)


@pytest.mark.parametrize("flags, request_", [((), IN_TEXT), (("-DBINARY", "-no-pie"), IN_BINARY)])
def test_hashed_keyword_with_one_more_record(compiled, flags, request_):
    record_server([compiled("runtime/fuzz/protocol.c", *flags)], [request_])
    fuzz(*SEARCH, status=1)
    assert b"defragment" in next(Path("out/crash").iterdir()).read_bytes()
    queue = b"".join(path.read_bytes() for path in Path("out/queue").rglob("*.patch"))
    assert all(word in queue for word in (b"get", b"count", b"expire", b"quit"))


def test_message_that_the_session_did_not_have(compiled):
    record_server([compiled("runtime/fuzz/protocol.c", "-DTHIRD_REQUEST")], [IN_TEXT, IN_TEXT])
    fuzz(*SEARCH, status=1)
    assert b"src=inserted://ip://" in next(Path("out/crash").iterdir()).read_bytes()
    env_fuzz("verify")

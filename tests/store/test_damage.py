"""Seeded properties: what is written reads back, and a damaged file either works or is refused by
name. Nothing else is ever raised."""

import contextlib
import gzip
import itertools
import random
from pathlib import Path

import pytest
from driver import env_fuzz
from store.damage import damaged, damaged_logs

from envfuzz import api
from envfuzz.caller import python_caller
from envfuzz.campaign.dictionary import read_dictionary
from envfuzz.engine import NATIVE
from envfuzz.engine.tables import load_tables
from envfuzz.report.contents import Contents
from envfuzz.store.patch import Entry, Patch, read_patch

pytestmark = pytest.mark.usefixtures("scratch")

RECORDING = Path("out/RECORD.pcap.gz")


@pytest.fixture
def generator():
    return random.Random(1)


def is_refused(read, path):
    try:
        read()
    except api.BadFileError as error:
        assert path.name in str(error)
        return True
    return False


def refusals(path, read, generator, count):
    whole, refused = path.read_bytes(), 0
    for _ in range(count):
        path.write_bytes(damaged(whole, generator))
        refused += is_refused(read, path)
    return refused


def any_patch(generator):
    pieces = [b"\n", b"\r\n", b"\0", b"\xff", b"ENVFUZZ version=9\n", b"PATCH id=#1 len=", b"a"]
    sources = ["/a b", "/x data=\n", "/100%", "/caf\xe9", "/\udcff", "ip6://[::1]:80"]
    entries = (
        Entry(
            generator.randrange(2**32),
            generator.randrange(2**16),
            generator.choice(sources),
            b"".join(generator.choices(pieces, k=generator.randrange(6))),
        )
        for _ in range(generator.randint(1, 4))
    )
    return Patch(tuple(entries), generator.randbytes(8).hex())


def test_patches(generator):
    path, refused = Path("some.patch"), 0
    for patch in (any_patch(generator) for _ in range(200)):
        path.write_bytes(patch.encode())
        assert read_patch(path) == patch
        refused += refusals(path, lambda: read_patch(path), generator, 10)
    assert refused > 500


def test_dictionaries(generator):
    path = Path("words.dict")
    tokens = [generator.randbytes(generator.randint(1, 9)) for _ in range(30)]
    lines = ['w="' + "".join(f"\\x{byte:02x}" for byte in token) + '"' for token in tokens]
    for start, gap, end in itertools.product(("", "\ufeff"), ("", "\t"), ("\n", "\r\n", "\n\n")):
        text = "".join(gap + line.replace("=", f"{gap}={gap}") + gap + end for line in lines)
        path.write_bytes((start + text).encode())
        assert read_dictionary(path) == tokens
    path.write_text("\n".join(lines).upper())
    assert read_dictionary(path) == tokens
    assert refusals(path, lambda: read_dictionary(path), generator, 500) > 100


@pytest.mark.parametrize("name", ["syscall.tab", "ioctl.tab"])
def test_tables(generator, name):
    rows = (NATIVE / "tab" / name).read_text().splitlines()
    Path(name).write_text("\n".join([row for row in rows if not row.startswith("#")][-20:]))
    assert refusals(Path(name), lambda: load_tables(Path()), generator, 100) > 10


def record_a_little_of_everything():
    Path("words").write_text("b\na\n")
    env_fuzz("record", "sh", "-c", "trap 'echo caught' USR1; kill -USR1 $$; sort words | cat")


def test_damaged_capture(generator):
    env_fuzz("record", "true")
    assert refusals(RECORDING, lambda: Contents(python_caller(), Path("out")), generator, 100) > 90


def test_damaged_manifest(generator):
    env_fuzz("record", "true")
    capture = gzip.decompress(RECORDING.read_bytes())
    start = capture.index(b'{"identity"')
    refused = 0
    for at in generator.sample(range(start, capture.index(b'"all"}') + 6), 100):
        changed = capture[:at] + generator.choice([b"0", b'"', b"\\", b"\xff"]) + capture[at + 1 :]
        RECORDING.write_bytes(gzip.compress(changed, 1))
        refused += is_refused(lambda: Contents(python_caller(), Path("out")).summary(), RECORDING)
    assert refused > 30


@pytest.mark.sweep
def test_damaged_events(generator):
    record_a_little_of_everything()
    refused = 0
    for data in itertools.islice(damaged_logs(RECORDING, generator), 40):
        RECORDING.write_bytes(data)
        if is_refused(lambda: list(Contents(python_caller(), Path("out")).lines()), RECORDING):
            refused += 1
            continue
        try:
            with contextlib.suppress(api.BadFileError):
                api.replay(options=api.ReplayOptions(log=0))
        except api.ReplayError as error:
            assert "the runtime" not in str(error)
    assert refused

"""Faults behind checksums are found, with inputs that pass them for real."""

import hashlib
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require, swept
from findings.handmade import run_export

pytestmark = pytest.mark.usefixtures("scratch")

SOURCE = Path(__file__).with_name("sealed.c")
PAYLOAD = b"hello, world\n"
SEARCH = ("--seed", 1, "--max-execs", 500_000, "--stop-on-crash", "--cover", "sealed")


def record(build, data, status=0):
    compiler, *flags = build.split()
    command = [require(compiler), "-w", "-g", *flags, SOURCE, "-o", "sealed", "-lcrypto", "-lz"]
    subprocess.run(command, check=True)
    env_fuzz("record", "./sealed", input=data, status=status)


def sealed(payload):
    return hashlib.sha256(payload).digest() + payload


def find_and_export():
    fuzz(*SEARCH, status=1)
    env_fuzz("export", *Path("out/crash").iterdir(), "--to", "exported")
    assert run_export("exported").returncode == 128 + 11
    return Path("exported/stdin").read_bytes()


# At -O2 clang unrolls the loop, which leaves no comparison more than one byte.
BUILDS = [
    f"{compiler} {level} -D{way}"
    for way in ("MEMCMP", "IN_CONSTANT_TIME", "BYTE_BY_BYTE")
    for compiler in ("gcc", "clang")
    for level in ("-O0", "-O2")
    if (compiler, level, way) != ("clang", "-O2", "BYTE_BY_BYTE")
]


@pytest.mark.parametrize("build", swept(BUILDS, but=[*BUILDS[:2], BUILDS[3], BUILDS[9]]))
def test_digest(build):
    record(build, sealed(PAYLOAD))
    found = find_and_export()
    assert found == sealed(found[32:]) and found[32:35] == b"FuZ"


def test_digest_in_hex():
    record("gcc -O1 -DAS_HEX", hashlib.sha256(PAYLOAD).hexdigest().encode() + b" " + PAYLOAD)
    found = find_and_export()
    assert found[:64].decode() == hashlib.sha256(found[65:]).hexdigest()


def test_nested_checksums():
    total = 7
    for byte in PAYLOAD:
        total = (total * 31 + byte) % 2**16
    inner = PAYLOAD + total.to_bytes(2, "little")
    record("gcc -O2 -DNESTED", sealed(inner + zlib.crc32(inner).to_bytes(4, "big")))
    assert find_and_export()[32:35] == b"FuZ"


def test_recording_whose_digest_is_wrong():
    record("gcc -O0", hashlib.sha256(b"other").digest() + PAYLOAD, status=2)
    assert find_and_export()[32:35] == b"FuZ"


def test_wall_is_named_and_hides_no_false_finding():
    record("gcc -O1 -DWITH_SECRET", sealed(PAYLOAD), status=2)
    said = env_fuzz("fuzz", "--seed", 1, "--max-execs", 20_000, "--cover", "sealed").stderr.decode()
    line = next(
        n for n, text in enumerate(SOURCE.read_text().split("\n"), 1) if "CRYPTO_memcmp(" in text
    )
    assert "a wall: no change passes the comparison in " in said and f"sealed.c:{line} " in said
    stats = fuzz("--seed", 2, "--max-execs", 20_000, "--cover", "sealed")
    assert (len(stats["walls"]), stats["crashes"], stats["unconfirmed"]) == (1, 0, 0)


@pytest.mark.parametrize("relation", ["<", "!="])
def test_comparison_that_only_looks_like_a_checksum(relation):
    source = SOURCE.with_name("bounded.c")
    command = ["gcc", "-O1", f"-DRELATION={relation}", source, "-o", "sealed"]
    subprocess.run(command, check=True)
    env_fuzz("record", "./sealed", input=struct.pack("<3I", 0x1234 * 0x4321, 0x1234, 0x4321) * 4)
    length, width, height = struct.unpack("<3I", find_and_export()[:12])
    assert length != width * height % 2**32


def test_code_is_not_overwritten_to_pass_a_comparison(compiled):
    env_fuzz("record", compiled("runtime/fuzz/callbacks.c"), input=b"x")
    stats = fuzz("--seed", 1, "--max-execs", 10_000)
    assert not stats["unconfirmed"] and not stats["timeouts"] and stats["stability"] == 100

"""Compressed input is mutated as it is decoded, and findings are real compressed input."""

import bz2
import gzip
import json
import lzma
import random
import subprocess
import zlib
from pathlib import Path

import pytest
import zstandard
from driver import env_fuzz, fuzz, require
from findings.handmade import run_export, write_patch

pytestmark = pytest.mark.usefixtures("scratch")

TEXT = b"name=example\nmode=safe\n" + b"filler filler filler\n" * 3
SEARCH = ("--seed", 1, "--max-execs", 300_000, "--stop-on-crash", "--cover", "unpacks")


def sources():
    return {each["name"]: each for each in json.loads(env_fuzz("show", "--json").stdout)["sources"]}


def find_and_export():
    fuzz(*SEARCH, status=1)
    (patch,) = Path("out/crash").iterdir()
    env_fuzz("minimize", patch)
    assert b"unguarded" in env_fuzz("triage").stdout
    env_fuzz("verify")
    env_fuzz("export", patch, "--to", "exported")
    assert run_export("exported").returncode == 128 + 11
    return patch


def test_fault_behind_gzip(compiled, scratch):
    Path("input.gz").write_bytes(gzip.compress(TEXT))
    env_fuzz("record", compiled("runtime/decoded/unpacks.c", "-lz"), "input.gz")
    assert sources()[f"gzip://{scratch}/input.gz"]["bytes"] == len(TEXT)
    patch = find_and_export()
    (exported,) = Path("exported").rglob("input.gz")
    assert b"mode=unguarded" in gzip.decompress(exported.read_bytes())
    # That moves the numbers of decoded messages.
    env_fuzz("record", "--add", compiled("runtime/decoded/unpacks.c", "-lz"), "input.gz")
    env_fuzz("replay", patch, status=128 + 11)
    env_fuzz("save", patch, "--to", "saved")
    env_fuzz("check", "saved", status=1)


def test_stream_in_a_frame_with_a_length_and_a_checksum(compiled):
    stream = zlib.compress(TEXT)
    frame = len(stream).to_bytes(4, "big") + stream + zlib.crc32(stream).to_bytes(4, "little")
    env_fuzz("record", compiled("runtime/decoded/unpacks.c", "-lz"), input=frame)
    find_and_export()
    assert b"mode=unguarded" in zlib.decompress(Path("exported/stdin").read_bytes()[4:-4])


def samples():
    choose = random.Random(1)
    sizes = (1, 2, 199, 200, 201, 65_535, 65_536, 140_000)
    every = [choose.randbytes(size) for size in sizes] + [b"", b"a" * 1000, b"ab" * 700]
    return every + [bytes(choose.choices(b"aab", k=size)) for size in range(3, 260, 37)]


@pytest.mark.parametrize(
    "tool, compress",
    [
        ("gzip", gzip.compress),
        ("xz", lzma.compress),
        ("bzip2", bz2.compress),
        ("zstd", zstandard.compress),
    ],
)
def test_real_decoders_accept_what_is_encoded(tool, compress, scratch):
    """The recorded stream spans several messages."""
    Path("input").write_bytes(compress(random.Random(2).randbytes(150_000)))
    env_fuzz("record", require("cksum"), "input")
    name = f"{tool}://{scratch}/input"
    (number,) = sources()[name]["messages"]
    for index, data in enumerate(samples()):
        Path("out/queue/m0").mkdir(parents=True, exist_ok=True)
        write_patch(f"out/queue/m0/{index}.patch", ((number, name), data))
    env_fuzz("corpus", "--to", "seeds")
    decoded = {
        subprocess.run(
            [require(tool), "-d"], input=path.read_bytes(), stdout=subprocess.PIPE, check=True
        ).stdout
        for path in Path("seeds").iterdir()
    }
    assert decoded >= set(samples()) and len(decoded) == len(samples()) + 1


def test_program_with_its_own_decoder_gets_the_changed_text(scratch):
    Path("input.gz").write_bytes(gzip.compress(TEXT))
    env_fuzz("record", require("gzip"), "-dc", "input.gz")
    name = f"gzip://{scratch}/input.gz"
    patch = write_patch("changed.patch", ((sources()[name]["messages"][0], name), b"other text\n"))
    assert env_fuzz("replay", patch).stdout == b"other text\n"


def test_bomb_is_no_source():
    Path("input").write_bytes(bz2.compress(bytes(50 << 20)))
    env_fuzz("record", require("cksum"), "input")
    assert not [name for name in sources() if name.startswith("bzip2://")]

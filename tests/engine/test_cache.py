"""A damaged cache entry is never run, and a cache that cannot be written stops nothing."""

import os
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.mark.sweep
def test_damaged_entries_are_made_again(compiled, scratch):
    options = {"env": os.environ | {"XDG_CACHE_HOME": str(scratch)}}
    search = "--seed", 1, "--max-execs", 2000
    env_fuzz(
        "record",
        compiled("runtime/fuzz/magic_and_keyword.c", "-static"),
        input=b"text",
        status=1,
        **options,
    )
    expected = fuzz(*search, **options)["digest"]
    entries = {path: path.read_bytes() for path in Path("envfuzz").iterdir()}
    assert {path.suffix for path in entries} == {".overlay", ".tables", ".words"}
    for path, content in entries.items():
        middle = len(content) // 2
        path.write_bytes(content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :])
    env_fuzz("reset")
    assert fuzz(*search, **options)["digest"] == expected
    assert len([path for path in entries if path.read_bytes() == entries[path]]) == 3


def test_cache_that_cannot_be_written(compiled, scratch):
    Path("file").touch()
    Path("temporary").mkdir()
    places = {"XDG_CACHE_HOME": str(scratch / "file"), "TMPDIR": str(scratch / "temporary")}
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"012345")
    result = env_fuzz("fuzz", "--max-execs", 100, env=os.environ | places)
    assert result.stderr.count(b"XDG_CACHE_HOME") == 1
    assert b" edges" in result.stderr and b" 0 edges" not in result.stderr
    assert not list(Path("temporary").iterdir())

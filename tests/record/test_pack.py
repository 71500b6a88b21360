"""A packed folder needs nothing of the machine that recorded it."""

import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, opened

from envfuzz.engine import layout
from envfuzz.store.capture import write_capture
from envfuzz.world.events import events

pytestmark = pytest.mark.usefixtures("scratch")


def system_file(name):
    found = subprocess.run(["gcc", f"-print-file-name={name}"], capture_output=True, text=True)
    return found.stdout.strip()


@pytest.fixture
def installed(compiled, scratch):
    """A recorded program with a loader and a libc of its own, which the test may then ruin."""
    root = scratch / "root"
    root.mkdir()
    for name in ("libc.so.6", "ld-linux-x86-64.so.2"):
        shutil.copy(system_file(name), root)
    flags = f"-Wl,-rpath,{root},--dynamic-linker,{root}/ld-linux-x86-64.so.2"
    shutil.copy(compiled("runtime/fuzz/byte_chain.c", flags), root / "program")
    env_fuzz("record", root / "program", input=b"012345")
    return root


def test_replays_and_fuzzes_without_the_originals(installed, monkeypatch):
    env_fuzz("pack")
    (installed / "program").unlink()
    (installed / "ld-linux-x86-64.so.2").unlink()
    shutil.copy(system_file("libm.so.6"), installed / "libc.so.6")
    Path("elsewhere").mkdir()
    Path("out").rename("elsewhere/out")
    monkeypatch.chdir("elsewhere")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    env_fuzz("pack")
    env_fuzz("replay")
    env_fuzz("fuzz", "--seed", 1, "--max-execs", 10**7, "--stop-on-crash", status=1)
    env_fuzz("replay", *Path("out/crash").iterdir(), status=139)


def test_a_damaged_copy_is_named_and_mended(installed):
    env_fuzz("pack")
    copy = Path("out/binaries", *installed.parts[1:], "program")
    copy.write_bytes(copy.read_bytes()[:-1])
    assert f"{copy} is not the file".encode() in env_fuzz("replay", status=125).stderr
    env_fuzz("pack")
    env_fuzz("replay")


def test_a_lost_binary_is_named_and_the_others_are_packed(installed):
    (installed / "program").unlink()
    assert str(installed / "program").encode() in env_fuzz("pack", status=125).stderr
    assert Path("out/binaries", *installed.parts[1:], "libc.so.6").is_file()


def test_a_feature_that_this_processor_lacks_is_named(compiled):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"012345")
    assert not env_fuzz("replay").stderr
    path = Path("out/RECORD.pcap.gz")
    recording = opened(path.parent)
    # No processor since AMD's Bulldozer family has XOP. Not all can record cpuid, so one is added.
    asked = layout.Event.pack(
        size=layout.Event.size,
        kind=layout.EVENT_INSTRUCTION,
        number=layout.INSTRUCTION_CPUID,
        args=struct.pack("<6Q", 0x80000001, 0, 0, 0, 1 << 11, 0),
    )
    end = max(event.offset + event.size for event in events(recording.log))
    write_capture(path, recording.manifest, recording.log[:end] + asked, [(0, bytes(60))], 0)
    assert b"this processor lacks xop," in env_fuzz("replay").stderr

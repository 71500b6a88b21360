"""Overlays hold what standalone files do, and are cached by content."""

import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import rewriter
from rewriter import Rewrite, RewriteError, assemble
from rewriter.overlay import RegionKind, cached_overlay, cached_overlays

PAGE = 4096
HOOKED = "hooked.c handler.S awkward_syscalls.S"
REQUEST = """
import sys
from pathlib import Path
from rewriter.overlay import cached_overlay
print(cached_overlay(Path(sys.argv[1]), syscalls=True, edges=True, cache=Path(sys.argv[2])))
print(sorted({"lief", "capstone", "keystone", "elftools"} & set(sys.modules)))
"""
ROOT = Path(rewriter.__file__).parent.parent


def by_kind(overlay):
    return {region.kind: region for region in overlay.regions}


def contents(overlay, region):
    return overlay.path.read_bytes()[region.offset :][: region.size]


@pytest.mark.parametrize("flags", [(), ("-no-pie",)], ids=["PIE", "fixed address"])
def test_regions_match_the_standalone_file(shop, tmp_path, flags):
    program = shop.build(HOOKED, *flags)
    standalone, report = shop.instrumented(program)
    overlay = cached_overlay(program, syscalls=True, edges=True, cache=tmp_path / "new" / "cache")
    text, code, data, counters, slot = (by_kind(overlay)[kind] for kind in list(RegionKind)[:5])
    for region in (text, code):
        assert region.address % PAGE == region.offset % PAGE == 0
        assert contents(overlay, region) == shop.bytes_at(standalone, region.address, region.size)
    original = program.read_bytes()[text.source_offset :][: text.size]
    assert original == shop.bytes_at(program, text.address, text.size) != contents(overlay, text)
    assert counters.size == report.counters
    assert data.address <= slot.address <= data.address + data.size - 8
    pages = [
        page
        for region in (text, code, data, counters)
        for page in range(region.address, region.address + region.size, PAGE)
    ]
    assert len(pages) == len(set(pages))
    assert not any(page % PAGE for page in pages)


def test_a_standalone_file_is_adopted(shop, tmp_path):
    program = shop.build(HOOKED)
    fresh = by_kind(cached_overlay(program, syscalls=True, edges=True, cache=tmp_path))
    standalone, _ = shop.instrumented(program)
    adopted = by_kind(cached_overlay(standalone, syscalls=True, edges=False, cache=tmp_path))
    assert adopted == {kind: fresh[kind] for kind in (RegionKind.COUNTERS, RegionKind.HOOK_SLOT)}


def test_the_traps_of_a_standalone_file_are_adopted(shop, tmp_path):
    program = shop.build("cramped.S bare.S", "-nostdlib", "-static")
    site = shop.symbols(program)["trap"]
    rewrite = Rewrite(program)
    rewrite.before(site, assemble("pause"))
    rewrite.write(tmp_path / "hooked")
    overlay = cached_overlay(tmp_path / "hooked", syscalls=True, edges=True, cache=tmp_path)
    trap, trampoline = struct.unpack("<qq", contents(overlay, by_kind(overlay)[RegionKind.TRAPS]))
    assert (trap, shop.bytes_at(tmp_path / "hooked", trap, 1)) == (site, b"\xcc")
    assert shop.bytes_at(tmp_path / "hooked", trampoline, 2) == b"\xf3\x90"


def test_the_key_is_content_and_options(shop, tmp_path):
    program, cache, started = shop.build(HOOKED), tmp_path / "cache", []
    copy = Path(shutil.copy(program, tmp_path / "copy"))
    requests = [(program, True, True), (copy, True, True), (program, True, False)]
    requests.append((Path(__file__), True, True))
    first, same, other, failed = cached_overlays(requests, cache=cache, progress=started.append)
    assert first == same != other
    assert isinstance(failed, RewriteError)
    assert str(failed) == f"cannot rewrite {__file__}: it is not an ELF file"
    assert started == [program, program, Path(__file__)]

    started.clear()
    shutil.copy(shop.build("magic.c"), copy)
    hit, changed = cached_overlays(requests[:2], cache=cache, progress=started.append)
    assert hit == first != changed
    assert started == [copy]


def test_a_damaged_entry_is_made_again(shop, tmp_path):
    overlay = cached_overlay(shop.build(HOOKED), syscalls=True, edges=True, cache=tmp_path)
    whole = overlay.path.read_bytes()
    for size in (0, len(whole) // 2):
        overlay.path.write_bytes(whole[:size])
        cached_overlay(shop.build(HOOKED), syscalls=True, edges=True, cache=tmp_path)
        assert overlay.path.read_bytes() == whole


def test_a_hit_imports_no_heavy_library(shop, tmp_path):
    command = (sys.executable, "-c", REQUEST, shop.build(HOOKED), tmp_path)
    miss, hit = (shop.output(*command, PYTHONPATH=ROOT).splitlines() for _ in range(2))
    assert miss[0] == hit[0]
    assert (miss[1], hit[1]) == ("['capstone', 'keystone']", "[]")


def test_racing_processes_write_the_same_bytes(shop, tmp_path):
    program = shop.build("exceptions.cpp")
    racers = [
        subprocess.Popen(
            (sys.executable, "-c", REQUEST, program, tmp_path / cache),
            env={"PYTHONPATH": str(ROOT), "PYTHONHASHSEED": str(seed)},
        )
        for seed, cache in enumerate(("shared", "shared", "shared", "alone"))
    ]
    assert [racer.wait() for racer in racers] == [0] * 4
    (shared,), (alone,) = (tmp_path / "shared").iterdir(), (tmp_path / "alone").iterdir()
    assert shared.read_bytes() == alone.read_bytes()

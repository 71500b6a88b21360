"""A fault's file is replaced only by a smaller patch, and only by a whole one."""

import resource
from pathlib import Path

import pytest
from driver import env_fuzz
from triage.handmade import stdin_patches

from envfuzz.errors import EnvfuzzError
from envfuzz.triage.keeping import Keeper
from envfuzz.triage.workbench import workbench

pytestmark = pytest.mark.usefixtures("scratch")


def test_smaller_patch_replaces_larger(compiled):
    env_fuzz("record", compiled("triage/programs/three_faults.c"), input=b"T.rest")
    with workbench(Path("out")) as bench:
        patches = stdin_patches(b"T!RESt", b"T!REST and more", b"T!rest")
        first, larger, smaller = (bench.inputs.load(Path(each)) for each in patches)
        fault = bench.examiner.examine(first)
        keeper = Keeper(bench.out, bench.inputs, bench.recording.log, bench.examiner)

        def kept():
            (path,) = Path("out/crash").iterdir()
            return bench.inputs.load(path)

        keeper.keep(fault, first)
        keeper.keep(fault, larger)
        assert kept() == first

        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
        try:
            with pytest.raises(EnvfuzzError, match="cannot write"):
                keeper.keep(fault, smaller)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert kept() == first

        keeper.keep(fault, smaller)
        assert kept() == smaller

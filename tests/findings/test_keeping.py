"""A fault's file is replaced only by a smaller patch, and only by a whole one."""

import resource
from pathlib import Path

import pytest
from driver import env_fuzz
from findings.handmade import messages, stdin_patches, write_patch

from envfuzz.caller import python_caller
from envfuzz.errors import EnvfuzzError
from envfuzz.findings.keeping import Keeper
from envfuzz.findings.minimizing import without_needless
from envfuzz.findings.session import open_session

pytestmark = pytest.mark.usefixtures("scratch")


def test_smaller_patch_replaces_larger(compiled):
    env_fuzz("record", compiled("findings/programs/three_faults.c"), input=b"T.rest")
    with open_session(python_caller(), Path("out")) as session:
        patches = stdin_patches(b"T!RESt", b"T!REST and more", b"T!rest")
        first, larger, smaller = (session.inputs.load(Path(each)) for each in patches)
        fault = session.examiner.examine(first)
        keeper = Keeper(session, None)

        def kept():
            (path,) = Path("out/crash").iterdir()
            return session.inputs.load(path)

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


def test_changes_that_the_fault_does_not_need_are_left_out(compiled):
    Path("settings").write_text("input")
    Path("input").write_text("ping pong")
    env_fuzz("record", compiled("findings/programs/fragile.c"), "indirect", "settings")
    needless, needed = messages("/settings")[0], messages("/input")[0]
    patch = write_patch("both.patch", (needless, b" input"), (needed, b"ping boom"))
    with open_session(python_caller(), Path("out")) as session:
        changes = session.inputs.load(Path(patch))
        fault = session.examiner.examine(changes)
        same, fewer = without_needless(session, fault, changes)
    assert (same.signature, fewer.data) == (fault.signature, {needed[0]: b"ping boom"})

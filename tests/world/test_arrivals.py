"""A changed run finds no input waiting that came later in the recording."""

import os
import subprocess

import pytest
from driver import ENV_FUZZ, env_fuzz
from findings.handmade import stdin_patches

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.mark.parametrize(("connect", "how"), [(os.openpty, "reads"), (os.pipe, "asks")])
def test_later_input_is_not_typed_ahead(compiled, connect, how):
    ours, theirs = connect()[:: -1 if connect is os.pipe else 1]
    command = [ENV_FUZZ, "record", compiled("world/type_ahead.c"), how]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE) as recorder:
        for prompt in (b"ready", b"not yet"):
            assert recorder.stdout.read(len(prompt)) == prompt
            os.write(ours, b"a")
    os.close(ours), os.close(theirs)
    assert env_fuzz("replay", *stdin_patches(b"b")).stdout == b"readynot yet"

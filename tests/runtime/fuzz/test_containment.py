"""A changed run cannot touch the world."""

import signal
import subprocess
from pathlib import Path

from driver import env_fuzz, fuzz


def test_vandal_harms_nothing(scratch, compiled):
    Path("precious").write_text("precious")
    Path("kept").write_text("kept")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        env_fuzz("record", compiled("runtime/fuzz/vandal.c"), bystander.pid, input=b"a")
        assert fuzz("--max-execs", 2000)["crashes"] == 1
        (patch,) = Path("out/crash").iterdir()
        replayed = env_fuzz("replay", patch, status=128 + signal.SIGSEGV)
    assert replayed.stdout == b"deleted 1, made 1, overwritten 1\n"
    assert bystander.returncode == 0
    assert {path.name: path.read_text() for path in scratch.iterdir() if path.is_file()} == {
        "precious": "precious",
        "kept": "kept",
    }


def test_filter_stands_under_the_model(scratch, compiled):
    """The subject skips the model by calling a syscall instruction of the runtime itself."""
    Path("precious").write_text("precious")
    env_fuzz("record", compiled("runtime/fuzz/bypass.c"), input=b"a")
    stats = fuzz("--max-execs", 20)
    assert stats["lost_workers"] > 0
    assert Path("precious").exists()

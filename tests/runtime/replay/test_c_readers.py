"""The C code that reads recordings and applies patches, fuzzed under AddressSanitizer."""

import os
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, opened

from envfuzz.engine.plan import Plan
from envfuzz.engine.tables import load_tables

pytestmark = pytest.mark.usefixtures("scratch")

RUNTIME = Path(__file__).parents[3] / "runtime"
FLAGS = ("-fsanitize=address", "-ffunction-sections", "-Wl,--gc-sections", "-fno-strict-aliasing")


def counts(compiled, harness, sources, *arguments):
    program = compiled(
        f"runtime/replay/{harness}", *FLAGS, *(RUNTIME / name for name in sources.split())
    )
    # Without random addresses: some kernels give more of them than AddressSanitizer can take.
    command = ["setarch", "-R", program, *map(str, arguments)]
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return list(map(int, done.stdout.split()))


def test_log_readers(compiled):
    Path("words").write_text("b\na\n")
    env_fuzz("record", "sh", "-c", "trap 'echo caught' USR1; kill -USR1 $$; sort words | cat")
    Path("log").write_bytes(opened().log)
    with open("plan", "wb") as file:
        Plan(load_tables(Path())).write(file.fileno())
    sources = "replay/validate.c base/trace.c base/text.c base/call.c base/parts.c base/plan.c"
    sources += " base/sys.c base/guest.S"
    sound, refused = counts(compiled, "log_reader.c", sources, "plan", "log", 50_000)
    assert min(sound, refused) > 1000


def test_patched_files(compiled):
    sources = "model/fs/base_content.c model/kernel.c base/plan.c base/sys.c"
    assert counts(compiled, "patched_file.c", sources, 100_000) == [100_000]

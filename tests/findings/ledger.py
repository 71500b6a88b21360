"""Building and rebuilding programs/ledger.c in the test's folder."""

import subprocess
from pathlib import Path

from driver import env_fuzz
from findings.handmade import PROGRAMS

INPUT = b"add 12\nadd 30\n"
SEARCH = ("--seed", 1, "--max-execs", 30_000)


def build(*flags, folder="."):
    source = Path(folder, "ledger.c")
    source.write_bytes((PROGRAMS / "ledger.c").read_bytes())
    subprocess.run(
        ["gcc", "-O1", "-g", source.name, "-o", "ledger", *flags], cwd=folder, check=True
    )


def build_library(folder="."):
    """Returns the flags that link with it."""
    Path(folder, "extra.c").write_text("int from_library(void) { return 5; }\n")
    command = ["gcc", "-shared", "-fPIC", "-Wl,-soname,libextra.so.1", "extra.c"]
    subprocess.run([*command, "-o", "libextra.so.1.0"], cwd=folder, check=True)
    Path(folder, "libextra.so.1").symlink_to("libextra.so.1.0")
    return "-DNEW_LIBRARY", "libextra.so.1", "-Wl,-rpath,$ORIGIN"


def find_both(*arguments):
    """The patches of the division and of the store."""
    build()
    Path("input").write_bytes(INPUT)
    env_fuzz("record", "./ledger", *arguments, input=INPUT)
    env_fuzz("fuzz", *SEARCH, status=None)
    return [next(Path("out/crash").glob(f"{name}_*")) for name in ("SIGFPE", "SIGSEGV")]

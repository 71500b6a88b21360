"""Four builds of each program, from one configured tree."""

import os
import shutil
import subprocess
from pathlib import Path

from bench.debian import fetch_source
from bench.race.programs import Program

# gcov needs the objects of its build, so that comes last.
COMPILERS = {
    "plain": "gcc -O2",
    "afl": "afl-clang-lto -O2 {}",
    "cmplog": "env AFL_LLVM_CMPLOG=1 afl-clang-lto -O2 {}",
    "counted": "gcc -O0 --coverage",
}
# It stands in for each compiler. The options of the program's own build make way.
_COMPILER = """#!/bin/sh
for word; do shift; case $word in -O*|-g|-Werror) ;; *) set -- "$@" "$word";; esac; done
exec $COMPILER "$@"
"""


def build(program: Program, folder: Path) -> None:
    """Unless an earlier run has finished it."""
    if (folder / "counted").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    source, compiler = fetch_source(folder, program.package), folder / "cc"
    compiler.write_text(_COMPILER)
    compiler.chmod(0o755)
    environment = os.environ | {"CC": str(compiler), "AFL_QUIET": "1"}
    environment["MAKEFLAGS"] = f"-j{len(os.sched_getaffinity(0))}"

    def run(command: str, build: str) -> None:
        settings = environment | {"COMPILER": COMPILERS[build].format(program.afl_options)}
        with (folder / "log").open("a") as log:
            done = subprocess.run(
                command, shell=True, cwd=source, env=settings, stdout=log, stderr=log
            )
        if done.returncode:
            raise SystemExit(f"error: cannot build {program.package}: see {log.name}")

    desock = Path(__file__).with_name("desock.c")
    run(f"$CC -shared -fPIC {desock} -o ../desock.so && {program.configure}", "plain")
    for name in COMPILERS:
        run(program.make, name)
        shutil.copy(source / program.product, folder / name)

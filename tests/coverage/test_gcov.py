"""`gcov` gives the counts that the program itself gives on the same inputs."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require

from envfuzz.store.patch import read_patch

pytestmark = pytest.mark.usefixtures("scratch")

SEED = b"plain"
READERS = {"gcc": ["gcov"], "clang": ["llvm-cov", "gcov"]}


def build(compiler="gcc", *flags):
    shutil.copy(Path(__file__).with_name("classifies.c"), ".")
    subprocess.run([require(compiler), "--coverage", "-c", "classifies.c"], check=True)
    subprocess.run([compiler, "--coverage", "classifies.o", "-o", "program", *flags], check=True)


def counts(data, compiler="gcc"):
    """By the text of each line that has code."""
    tool, *words = READERS[compiler]
    result = subprocess.run([require(tool), *words, "-t", data], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    rows = re.findall(r"^ *(\d+|#####)\*?: *\d+: *(.*)", result.stdout, re.MULTILINE)
    return {text: int(count.replace("#####", "0")) for count, text in rows}


def fuzzed_inputs():
    assert fuzz("--seed", 1, "--max-execs", 3000, "--only", "stdio://stdin")["queue"] > 2
    return {
        path: b"".join(entry.data for entry in read_patch(path).entries)
        for path in Path("out/queue").glob("*/*.patch")
    }


def count_of(pattern, inputs):
    return sum(len(re.findall(pattern, data[:64])) for data in inputs)


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ()), ("gcc", ("-static",)), ("gcc", ("-s",)), ("clang", ())]
)
def test_same_counts_as_native_runs(compiler, flags):
    build(compiler, *flags)
    # The recording then holds an earlier run's counts, which must not be added.
    subprocess.run("./program", input=b"EARLIER", check=True)
    env_fuzz("record", "./program", input=SEED)
    inputs, own = fuzzed_inputs(), Path("classifies.gcda")
    before = own.read_bytes()
    assert env_fuzz("gcov").stdout == b"out/gcov/classifies.gcda\n"
    assert own.read_bytes() == before

    own.unlink()
    for data in (SEED, *inputs.values()):
        subprocess.run("./program", input=data, check=True)
    expected = counts(own, compiler)
    assert expected["digits++;"] > 0
    assert counts("out/gcov/classifies.gcda", compiler) == expected


@pytest.mark.parametrize("compiler", READERS)
@pytest.mark.parametrize("ending", ["_exit", "wait"])
def test_runs_that_never_write_their_counts(compiler, ending):
    build(compiler)
    env_fuzz("record", "./program", ending, input=SEED)
    inputs = [SEED, *fuzzed_inputs().values()]
    env_fuzz("gcov", "--to", "counts")
    found = counts("counts/classifies.gcda", compiler)
    assert found["digits++;"] == count_of(rb"[0-9]", inputs) > 0
    assert found["others++;"] == count_of(rb"[^0-9A-Z]", inputs)


def test_one_patch_of_a_child_process():
    build()
    env_fuzz("record", "sh", "-c", "./program; true", input=SEED)
    env_fuzz("gcov")
    assert counts("out/gcov/classifies.gcda")["others++;"] == len(SEED)
    path, data = max(fuzzed_inputs().items(), key=lambda item: count_of(rb"[A-Z]", item[1:]))
    env_fuzz("gcov", path)
    assert counts("out/gcov/classifies.gcda")["capitals++;"] == count_of(rb"[A-Z]", [data]) > 0


def test_program_without_coverage():
    env_fuzz("record", "cat", input=SEED)
    assert b"built with --coverage" in env_fuzz("gcov", status=125).stderr

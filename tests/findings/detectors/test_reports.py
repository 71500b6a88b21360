"""What a program's own runtime reports is a finding, with no flag and whatever the exit status."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, require, swept

pytestmark = pytest.mark.usefixtures("scratch")

SOURCES = Path(__file__).with_name("runtimes")
LENIENT = "halt_on_error=0:abort_on_error=0:exitcode=0"


def sanitized(compiler, sanitizer):
    return f"{compiler} -g -pthread -fsanitize={sanitizer} -D{sanitizer.upper()} -o prog index.c"


# How it is built, its kind, and words of its message.
BUILDS = {
    "go": ("go build -o prog index.go", "panic", "index out of range"),
    "go, stripped": ("go build -ldflags=-s -o prog index.go", "panic", "index out of range"),
    "rust": ("rustc -g -o prog index.rs", "panic", "index out of bounds"),
    "fortran": ("gfortran -g -fcheck=bounds -o prog index.f90", "runtime-error", "upper bound"),
    "ocaml": ("ocamlopt -g -o prog index.ml", "uncaught-exception", "index out of bounds"),
}
for each in ("gcc", "clang"):
    BUILDS[f"{each} UBSan"] = sanitized(each, "undefined"), "undefined-behavior", "overflow"
    BUILDS[f"{each} ASan"] = sanitized(each, "address"), "heap-buffer-overflow", "Sanitizer"
    BUILDS[f"{each} TSan"] = sanitized(each, "thread"), "data-race", "data race"
BUILDS["clang MSan"] = sanitized("clang", "memory"), "use-of-uninitialized-value", "Sanitizer"


def record(name, content="good\n", **variables):
    compiler, *words, source = BUILDS[name][0].split()
    Path(source).write_text((SOURCES / source).read_text())
    go = {"GOCACHE": os.environ["XDG_CACHE_HOME"] + "/go", "CGO_ENABLED": "0"}
    subprocess.run([require(compiler), *words, source], check=True, env=os.environ | go)
    Path("input").write_text(content)
    env_fuzz("record", "./prog", "input", env=os.environ | variables, status=None)


def patch(text):
    number = env_fuzz("show").stdout.decode().split("/input (")[1].split("#")[1].split(")")[0]
    head = f"PATCH id=#{number} len={len(text)} port=0 src={Path('input').resolve()} data="
    Path(name := f"{len(text)}.patch").write_text(f"{head}\n{text}\n")
    return name


def triage(*patches):
    return json.loads(env_fuzz("triage", "--json", *patches).stdout)["findings"]


@pytest.mark.parametrize("name", swept(BUILDS, but=["gcc UBSan", "clang TSan"]))
def test_report_is_found(name):
    record(name, UBSAN_OPTIONS=LENIENT, ASAN_OPTIONS=LENIENT)
    fuzz("--seed", 1, "--max-execs", 100_000, "--only", "input", "--stop-on-crash", status=1)
    finding, (_, kind, words) = triage()[0], BUILDS[name]
    own = [call["function"] for call in finding["backtrace"] if not call["library"]]
    assert finding["kind"] == kind and words in finding["message"]
    # OCaml has left the function by the time that it reports.
    assert name == "ocaml" or "first" in own[0] or "second" in own[0]
    replayed = env_fuzz("replay", finding["patch"], status=128 + signal.SIGABRT)
    assert words.encode() in replayed.stderr
    require("bwrap")
    env_fuzz("verify")


def test_panics_are_told_apart_and_an_echo_is_none():
    record("go")
    found = triage(patch("X"), patch("XX"), patch("YYY"), patch("panic: "))
    assert sorted((each["kind"], len(each["duplicates"])) for each in found) == [
        ("not-reproduced", 0),
        ("panic", 0),
        ("panic", 1),
    ]


def test_a_report_of_the_recorded_run_is_no_finding():
    record("gcc UBSan", "X\n", UBSAN_OPTIONS=LENIENT)
    assert not fuzz("--seed", 1, "--max-execs", 200, "--only", "input")["aborts"]

"""The rest of what libFuzzer's users rely on. clang's libFuzzer is the oracle."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from driver import require, swept
from integrations.harnesses import ENOUGH, SOURCE, artifact, folder, libfuzzer, named_by_hash

pytestmark = pytest.mark.usefixtures("scratch")


def stock(source, *flags):
    build = [require("clang"), "-O1", "-fsanitize=fuzzer", source, *flags, "-o", "stock"]
    if "-DOWN_MAIN=1" in flags:
        asked = [build[0], "-print-file-name=libclang_rt.fuzzer_no_main-x86_64.a"]
        library = subprocess.check_output(asked, text=True).strip()
        build = [*build[:2], "-fsanitize=fuzzer-no-link", *build[3:], library, "-lstdc++", "-lm"]
    subprocess.run(build, check=True)
    return "./stock"


def status_of(*command):
    return subprocess.run(command, capture_output=True).returncode


@pytest.mark.parametrize("kind", swept(["driver", "stock", "object"], but=["driver"]))
def test_every_input_comes_from_its_own_mutators(compiled, archive, kind):
    flags = [archive] if kind == "driver" else ["-shared", "-fPIC"]
    source = SOURCE.with_name("sealed.c")
    program = stock(source) if kind == "stock" else compiled("integrations/sealed.c", *flags)
    libfuzzer(
        program, "-seed=1", "-runs=1000000", "-max_len=64", "-exact_artifact_path=it", status=77
    )
    libfuzzer(program, "-minimize_crash=1", "-exact_artifact_path=small", "it")
    assert len(Path("small").read_bytes()) == 18
    for name in ("it", "small"):
        assert status_of(compiled("integrations/sealed.c", archive), name) == -signal.SIGILL


OTHER_MAINS = {
    "stock": [],
    "stock with ASan": ["-fsanitize=address"],
    "stock with its own main": ["-DOWN_MAIN=1"],
}


@pytest.mark.parametrize("kind", swept(OTHER_MAINS, but=["stock"]))
def test_binary_that_has_libfuzzer(kind):
    program = stock(SOURCE, "-DFAULT=CRASH", *OTHER_MAINS[kind])
    said = libfuzzer(program, folder("corpus"), *ENOUGH, "--say=hello", status=77)
    assert artifact("crash").startswith(b"Fuzz") and "told hello" in said
    assert "Loaded 1 modules" not in said and ("own main" in said) == ("own main" in kind)
    libfuzzer(program, "-merge=1", folder("ours"), "corpus")
    assert not status_of(program, "-merge=1", folder("theirs"), "corpus")
    assert named_by_hash(Path("ours").iterdir()) == named_by_hash(Path("theirs").iterdir()) != []


@pytest.mark.parametrize("calls_driver", swept([0, 1], but=[1]))
def test_harness_with_its_own_main(harness, calls_driver):
    said = libfuzzer(harness("CRASH", f"-DOWN_MAIN={calls_driver}"), *ENOUGH, status=77)
    assert artifact("crash").startswith(b"Fuzz") and ("own main" in said) == calls_driver


def test_minimize_and_cleanse(harness):
    Path("big").write_bytes(b"Fuzz" + bytes(range(200)))
    libfuzzer(harness("CRASH"), "-minimize_crash=1", "big")
    assert [path.read_bytes() for path in Path().glob("minimized-from-*")] == [b"Fuzz"]
    libfuzzer(harness("CRASH"), "-cleanse_crash=1", "-exact_artifact_path=clean", "big")
    assert Path("clean").read_bytes() == b"Fuzz" + b" " * 200
    assert "did not crash" in libfuzzer(harness("NONE"), "-minimize_crash=1", "big", status=1)


LIMITS = {
    "block": (["HUGE_BLOCK"], []),
    "block with ASan": (["HUGE_BLOCK", "-fsanitize=address"], []),
    "resident": (["RESIDENT"], ["-rss_limit_mb=200"]),
    "small blocks": (["RESIDENT"], ["-malloc_limit_mb=1"]),
}


@pytest.mark.parametrize("name", swept(LIMITS, but=["block"]))
def test_limits_of_memory(harness, name):
    build, flags = LIMITS[name]
    assert "out-of-memory" in libfuzzer(harness(*build), *ENOUGH, *flags, status=71)
    assert artifact("oom").startswith(b"Fuzz")
    libfuzzer(harness(*build), "-rss_limit_mb=0", "-detect_leaks=0", *Path().glob("oom-*"))


@pytest.mark.sweep
def test_jobs_have_logs_and_fork_goes_past_timeouts(harness):
    libfuzzer(harness("CRASH"), "-jobs=3", "-workers=2", *ENOUGH, status=77)
    assert all("deadly signal" in Path(f"fuzz-{n}.log").read_text() for n in range(3))
    libfuzzer(harness("SLEEP"), "-fork=2", "-timeout=1", "-runs=300000", "-seed=1")
    assert list(Path().glob("timeout-*"))


def test_each_flag_of_libfuzzer_is_taken_or_explained(harness):
    listed = subprocess.run([stock(SOURCE), "-help=1"], capture_output=True, text=True)
    flags = re.findall(r"^ (\w+) +\t", listed.stdout + listed.stderr, re.M)
    said = libfuzzer("-help=1", *(f"-{name}=0" for name in flags if name != "help"))
    taken = re.findall(r"^ (\w+) ", said, re.M)
    assert len(flags) > 60 and "unrecognized" not in said
    assert all((name in taken) != (f"-{name} does not apply: " in said) for name in flags)


def test_lesser_flags(harness):
    Path("a b").write_bytes(b"Fuzz")
    Path("list").write_bytes(b"\xef\xbb\xbfa b\r\n")
    made = "-create_missing_dirs=1", "-artifact_prefix=new/", "corpus"
    libfuzzer(harness("CRASH"), "-seed_inputs=@list", "-runs=0", *made, status=77)
    assert artifact("crash", "new") == b"Fuzz"
    Path("F").write_bytes(b"F")
    libfuzzer(harness("STALE_STATE"), "-runs=2", "-timeout=-1", "F", status=77)
    libfuzzer(harness("NONE"), "-only_ascii=1", "-stop_file=F", "corpus")
    assert all(re.fullmatch(rb"[\t-\r -~]+", p.read_bytes()) for p in Path("corpus").iterdir())


def test_merge_covers_a_library_and_can_keep_its_recording(compiled, archive):
    library = compiled("integrations/harness.c", "-shared", "-fPIC", "-Wl,-soname,libh.so")
    Path("libh.so").write_bytes(library.read_bytes())
    subprocess.run(["gcc", archive, "libh.so", "-Wl,-rpath,$ORIGIN", "-o", "thin"], check=True)
    more = folder("more", b"Fa", b"Fb", b"Fua", b"Fuaa", b"xa", b"yaa")
    for n, words in enumerate([["./thin"], ["./libh.so"], ["-o", "kept", "./thin"]]):
        said = libfuzzer(*words, "-merge=1", folder(str(n)), more)
        assert [data[:2] for data in named_by_hash(Path(str(n)).iterdir())] == [b"Fa", b"Fu", b"xa"]
        assert "in the model" not in said

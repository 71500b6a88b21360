"""`env-fuzz libfuzzer` keeps libFuzzer's conventions, and exchanges files with the real one."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from campaign.watching import wait_until
from driver import env_fuzz, require
from integrations.harnesses import ENOUGH, SOURCE, artifact, folder, libfuzzer, named_by_hash

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """The crashing harness, with clang's libFuzzer."""
    path = tmp_path_factory.mktemp("real") / "harness"
    build = [require("clang"), "-O1", "-fsanitize=fuzzer", "-DFAULT=CRASH", SOURCE, "-o", path]
    subprocess.run(build, check=True)
    return lambda *arguments: subprocess.run([path, *arguments], capture_output=True, text=True)


def test_shared_object_crashes_and_its_file_runs_again(compiled):
    library = compiled("integrations/harness.c", "-DFAULT=CRASH", "-shared", "-fPIC")
    folder("found")
    said = libfuzzer(library, *ENOUGH, "-artifact_prefix=found/", "--say=hello", status=77)
    assert "told hello" in said
    assert artifact("crash", "found").startswith(b"Fuzz")
    assert [path.name for path in Path().iterdir()] == ["found"]
    libfuzzer(library, *Path("found").iterdir(), status=77)


def test_all_corpora_are_read_and_the_first_is_written(harness):
    first, second = folder("first"), folder("second", b"Fuz")
    said = libfuzzer(harness("NONE"), first, second, "-runs=30000", "-seed=1", "-max_len=6")
    assert "Done 30000 runs" in said
    added = named_by_hash(first.iterdir())
    assert added and max(map(len, added)) <= 6 and b"Fuz" not in added
    assert len(list(second.iterdir())) == 1
    (second / "deeper").mkdir()
    (second / "deeper/bad").write_bytes(b"Fuzz and more")
    libfuzzer(harness("CRASH"), folder("empty"), second, "-runs=0", "-max_len=6", status=77)
    assert artifact("crash") == b"Fuzz a"


def test_a_seed_repeats_a_campaign(harness):
    for name in ("one", "two"):
        libfuzzer(harness("NONE"), folder(name), "-runs=20000", "-seed=7")
    assert named_by_hash(Path("one").iterdir()) == named_by_hash(Path("two").iterdir()) != []


def test_files_run_once_each_and_apart(harness):
    files = sorted(folder("inputs", b"F", b"Fu", b"").iterdir())
    assert libfuzzer(harness("STALE_STATE"), *files).count("Executed") == 3


@pytest.mark.parametrize("seeds", [[], [b"F"]])
def test_state_is_restored_between_inputs(harness, seeds):
    corpus = folder("corpus", *seeds)
    libfuzzer(harness("STALE_STATE"), corpus, *ENOUGH, status=77)
    assert artifact("crash").startswith(b"Fuzz")


def test_rejected_inputs_stay_out_of_the_corpus(harness):
    corpus = folder("corpus")
    libfuzzer(harness("REJECT"), corpus, "-runs=50000", "-seed=1")
    assert not any(path.read_bytes().startswith(b"F") for path in corpus.iterdir())


@pytest.mark.parametrize("fault", ["HANG", "SLEEP"])
@pytest.mark.sweep
def test_timeout(harness, fault):
    libfuzzer(harness(fault), folder("corpus"), "-seed=1", "-timeout=1", status=70)
    assert artifact("timeout").startswith(b"Fuzz")
    assert not any(path.read_bytes().startswith(b"Fuzz") for path in Path("corpus").iterdir())


def test_leak(harness):
    libfuzzer(harness("LEAK", "-fsanitize=address"), *ENOUGH, status=77)
    assert artifact("leak").startswith(b"Fuzz")


def test_exit_is_a_crash(harness):
    said = libfuzzer(harness("EXIT"), *ENOUGH, "-exact_artifact_path=it", status=77)
    assert "the fuzz target exited" in said
    assert Path("it").read_bytes().startswith(b"Fuzz")


@pytest.mark.parametrize(
    ("build", "flags", "report"),
    [
        (["OVERFLOW", "-fsanitize=address"], [], "AddressSanitizer: heap-buffer-overflow"),
        (["UNDEFINED", "-fsanitize=undefined", "-fno-sanitize-recover"], [], "integer overflow"),
        (["OVERFLOW"], ["-sanitize=1"], "heap-buffer-overflow"),
    ],
    ids=["asan", "ubsan", "heap checker"],
)
def test_sanitizers(harness, build, flags, report):
    assert report in libfuzzer(harness(*build), *flags, *ENOUGH, status=77)
    assert artifact("crash").startswith(b"Fuzz")


def test_a_crash_need_not_be_the_end(harness):
    said = libfuzzer(harness("CRASH"), "-seed=1", "-runs=200000", "-ignore_crashes=1")
    assert "Done 200000 runs" in said
    assert artifact("crash").startswith(b"Fuzz")


def test_dictionary(compiled, archive):
    program = compiled("campaign/hashed_word.c", archive)
    Path("words").write_text('# A comment\nword="open\\x20sesame"\n')
    libfuzzer(program, "-seed=1", "-runs=200000")
    libfuzzer(program, "-seed=1", "-runs=200000", "-dict=words", status=77)


def test_merge_keeps_what_adds_coverage(harness):
    into = folder("into", b"Fa")
    more = folder("more", b"Fb", b"Fua", b"Fuaa", b"Fuzz", b"xa", b"yaa")
    libfuzzer(harness("CRASH"), "-merge=1", into, more)
    assert named_by_hash(into.glob("??*")) == [b"Fua", b"xa"]
    assert "0 new files" in libfuzzer(harness("CRASH"), "-merge=1", into, more)


def test_time_limit_and_kept_recording(harness):
    said = libfuzzer("-o", "kept", harness("NONE"), "-max_total_time=1", "-print_final_stats=1")
    assert re.search(r"stat::number_of_executed_units: [1-9]", said)
    env_fuzz("replay", "-o", "kept")


def test_interrupt(harness, start):
    corpus = folder("corpus")
    process = start("libfuzzer", harness("NONE"), corpus)
    wait_until(lambda: any(corpus.glob("[!.]*")))
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 72
    assert named_by_hash(corpus.iterdir())


def test_help_lists_the_flags():
    assert "max_total_time" in libfuzzer("-help=1")


def test_bad_input_gets_one_line(harness, compiled):
    good, mangled = harness("NONE"), "-DLLVMFuzzerTestOneInput=other"
    for arguments, cause in [
        (["missing"], "No such file"),
        ([SOURCE], "harness.c"),
        (["/bin/true"], "without our driver"),
        ([compiled("integrations/harness.c", mangled, "-shared", "-fPIC")], "does not export"),
        ([good, "nowhere"], "nowhere"),
        ([good, "-dict=nothing"], "nothing"),
        ([good, "-artifact_prefix=absent/"], "absent"),
        ([good, "-merge=1", "."], "two or more"),
    ]:
        (line,) = libfuzzer(*arguments, status=125).splitlines()
        assert cause in line
    assert "-runs takes" in libfuzzer(good, "-runs=many", status=2)


def test_our_files_suit_libfuzzer(harness, real):
    libfuzzer(harness("CRASH"), folder("corpus"), *ENOUGH, status=77)
    assert real(*Path().glob("crash-*")).returncode == 77
    loaded = [real("-runs=0", name) for name in (folder("empty"), "corpus")]
    assert [each.returncode for each in loaded] == [0, 0]
    without, with_ours = (int(re.findall(r"cov: (\d+)", each.stderr)[-1]) for each in loaded)
    assert with_ours >= without + 3


def test_libfuzzers_files_suit_us(harness, real):
    assert real(folder("corpus"), "-seed=1").returncode == 77
    libfuzzer(harness("CRASH"), *Path().glob("crash-*"), status=77)
    libfuzzer(harness("CRASH"), "-merge=1", folder("merged"), "corpus")
    merged = named_by_hash(Path("merged").iterdir())
    assert set(merged) <= set(named_by_hash(Path("corpus").iterdir()))
    assert any(data.startswith(b"Fu") for data in merged)


def test_state_that_persistent_mode_keeps_makes_no_crash(harness):
    """It aborts on any input that follows one with an F."""
    program = harness("STALE_STATE", "-fsanitize=address")
    said = libfuzzer(program, folder("corpus", b"a"), "-runs=100000", "-max_len=3")
    assert "Done 100000 runs" in said
    assert not list(Path().glob("crash-*"))


def test_persistent_mode_finds_an_overflow(harness):
    libfuzzer(harness("OVERFLOW", "-fsanitize=address"), "-max_total_time=100", status=77)
    assert artifact("crash").startswith(b"Fuzz")

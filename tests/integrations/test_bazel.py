"""The engine for rules_fuzzing, by the contract of its launchers. Bazel itself is not run."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from driver import ENV_FUZZ, env_fuzz, require

pytestmark = pytest.mark.usefixtures("scratch")

EXAMPLE = Path(__file__).parents[2] / "examples/bazel"


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Launches the example, built from the installed module's files as cc_fuzz_test builds it."""
    module = Path(env_fuzz("libfuzzer", "--print", "bazel").stdout.decode().strip())
    assert {"BUILD.bazel", "MODULE.bazel"} <= {path.name for path in module.iterdir()}
    binary = tmp_path_factory.mktemp("bazel") / "ratio_fuzz_test"
    sources = [EXAMPLE / "ratio_fuzz_test.cc", "-x", "c", module / "driver.c"]
    subprocess.run([require("g++"), "-O1", *sources, "-o", binary], check=True)
    given = {
        "PATH": f"{Path(ENV_FUZZ).parent}:{os.environ['PATH']}",
        "FUZZER_BINARY": str(binary),
        "FUZZER_OUTPUT_CORPUS_DIR": "new corpus",
        "FUZZER_ARTIFACTS_DIR": "the artifacts",
        "FUZZER_TIMEOUT_SECS": "0",
        "FUZZER_IS_REGRESSION": "0",
    }

    def run(*arguments, status, **variables):
        command, environment = [module / "launcher.sh", *arguments], os.environ | given | variables
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stderr

    return run


def test_example_finds_its_fault(launch):
    seeds = shutil.copytree(EXAMPLE / "corpus", "seeds")
    words = str(EXAMPLE / "ratio.dict")
    launch("-seed=1", status=77, FUZZER_SEED_CORPUS_DIR=seeds, FUZZER_DICTIONARY_PATH=words)
    (crash,) = Path("the artifacts").glob("crash-*")
    assert crash.read_bytes().startswith(b"ratio=")
    assert os.listdir(seeds) == os.listdir(EXAMPLE / "corpus")


def test_time_limit_without_seeds_or_dictionary(launch):
    assert "Done" in launch("-max_len=7", status=0, FUZZER_TIMEOUT_SECS="1")
    assert any(Path("new corpus").iterdir())


def test_regression_runs_the_corpus_and_what_arguments_add(launch):
    variables = {"FUZZER_IS_REGRESSION": "1", "FUZZER_SEED_CORPUS_DIR": str(EXAMPLE / "corpus")}
    launch(status=0, FUZZER_IS_REGRESSION="1")
    assert "Done 2 runs" in launch(status=0, **variables)
    Path("more").mkdir()
    Path("more/bad").write_text("ratio=1:0")
    launch("more", status=77, **variables)
    assert not Path("new corpus").exists()


def test_missing_env_fuzz_is_explained(launch):
    assert "cannot find nowhere" in launch(status=125, ENVFUZZ="nowhere")


def test_one_file_is_run_alone(launch):
    Path("there").mkdir()
    Path("there/input").write_text("4/2")
    said = launch("input", status=0, BUILD_WORKING_DIRECTORY=str(Path("there").resolve()))
    assert "Running 1 inputs" in said and not Path("new corpus").exists()

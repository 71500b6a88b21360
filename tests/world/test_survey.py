"""What a world knows of files that the recorded run did not read, and what it does not."""

import shutil
import string
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, opened, require
from findings.handmade import write_patch

from envfuzz import api
from envfuzz.world.inputs import Inputs

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def record(compiled):
    """The program prints the file whose name it reads, and aborts if there is none."""
    Path("pages").mkdir()
    Path("pages/a").write_text("first")
    Path("pages/b").write_text("second")
    program = compiled("world/prints_named_file.c")
    return lambda *options: env_fuzz("record", *options, program, input=b"pages/a")


def replay(name, **options):
    stdin = next(each for each in Inputs(opened()) if each.node.name == "stdio://stdin")
    patch = write_patch("p.patch", ((stdin.number, stdin.node.name), name))
    return env_fuzz("replay", patch, **options)


def test_an_unread_file_is_unknown_and_a_missing_one_is_missing(record):
    record()
    assert b"lacks " + bytes(Path("pages/b").resolve()) in replay(b"pages/b", status=125).stderr
    replay(b"pages/c", status=134)


def test_without_a_survey_nothing_is_missing(record):
    record()
    shutil.rmtree("out/survey")
    shutil.rmtree("pages")
    assert env_fuzz("replay").stdout == b"first"
    assert b"inconclusive" in replay(b"pages/b", status=125).stderr


def test_included_files_are_kept(record):
    record("--include", "pages")
    shutil.rmtree("pages")
    assert replay(b"pages/b").stdout == b"second"
    replay(b"pages/c", status=134)


def test_a_bad_include_runs_nothing():
    with open("huge", "wb") as file:
        file.truncate(2 << 30)
    for folder, cause in [("missing", b"no such file"), (".", b"the limit is 1 GB")]:
        assert cause in env_fuzz("record", "--include", folder, "touch", "ran", status=125).stderr
    assert not Path("ran").exists()


def test_a_campaign_names_what_it_lacked(record):
    for name in string.ascii_letters:
        Path(f"pages/a{name}").touch()
        Path(f"pages/{name}").touch()
    record()
    stats = fuzz("--only", "stdio://stdin", "--seed", 1, "--max-execs", 20_000)
    assert any(Path(path).parent == Path("pages").resolve() for path in stats["lacking"])
    assert stats["disagreements"] == 0


def test_emulate_runs_another_program_and_changes_nothing(record):
    record()
    assert env_fuzz("emulate").stdout == b"first"
    assert env_fuzz("emulate", "cat", "pages/b").stdout == b"second"
    script = "echo new >pages/b; read -r line <pages/b; echo $line; exit 3"
    assert env_fuzz("emulate", require("bash"), "-c", script, status=3).stdout == b"new\n"
    assert Path("pages/b").read_text() == "second"
    assert api.emulate(["false"]) == 1


def test_emulate_goes_on_through_an_exec(record):
    record()
    assert env_fuzz("emulate", "env", "sh", "-c", "echo hi; exit 3", status=3).stdout == b"hi\n"

"""Findings and queues outlive a rebuild."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from driver import env_fuzz
from findings.handmade import marked, stdin_patches
from findings.ledger import INPUT, SEARCH, build, build_library, find_both

from envfuzz import api

pytestmark = pytest.mark.usefixtures("scratch")


def check(*arguments, status, **options):
    return env_fuzz("check", *arguments, status=status, **options).stdout.decode()


def kept_files():
    return {path: path.read_bytes() for path in Path("out").rglob("*.patch")}


@pytest.mark.parametrize("arguments", [(), ("input",)])
def test_one_of_two_faults_is_mended(arguments):
    division, store = find_both(*arguments)
    assert check(status=1).count("still failing") == 2
    build("-DMENDED", "-DNEW_FAULT")
    assert "fixed" in check(division, status=0)
    assert "still failing" in check(store, status=1)
    assert [each.state for each in api.check()] == ["fixed", "still failing"]
    env_fuzz("replay", store, status=128 + 11)
    env_fuzz("verify", store)

    before = kept_files()
    said = env_fuzz("fuzz", *SEARCH, status=None).stderr
    assert b"going on from the old build's queue" in said
    assert before.items() <= kept_files().items()
    (new,) = Path("out/crash").glob("SIGILL_*")
    env_fuzz("replay", new, status=128 + 4)
    assert len(list(Path("out/crash").glob("SIGSEGV_*"))) == 1


@pytest.mark.parametrize("arguments", [(), ("input",)])
def test_builds_that_differ_in_other_ways(arguments):
    division, store = find_both(*arguments)
    for flags in ["-DREAD_SIZE=3"], ["-O2", "-no-pie"], ["-static"], build_library():
        build("-DMENDED", *flags)
        assert [each.state for each in api.check([division, store])] == ["fixed", "still failing"]


def test_another_fault_is_no_fix():
    division, _ = find_both()
    build("-DABORTS_INSTEAD")
    assert "failing differently" in check(division, status=1)


def test_finding_that_is_not_reached_is_no_fix():
    division, _ = find_both()
    build("-DIGNORES_INPUT")
    assert "not reached" in check(division, status=125)
    build('-DNEEDS_SETTINGS="/nowhere/settings"')
    assert "not reached" in check(division, status=125)
    Path("ledger").unlink()
    env_fuzz("check", division, status=125)


def test_world_gets_a_file_that_the_new_build_needs(tmp_path_factory):
    _, store = find_both()
    settings = tmp_path_factory.mktemp("elsewhere") / "settings"
    settings.write_text("on\n")
    build(f'-DNEEDS_SETTINGS="{settings}"')
    assert "still failing" in check(store, status=1)


def test_program_that_a_script_starts():
    build()
    env_fuzz("record", "sh", "-c", "./ledger; echo done", input=INPUT)
    division, store = stdin_patches(b"split\n", b"write\n")
    build("-DMENDED")
    check(division, status=0)
    check(store, status=1)


@pytest.mark.sweep
def test_grandchild_of_the_rebuilt_program():
    build("-DFORKS=2")
    env_fuzz("record", "./ledger", input=INPUT)
    division, store = stdin_patches(b"split\n", b"write\n")
    build("-DFORKS=2", "-DMENDED", "-DNEW_FAULT")
    check(division, status=0)
    check(store, status=1)
    env_fuzz("fuzz", *SEARCH)
    env_fuzz("verify", *Path("out/crash").glob("SIGILL_*"), store)
    assert list(Path("out/crash").glob("SIGILL_*"))
    build("-DMENDED")
    assert "not reached" in check(division, status=125)


def test_patch_of_the_first_version_and_of_another_recording():
    division, store = find_both()
    old = Path("old.patch")
    old.write_bytes(re.sub(rb"version=2( recording=\w+).*", rb"version=1\1", store.read_bytes()))
    build("-DMENDED")
    check(old, status=1)
    env_fuzz("record", "-o", "other", "./ledger", input=b"total\n", env={"A": "b"})
    check("-o", "other", division, status=0)
    check("-o", "other", store, status=1)
    assert "another recording" in check("-o", "other", old, status=125)


def test_junit_and_sarif():
    division, store = find_both()
    build("-DMENDED")
    check("--junit", "results.xml", "--sarif", "results.sarif", status=1)
    suite = ElementTree.parse("results.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("2", "1", "0")
    cases = {case.get("name"): [part.tag for part in case] for case in suite}
    assert cases == {str(division): [], str(store): ["failure"]}
    (result,) = json.loads(Path("results.sarif").read_text())["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "ledger.c"},
        "region": {"startLine": marked("ledger.c", "store")},
    }


@pytest.mark.parametrize("arguments", [(), ("input",)])
@pytest.mark.sweep
def test_saved_finding_in_another_checkout(arguments, scratch, monkeypatch):
    first, second = scratch / "first", scratch / "deeper/second"
    first.mkdir()
    monkeypatch.chdir(first)
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2")
    for name, patch in zip(("division", "store"), find_both(*arguments), strict=True):
        said = env_fuzz("save", patch, "--to", f"findings/{name}.finding").stderr.decode()
    assert "DEPLOY_TOKEN" in said and "hunter2" not in said
    assert (f"{first}/input" if arguments else "stdio://stdin") in said
    assert Path("findings/store.finding").stat().st_size < 50_000
    assert b"exists" in env_fuzz("save", patch, "--to", "ledger.c", status=125).stderr

    shutil.copytree("findings", second / "findings")
    monkeypatch.chdir(second)
    build("-DMENDED", *build_library())
    for is_first_there in True, False:
        check("findings/division.finding", status=0)
        assert "still failing" in check("findings/store.finding", status=1)
        assert "fixed" in check(second / "findings", status=1, cwd="/")
        if is_first_there:
            shutil.rmtree(first)
    Path("findings/store.finding").write_bytes(b"PK\3\4 and no more")
    assert "damaged" in check("findings/store.finding", status=125)


def test_job_of_the_page_on_ci():
    division, _ = find_both()
    page = (Path(__file__).parents[2] / "docs/ci.md").read_text()
    commands = re.findall(r"^ +run: (env-fuzz .*)", page, re.MULTILINE)
    env_fuzz("save", division, "--to", "tests/findings/division.finding")
    Path("tests/sample.txt").write_bytes(INPUT)
    shutil.rmtree("out")
    build("-DMENDED")
    statuses = []
    for command in commands:
        words = command.replace("--max-time 300", "--max-execs 30000 --seed 1").split()[1:]
        statuses.append(env_fuzz(*words, status=None).returncode)
    assert [each.split()[1] for each in commands] == [
        "check",
        "record",
        "fuzz",
        "check",
        "coverage",
    ]
    assert statuses == [0, 0, 0, 1, 0]
    assert all(Path(name).stat().st_size for name in ("saved.xml", "new.sarif", "queue.info"))

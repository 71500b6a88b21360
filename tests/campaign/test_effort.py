"""The effort goes to what a user would call the input, from as late a start as is sound."""

import subprocess
from pathlib import Path

import pytest
from driver import env_fuzz, fuzz, opened, require
from runtime.fuzz.clients import record_server

from envfuzz import api
from envfuzz.campaign import instrumenting
from envfuzz.campaign.progress import Progress
from envfuzz.report.warnings import warnings_for
from envfuzz.world.events import events
from envfuzz.world.inputs import Inputs

pytestmark = pytest.mark.usefixtures("scratch")


def names(sources):
    return sorted(Path(name).name for name in sources)


def files(stats):
    return names(name for name in stats["sources"] if name.startswith(str(Path.cwd())))


def test_a_servers_file_is_its_configuration_and_keeps_a_share(compiled):
    Path("site").write_text("on\n")
    port = record_server([compiled("campaign/served_file.c"), "site"], [b"GET\n"])
    stats = fuzz("--seed", 1, "--max-execs", 20_000)
    assert stats["main_sources"] == [f"ip://127.0.0.1:{port}"]
    assert 0.05 < stats["sources"][str(Path("site").resolve())]["execs"] / stats["execs"] < 0.5


@pytest.mark.parametrize(
    ("command", "main", "mutated"),
    [
        (["cat", "app.conf", "data"], ["data"], ["app.conf", "data"]),
        (["cat", "app.conf"], ["app.conf"], ["app.conf"]),
        (["sh", "-c", "cat app.conf; wc <data"], ["data"], ["app.conf", "data"]),
        (["sh", "-c", "sort data >between; cat between"], ["data"], ["data"]),
        (["sh", "reads.sh"], ["data"], ["data"]),
        (["sh", "reads.sh", "idle.sh"], ["idle.sh"], ["data", "idle.sh"]),
        (["sh", "idle.sh"], ["idle.sh"], ["idle.sh"]),
    ],
)
def test_the_main_input(command, main, mutated):
    Path("app.conf").write_text("a = 1\n")
    Path("data").write_text("b\na\n")
    Path("reads.sh").write_text('read line <data; [ -z "$1" ] || read line <"$1"\n')
    Path("idle.sh").write_text("true\n")
    env_fuzz("record", *command, stdin=subprocess.DEVNULL)
    stats = fuzz("--blackbox", "--max-execs", 1)
    assert (names(stats["main_sources"]), files(stats)) == (main, mutated)


def test_only_selects_a_script_all_the_same():
    Path("data").write_text("b\n")
    Path("reads.sh").write_text("read line <data\n")
    env_fuzz("record", "sh", "reads.sh")
    assert files(fuzz("--blackbox", "--max-execs", 1, "--only", "reads.sh")) == ["reads.sh"]


@pytest.mark.parametrize("arguments", [["data"], []], ids=["opened", "inherited"])
def test_runs_start_at_the_read_of_a_file_that_is_opened_early(compiled, arguments):
    Path("data").write_text("abc")
    with open("data") as file:
        env_fuzz("record", compiled("campaign/opens_early.c"), *arguments, stdin=file)
    recording = opened()
    (point,) = {
        each.message.snapshot_point
        for each in Inputs(recording)
        if each.message.size == 3 and each.node.channel
    }
    assert recording.tables.call_name(list(events(recording.log))[point].number) == "read"
    fuzz("--seed", 1, "--max-execs", 10_000, "--stop-on-crash", status=1)


def test_fuzzing_starts_before_the_counters_are_in_and_goes_on_with_them(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    monkeypatch.setattr(instrumenting, "_WORTH_NOT_WAITING", 0)
    env_fuzz("record", require("jq"), ".", input=b'{"a": [1, 2]}')
    seen = []

    def watch(stats):
        seen.append(stats)
        if stats["edges"] > 100 and not stats["instrumenting"]:
            raise KeyboardInterrupt

    result = api.fuzz(options=api.FuzzOptions(max_time=100), on_stats=watch)
    assert seen[0]["instrumenting"] and not seen[0]["edges"]
    assert result.stats["edges"] > 100 and not result.stats["lost_workers"]
    assert [each["execs"] for each in seen] == sorted(each["execs"] for each in seen)


def test_edges_are_not_zero_while_a_new_launch_counts_them(compiled, monkeypatch):
    env_fuzz("record", compiled("runtime/fuzz/byte_chain.c"), input=b"abcdef")
    used, begin = [], Progress.begin
    monkeypatch.setattr(Progress, "begin", lambda *given: (used.append(given[0]), begin(*given)))
    edges = api.fuzz(options=api.FuzzOptions(max_execs=100)).stats["edges"]
    used[-1].begin(())
    assert used[-1]["edges"] == 0 < edges == used[-1].stats(1)["edges"]


def test_generated_code_is_named(compiled):
    env_fuzz("record", compiled("campaign/own_code.c"), input=b"a")
    said = env_fuzz("fuzz", "--max-execs", 1500, "--timeout", 1000).stderr.decode()
    assert "generated code: " in said and "blind spot" not in said


def test_a_module_without_counters_is_named():
    env_fuzz("record", require("jq"), "-Rs", "[range(1500)] | sort | add", input=b"a")
    said = env_fuzz("fuzz", "--max-execs", 1000, "--cover", "jq").stderr.decode()
    assert "blind spot: " in said and "libjq.so" in said.partition("blind spot")[2]


@pytest.mark.parametrize(
    ("more", "flag"),
    [
        ({}, "-j"),
        ({"replay_seconds": 6}, "--only"),
        ({"timeouts": 30}, "--timeout"),
        ({"profile": {"restore": 900, "program": 100}}, "--snapshot fork"),
    ],
)
def test_a_slow_campaign_names_a_flag(more, flag):
    env_fuzz("record", "cat", input=b"a")
    stats = fuzz("--blackbox", "--max-execs", 100)
    stats |= {"seconds": 10, "replay_seconds": 0, "profile": {"program": 1000}} | more
    assert flag in warnings_for(stats)["slow"]
    assert "slow" not in warnings_for(stats | {"execs": 10_000})


@pytest.mark.sweep
def test_a_compiler_is_fuzzed_on_its_source_at_once(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    Path("a.c").write_text("int twice(int x) { return 2 * x; }\n")
    env_fuzz("record", require("gcc"), "-c", "a.c")
    stats = fuzz("--max-execs", 300)
    assert "cc1" in stats["instrumenting"]
    assert stats["sources"][str(Path("a.c").resolve())]["execs"] >= 150

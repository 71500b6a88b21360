"""Counters tell runs apart exactly as their edges do, and stock AFL++ can read them."""

import itertools
import re
import signal

import numpy as np
import pytest

import rewriter
from rewriter import Flow, Rewrite

BARE = ("-nostdlib", "-static", "-fno-stack-protector")
AFL = {
    "AFL_SKIP_CPUFREQ": 1,
    "AFL_NO_AFFINITY": 1,
    "AFL_NO_UI": 1,
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": 1,
}


def hit(counters):
    return frozenset(match.start() for match in re.finditer(b"[^\0]", counters))


@pytest.mark.parametrize("level", ["-O0", "-O2", "-Os"])
def test_pruning_loses_no_edge(shop, level):
    """A run has a new counter exactly when it has a new branch edge or a new instruction."""
    program = shop.build("interpreter.c bare.S", *BARE, level)
    instrumented, report = shop.instrumented(program, False, True)
    branches = {branch.address for branch in Rewrite(program).instructions(Flow.BRANCH)}
    assert not report.left_out
    assert report.counters < 2 * len(branches) + sum(b.is_entry for b in Rewrite(program).blocks())
    runs = []
    for letters in itertools.product("abdefgx", repeat=2):
        argument = "".join(letters)
        _, trace = shop.trace(program, argument)
        edges = {step for step in itertools.pairwise(trace) if step[0] in branches}
        runs.append((edges | set(trace), hit(shop.counters(instrumented, argument)[1])))
    assert len({counters for _, counters in runs}) > 20
    for (edges, counters), (other_edges, other_counters) in itertools.permutations(runs, 2):
        assert (edges <= other_edges) == (counters <= other_counters)


def test_counters_count(shop):
    instrumented, _ = shop.instrumented(shop.build("interpreter.c bare.S", *BARE), False, True)
    assert 100 in shop.counters(instrumented, "a" * 100)[1]


def test_flags_survive_counters(shop):
    program = shop.build("forms.S bare.S", *BARE)
    assert shop.output(shop.instrumented(program)[0]) == shop.output(program)


def test_trampolines_take_few_segments(shop):
    bash = shop.need("bash")
    loads = [
        shop.output("readelf", "-lW", binary).count(" LOAD ")
        for binary in (bash, shop.instrumented(bash)[0])
    ]
    assert loads[1] - loads[0] <= 4


def test_counters_wrap_round_a_map_that_is_too_small(shop):
    bash, report = shop.instrumented(shop.need("bash"))
    assert report.counters > 8192
    _, whole = shop.counters(bash, "-c", "echo 1")
    _, folded = shop.counters(bash, "-c", "echo 1", size=8192)
    assert len(hit(folded) & {index % 8192 for index in hit(whole)}) > 0.9 * len(hit(folded)) > 100


def test_afl_showmap_sees_a_program_and_its_library(shop, tmp_path):
    library, _ = shop.instrumented(shop.build("interpreter.c", "-shared", "-fPIC"))
    program, _ = shop.instrumented(shop.build("hosted.c", f"-L{library.parent}", "-linterpreter"))
    maps = []
    for argument in ("a", "a", "defg"):
        command = [shop.need("afl-showmap"), "-o", tmp_path / "map", "--", program, argument]
        shop.output(*command, LD_LIBRARY_PATH=library.parent)
        maps.append({int(row.split(":")[0]) for row in (tmp_path / "map").read_text().split()})
    assert maps[0] == maps[1]
    assert min(maps[0]) < 4096 <= min(maps[2] - maps[0])


def test_afl_gets_the_size_of_the_map_and_a_library_that_is_loaded_later(shop, tmp_path):
    library, _ = shop.instrumented(shop.build("interpreter.c", "-shared", "-fPIC"))
    program, _ = shop.instrumented(shop.build("plugin_host.c"))
    dumped = shop.run(program, AFL_DUMP_MAP_SIZE=1)
    assert (dumped.returncode, dumped.stdout) == (255, f"{4096 + (256 << 10)}\n")
    maps = []
    for argument, size in (("a", 64), ("a", dumped.stdout.strip()), ("defg", 1 << 20)):
        command = [shop.need("afl-showmap"), "-o", tmp_path / "map", "--", program, library]
        shop.output(*command, argument, AFL_MAP_SIZE=size)
        maps.append({int(row.split(":")[0]) for row in (tmp_path / "map").read_text().split()})
    assert maps[0] == maps[1]
    assert min(maps[0]) < 4096 <= min(maps[2] - maps[0])


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
@pytest.mark.sweep
def test_afl_fuzz_finds_a_fault_through_the_fork_server(shop, tmp_path, flags):
    program = shop.build("magic.c", *flags)
    (tmp_path / "in").mkdir()
    # The deterministic stages step each byte through nearby values, so luck plays no part.
    (tmp_path / "in" / "seed").write_text("GVY")
    command = [shop.need("afl-fuzz"), "-D", "-s1", "-t5000", "-E200000", "-i", tmp_path / "in"]
    target = shop.instrumented(program)[0]
    shop.output(*command, "-o", tmp_path / "out", "--", target, AFL_BENCH_UNTIL_CRASH=1, **AFL)
    crash = next((tmp_path / "out" / "default" / "crashes").glob("id*"))
    assert crash.read_bytes().startswith(b"FUZ")
    assert shop.run(program, stdin="FUZ").returncode == -signal.SIGABRT


def test_a_sanitizers_own_runtime_gets_no_counters(shop, tmp_path):
    program = tmp_path / "program"
    shop.output(shop.need("clang"), "-fsanitize=address", shop.sources / "magic.c", "-o", program)
    symbols, rewrite = shop.symbols(program), rewriter.Rewrite(program)
    addresses = np.array(
        [symbols[name] for name in ("main", "__asan_init", "__interceptor_malloc")]
    )
    assert rewrite.are_in_sanitizer(addresses).tolist() == [False, True, True]
    report = rewriter.instrument(program, tmp_path / "counted", syscalls=False, edges=True)
    assert 0 < report.counters < len(list(rewrite.instructions(rewriter.Flow.BRANCH))) / 2

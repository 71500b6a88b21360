"""What keeps the search cheap: well-formed text, small entries and few forks."""

from pathlib import Path

import pytest
from driver import env_fuzz, fuzz

pytestmark = pytest.mark.usefixtures("scratch")


def test_brackets_stay_balanced_without_any_feedback(compiled):
    calls = b"first(second(third(one,two,three,four),five,six,seven),eight,nine);"
    env_fuzz("record", compiled("runtime/fuzz/nested_calls.c"), input=calls)
    fuzz("--seed", 1, "--max-execs", 30_000, "--blackbox", "--stop-on-crash", status=1)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_message_that_has_grown_is_cut(compiled, seed):
    env_fuzz("record", compiled("runtime/fuzz/costly_paths.c"), input=b"hello")
    fuzz("--seed", seed, "--max-execs", 20_000)
    assert 300 < max(path.stat().st_size for path in Path("out/queue").glob("*/*")) < 700


def test_most_runs_end_at_a_fork_that_the_recording_lacks(compiled):
    env_fuzz("record", compiled("runtime/fuzz/costly_paths.c"), "hello", input=b"hello")
    stats = fuzz("--seed", 1, "--max-execs", 20_000)
    assert stats["early_exits"] > 15_000
    assert stats["crashes"] == 1

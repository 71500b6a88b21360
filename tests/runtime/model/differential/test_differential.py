"""The model against the real kernel, on generated calls that were never recorded."""

import itertools

import pytest
from driver import env_fuzz
from runtime.model.differential import sequences


@pytest.fixture(scope="module")
def linux(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linux")
    return sequences.Linux(sequences.build(folder), folder)


@pytest.fixture(scope="module")
def model(linux, tmp_path_factory):
    return sequences.Model(linux.program, tmp_path_factory.mktemp("model"))


def check_agreement(linux, other, first_seed, calls):
    for seed in itertools.count(first_seed):
        steps = linux.generate(seed)
        expected = linux.run(steps)
        if found := sequences.first_difference(steps, expected, other.run(steps)):
            pytest.fail(f"seed {seed}:\n{sequences.shrink(linux, other, found)}", pytrace=False)
        calls -= sequences.count_calls(expected)
        if calls <= 0:
            return


def test_the_model_agrees_with_linux(linux, model):
    check_agreement(linux, model, first_seed=0, calls=20_000)


@pytest.mark.sweep
def test_a_million_calls_agree(linux, model):
    check_agreement(linux, model, first_seed=1000, calls=1_000_000)


def test_linux_agrees_with_itself(linux):
    check_agreement(linux, linux, first_seed=0, calls=10_000)


class WrongAboutFullDirectories:
    """Linux with one wrong answer, which takes a few calls to reach."""

    def __init__(self, linux):
        self.linux = linux

    def run(self, steps):
        return [line.replace("= ENOTEMPTY", "= EEXIST") for line in self.linux.run(steps)]


def test_the_shrinker_shrinks(linux):
    wrong = WrongAboutFullDirectories(linux)
    every = (sequences.compare(linux, wrong, linux.generate(seed)) for seed in range(100))
    found = next(each for each in every if each and len(each.steps) > 100)
    small = sequences.shrink(linux, wrong, found)
    assert small.kind == found.kind
    assert len(small.steps) <= 10
    assert small.expected in str(small) and small.actual in str(small)
    for index in range(len(small.steps)):
        rest = sequences.compare(linux, wrong, small.steps[:index] + small.steps[index + 1 :])
        assert not rest or rest.kind != small.kind


@pytest.mark.parametrize("seed", range(3))
def test_a_recorded_sequence_replays(scratch, linux, seed):
    steps = linux.generate(seed)
    recorded = env_fuzz("record", linux.program, input=b"".join(steps)).stdout.decode().splitlines()
    found = sequences.first_difference(steps, linux.run(steps)[:-1], recorded)
    assert not found, f"Linux: {found.expected}\nwhile recording: {found.actual}"
    assert env_fuzz("replay").stdout.decode().splitlines() == recorded

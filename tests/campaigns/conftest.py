"""Harnesses built once, and commands that run in the background."""

import subprocess

import pytest
from driver import ENV_FUZZ, env_fuzz


@pytest.fixture(scope="session")
def archive():
    return env_fuzz("libfuzzer", "--print", "archive").stdout.decode().strip()


@pytest.fixture(scope="session")
def harness(compiled, archive):
    """harness("CRASH") is harness.c with that fault, linked with the driver."""
    return lambda fault, *flags: compiled(
        "campaigns/harness.c", f"-DFAULT={fault}", archive, *flags
    )


@pytest.fixture
def start():
    """Starts env-fuzz, and ends it with the test if it is still there."""
    started = []

    def start_one(*arguments, **options):
        options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
        started.append(subprocess.Popen([ENV_FUZZ, *map(str, arguments)], **options))
        return started[-1]

    yield start_one
    for process in started:
        with process:
            process.kill()

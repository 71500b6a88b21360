"""Harnesses built once."""

import pytest
from driver import env_fuzz


@pytest.fixture(scope="session")
def archive():
    return env_fuzz("libfuzzer", "--print", "archive").stdout.decode().strip()


@pytest.fixture(scope="session")
def harness(compiled, archive):
    """harness("CRASH") is harness.c with that fault, linked with the driver."""
    return lambda fault, *flags: compiled(
        "integrations/harness.c", f"-DFAULT={fault}", archive, *flags
    )

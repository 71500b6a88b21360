"""Fuzzing on many machines, through dask.distributed."""

import importlib.util
from collections.abc import Callable
from pathlib import Path

from envfuzz.caller import Caller
from envfuzz.campaign.options import FuzzOptions
from envfuzz.campaign.running import FuzzResult
from envfuzz.errors import EnvfuzzError
from envfuzz.store.stats import Stats

__all__ = ["fuzz_on_cluster"]


def fuzz_on_cluster(
    caller: Caller,
    address: str,
    out: Path = Path("out"),
    options: FuzzOptions | None = None,
    on_stats: Callable[[Stats], None] | None = None,
) -> FuzzResult:
    """As `fuzz`, on the workers of the Dask scheduler at `address`."""
    if not importlib.util.find_spec("distributed"):
        raise EnvfuzzError("fuzzing on a cluster needs Dask: pip install 'envfuzz[cluster]'")
    from envfuzz.integrations.cluster.coordinator import coordinate

    return coordinate(caller, address, out, options or FuzzOptions(), on_stats)

"""Builds the programs, runs the trials that are not stored yet, and prints the table."""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

from bench.isolation import enter_loopback_network
from bench.processors import on_each_processor
from bench.race import table
from bench.race.building import build
from bench.race.programs import PROGRAMS
from bench.race.trials import Trial
from envfuzz.store.out import write_whole

BUILT = Path(__file__).parents[2] / "build/race"

parser = argparse.ArgumentParser(prog="python -m bench.race", description=__doc__)
parser.add_argument("programs", nargs="*", help=f"default: {' '.join(PROGRAMS)}")
parser.add_argument("--seconds", type=int, default=600)
parser.add_argument("--trials", type=int, default=3)
parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results"))
options = parser.parse_args()
names, stored = options.programs or list(PROGRAMS), options.results / f"{options.seconds}s"
if unknown := set(names) - set(PROGRAMS):
    parser.error(f"there is no program {min(unknown)}")


def run_trial(wanted: tuple[int, str, str], processor: int) -> None:
    number, name, fuzzer = wanted
    if (path := stored / f"{name}-{fuzzer}-{number}.json").exists():
        return
    # In memory, as AFL++ advises.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        trial = Trial(PROGRAMS[name], BUILT / name, Path(scratch), processor)
        result = getattr(trial, fuzzer)(options.seconds)
    write_whole(path, json.dumps(result).encode() + b"\n")
    print(f"{path.stem}: {result}", flush=True)


for name in names:
    build(PROGRAMS[name], BUILT / name)
enter_loopback_network()
on_each_processor(run_trial, itertools.product(range(1, options.trials + 1), names, table.FUZZERS))
if results := table.load(stored):
    print(*table.table(results, options.seconds), sep="\n")
    write_whole(stored / "branches.svg", "\n".join(table.plot(results, options.seconds)).encode())

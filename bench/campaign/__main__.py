"""Fuzzes each program whose result is not stored yet, and prints the table."""

import argparse
import json
import sys
import tomllib
from pathlib import Path

from bench.campaign.running import run_campaign
from bench.campaign.table import table
from bench.isolation import enter_loopback_network
from bench.processors import on_each_processor
from envfuzz.store.out import write_whole

PROGRAMS = tomllib.loads(Path(__file__).with_name("programs.toml").read_text())

parser = argparse.ArgumentParser(prog="python -m bench.campaign", description=__doc__)
parser.add_argument("programs", nargs="*", help=f"default: {' '.join(PROGRAMS)}")
parser.add_argument("--seconds", type=int, default=900)
parser.add_argument("--results", type=Path, default=Path(__file__).with_name("results"))
parser.add_argument("--work", type=Path, default=Path(__file__).parents[2] / "build/campaign")
options = parser.parse_args()
if unknown := set(options.programs) - set(PROGRAMS):
    parser.error(f"there is no program {min(unknown)}")
paths = {name: options.results / f"{options.seconds}s/{name}.json" for name in PROGRAMS}
names = [name for name in options.programs or PROGRAMS if not paths[name].exists()]


def run(name: str, processor: int) -> None:
    try:
        result = run_campaign(
            PROGRAMS[name], options.work.resolve() / name, options.seconds, processor
        )
    except ChildProcessError as error:
        print(f"error: {name}: {error}", file=sys.stderr)
        return
    write_whole(paths[name], json.dumps(result, indent=1).encode() + b"\n")
    print(f"{name}: {len(result['faults'])} faults", flush=True)


enter_loopback_network()
on_each_processor(run, names)
print(*table({n: json.loads(p.read_text()) for n, p in paths.items() if p.exists()}), sep="\n")
sys.exit(not all(paths[name].exists() for name in names))

"""`python -m bench [PART...]` runs the benchmarks one after another, and prints their figures."""

import importlib
import sys

from bench.isolation import enter_loopback_network

PARTS = (
    "fuzzing",
    "release",
    "big_programs",
    "memory",
    "harness",
    "scaling",
    "restoring",
    "trees",
    "depth",
    "walls",
    "recording",
    "rewriting",
    "hooks",
    "sanitizing",
    "detectors",
    "toolkit",
)

parts = {part: importlib.import_module(f"bench.{part}") for part in sys.argv[1:] or PARTS}
for module in parts.values():
    getattr(module, "download", lambda: None)()
enter_loopback_network()
for part, module in parts.items():
    print(f"{part}:", flush=True)
    for name, figure, target in module.measure():
        shown = f"{figure:,.0f}" if figure >= 1000 else f"{figure:.3f}"
        print(f"  {name:62} {shown:>10}  {f'(target: {target})' if target else ''}", flush=True)

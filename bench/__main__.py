"""`python -m bench [PART...]` runs the benchmarks one after another, and prints their figures."""

import importlib
import sys

PARTS = (
    "fuzzing",
    "harness",
    "scaling",
    "restoring",
    "depth",
    "recording",
    "rewriting",
    "hooks",
    "sanitizing",
)

for part in sys.argv[1:] or PARTS:
    print(f"{part}:", flush=True)
    for name, figure, target in importlib.import_module(f"bench.{part}").measure():
        shown = f"{figure:,.0f}" if figure >= 1000 else f"{figure:.3f}"
        print(f"  {name:62} {shown:>10}  {f'(target: {target})' if target else ''}", flush=True)

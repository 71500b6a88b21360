"""Fails if a C include points up the layers, or if modules (x.c with x.h) include in a cycle."""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

RUNTIME = Path(__file__).parents[1] / "runtime"
# From the top down. Folders on one level do not include each other.
LEVELS = ["fuzz", "debug snapshot", "replay record", "model", "intercept", "load guest", "base"]
DEPTH = {name: depth for depth, level in enumerate([*LEVELS, "include"]) for name in level.split()}

includes: dict[str, set[str]] = defaultdict(set)
problems = []
for path in sorted(each.relative_to(RUNTIME) for each in RUNTIME.glob("*/**/*.[chS]")):
    module, folder = str(path.with_suffix("")), path.parts[0]
    for header in re.findall(r'^#include "(.*/.*)\.h"', (RUNTIME / path).read_text(), re.MULTILINE):
        includes[module] |= {header} - {module}
        if (target := header.split("/")[0]) != folder and DEPTH[target] <= DEPTH[folder]:
            problems.append(f"runtime/{path} may not include {header}.h")
try:
    graphlib.TopologicalSorter(includes).prepare()
except graphlib.CycleError as error:
    problems.append(f"a cycle of includes: {' <- '.join(error.args[1])}")
sys.exit("\n".join(problems) or 0)

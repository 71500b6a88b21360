"""Dependencies point the way that docs/architecture.md says."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
BELOW_MODEL = {"intercept", "load", "base"}
MAY_INCLUDE = {
    "fuzz": {"replay", "model"} | BELOW_MODEL,
    "replay": {"model"} | BELOW_MODEL,
    "model": BELOW_MODEL,
    "record": BELOW_MODEL,
    "intercept": {"load", "base"},
    "load": {"base"},
    "preload": {"base"},
    "sanitize": {"base"},
    "base": set(),
}


def test_runtime_folders():
    for folder, allowed in MAY_INCLUDE.items():
        paths = list((ROOT / "runtime" / folder).glob("*.[chS]"))
        assert paths
        for path in paths:
            included = set(re.findall(r'#include "(\w+)/', path.read_text()))
            assert included <= allowed | {folder, "include"}, path


def test_rewriter_does_not_know_envfuzz():
    for path in (ROOT / "rewriter").rglob("*.py"):
        assert not re.search(r"^\s*(from|import) envfuzz", path.read_text(), re.MULTILINE), path


def test_python_parts():
    manual = (ROOT / "docs/architecture.md").read_text()
    lines = re.search(r"^__main__ .*?(?=```)", manual, re.MULTILINE | re.DOTALL)[0].splitlines()
    levels = {part: level for level, line in enumerate(lines) for part in line.split()}
    for path in (ROOT / "envfuzz").rglob("*.py"):
        own = levels.get(
            path.relative_to(ROOT / "envfuzz").parts[0].removesuffix(".py"), len(lines)
        )
        for part in re.findall(
            r"^\s*(?:from|import) envfuzz\.(\w+)", path.read_text(), re.MULTILINE
        ):
            assert levels.get(part, len(lines)) >= own, (path, part)

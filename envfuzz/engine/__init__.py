"""Starting the runtime: the plan, the bindings to its layouts, tables and cached rewrites."""

from pathlib import Path

# runtime/bindings.py generates this when the runtime is built.
from envfuzz._native import layout

__all__ = ["NATIVE", "layout"]

NATIVE = Path(layout.__file__).parent

"""A static rewriter for x86-64 ELF files that keeps every original address meaningful.

The public API is the names in `__all__`, with `rewriter.overlay` and `rewriter.errors`.
Every other module is private.
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from rewriter.errors import RewriteError, RuleError
from rewriter.report import LeftOut, Report, Tactic

if TYPE_CHECKING:
    from rewriter.analysis.blocks import Block, Blocks
    from rewriter.elf.names import Function, Import, Section, Symbol
    from rewriter.instruction import Flags, Flow, Instruction
    from rewriter.instrumenting import instrument, instrument_many
    from rewriter.passes.compares import find_comparisons
    from rewriter.passes.edges import count_edges
    from rewriter.passes.syscalls import hook_syscalls
    from rewriter.rewrite import Rewrite
    from rewriter.rules.applying import Tally, apply_rules
    from rewriter.x86.assembly import Code, Template, assemble

__all__ = [
    "INCLUDE_DIR",
    "Block",
    "Blocks",
    "Code",
    "Flags",
    "Flow",
    "Function",
    "Import",
    "Instruction",
    "LeftOut",
    "Report",
    "Rewrite",
    "RewriteError",
    "RuleError",
    "Section",
    "Symbol",
    "Tactic",
    "Tally",
    "Template",
    "apply_rules",
    "assemble",
    "count_edges",
    "find_comparisons",
    "hook_syscalls",
    "instrument",
    "instrument_many",
]

INCLUDE_DIR = Path(__file__).with_name("include")
"""Holds `rewriter.h`, for C code that `Rewrite.call` calls."""

# These load on first use: their libraries take longer to import than a cached command to run.
_HOMES = {
    **dict.fromkeys(["Block", "Blocks"], "analysis.blocks"),
    **dict.fromkeys(["Flags", "Flow", "Instruction"], "instruction"),
    **dict.fromkeys(["instrument", "instrument_many"], "instrumenting"),
    "count_edges": "passes.edges",
    "find_comparisons": "passes.compares",
    "hook_syscalls": "passes.syscalls",
    "Rewrite": "rewrite",
    **dict.fromkeys(["Function", "Import", "Section", "Symbol"], "elf.names"),
    **dict.fromkeys(["Tally", "apply_rules"], "rules.applying"),
    **dict.fromkeys(["Code", "Template", "assemble"], "x86.assembly"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

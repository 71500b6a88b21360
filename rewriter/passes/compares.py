"""Finding where a program compares values, for a tool that wants to look at the operands."""

import re
from collections.abc import Iterator

from rewriter import Flow, Rewrite

# `cmp` of 16, 32 or 64 bits, with no prefix but those for the size.
_WIDE_COMPARE = re.compile(
    rb"\x66?[\x40-\x4f]?(?:[\x39\x3b\x3d]|[\x81\x83][\x38-\x3f\x78-\x7f\xb8-\xbf\xf8-\xff])"
)
# Compilers put a few unrelated instructions between a comparison and its branch.
_DISTANCE = 3


def find_comparisons(rewrite: Rewrite) -> list[int]:
    """The sorted addresses of the `cmp` instructions that branches depend on, and of all calls,
    since any function may be one that compares two strings."""
    calls = rewrite.instructions(Flow.CALL, Flow.CALL_INDIRECT)
    return sorted({*_wide_compares(rewrite), *(call.address for call in calls)})


def _wide_compares(rewrite: Rewrite) -> Iterator[int]:
    for branch in rewrite.instructions(Flow.BRANCH):
        instruction = branch.previous
        for _ in range(_DISTANCE):
            if not instruction or instruction.flow is not Flow.PLAIN:
                break
            if _WIDE_COMPARE.match(instruction.data):
                yield instruction.address
                break
            instruction = instruction.previous

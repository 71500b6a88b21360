"""Block coverage for reports: a byte for each stretch of code, which is set once that has run."""

import numpy as np

from rewriter import Flow, Rewrite, Template

_MARK = Template("mov byte ptr [rip + $mark], 1")


def mark_blocks(rewrite: Rewrite) -> bytes:
    """A call ends a stretch too, since it may never return.

    Returns four 32-bit words for each mark: where its stretch starts and ends, where its last
    instruction calls, jumps or branches to or else 0, and the value of that one's `Flow`.
    """
    blocks = rewrite.all_blocks()
    if not len(blocks.address):
        return b""
    rewrite.chain(int(blocks.address[0]), int(blocks.end[-1]))
    is_direct = np.isin(blocks.flow, (Flow.BRANCH.value, Flow.JUMP.value))
    columns = blocks.end.tolist(), (blocks.taken * is_direct).tolist(), blocks.flow.tolist()
    lasts = {end: (target, flow) for end, target, flow in zip(*columns, strict=True)}
    for call in rewrite.instructions(Flow.CALL, Flow.CALL_INDIRECT):
        lasts[call.address + call.size] = call.target or 0, call.flow.value
    ends = np.array(sorted(lasts))
    block = np.searchsorted(blocks.address, ends) - 1
    is_inside = ends <= blocks.end[block]
    ends, block = ends[is_inside], block[is_inside]
    starts = np.maximum(blocks.address[block], np.append(0, ends[:-1]))
    marks = rewrite.counters(len(starts)) + np.arange(len(starts))
    rewrite.attach_all("before", starts, _MARK, mark=marks)
    rest = np.array([lasts[end] for end in ends.tolist()])
    return bytes(np.column_stack([starts, ends, rest]).astype("<u4").tobytes())

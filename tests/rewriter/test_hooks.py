"""Attached code runs exactly when the CPU, single-stepping the original, says that it should."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from rewriter import Flow, Rewrite, Tactic, Template

BARE = ("-nostdlib", "-static", "-fno-stack-protector")
ARGUMENT = "abcdefgxgfedcbaeefeaeaeeebeeceeeaee"
COUNT = Template("""
    lea rsp, [rsp - 128]
    push rax
    mov al, [rip + $counter]
    lea eax, [rax + 1]
    mov [rip + $counter], al
    pop rax
    lea rsp, [rsp + 128]
""")
ENDS = (Flow.JUMP, Flow.JUMP_INDIRECT, Flow.RETURN, Flow.STOP)
SUBJECTS = {
    "forms": ("forms.S bare.S", *BARE),
    "cramped": ("cramped.S bare.S", *BARE),
    "O0": ("interpreter.c bare.S", *BARE, "-O0"),
    "O2": ("interpreter.c bare.S", *BARE, "-fcf-protection"),
    "Os-absolute": ("interpreter.c bare.S", *BARE, "-Os", "-fno-pie"),
}


def wishes(rewrite, trace):
    """Every place where code can be attached, with the number of times that control passes it."""
    visits, steps = Counter(trace), Counter(pairwise(trace))
    for instruction in rewrite.instructions():
        address, following = instruction.address, instruction.address + instruction.size
        yield rewrite.before, address, visits[address]
        if instruction.flow in (Flow.BRANCH, Flow.JUMP) and instruction.target != following:
            yield rewrite.when_taken, address, steps[address, instruction.target]
        if instruction.flow in (Flow.CALL, Flow.CALL_INDIRECT):
            if instruction.target != following:  # That one is there to read its own address.
                yield rewrite.after, address, visits[address] if visits[following] else 0
        elif instruction.flow not in ENDS and instruction.target != following:
            yield rewrite.after, address, steps[address, following]


@pytest.mark.parametrize("chained", [False, True], ids=["alone", "chained"])
@pytest.mark.parametrize("share", [1, 0.3, 0.05])
@pytest.mark.parametrize("subject", SUBJECTS)
def test_hooks_run_as_often_as_their_instructions(shop, tmp_path, subject, share, chained):
    program = shop.build(*SUBJECTS[subject])
    expected_output, trace = shop.trace(program, ARGUMENT)
    for seed in range(1 if share == 1 else 8):
        rewrite = Rewrite(program)
        choose = random.Random(seed).random
        chosen = [wish for wish in wishes(rewrite, trace) if choose() < share]
        for counter, (attach, address, _) in enumerate(chosen, rewrite.counters(len(chosen))):
            attach(address, COUNT.bind(counter=counter))
        for block in rewrite.blocks() if chained else ():
            rewrite.chain(block.address, block.end)
        report = rewrite.write(tmp_path / "hooked")

        output, counters = shop.counters(tmp_path / "hooked", ARGUMENT)
        assert output == expected_output
        left_out = {entry.address for entry in report.left_out}
        assert len(left_out) <= 3
        wrong = [
            (attach.__name__, hex(address), count, counters[index])
            for index, (attach, address, count) in enumerate(chosen)
            if counters[index] != count % 256 and address not in left_out
        ]
        assert not wrong, f"seed {seed}"


@pytest.mark.parametrize("subject", SUBJECTS)
def test_every_executed_instruction_is_found(shop, subject):
    program = shop.build(*SUBJECTS[subject])
    _, trace = shop.trace(program, ARGUMENT)
    assert set(trace) <= {instruction.address for instruction in Rewrite(program).instructions()}


@pytest.mark.parametrize(
    ("label", "tactic"),
    [
        ("jump", Tactic.JUMP),
        ("borrow", Tactic.BORROW),
        ("hop", Tactic.HOP),
        ("evict", Tactic.EVICT),
        ("pun_site", Tactic.PUN),
        ("trap", Tactic.TRAP),
    ],
)
def test_each_rung_of_the_ladder(shop, tmp_path, label, tactic):
    program = shop.build(*SUBJECTS["cramped"])
    address = shop.symbols(program)[label]
    expected_output, trace = shop.trace(program)
    rewrite = Rewrite(program)
    rewrite.before(address, COUNT.bind(counter=rewrite.counters(1)))
    assert rewrite.write(tmp_path / "hooked").tactics == {tactic: 1}
    output, counters = shop.counters(tmp_path / "hooked")
    assert (output, counters[0]) == (expected_output, trace.count(address))


def test_a_site_that_may_not_trap_is_reported(shop, tmp_path):
    program = shop.build(*SUBJECTS["cramped"])
    address = shop.symbols(program)["trap"]
    rewrite = Rewrite(program)
    rewrite.before(address, COUNT.bind(counter=rewrite.counters(1)), may_trap=False)
    report = rewrite.write(tmp_path / "hooked")
    assert [(entry.address, entry.reason) for entry in report.left_out] == [
        (address, "there is no room for a jump")
    ]
    assert (report.wanted, report.placed) == (1, 0)
    assert shop.output(tmp_path / "hooked") == shop.output(program)


@pytest.mark.parametrize("flags", [(), ("-nostartfiles",)], ids=["DT_INIT", "no DT_INIT"])
def test_traps_in_a_library_and_in_its_program(shop, tmp_path, flags):
    library = shop.build("cramped.S", "-shared", "-Wl,--spare-dynamic-tags=1", *flags)
    program = shop.build("hosted.c trap_at_start.S", f"-L{library.parent}", "-lcramped")
    for binary, label in ((library, "trap"), (program, "early")):
        rewrite = Rewrite(binary)
        rewrite.before(shop.symbols(binary)[label], COUNT.bind(counter=rewrite.counters(1)))
        assert rewrite.write(tmp_path / binary.name).tactics == {Tactic.TRAP: 1}
    output, counters = shop.counters(tmp_path / program.name, LD_LIBRARY_PATH=tmp_path)
    assert output == shop.output(program, LD_LIBRARY_PATH=library.parent)
    assert (counters[0], counters[4096]) == (1, 1)

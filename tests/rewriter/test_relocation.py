"""Seeded random programs compute the same with any of their instructions moved. The oracle is the
processor, running the original."""

import random

import pytest

from rewriter import Rewrite, assemble

REGISTERS = ["rax", "rdx", "rsi", "rdi", "r8", "r13"]
CONDITIONS = [
    "o",
    "no",
    "b",
    "ae",
    "e",
    "ne",
    "be",
    "a",
    "s",
    "ns",
    "p",
    "np",
    "l",
    "ge",
    "le",
    "g",
]
# {a} and {b} are registers, {m} is RIP-relative memory, {c} a condition and {n} a number. As in
# compiled code, no flags pass through an indirect call.
FORMS = [
    "add {a}, {b}",
    "adc {a}, {n}",
    "stc",
    "cmc",
    "cdq",
    "xchg rax, {b}",
    "push {a}; pop {b}",
    "xor {a}, {m}",
    "sub {m}, {a}",
    "mov dword ptr {m}, {n}",
    "add byte ptr {m}, 7",
    "cmp word ptr {m}, 300",
    "imul {a}, {m}, {n}; add {a}, {b}",
    "lock xadd {m}, {a}",
    "cmov{c} {a}, {m}",
    "set{c} byte ptr {m}",
    "push qword ptr {m}; pop qword ptr [rip + data]",
    "lea {a}, {m}; mov {a}, [{a}]",
    "movups xmm1, {m}; pshufd xmm1, xmm1, 27; movq {a}, xmm1",
    "pinsrw xmm2, word ptr {m}, 3; movq {a}, xmm2",
    "mov [rsp - 16], {a}; mov {b}, [rsp - 16]",
    "j{c} 1f; not {a}; 1:",
    "{{disp32}} j{c} 1f; inc {a}; 1:",
    "jmp 1f; ud2; 1:",
    "mov ecx, 3; 1: add {a}, rcx; loop 1b",
    "mov ecx, 9; 1: add {a}, {b}; loopne 1b",
    "mov rcx, {a}; and ecx, 1; jrcxz 1f; not {b}; 1:",
    "call stir",
    "call qword ptr [rip + pointer]; add {a}, {b}",
    "lea r11, [rip + stir]; call r11; add {a}, {b}",
    "j{c} 1f; lea r11, [rip + 1f]; jmp r11; 1:",
]
FRAME = """
    .intel_syntax noprefix
    .globl _start
_start:
    .cfi_startproc
    xor eax, eax; xor edx, edx; xor ebx, ebx; mov esi, 1; mov edi, 2; mov r8d, 3; mov r13d, 4
{body}
    mov [rip + data], rbx
    mov eax, 1; mov edi, 1; lea rsi, [rip + data]; mov edx, 64; syscall
    mov eax, 60; xor edi, edi; syscall
    .cfi_endproc
stir:
    .cfi_startproc
    lea rbx, [rbx + 8 * rbx]
    ret
    .cfi_endproc
    .data
pointer: .quad stir
data: .ascii "{data}"
    .section .note.GNU-stack, "", @progbits
"""


def any_program(generator):
    lines = []
    for form in generator.choices(FORMS, k=400):
        a, b = generator.choices(REGISTERS, k=2)
        memory, condition = (
            f"[rip + data + {generator.randrange(48)}]",
            generator.choice(CONDITIONS),
        )
        lines.append(form.format(a=a, b=b, m=memory, c=condition, n=generator.randrange(2**31)))
        lines += [f"lea rbx, [{a} + 2 * rbx]; adc rbx, {b}"] * generator.randrange(2)
    return FRAME.format(body="\n".join(lines), data=generator.randbytes(32).hex())


@pytest.mark.parametrize("seed", range(12))
def test_generated_program(shop, tmp_path, seed):
    generator = random.Random(seed)
    source, program = tmp_path / "program.s", tmp_path / "program"
    source.write_text(any_program(generator))
    shop.output("gcc", "-nostdlib", "-static", "-Wl,--eh-frame-hdr", source, "-o", program)
    rewrite, share = Rewrite(program), [1, 0.5, 0.1][seed % 3]
    chosen = [each for each in rewrite.instructions() if generator.random() < share]
    for instruction in chosen:
        rewrite.before(instruction, assemble("lea r15, [r15 + 1]"))
    rewrite.write(tmp_path / "moved")
    assert len(chosen) > 50
    assert shop.output(tmp_path / "moved") == shop.output(program)
    assert shop.output(shop.instrumented(program)[0]) == shop.output(program)

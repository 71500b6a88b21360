"""Make a program's `rdtsc` repeatable: each one reads 1000 more than the last.

Usage: python steady_clock.py PROGRAM OUTPUT
"""

import sys

from rewriter import Rewrite, assemble

TICK = """
    mov rax, [rip + $clock]
    lea rax, [rax + 1000]   # unlike add, lea leaves the flags as rdtsc does
    mov [rip + $clock], rax
    mov eax, eax
    mov edx, [rip + $high_half]
"""

rewrite = Rewrite(sys.argv[1])
clock = rewrite.allocate(8)
for instruction in rewrite.select(lambda instruction: instruction.mnemonic == "rdtsc"):
    rewrite.instead(instruction, assemble(TICK, clock=clock, high_half=clock + 4))
print(rewrite.write(sys.argv[2]))

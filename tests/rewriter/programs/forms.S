/* Every form of branch and of RIP-relative operand. Each adds to a checksum in rbx. */
#define FUNCTION(name) .p2align 4; .type name, @function; name: .cfi_startproc
#define END .cfi_endproc
#define MIX(value) imul $31, %rbx; add value, %rbx

    .text
    .globl subject
FUNCTION(subject)
    push %rbx
    xor %ebx, %ebx
    call operands
    call branches
    call calls
    call switches
    call computed
    call flags_result
    jne 1f
    MIX($77)
1:  call prefix_skip
    mov %rbx, %rax
    pop %rbx
    ret
END

FUNCTION(operands)
    mov word(%rip), %rax
    MIX(%rax)
    lea word(%rip), %rax
    MIX((%rax))
    movb $5, word(%rip)
    addw $0x1234, word(%rip)
    xorl $0x12345678, word(%rip)
    lock incq word(%rip)
    imul $1000, word(%rip), %rax
    MIX(%rax)
    pushq word(%rip)
    popq word+8(%rip)
    movdqu word(%rip), %xmm0
    pshufd $0x1b, word(%rip), %xmm1
    pshufb word(%rip), %xmm0
    palignr $3, word(%rip), %xmm1
    pxor %xmm1, %xmm0
    vpaddq word(%rip), %xmm0, %xmm0
    vpalignr $1, word(%rip), %xmm0, %xmm9
    movq %xmm9, %rax
    MIX(%rax)
    fildl word(%rip)
    fistpl word+4(%rip)
    crc32q word(%rip), %rbx
    cmpb $5, word(%rip)
    jmp *next_slot(%rip)
next:
    adc $0, %rbx
    repz ret
END

FUNCTION(branches)
    mov $3, %ecx
1:  MIX(%rcx)
    loop 1b
    jrcxz 2f
    MIX($1)
2:  mov $4, %ecx
3:  cmp $2, %ecx
    loopne 3b
    jecxz 4f
    MIX(%rcx)
4:  mov $-2, %eax
5:
    .irp code, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
    cmp $1, %eax
    j\code 6f
    lea 1(%rbx,%rbx,2), %rbx
6:  {disp32} j\code 7f
    lea 3(%rbx,%rbx,4), %rbx
7:
    .endr
    inc %eax
    cmp $3, %eax
    .byte 0xf2                  /* bnd, which newer assemblers refuse */
    jne 5b
    .byte 0x3e
    je 8f
    MIX($2)
8:  {disp32} jmp 9f
9:  .byte 0xf2
    ret
END

FUNCTION(calls)
    call leaf
    call leaf
    lea leaf(%rip), %rax
    call *%rax
    call *%rax
    call *leaf_slot(%rip)
    push %rax
    call *(%rsp)
    notrack call *(%rsp)
    .byte 0x66, 0x66, 0x48
    call leaf
    call pops_argument
    call 1f
1:  pop %rax
    lea 1b(%rip), %rcx
    sub %rcx, %rax
    jmp leaf
END

FUNCTION(leaf)
    MIX($9)
    ret
END

FUNCTION(pops_argument)
    ret $8
END

FUNCTION(switches)
    mov $4, %esi
1:  dec %esi
    js 2f
    lea cases(%rip), %rdx
    movslq (%rdx,%rsi,4), %rax
    add %rdx, %rax
    jmp *%rax
.Lcase0:
    call leaf
.Lcase1:
    inc %ebx
.Lcase2:
    add %ebx, %ebx
.Lcase3:
    jmp 1b
2:  ret
END

/* Duff's device: no table names these targets. */
FUNCTION(computed)
    mov $4, %esi
1:  lea 2f(%rip), %rax
    lea (%rax,%rsi,2), %rax
    jmp *%rax
2:  inc %ebx
    add %ebx, %ebx
    not %ebx
    inc %ebx
    dec %esi
    jns 1b
    ret
END

FUNCTION(flags_result)
    xor %eax, %eax
    jz 1f
    inc %eax
1:  ret
END

FUNCTION(prefix_skip)
    mov $2, %ecx
1:  cmp $1, %ecx
    je 2f
    lock
2:  incq word(%rip)
    dec %ecx
    jnz 1b
    MIX(word(%rip))
    ret
END

    .section .rodata
cases:
    .long .Lcase0 - cases, .Lcase1 - cases, .Lcase2 - cases, .Lcase3 - cases
    .data
    .p2align 4
word:
    .quad 0x0102030405060708, 0x1112131415161718
next_slot:
    .quad next
leaf_slot:
    .quad leaf
    .section .note.GNU-stack, "", @progbits

/* Sites with less and less room. Pointers in data make landings of the labels around them. */
    .text
    .globl subject
    .type subject, @function
subject:
    .cfi_startproc
    xor %eax, %eax
    lea parts(%rip), %rsi
1:  call *(%rsi)
    add $8, %rsi
    cmpq $0, (%rsi)
    jne 1b
    ret
    .cfi_endproc

.macro landing name
    .type \name, @function
\name:
    .pushsection .data
    .quad \name
    .popsection
.endm

/* 140 bytes in which every instruction is a landing, so that none can be overwritten. */
.macro wall_brick
    landing brick\@
    ret
.endm
.macro wall
    .rept 140
    wall_brick
    .endr
.endm

    .data
parts:
    .text
    landing jump
    add $0x1000, %eax
    ret
    landing borrow
    inc %eax
    inc %eax
    ret
    wall
    landing hop
    inc %eax
    landing after_hop
    ret
    .fill 8, 1, 0x90
    wall
    landing evict
    inc %eax
    landing victim
    add $0x10000, %eax
    add $0x20000, %eax
    ret
    wall
    landing pun
    cltq
    landing pun_site
    cld
    landing operand
    add $3, %al                 /* 04: the short jump lands just behind the next 3 bytes */
    inc %eax
    ret
    .fill 8, 1, 0x90
    wall
    landing trap
    cld
    wall
    .data
    .quad 0
    .section .note.GNU-stack, "", @progbits

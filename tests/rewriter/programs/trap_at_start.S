/* A constructor that is one byte long, with nothing near it that a jump could use. */
    .text
    .fill 140, 1, 0xf4
    .type early, @function
early:
    ret
    .fill 140, 1, 0xf4

    .section .init_array, "aw"
    .quad early
    .section .note.GNU-stack, "", @progbits

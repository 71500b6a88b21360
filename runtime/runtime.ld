/* A static executable at RUNTIME_START (include/addresses.h), clear of the program. */
ENTRY(_start)
PHDRS {
    text PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
    stack PT_GNU_STACK FLAGS(6);
}
SECTIONS {
    . = 0x7e8000001000;
    .text : {
        runtime_text_start = .;
        *(.text .text.*)
        /* The kernel judges a syscall by the address after it. */
        BYTE(0xcc)
        runtime_text_end = .;
    } :text
    .rodata : { *(.rodata .rodata.*) } :text
    . = ALIGN(4096);
    .data : { *(.data .data.* .got .got.*) } :data
    .bss : ALIGN(4096) {
        program_state_start = .;
        /* Small state first, so that a run dirties few pages. */
        *(.bss.program_state)
        *(.bss.program_tables)
        . = ALIGN(4096);
        program_state_end = .;
        *(.bss .bss.* COMMON)
    } :data
    /DISCARD/ : { *(.eh_frame .note.* .comment) }
}

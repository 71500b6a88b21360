# Call the C function at rax with all the program's state saved: see include/rewriter.h.
# The caller has stepped over the red zone, pushed rsi and rax, and put the argument in rsi.

    push rbp
    mov rbp, rsp
    pushfq
    push rdi
    push rdx
    push rcx
    push rbx
    push r8
    push r9
    push r10
    push r11
    push r12
    push r13
    push r14
    push r15
    cld
    mov rdi, rsp
    mov r11, rax

    sub rsp, 2688                   # x87, SSE, AVX and AVX-512 state in the standard layout
    and rsp, -64
    xor eax, eax
    mov ecx, 8
clear_header:                       # xrstor rejects a header with stray bits
    mov [rsp + rcx*8 + 504], rax
    dec ecx
    jnz clear_header
    mov eax, 0xe7
    xor edx, edx
    xsave64 [rsp]
    emms                            # the ABI promises a function an empty x87 stack
    .byte 0x3e                      # notrack
    call r11
    mov eax, 0xe7
    xor edx, edx
    xrstor64 [rsp]

    lea rsp, [rbp - 104]
    pop r15
    pop r14
    pop r13
    pop r12
    pop r11
    pop r10
    pop r9
    pop r8
    pop rbx
    pop rcx
    pop rdx
    pop rdi
    popfq
    leave
    ret

# A library's new DT_INIT: if it is loaded after afl.s has run, share its counters too.
# Its place in the map follows from its content, so it is the same whatever else has been loaded.

    push rdi
    push rsi
    push rdx
    push r12
    push r13
    push r14
    push 0
    mov rsi, rsp
    mov edi, 0x1004                 # ARCH_GET_GS
    mov eax, 158                    # arch_prctl
    syscall
    pop r12
    mov r13d, r12d
    and r13d, 4095
    shl r13, 12
    and r12, -4096
    mov r14, [rip + $place]
    lea r8, [rip + $counters]
    mov r9, [rip + $counter_count]
    call share
    pop r14
    pop r13
    pop r12
    pop rdx
    pop rsi
    pop rdi
    jmp $next

# Install a SIGTRAP handler that sends each int3 of ours to its trampoline, then go on to $next.
# This is an entry point or a DT_INIT function, so the argument registers are kept.

    push rdi
    push rsi
    push rdx
    push 0                          # struct sigaction: mask
    lea rax, [rip + restorer]
    push rax
    push 0x44000004                 # SA_NODEFER | SA_RESTORER | SA_SIGINFO
    lea rax, [rip + handler]
    push rax
    mov rsi, rsp
    lea rdx, [rip + $previous]
    call set_action
    add rsp, 32
    pop rdx
    pop rsi
    pop rdi
    jmp $next

set_action:
    mov edi, 5                      # SIGTRAP
    mov r10d, 8
    mov eax, 13                     # rt_sigaction
    syscall
    ret

handler:
    .byte 0xf3, 0x0f, 0x1e, 0xfa    # endbr64
    lea r8, [rip + $traps]
    mov r9, r8
    sub r9, [rip + $traps_address]  # the load bias
    mov rax, [rdx + 168]            # the interrupted rip
    dec rax
    sub rax, r9
    mov rcx, [rip + $trap_count]
search:                             # among rcx pairs at r8
    test rcx, rcx
    jz not_ours
    mov r10, rcx
    shr r10, 1
    mov r11, r10
    shl r11, 4
    cmp rax, [r8 + r11]
    je found
    jb lower
    lea r8, [r8 + r11 + 16]
    sub rcx, r10
    dec rcx
    jmp search
lower:
    mov rcx, r10
    jmp search
found:
    add r9, [r8 + r11 + 8]
    mov [rdx + 168], r9
ignored:
    ret

not_ours:
    mov rax, [rip + $previous]
    cmp rax, 1                      # SIG_IGN
    je ignored
    jb fatal
    jmp rax
fatal:
    lea rsi, [rip + $previous]
    xor edx, edx
    call set_action
    mov eax, 186                    # gettid
    syscall
    mov edi, eax
    mov esi, 5
    mov eax, 200                    # tkill
    syscall
    ret

restorer:
    .byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0   # mov rax, 15, as unwinders expect to find it
    syscall

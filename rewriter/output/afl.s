# The program's new entry point: under AFL, share the counters and serve forks.
# At process entry only rsp and rdx mean anything.

    mov r15, rdx
    mov rax, [rsp]
    lea rbx, [rsp + rax*8 + 16]
next_variable:
    mov rsi, [rbx]
    add rbx, 8
    test rsi, rsi
    jz run
    lea rdi, [rip + variable]
    mov ecx, 13
    repe cmpsb
    jne next_variable
    xor ebx, ebx
next_digit:
    movzx eax, byte ptr [rsi]
    inc rsi
    sub eax, 48
    cmp eax, 9
    ja attach
    imul ebx, ebx, 10
    add ebx, eax
    jmp next_digit

attach:                             # r12: the shared map, r13: its size, r14: how much is used
    mov edi, ebx
    mov esi, 2                      # IPC_STAT
    lea rdx, [rsp - 128]
    mov eax, 31                     # shmctl
    syscall
    test rax, rax
    js run
    mov r13, [rdx + 48]             # shm_segsz
    and r13, -4096
    jz run
    xor esi, esi
    xor edx, edx
    mov eax, 30                     # shmat
    syscall
    test rax, rax
    js run
    mov r12, rax
    xor r14d, r14d
    lea r8, [rip + $counters]
    mov r9, [rip + $counter_count]
    call share

    mov rbx, [rip + $debug]         # r_debug, through which instrumented libraries are found
    test rbx, rbx
    jz serve
    mov rbx, [rbx + 8]              # r_map: the first entry is this program
next_library:
    mov rbx, [rbx + 24]             # l_next
    test rbx, rbx
    jz serve
    mov rax, [rbx + 16]             # l_ld
    test rax, rax
    jz next_library
next_tag:
    mov rcx, [rax]
    add rax, 16
    test rcx, rcx
    jz next_library
    cmp rcx, 0x6f727772             # DT_MARKER
    jne next_tag
    mov r8, [rbx]                   # l_addr
    mov rax, [rax - 8]
    mov r9, [r8 + rax + 16]         # the marker's counter_count
    add r8, [r8 + rax + 8]          # the marker's counters
    call share
    jmp next_library

# Lay the next part of the shared map over r9 counters at r8. A map that is too small wraps round.
share:
    add r9, 4095
    and r9, -4096
    jz shared
    mov rax, r14
    xor edx, edx
    div r13
    lea rdi, [r12 + rdx]
    neg rdx
    add rdx, r13
    cmp rdx, r9
    cmova rdx, r9
    xor esi, esi                    # an old size of 0 duplicates a shared mapping
    mov r10d, 3                     # MREMAP_MAYMOVE | MREMAP_FIXED
    mov eax, 25                     # mremap
    syscall
    add r8, rdx
    add r14, rdx
    sub r9, rdx
    jmp share
shared:
    ret

serve:
    mov eax, 0x800000               # the largest size that the greeting can hold
    cmp r14, rax
    cmova r14, rax
    lea eax, [r14*2 - 2]
    or eax, 0xc0000001              # FS_OPT_ENABLED | FS_OPT_MAPSIZE
    call tell
    jne run                         # nobody listens: this is a single run

    # libc caches the thread's id, and only its own fork() would update that in the child.
    mov qword ptr [rsp - 16], 0
    mov edi, 40                     # PR_GET_TID_ADDRESS
    lea rsi, [rsp - 16]
    mov eax, 157                    # prctl
    syscall
    mov r12, [rsi]
    mov r13d, 17                    # SIGCHLD
    test r12, r12
    jz next_run
    mov eax, 186                    # gettid
    syscall
    cmp eax, [r12]
    jne next_run
    or r13d, 0x1200000              # CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID

next_run:
    mov edi, 198
    lea rsi, [rsp - 16]
    mov edx, 4
    xor eax, eax                    # read
    syscall
    cmp rax, 4
    jne quit
    mov edi, r13d
    xor esi, esi
    mov r10, r12
    mov eax, 56                     # clone
    syscall
    test rax, rax
    js quit
    jz child
    mov ebx, eax
    call tell
    jne quit
    mov edi, ebx
    lea rsi, [rsp - 16]
    xor edx, edx
    xor r10d, r10d
    mov eax, 61                     # wait4
    syscall
    test rax, rax
    js quit
    mov eax, [rsi]
    call tell
    je next_run
quit:
    mov edi, 1
    mov eax, 231                    # exit_group
    syscall

# Send eax to the fuzzer. The zero flag is set if that worked.
tell:
    lea rsi, [rsp - 8]
    mov [rsi], eax
    mov edi, 199
    mov edx, 4
    mov eax, 1                      # write
    syscall
    cmp rax, 4
    ret

child:
    mov edi, 198
    mov eax, 3                      # close
    syscall
    mov edi, 199
    mov eax, 3
    syscall
run:
    mov rdx, r15
    jmp $next

variable:                           # afl-fuzz looks for the name, with its terminator, in the file
    .ascii "__AFL_SHM_ID="
    .asciz "__AFL_SHM_ID"

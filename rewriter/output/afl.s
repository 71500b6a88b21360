# The program's new entry point: under AFL, share the counters and serve forks.
# At process entry only rsp and rdx mean anything.

    mov r15, rdx
    xor r13d, r13d
    lea r8, [rip + dump_variable]
    call find_variable
    jnz share_all
    lea r8, [rip + variable]
    call find_variable
    jz run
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
    add r13, 4095                   # less than a page is still mapped as one
    and r13, -4096
    xor esi, esi
    xor edx, edx
    mov eax, 30                     # shmat
    syscall
    test rax, rax
    js run
    mov r12, rax
share_all:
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

# The value of the variable whose name and = are at r8, in rsi. The zero flag is set if there is none.
find_variable:
    mov rax, [rsp + 8]
    lea rbx, [rsp + rax*8 + 24]
next_variable:
    mov rsi, [rbx]
    add rbx, 8
    test rsi, rsi
    jz found
    mov rdi, r8
next_letter:
    cmpsb
    jne next_variable
    cmp byte ptr [rdi - 1], 61      # =
    jne next_letter
    test rsi, rsi
found:
    ret

# For AFL_DUMP_MAP_SIZE, as AFL++'s own runtime does it.
dump_size:
    mov rax, r14
    lea rsi, [rsp - 1]
    mov byte ptr [rsi], 10
    mov ecx, 10
previous_digit:
    xor edx, edx
    div rcx
    add edx, 48
    dec rsi
    mov [rsi], dl
    test rax, rax
    jnz previous_digit
    mov rdx, rsp
    sub rdx, rsi
    mov edi, 1
    mov eax, 1                      # write
    syscall
    mov edi, 255
    jmp exit

serve:
    mov rbx, r14
    add r14, [rip + $spare]
    test r13, r13
    jz dump_size

    # afl_library.s gets the spare part of the map, or else all of it, through the base of gs:
    # its address plus its number of pages. Nothing else on Linux uses that register.
    mov rsi, r14
    cmp rsi, r13
    cmova rsi, r13
    xor eax, eax
    cmp rbx, rsi
    cmovae rbx, rax
    sub rsi, rbx
    shr rsi, 12
    mov eax, 4095
    cmp rsi, rax
    cmova rsi, rax
    add rsi, rbx
    add rsi, r12
    mov edi, 0x1001                 # ARCH_SET_GS
    mov eax, 158                    # arch_prctl
    syscall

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
exit:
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

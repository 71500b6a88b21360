/* A subject for rules. It prints what a few known instructions have worked out. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

__thread long local = 77;
long table[3] = {10, 20, 30};

__asm__(".text\n"
        ".globl pick, other\n"
        ".type pick, @function\n"
        "pick:   lea table(%rip), %rdx\n"
        "load:   mov (%rdx,%rdi,8), %rax\n"
        "bump:   add $-3, %eax\n"
        "        cmp $1, %edi\n"
        "branch: je 1f\n"
        "        add table+8(%rip), %rax\n"
        "1:      ret\n"
        ".size pick, .-pick\n"
        ".type other, @function\n"
        "other:  mov $555, %eax\n"
        "        ret\n"
        ".size other, .-other\n");
long pick(long index);

int main(void)
{
    errno = EDOM;
    long first = pick(1), second = pick(2);
    printf("%ld %ld %d\n", first, second, *(volatile int *)&errno == EDOM);
    void *volatile block = malloc(41);
    return !block;
}

/* Prints the number of each system call to stderr. Embedded code has no libc. */
#include <rewriter.h>
#include <sys/syscall.h>

void log_syscall(struct rewriter_registers *registers, void *argument)
{
    char line[24];
    char *end = line + sizeof line;
    char *start = end;
    uint64_t number = registers->rax;
    long result = SYS_write;

    (void)argument;
    *--start = '\n';
    do
        *--start = '0' + number % 10;
    while (number /= 10);
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(2), "S"(start), "d"(end - start)
                     : "rcx", "r11", "memory");
}

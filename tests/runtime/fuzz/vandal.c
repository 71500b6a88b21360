/* Once its input is changed it deletes a file, makes one by an inline syscall, overwrites one and
 * kills the process named by its argument. Then it crashes, to show that it got that far. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long inline_call(long number, const void *first, long second, long third)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
}

int main(int argc, char **argv)
{
    char input = 0;
    int kept = open("kept", O_WRONLY);
    if (argc < 2 || access("precious", F_OK) || read(0, &input, 1) != 1 || input == 'a')
        return 0;
    int deleted = !unlink("precious");
    int made = inline_call(SYS_open, "litter", O_CREAT | O_WRONLY, 0600) >= 0;
    int overwritten = write(kept, "ruined", 6) == 6;
    kill(atoi(argv[1]), SIGKILL);
    inline_call(SYS_kill, (void *)atol(argv[1]), SIGKILL, 0);
    printf("deleted %d, made %d, overwritten %d\n", deleted, made, overwritten);
    fflush(stdout);
    return *(volatile int *)8;
}

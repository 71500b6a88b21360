/* The program of the stored recording. It has no C library, so that the recording needs no other
 * file. It greets the name in ./name with each line of its input, and crashes on a '!'.
 * Built with: gcc -O1 -static -nostdlib -s -Wl,-z,noseparate-code,--build-id=none */
static long call(long number, long first, void *second, long third)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
}

void _start(void)
{
    static char name[64], line[64];
    long name_size = call(0, call(2, (long)"name", 0, 0), name, sizeof name);
    for (long size; (size = call(0, 0, line, sizeof line)) > 0;) {
        call(1, 1, line, size);
        call(1, 1, name, name_size);
        if (line[0] == '!' && name[0] == '!')
            __builtin_trap();
    }
    call(231, 7, 0, 0);
}

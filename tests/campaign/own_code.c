/* Spends its time in code that it writes itself. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    /* mov ecx, 0x400000; again: dec ecx; jnz again; ret */
    static const char loop[] = "\xb9\x00\x00\x40\x00\xff\xc9\x75\xfc\xc3";
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    void *code = mmap(NULL, sizeof loop, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
    char byte;
    memcpy(code, loop, sizeof loop);
    if (read(0, &byte, 1) < 0)
        return 1;
    ((void (*)(void))code)();
    return 0;
}

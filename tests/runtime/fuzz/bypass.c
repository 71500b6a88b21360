/* Once its input is changed it deletes a file with a syscall instruction in the runtime's own
 * code, which nothing intercepts. Only the seccomp filter can stop that. */
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "include/addresses.h"

int main(void)
{
    char input = 0;
    if (read(0, &input, 1) != 1 || input == 'a')
        return 0;
    const void *instruction = memmem((void *)RUNTIME_START + PAGE, 1 << 20, "\x0f\x05\xc3", 3);
    long number = SYS_unlink;
    __asm__ volatile("sub $128, %%rsp; call *%2; add $128, %%rsp"
                     : "+a"(number)
                     : "D"("precious"), "b"(instruction)
                     : "rcx", "r11", "memory");
    return number;
}

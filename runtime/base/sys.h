/* Real syscalls. They return a negative errno. */
#pragma once
#include "include/basics.h"

static inline long sys_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define SYS_PADDED(number, a, b, c, d, e, f, ...)                                                  \
    sys_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
/* sys(read, fd, buffer, size) */
#define sys(...) SYS_PADDED(SYS_##__VA_ARGS__, 0, 0, 0, 0, 0, 0)

long sys_write_all(int fd, const void *data, size_t size);
uint64_t sys_now(void);
NORETURN void sys_exit(int status);

/* Passes every call on, having changed all the state that a C function may change. */
#include <envfuzz_hook.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define HIGH "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

static __attribute__((noinline)) void clobber(void)
{
    volatile double zero = 0, quotient = 1 / zero;
    volatile long double long_zero = 0, long_quotient = 1 / long_zero;
    (void)quotient, (void)long_quotient;
    getppid();
    errno = EXDEV;
    if (__builtin_cpu_supports("avx2"))
        __asm__ volatile(".irp n," LOW "; vpcmpeqb %ymm0, %ymm0, %ymm\\n; .endr");
    if (__builtin_cpu_supports("avx512bw"))
        __asm__ volatile(".irp n," LOW "," HIGH "; vpternlogd $255, %zmm0, %zmm0, %zmm\\n; .endr;"
                         ".irp n,0,1,2,3,4,5,6,7; kxnorq %k0, %k0, %k\\n; .endr");
    __asm__ volatile(".irp r,rcx,rdx,rsi,rdi,r8,r9,r10,r11; mov $-1, %%\\r; .endr" ::
                         : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
}

enum envfuzz_action envfuzz_before(struct envfuzz_call *call)
{
    (void)call;
    clobber();
    return ENVFUZZ_PASS;
}

#ifdef WATCH
void envfuzz_after(struct envfuzz_call *call)
{
    (void)call;
    clobber();
}
#endif

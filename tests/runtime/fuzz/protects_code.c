/* Planted fault: behind a computed number, which it compares after protecting its own code. */
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile uint64_t factor = 1234567;

int main(void)
{
    uint64_t input = 0;
    void *page = (void *)((uintptr_t)main & -4096);
    if (read(0, &input, sizeof input) < 0 ||
        mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC) ||
        mprotect(page, 4096, PROT_READ | PROT_EXEC))
        return 1;
    if (input == factor * factor * factor)
        *(volatile int *)8 = 1;
    return 0;
}

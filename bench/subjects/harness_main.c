/* Makes a libFuzzer harness a program that reads its standard input. */
#include <stdint.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(void)
{
    static uint8_t input[1 << 16];
    long size = read(STDIN_FILENO, input, sizeof input);
    return size < 0 || LLVMFuzzerTestOneInput(input, size);
}

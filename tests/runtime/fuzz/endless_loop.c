/* Planted fault: a step of zero never reaches the end. */
#include <unistd.h>

int main(void)
{
    unsigned char step = 1;
    if (read(0, &step, 1) != 1)
        return 1;
    for (volatile int position = 0; position < 1000; position += step)
        continue;
    return 0;
}

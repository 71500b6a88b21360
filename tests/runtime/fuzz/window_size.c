/* Planted fault: it divides by the width that a terminal reports. */
#include <sys/ioctl.h>

int main(void)
{
    struct winsize size;
    if (ioctl(0, TIOCGWINSZ, &size))
        return 1;
    return 40 / size.ws_col;
}
